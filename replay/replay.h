#pragma once

#include <filesystem>
#include <optional>

#include "replay/demand/assumptions.h"
#include "replay/exactness.h"
#include "replay/fidelity.h"
#include "replay/simulation/outcome.h"
#include "replay/simulation/simulation.h"

// Outcome replay: the recorded demand under the recorded policy (the baseline), and under a changed one (the
// candidate).
namespace fairledger {

struct ReplayQuery {
  static constexpr int max_noise_runs = 100;

  Period period;
  Zone zone;
  Assumptions assumptions;
  Scenario candidate;
  int noise_runs = 0;
  std::optional<std::filesystem::path> save;  // for the candidate's run, as a ledger
  std::vector<Kind> resources;  // of imported jobs' details, these are counted even if they are not shared out
  bool keeps_unexplained = false;
  ExactWork exact_work = ExactWork::usual;  // for the shortfalls
  // Each user's shortfall costs as much again as the roles', and theirs more than their sum. A row's that is not wanted
  // is left out.
  enum class Shortfalls : std::uint8_t { in_all, of_users_if_few_jobs, of_users };
  Shortfalls shortfalls = Shortfalls::of_users_if_few_jobs;
};

// How far the mean wait moves when times are nudged by a few seconds, and whether the change is more than that.
struct Noise {
  Duration band{};
  bool detectable = false;
};

struct ReplayReport {
  struct Comparison {
    Outcome baseline;
    Outcome candidate;
    std::optional<Noise> noise;
    Outcome recorded;
    std::optional<Noise> delay_noise;
    Fidelity::Verdict fidelity = Fidelity::Verdict::unknown;  // of this row's own baseline
  };
  struct MovedJob {
    JobId job;
    RoleId role;
    UserId user;
    std::optional<Duration> baseline_wait;
    std::optional<Duration> candidate_wait;
  };

  LedgerHead ledger;
  Notes notes;
  std::size_t caveats = 0;  // the first notes, which say what the history cannot answer
  std::vector<std::string> warnings;

  std::vector<std::string> changes;  // as `--set` spells them
  Fidelity fidelity;
  Outcome recorded;
  Comparison all;
  std::map<RoleId, Comparison> roles;
  std::map<UserId, Comparison> users;
  std::map<Name, Comparison> partitions;
  std::map<Name, Comparison> qos;
  std::map<std::string, std::vector<JobId>> refused;  // by Slurm's scheduler in the candidate, with the rule
  std::uint64_t jobs_changed = 0;                     // whose start or end moved
  std::vector<MovedJob> moved_most;
  std::array<std::vector<Duration>, 3> wait_percentiles;  // of the record, the baseline and the candidate
  bool is_exact = true;                                   // whether the shortfalls are

  Period period;  // that was asked for, as far as the record reaches
};

ReplayReport replay(const Journal& journal, const ReplayQuery& query, const Progress& progress = {});

// The demand that a query is about, with every note on it. Refuses a period that has no jobs. It is fit for the query's
// candidate, and for `others`.
Demand demand_for(const Journal& journal, const ReplayQuery& query, const Progress& progress = {},
                  const std::vector<Scenario>& others = {});

}  // namespace fairledger
