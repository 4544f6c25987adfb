#include "allocator/site/order/spending.h"

#include <fmt/format.h>

namespace fairledger::site {
namespace {

// An entry of usage goes by a role, a user and a partition. Here those stand for the holder and the resource.
std::tuple<RoleId, UserId, Name> entry_of(const Counter& counter) {
  const Holder& holder = counter.holder;
  return {RoleId(holder.name), holder.user,
          Name(fmt::format("{} {} {}", holder.kind == Holder::Kind::qos ? "qos" : "account", counter.limit->kind.text(),
                           holder.partition.text()))};
}

PrioritySettings decay_of(const Rules& rules, const Holder& holder) {
  const bool decays = holder.kind != Holder::Kind::qos || rules.qos(holder.name).usage_decays;
  return {.half_life = decays ? rules.priority.half_life : std::chrono::seconds(),
          .calc_period = rules.priority.calc_period,
          .reset = decays ? rules.priority.reset : PrioritySettings::Reset::none};
}

// In thousandths times seconds. Slurm gives a job with no time limit the longest that the bound allows.
Int128 asked_of(const Limit& limit, const Request& request) {
  const Int128 asked =
      Int128{request.total[limit.kind].thousandths()} * (request.counted_time / std::chrono::seconds(1));
  return request.time_limit >= unlimited_time ? std::min(asked, Int128{limit.bound.thousandths()} * 60) : asked;
}

}  // namespace

void Spending::count(const Rules& rules, const Limits& limits, const Terms& terms, const Resources& held,
                     TaskCount nodes, int sign, Instant now) {
  for (const Counter* counter : terms.counters) {
    if (counter->limit->measure == Limit::Measure::minutes_used) {
      if (!counter->spending_place) {
        const auto [role, user, resource] = entry_of(*counter);
        counter->spending_place = usage.place_of(role, user, resource, now);
      }
      const Int128 rate = limits.rate_in(*counter->limit, terms, held, nodes).thousandths();
      usage.change_rate(*counter->spending_place, rate * sign, now, decay_of(rules, counter->holder));
    }
  }
}

void Spending::add_past(const Rules& rules, const Limits& limits, const Terms& terms, const Resources& held,
                        TaskCount nodes, Instant from, Instant to, Instant now) {
  for (const Counter* counter : terms.counters) {
    if (counter->limit->measure == Limit::Measure::minutes_used) {
      const auto [role, user, resource] = entry_of(*counter);
      usage.add_past(usage.place_of(role, user, resource, now), limits.rate_in(*counter->limit, terms, held, nodes),
                     from, to, now, decay_of(rules, counter->holder));
    }
  }
}

const AppliedLimit* Spending::first_exceeded(const Rules& rules, const Terms& terms, const Request& request,
                                             Instant now) const {
  constexpr Int128 minute = Int128{60} * 1000;
  for (const AppliedLimit& applied : terms.budgets) {
    const Limit& limit = *applied.limit;
    if (terms.ignores_used_minutes || request.total[limit.kind].is_zero()) {
      continue;
    }
    std::optional<std::size_t>& place = applied.counter->spending_place;
    if (!place) {
      const auto [role, user, resource] = entry_of(*applied.counter);
      place = usage.find(role, user, resource);
    }
    const Int128 used = place ? usage.entries()[*place].at(now, decay_of(rules, applied.holder)) / minute * minute : 0;
    const Int128 bound = Int128{limit.bound.thousandths()} * 60;
    if (used >= bound || (rules.is_safe && used + applied.counter->left_at(now) + asked_of(limit, request) > bound)) {
      return &applied;
    }
  }
  return nullptr;
}

const AppliedLimit* first_budget_exceeded_alone(const Rules& rules, const Terms& terms, const Request& request) {
  const auto found = std::ranges::find_if(terms.budgets, [&](const AppliedLimit& applied) {
    const Limit& limit = *applied.limit;
    return !request.total[limit.kind].is_zero() &&
           (limit.bound.is_zero() ||
            (rules.is_safe && asked_of(limit, request) > Int128{limit.bound.thousandths()} * 60));
  });
  return found == terms.budgets.end() ? nullptr : &*found;
}

}  // namespace fairledger::site
