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
    if (findings[index].kind != Finding::Kind::overshoot && findings[index].kind != Finding::Kind::hoarding) {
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

}  // namespace

// Only a finding's causes say whether it is explained, and those cost a pass. So it looks at ever more, until it has
// enough. In a history that is too large to be exact, it looks once, and then more closely at those that it keeps.
std::vector<Finding> worst_findings(Feed& feed, const AuditQuery& query, const std::vector<Episode>& episodes,
                                    bool is_exact, const Progress& progress) {
  const std::size_t wanted = std::min(query.most_findings, episodes.size());
  for (std::size_t worst = std::max<std::size_t>(10 * wanted, 500);; worst *= 8) {
    const std::vector<Episode> chosen = candidates(episodes, std::min(worst, episodes.size()));
    std::vector<Finding> findings =
        findings_of(feed, query.by, chosen, progress, {}, is_exact ? Samples::all : Samples::few);
    if (worst >= episodes.size() || !is_exact ||
        std::cmp_greater_equal(std::ranges::count_if(findings, &Finding::is_explained), wanted)) {
      std::vector<std::size_t> order = order_by_incident(findings);
      order.resize(wanted);
      if (!is_exact) {
        std::ranges::sort(order);
        findings = findings_of(feed, query.by, picked(chosen, order), progress, {}, Samples::many);
        order = order_by_incident(findings);
      }
      return picked(findings, order);
    }
  }
}

}  // namespace fairledger::audit
