#include "replay/waits/order_margin.h"

namespace fairledger::audit {
namespace {

// The levels of the tree of shares, down to the user, that the two have in common.
std::ptrdiff_t levels_shared(const AllocatorState::Usage& one, const AllocatorState::Usage& other) {
  const std::string_view first = one.role.text();
  const std::string_view second = other.role.text();
  const auto [in_first, in_second] = std::ranges::mismatch(first, second);
  const bool is_at_an_end =
      (in_first == first.end() || *in_first == '/') && (in_second == second.end() || *in_second == '/');
  return std::count(first.begin(), in_first, '/') + (is_at_an_end ? 1 : 0) +
         (first == second && one.user == other.user ? 1 : 0);
}

// At each level of the tree, one branch has a tenth more usage and the other a tenth less, and each is a
// PriorityCalcPeriod further that way.
site::DecayedUsage tilted(const site::DecayedUsage& usage, std::size_t against, std::size_t in_favour_of,
                          const site::PrioritySettings& settings, Instant now) {
  site::DecayedUsage copy;
  for (const site::DecayedUsage::Entry& entry : usage.entries()) {
    const std::ptrdiff_t tilt =
        levels_shared(entry, usage.entries()[against]) - levels_shared(entry, usage.entries()[in_favour_of]);
    const Int128 at_tick = site::DecayedUsage::at_last_tick(entry, now, settings);
    const Int128 of_a_period = entry.rate * settings.calc_period.count();
    Int128 amount = at_tick;
    if (tilt != 0) {
      amount = tilt > 0 ? std::max(at_tick, entry.at(now, settings)) : std::max<Int128>(at_tick - of_a_period, 0);
    }
    for (std::ptrdiff_t level = 0; level < std::min<std::ptrdiff_t>(std::abs(tilt), 10); ++level) {
      amount += (tilt > 0 ? amount : -amount) / 10;
    }
    copy.restore({entry.role, entry.user, entry.partition, settings.tick_at(now), amount});
  }
  return copy;
}

}  // namespace

bool surely_outranks(const Contender& first, const Contender& second, site::State& site, Instant now) {
  if (!(first.rank < second.rank) || first.rank.standing() != second.rank.standing()) {
    return first.rank < second.rank;
  }
  const site::PrioritySettings& settings = site.rules().priority;
  const site::DecayedUsage usage =
      tilted(site.usage(), first.in_partition->usage_place, second.in_partition->usage_place, settings, now);
  site::FairShares shares(site.rules(), usage);
  shares.update(now);
  const auto points_without_age = [&](const Contender& job) {
    return job.in_partition->fixed.sum() +
           site::fair_share_points(settings, shares.factor_of(job.in_partition->usage_place));
  };
  if (points_without_age(first) >= points_without_age(second) && first.wait->submit < second.wait->submit &&
      first.rank.arrival < second.rank.arrival) {
    return true;
  }
  const auto priority_of = [&](const Contender& job, Instant arrival) {
    return site::priority_from(points_without_age(job) + site::age_points(settings, arrival, now));
  };
  const std::int64_t to_beat = priority_of(second, second.rank.arrival - settings.calc_period);
  return priority_of(first, first.rank.arrival) > to_beat + to_beat / 100;
}

}  // namespace fairledger::audit
