#pragma once

#include "replay/tune.h"

namespace fairledger {

// Runs settings on one demand, and holds them against its baseline by the goal of a search.
class Trials {
 public:
  enum class Shortfall : std::uint8_t { if_it_is_the_goal, always };

  // One run.
  struct Result {
    Outcome outcome;
    double figure = 0;  // infinite if there is none
    std::map<RoleId, double> waits;
  };
  // Several, with times nudged in all but the first.
  struct Repeated {
    TuneReport::Part part;
    bool is_beyond_noise = false;
    std::string harm;
  };

  static constexpr std::size_t repeats = 9;

  // Both must outlive it.
  Trials(const Demand& demand, const TuneQuery& query, const Progress& progress);

  const Result& baseline() const { return baseline_runs_.front(); }
  const Fidelity& fidelity() const { return fidelity_; }
  const Kind& resource() const { return resource_; }

  // Any number of threads may call this at once. With no values it is the baseline.
  Result run(const std::vector<std::string>& values, std::uint64_t nudge, Shortfall shortfall,
             const Progress& progress) const;
  Repeated repeat(const std::vector<std::string>& values, const Progress& progress) const;

  // Of so many equal parts of the time in which the jobs arrive, the one whose jobs wait longest in all in the
  // baseline.
  Period busiest_part(std::size_t parts) const;
  // In words: that it strands jobs, or hurts a role too much. Empty if it does neither.
  std::string harm_of(const Result& result, const Result& before) const;

 private:
  Scenario scenario_for(const std::vector<std::string>& values) const;
  Result result_of(const Simulation& simulation, bool with_shortfall) const;
  double figure_of(const Simulation& simulation, const Outcomes& outcomes) const;
  std::vector<Result> runs_of(const std::vector<std::string>& values, const Progress& progress) const;

  const Demand& demand_;
  const TuneQuery& query_;
  Simulation baseline_;
  Kind resource_ = Kind::cpus();
  Fidelity fidelity_;
  std::vector<Result> baseline_runs_;
};

}  // namespace fairledger
