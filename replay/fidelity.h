#pragma once

#include <optional>
#include <string>
#include <vector>

#include "replay/simulation/outcome.h"
#include "replay/simulation/simulation.h"

namespace fairledger {

// How close a replay's baseline came to the record. docs/replay.md defines the verdicts.
struct Fidelity {
  enum class Verdict : std::uint8_t { close, rough, far, unknown };

  Verdict verdict = Verdict::unknown;
  std::optional<double> wait_ratio;  // these two are absent if the record has no wait above zero
  std::optional<double> role_error;
  std::optional<double> well_modelled;  // the part of the recorded waiting that is of users whose own baseline is close
  std::vector<std::string> missing;
  std::string summary;  // one sentence
};

std::string_view to_text(Fidelity::Verdict verdict);

Fidelity fidelity_of(const Demand& demand, const Outcomes& recorded, const Outcomes& baseline);

// Of one tenant, partition or QOS.
Fidelity::Verdict fidelity_of_row(const Outcome& recorded, const Outcome& baseline);

// Over all runs, if there were several.
inline std::optional<Duration> usual_wait(const Outcome& outcome) {
  return outcome.wait_mean_over_runs ? outcome.wait_mean_over_runs : outcome.wait_mean;
}

inline std::optional<Duration> usual_delay(const Outcome& outcome) {
  return outcome.delay_mean_over_runs ? outcome.delay_mean_over_runs : outcome.delay_mean;
}

// The part of a figure by which runs differ at the least, however well the simulated ones agree.
double least_noise(const Demand& demand, const Simulation& baseline, const Simulation& candidate);

}  // namespace fairledger
