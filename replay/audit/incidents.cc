#include "replay/audit/passes.h"

#include <algorithm>
#include <numeric>

#include "replay/audit/findings.h"

namespace fairledger::audit {
namespace {

bool overlap(const Period& a, const Period& b) { return !a.clipped_to(b).empty(); }

// The worst, and those who went short while one of the worst held too much.
std::vector<Episode> candidates(const std::vector<Episode>& episodes, std::size_t worst) {
  std::vector<Episode> chosen(episodes.begin(), episodes.begin() + static_cast<std::ptrdiff_t>(worst));
  std::vector<Period> holdings;
  for (const Episode& episode : chosen) {
    if (!Finding::is_suffered(episode.kind) && !episode.finding) {
      holdings.push_back(episode.period);
    }
  }
  std::copy_if(episodes.begin() + static_cast<std::ptrdiff_t>(worst), episodes.end(), std::back_inserter(chosen),
               [&](const Episode& episode) {
                 return Finding::is_suffered(episode.kind) && std::ranges::any_of(holdings, [&](const Period& period) {
                          return overlap(period, episode.period);
                        });
               });
  return chosen;
}

bool does_harm(const Finding& finding) {
  return finding.kind != Finding::Kind::overshoot && finding.kind != Finding::Kind::hoarding;
}

// Empty if nobody is to blame.
Name culprit_of(const Finding& finding) {
  if (!finding.is_suffered()) {
    return finding.tenant;
  }
  const bool has_one =
      finding.is_explained && !finding.held_by.empty() && finding.held_by.front().excess[finding.resource].count > 0;
  return has_one ? finding.held_by.front().tenant : Name();
}

// For each finding, the worst of its incident: of those that have one culprit, in an unbroken time.
std::vector<std::size_t> incidents_of(const std::vector<Finding>& findings) {
  std::vector<std::size_t> order(findings.size());
  std::iota(order.begin(), order.end(), 0);
  std::vector<Name> culprits;
  std::ranges::transform(findings, std::back_inserter(culprits), culprit_of);
  std::ranges::sort(order, {},
                    [&](std::size_t index) { return std::tie(culprits[index], findings[index].period.from); });
  std::vector<std::size_t> worst(findings.size());
  for (auto first = order.begin(); first != order.end();) {
    const Name& culprit = culprits[*first];
    Instant end = findings[*first].period.to;
    auto last = first + 1;
    for (; last != order.end() && !culprit.empty() && culprits[*last] == culprit && findings[*last].period.from < end;
         ++last) {
      end = std::max(end, findings[*last].period.to);
    }
    const std::size_t own_worst = *std::min_element(first, last);
    std::for_each(first, last, [&](std::size_t index) { worst[index] = own_worst; });
    first = last;
  }
  return worst;
}

// Numbers their incidents, and returns their order. In each incident, those who went short come first. A mere overshoot
// or hoard comes late, and what is not explained last.
std::vector<std::size_t> order_by_incident(std::vector<Finding>& findings) {
  const std::vector<std::size_t> worst = incidents_of(findings);
  std::vector<bool> is_harmful(findings.size());
  for (std::size_t index = 0; index < findings.size(); ++index) {
    if (does_harm(findings[index])) {
      is_harmful[worst[index]] = true;
    }
  }
  std::vector<std::size_t> order(findings.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](std::size_t index) {
    const Finding& finding = findings[index];
    return std::tuple(!finding.is_explained, !is_harmful[worst[index]], worst[index], !finding.is_suffered(), index);
  });
  for (std::size_t place = 0; place < order.size(); ++place) {
    const bool is_new = place == 0 || worst[order[place]] != worst[order[place - 1]];
    findings[order[place]].incident = (place == 0 ? 0 : findings[order[place - 1]].incident) + (is_new ? 1 : 0);
  }
  return order;
}

template <class Item>
std::vector<Item> picked(const std::vector<Item>& items, const std::vector<std::size_t>& indices) {
  std::vector<Item> some;
  std::ranges::transform(indices, std::back_inserter(some), [&](std::size_t index) { return items[index]; });
  return some;
}

// In a large history it looks only at the episodes that could be among the worst or in their incidents, at first
// roughly, and then closely at those that it keeps.
class LargeSearch {
 public:
  LargeSearch(Feed& feed, Level by, std::vector<Episode> episodes, std::size_t wanted, const Progress& progress)
      : feed_(feed), by_(by), episodes_(std::move(episodes)), wanted_(wanted), progress_(progress) {}

  std::vector<Finding> run() {
    std::vector<Finding> kept;
    for (std::vector<std::size_t> unseen = unseen_before(2 * wanted_), rough; !unseen.empty() || !rough.empty();) {
      if (!unseen.empty()) {
        look_at(unseen, {Samples::few, ExactWork::none, Figures::sum_of_shortfalls});
      } else {
        look_at(rough, {Samples::many, ExactWork::none});
        close_.insert(rough.begin(), rough.end());
      }
      std::vector<std::size_t> indexes;
      std::vector<Finding> all;
      for (const auto& [index, finding] : seen_) {
        indexes.push_back(index);
        all.push_back(finding);
      }
      std::vector<std::size_t> order = order_by_incident(all);
      order.resize(wanted_);
      kept = picked(all, order);
      unseen = could_join(all, indexes, kept.back());
      rough = picked(indexes, order);
      std::erase_if(rough, [&](std::size_t index) { return close_.contains(index); });
    }
    return kept;
  }

 private:
  void look_at(const std::vector<std::size_t>& indexes, const Precision& precision) {
    auto index = indexes.begin();
    for (Finding& finding : findings_of(feed_, by_, picked(episodes_, indexes), progress_, precision)) {
      seen_[*index++] = std::move(finding);
    }
  }

  // And those near the periods.
  std::vector<std::size_t> unseen_before(std::size_t bound, const std::vector<Period>& periods = {}) const {
    std::vector<std::size_t> found;
    for (std::size_t index = 0; index < episodes_.size(); ++index) {
      const auto is_near = [&](const Period& period) { return overlap(period, episodes_[index].period); };
      if (!seen_.contains(index) && (index < bound || std::ranges::any_of(periods, is_near))) {
        found.push_back(index);
      }
    }
    return found;
  }

  // Those that could come before the last that is kept.
  std::vector<std::size_t> could_join(const std::vector<Finding>& all, const std::vector<std::size_t>& indexes,
                                      const Finding& last) const {
    std::vector<Period> periods(last.incident, Period::nothing());
    std::size_t bound = SIZE_MAX;
    bool is_harmful = false;
    for (std::size_t place = 0; place < all.size(); ++place) {
      if (all[place].incident <= last.incident) {
        periods[all[place].incident - 1].extend_to(all[place].period);
      }
      if (all[place].incident == last.incident) {
        bound = std::min(bound, indexes[place]);
        is_harmful |= does_harm(all[place]);
      }
    }
    if (unseen_before(last.is_explained && is_harmful ? bound : SIZE_MAX, periods).empty()) {
      return {};
    }
    // An incident that grows is likely to grow again, and each look costs a play.
    std::ranges::for_each(periods, [](Period& period) {
      period = {period.from - period.length() / 2, period.to + period.length() / 2};
    });
    return unseen_before(last.is_explained && is_harmful ? bound : SIZE_MAX, periods);
  }

  Feed& feed_;
  Level by_;
  std::vector<Episode> episodes_;
  std::size_t wanted_;
  const Progress& progress_;
  std::map<std::size_t, Finding> seen_;
  std::set<std::size_t> close_;
};

}  // namespace

// Only a finding's causes say whether it is explained, and those cost a pass. So it looks at ever more, until it has
// enough.
std::vector<Finding> worst_findings(Feed& feed, const AuditQuery& query, const std::vector<Episode>& episodes,
                                    bool is_exact, const Progress& progress) {
  const std::size_t wanted = std::min(query.most_findings, episodes.size());
  if (wanted == 0) {
    return {};
  }
  for (std::size_t worst = std::max<std::size_t>(10 * wanted, 500);; worst *= 8) {
    std::vector<Episode> chosen = candidates(episodes, std::min(worst, episodes.size()));
    if (!is_exact) {
      return LargeSearch(feed, query.by, std::move(chosen), wanted, progress).run();
    }
    std::vector<Finding> findings = findings_of(feed, query.by, chosen, progress, {});
    if (worst >= episodes.size() ||
        std::cmp_greater_equal(std::ranges::count_if(findings, &Finding::is_explained), wanted)) {
      std::vector<std::size_t> order = order_by_incident(findings);
      order.resize(wanted);

      return picked(findings, order);
    }
  }
}

}  // namespace fairledger::audit
