#pragma once

#include <array>

#include "replay/sweep.h"

// Searches for settings on the first two thirds of a period, and judges its choice on the last third.
namespace fairledger {

enum class Goal : std::uint8_t { wait_mean, wait_p95, slowdown_mean, shortfall };
inline constexpr std::array<std::string_view, 4> goal_names{"wait_mean", "wait_p95", "slowdown_mean", "shortfall"};

struct TuneQuery {
  ReplayQuery replay;  // its candidate is what every try starts from
  std::vector<Variation> variations;
  Goal goal = Goal::wait_mean;
  RoleId role;                    // whose figure it is, with all below it; empty for everyone's
  std::optional<double> protect;  // the part by which a role's mean wait may rise
  std::uint64_t tries = 100;
  std::uint64_t seed = 0;
  unsigned threads = 0;  // 0 is one for each core
};

struct TuneReport {
  // The goal's figures are means over several runs, in seconds, in hours of `resource`, or a ratio.
  struct Part {
    Outcome baseline;
    Outcome candidate;
    double before = 0;
    double after = 0;
    double noise = 0;
  };

  Goal goal = Goal::wait_mean;
  RoleId role;
  Kind resource;  // in which shortfall is minimized
  Instant split;
  PolicyDocument policy;          // in which the settings would go
  bool is_slurms = false;         // the scheduler that the settings are for
  std::vector<std::string> best;  // a value for each key; none if nothing beat the baseline
  Part search;
  Part holdout;
  bool confirmed = false;
  std::string doubt;  // why the choice is not confirmed, if that is not for want of a gain
  // Of the tries that are ruled out, the one that would have lowered the figure most.
  struct Barred {
    std::vector<std::string> values;
    double before = 0;
    double after = 0;
    std::string harm;
    bool is_unfit = false;
  };
  std::optional<Barred> barred;
  std::uint64_t ruled_out = 0;             // tries that strand a job or hurt a role
  std::uint64_t dropped = 0;               // tries that were hopeless on a part of the search's period, and have no row
  Period screened_on = Period::nothing();  // that part
  Fidelity fidelity;
  SweepReport tries;  // the best first; with the ledger and the notes
};

TuneReport tune(const Journal& journal, const TuneQuery& query, const Progress& progress = {});

}  // namespace fairledger
