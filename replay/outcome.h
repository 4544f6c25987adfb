#pragma once

#include <map>
#include <optional>
#include <vector>

#include "replay/demand.h"

namespace fairledger {

// How a set of jobs fared. docs/replay.md defines the figures.
struct Outcome {
  struct Waits {
    Duration mean{};
    Duration p95{};
    Duration max{};

    friend bool operator==(const Waits&, const Waits&) = default;
  };

  std::uint64_t jobs = 0;
  std::uint64_t started = 0;
  std::uint64_t finished = 0;
  std::optional<Waits> waits;               // none if no job with a known wait started
  std::optional<Duration> turnaround_mean;  // none if no job finished
  ResourceTime used;
  ResourceTime available;  // the cluster, from the first submission to the last end of all jobs
  ResourceTime shortfall;

  friend bool operator==(const Outcome&, const Outcome&) = default;
};

struct Outcomes {
  Outcome all;
  std::map<RoleId, Outcome> roles;
  std::map<UserId, Outcome> users;
};

// Of a simulation's `fates` under its `setting`.
Outcomes outcomes_of(const Demand& demand, const std::vector<Fate>& fates, const std::vector<TimedEvent>& setting);

Outcomes recorded_outcomes(const Demand& demand);

// The 1st to the 100th, or none if there are no waits. `fates` is null for the record's own.
std::vector<Duration> wait_percentiles(const Demand& demand, const std::vector<Fate>* fates);

}  // namespace fairledger
