#pragma once

#include <optional>

#include "allocator/resources.h"
#include "allocator/time.h"

namespace fairledger {

// What another scheduler did with one job, or with one run of it. It is known by its id and its submit time.
struct ObservedJob {
  JobId job;
  JobId alias;  // what people call it, if that differs: "37_4" for a task of an array
  UserId user;
  RoleId role;
  FrameworkId framework;  // empty if the source has none
  AgentId agent;

  Instant submit;
  std::optional<Instant> eligible;  // when it began to wait, if that was later
  std::optional<Instant> start;     // none: it has not run
  std::optional<Instant> end;       // none: it still runs, or still waits
  Duration suspended{};             // its cpus were lent out for this long
  std::optional<Duration> time_limit;

  Resources resources;  // of all its tasks together, by name
  TaskCount tasks = 0;  // 0: it is known only by its totals

  bool wait_known = true;  // if not, `start` stands in for `submit` or the reverse
  bool queued = true;      // if not, the source has tasks but no queue, so demand is unknown

  Instant arrival() const { return eligible.value_or(submit); }
  // An imported history has a framework for each user.
  FrameworkId framework_or_user() const { return framework.empty() ? FrameworkId(user.name()) : framework; }

  friend bool operator==(const ObservedJob&, const ObservedJob&) = default;
};

}  // namespace fairledger
