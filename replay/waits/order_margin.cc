#include "replay/waits/order_margin.h"

#include <algorithm>

namespace fairledger::audit {

void OrderMargin::follow_site(Instant now) {
  const std::vector<site::DecayedUsage::Entry>& entries = site_.usage().entries();
  const std::uint64_t version = site_.update_order(now);
  if (order_version_ == version && usage_.size() == entries.size()) {
    return;
  }
  if (!std::exchange(order_version_, version) || usage_.size() != entries.size()) {
    shares_.emplace(site_.fair_shares());
  }
  points_.clear();
  usage_.clear();
  const site::PrioritySettings& settings = site_.rules().priority;
  for (const site::DecayedUsage::Entry& entry : entries) {
    const Int128 at_tick = site::DecayedUsage::at_tick(entry, settings.tick_at(now), settings);
    const Int128 of_a_period = entry.rate * settings.calc_period.count();
    usage_.push_back({std::max<Int128>(at_tick - of_a_period, 0), at_tick,
                      std::max(at_tick + of_a_period, entry.since > settings.tick_at(now) ? entry.amount : 0)});
  }
  while (paths_.size() < entries.size()) {
    const site::DecayedUsage::Entry& entry = entries[paths_.size()];
    std::vector<std::size_t>& path = paths_.emplace_back();
    std::string above;
    for (const std::string_view name : split(entry.role.text(), "/")) {
      above += fmt::format("{}/", name);
      path.push_back(numbers_.try_emplace({above, false}, numbers_.size()).first->second);
    }
    path.push_back(numbers_.try_emplace({above.append(entry.user.text()), true}, numbers_.size()).first->second);
  }
}

// At each level of the tree, one branch has a tenth more usage and the other a tenth less, and each is a
// PriorityCalcPeriod further that way.
std::pair<site::Points, site::Points> OrderMargin::tilted_points(std::size_t against, std::size_t in_favour_of,
                                                                 Instant now) {
  const site::PrioritySettings& settings = site_.rules().priority;
  if (!site_.is_slurms() || settings.fairshare == 0) {
    return {};
  }
  follow_site(now);
  const auto [known, is_new] = points_.try_emplace({against, in_favour_of});
  if (!is_new) {
    return known->second;
  }
  std::vector<Int128> amounts;
  amounts.reserve(usage_.size());
  for (const auto& [least, at_tick, most] : usage_) {
    const std::vector<std::size_t>& path = paths_[amounts.size()];
    const std::ptrdiff_t tilt =
        std::ranges::mismatch(path, paths_[against]).in1 - std::ranges::mismatch(path, paths_[in_favour_of]).in1;
    Int128& amount = amounts.emplace_back(tilt == 0 ? at_tick : (tilt > 0 ? most : least));
    for (std::ptrdiff_t level = 0; level < std::min<std::ptrdiff_t>(std::abs(tilt), 10); ++level) {
      amount += (tilt > 0 ? amount : -amount) / 10;
    }
  }
  site::FairShares& shares = shares_.value();
  shares.assume(amounts);
  return known->second = {site::fair_share_points(settings, shares.factor_of(against)),
                          site::fair_share_points(settings, shares.factor_of(in_favour_of))};
}

bool OrderMargin::surely_outranks(const Contender& first, const Contender& second, Instant now) {
  if (!(first.rank < second.rank) || first.rank.standing() != second.rank.standing()) {
    return first.rank < second.rank;
  }
  auto [of_first, of_second] = tilted_points(first.in_partition->usage_place, second.in_partition->usage_place, now);
  of_first += first.in_partition->fixed.sum();
  of_second += second.in_partition->fixed.sum();
  if (of_first >= of_second && first.wait->submit < second.wait->submit && first.rank.arrival < second.rank.arrival) {
    return true;
  }
  const site::PrioritySettings& settings = site_.rules().priority;
  const std::int64_t to_beat =
      site::priority_from(of_second + site::age_points(settings, second.rank.arrival - settings.calc_period, now));
  return site::priority_from(of_first + site::age_points(settings, first.rank.arrival, now)) > to_beat + to_beat / 100;
}

}  // namespace fairledger::audit
