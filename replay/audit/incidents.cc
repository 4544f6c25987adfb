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

// A wider search may order the same findings otherwise. So it only adds to the list of a narrower one, and a finding's
// place does not depend on how many are asked for.
void add_further(std::vector<Finding> further, std::vector<Finding>& findings) {
  const auto key_of = [](const Finding& finding) {
    return std::tuple(finding.kind, finding.tenant, finding.period.from, finding.resource,
                      finding.turn ? finding.turn->job : JobId());
  };
  std::multimap<decltype(key_of(Finding())), std::size_t> listed;
  std::size_t incidents = 0;
  for (const Finding& finding : findings) {
    listed.emplace(key_of(finding), finding.incident);
    incidents = std::max(incidents, finding.incident);
  }
  std::map<std::size_t, std::size_t> numbers;
  std::vector<Finding> added;
  for (Finding& finding : further) {
    if (const auto known = listed.find(key_of(finding)); known != listed.end()) {
      numbers.emplace(finding.incident, listed.extract(known).mapped());
    } else {
      added.push_back(std::move(finding));
    }
  }
  for (Finding& finding : added) {
    const auto [number, is_new] = numbers.try_emplace(finding.incident, incidents + 1);
    incidents += is_new ? 1 : 0;
    finding.incident = number->second;
    findings.push_back(std::move(finding));
  }
}

// In a large history it looks only at the episodes that could be among the worst or in their incidents, at first
// roughly, and then closely at those that it keeps.
class LargeSearch {
 public:
  LargeSearch(Feed& feed, Level by, std::vector<Episode> episodes, const Progress& progress)
      : feed_(feed), by_(by), episodes_(std::move(episodes)), progress_(progress) {}

  std::vector<Finding> run(std::size_t wanted) {
    std::vector<Finding> kept;
    for (std::vector<std::size_t> unseen = unseen_before(2 * wanted), rough;
         kept.empty() || !unseen.empty() || !rough.empty();) {
      if (!unseen.empty()) {
        look_at(unseen, {Samples::few, ExactWork::none, Figures::sum_of_shortfalls});
      } else if (!rough.empty()) {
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
      order.resize(wanted);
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
  std::vector<Finding> findings;
  for (std::size_t worst = 500; is_exact && findings.size() < wanted; worst *= 8) {
    std::vector<Finding> all =
        findings_of(feed, query.by, candidates(episodes, std::min(worst, episodes.size())), progress, {});
    const std::vector<std::size_t> order = order_by_incident(all);
    all = picked(all, order);
    std::erase_if(all, [&](const Finding& finding) { return !finding.is_explained && worst < episodes.size(); });
    add_further(std::move(all), findings);
  }
  std::optional<LargeSearch> search;
  for (std::size_t count = 5; findings.size() < wanted; count *= 20) {
    if (!search || count > 100) {
      search.emplace(feed, query.by,
                     candidates(episodes, std::min(std::max<std::size_t>(10 * count, 1000), episodes.size())),
                     progress);
    }
    add_further(search->run(std::min(count, episodes.size())), findings);
  }
  findings.resize(wanted);
  return findings;
}

}  // namespace fairledger::audit
