#pragma once

#include <array>
#include <map>
#include <optional>
#include <vector>

#include "replay/simulation/simulation.h"

namespace fairledger {

// How a set of jobs fared. docs/replay.md defines the figures.
struct Outcome {
  enum class Method : std::uint8_t { exact, in_steps, left_out };

  std::uint64_t jobs = 0;
  std::uint64_t started = 0;
  std::uint64_t finished = 0;
  std::uint64_t refused = 0;   // the policy would never let them start
  std::uint64_t stranded = 0;  // they start in the baseline, and not here
  std::uint64_t preemptions = 0;
  std::uint64_t killed = 0;           // by a preemption, for good
  std::uint64_t in_circles = 0;       // of Workloads that evict each other
  std::uint64_t waits = 0;            // that the times below are over
  std::optional<Duration> wait_mean;  // these three are absent if no job with a known wait started
  std::optional<Duration> wait_p95;
  std::optional<Duration> wait_max;
  std::optional<Duration> delay_mean;           // all the waits of a job, and its runs that were thrown away
  std::optional<Duration> turnaround_mean;      // none if no job finished
  std::optional<Duration> wait_mean_over_runs;  // only with nudged runs
  std::optional<Duration> delay_mean_over_runs;
  std::optional<std::int64_t> slowdown_mean;  // in millionths; none if no job finished
  ResourceTime used;                          // without what is lost
  ResourceTime lost;                          // in runs that were preempted
  ResourceTime busy;                          // the part of `available` that utilization counts
  ResourceTime available;
  ResourceTime shortfall;
  Method shortfall_method = Method::exact;

  // Whatever its waits, nobody should choose it.
  bool is_unfit_beside(const Outcome& baseline) const {
    return stranded > 0 || (in_circles > 0 && baseline.in_circles == 0);
  }

  friend bool operator==(const Outcome&, const Outcome&) = default;
};

// Every field of Outcome, in the order in which it is shown. Shard files and all formats go by these tables.
template <class Value>
struct OutcomeField {
  const char* key;  // in JSON and CSV
  Value Outcome::*member;
  const char* label = "";  // for reading
  bool is_in_csv = true;
};
inline constexpr auto outcome_counts =
    std::to_array<OutcomeField<std::uint64_t>>({{"jobs", &Outcome::jobs},
                                                {"started", &Outcome::started},
                                                {"finished", &Outcome::finished},
                                                {"refused", &Outcome::refused, "", false},
                                                {"stranded", &Outcome::stranded, "", false},
                                                {"preemptions", &Outcome::preemptions, "", false},
                                                {"killed", &Outcome::killed, "", false},
                                                {"in_circles", &Outcome::in_circles, "", false}});
inline constexpr auto outcome_times = std::to_array<OutcomeField<std::optional<Duration>>>(
    {{"wait_mean_s", &Outcome::wait_mean, "mean wait"},
     {"wait_p95_s", &Outcome::wait_p95, "95% wait at most"},
     {"wait_max_s", &Outcome::wait_max, "longest wait"},
     {"turnaround_mean_s", &Outcome::turnaround_mean, "mean turnaround"},
     {"delay_mean_s", &Outcome::delay_mean, "mean delay, with lost runs", false}});
inline constexpr auto outcome_totals = std::to_array<OutcomeField<ResourceTime>>({{"used", &Outcome::used},
                                                                                  {"lost", &Outcome::lost},
                                                                                  {"busy", &Outcome::busy},
                                                                                  {"available", &Outcome::available},
                                                                                  {"shortfall", &Outcome::shortfall}});

struct Outcomes {
  Outcome all;
  std::map<RoleId, Outcome> roles;
  std::map<UserId, Outcome> users;
  std::map<Name, Outcome> partitions;  // of the jobs that name one, by where they ran
  std::map<Name, Outcome> qos;
};

// Under Slurm's scheduler, a job that starts in the `baseline` and not here waits until all others have ended, so that
// refusing work never shortens the mean wait.
Outcomes outcomes_of(const Simulation& simulation, const Simulation* baseline = nullptr);

Outcomes recorded_outcomes(const Demand& demand);
// The counts and times of a role together with all below it.
Outcome outcome_within(const RoleId& role, const Simulation& simulation);

// The 1st to the 100th, or none if there are no waits. `results` is null for the record's own.
std::vector<Duration> wait_percentiles(const Demand& demand, const std::vector<JobResult>* results);

}  // namespace fairledger
