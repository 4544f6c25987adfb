#pragma once

#include "allocator/site/order/decayed_usage.h"

namespace fairledger::site {

// What has been used of each GrpTRESMins. It decays, and is reset, as the usage of fair share is.
class Spending {
 public:
  // Work on `nodes` nodes begins or ceases to run.
  void count(const Rules& rules, const Limits& limits, const Terms& terms, const Resources& held, TaskCount nodes,
             int sign, Instant now);
  // The same for a run that began before `now`, which must be the time of all that is counted.
  void add_past(const Rules& rules, const Limits& limits, const Terms& terms, const Resources& held, TaskCount nodes,
                Instant from, Instant to, Instant now);

  // The first that does not let the request start now, or null.
  const AppliedLimit* first_exceeded(const Rules& rules, const Terms& terms, const Request& request, Instant now) const;

  DecayedUsage usage;
};

// The first that would not let it start even if nothing had been used, or null.
const AppliedLimit* first_budget_exceeded_alone(const Rules& rules, const Terms& terms, const Request& request);

}  // namespace fairledger::site
