#include "allocator/site/order/decayed_usage.h"

#include "allocator/site/order/factor.h"

namespace fairledger::site {
namespace {

std::int64_t seconds_between(Instant from, Instant to) {
  using std::chrono::floor;
  using std::chrono::seconds;
  return (floor<seconds>(to) - floor<seconds>(from)).count();
}

// What `usage` comes to after `seconds` in which it grows by `rate`, and decays.
Int128 advanced(Int128 usage, Int128 rate, std::int64_t seconds, std::chrono::seconds half_life) {
  constexpr Factor over_log_of_two{0x5C551D94AE0BF85E};
  if (seconds <= 0 || (usage == 0 && rate == 0)) {
    return usage;
  }
  if (half_life.count() == 0) {
    return usage + rate * seconds;
  }
  const Factor kept = Factor::half_to_the(seconds, half_life.count());
  return kept.of(usage) + (rate == 0 ? 0 : (kept.complement() * over_log_of_two).of(rate * half_life.count()));
}

}  // namespace

Int128 DecayedUsage::Entry::at(Instant time, const PrioritySettings& settings) const {
  const Instant reset = settings.reset_at(time);
  return advanced(since < reset ? 0 : amount, rate, seconds_between(std::max(since, reset), time), settings.half_life);
}

std::size_t DecayedUsage::place_of(const RoleId& role, const UserId& user, const Name& partition, Instant now) {
  const auto [place, is_new] = places_.try_emplace({role, user, partition}, entries_.size());
  if (is_new) {
    entries_.push_back({{role, user, partition, now}});
  }
  return place->second;
}

std::optional<std::size_t> DecayedUsage::find(const RoleId& role, const UserId& user, const Name& partition) const {
  const auto found = places_.find({role, user, partition});
  return found == places_.end() ? std::nullopt : std::optional(found->second);
}

Int128 DecayedUsage::at_tick(const Entry& entry, Instant tick, const PrioritySettings& settings) {
  return entry.since <= tick ? entry.at(tick, settings) : entry.amount_at_tick;
}

void DecayedUsage::change_rate(std::size_t place, Int128 change, Instant now, const PrioritySettings& settings) {
  Entry& entry = entries_[place];
  if (entry.since < now) {
    entry.amount_at_tick = at_tick(entry, settings.tick_at(now), settings);
    entry.amount = entry.at(now, settings);
    entry.since = now;
  }
  entry.rate += change;
  expect(entry.rate >= 0, "only what was billed stops being billed");
}

void DecayedUsage::stop_all(Instant now, const PrioritySettings& settings) {
  for (std::size_t place = 0; place < entries_.size(); ++place) {
    change_rate(place, -entries_[place].rate, now, settings);
  }
}

void DecayedUsage::add_past(std::size_t place, Amount rate, Instant from, Instant to, Instant now,
                            const PrioritySettings& settings) {
  const auto used_until = [&](Instant time) {
    const Instant end = std::min(to, time);
    const Int128 at_end = advanced(0, rate.thousandths(), seconds_between(std::max(from, settings.reset_at(time)), end),
                                   settings.half_life);
    return advanced(at_end, 0, seconds_between(end, time), settings.half_life);
  };
  entries_[place].amount += used_until(now);
  entries_[place].amount_at_tick += used_until(settings.tick_at(now));
}

std::vector<AllocatorState::Usage> DecayedUsage::saved() const {
  std::vector<AllocatorState::Usage> all(entries_.begin(), entries_.end());
  std::ranges::sort(all, {}, [](const auto& usage) { return std::tie(usage.role, usage.user, usage.partition); });
  return all;
}

void DecayedUsage::restore(const AllocatorState::Usage& usage) {
  AllocatorState::Usage& entry = entries_[place_of(usage.role, usage.user, usage.partition, usage.since)];
  entry = usage;
}

Amount usage_rate(const Rules& rules, const Terms& terms, const Resources& held, TaskCount nodes) {
  return terms.qos->usage_factor.rounded_down(rules.billing_of(*terms.partition, held, nodes));
}

}  // namespace fairledger::site
