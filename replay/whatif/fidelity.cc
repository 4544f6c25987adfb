#include "replay/fidelity.h"

#include <fmt/format.h>

#include <cmath>

namespace fairledger {
namespace {

double total_wait(const Outcome& outcome) {
  return std::chrono::duration<double>(usual_wait(outcome).value_or(Duration())).count() *
         static_cast<double>(outcome.waits);
}

std::string summary_of(const Fidelity& fidelity, Duration recorded, std::optional<Duration> baseline) {
  using enum Fidelity::Verdict;
  const std::string waits = fmt::format("its mean wait is {}, and the recorded one {}",
                                        baseline ? format_duration(*baseline) : "none", format_duration(recorded));
  const std::string dumps = fmt::to_string(fmt::join(fidelity.missing, ", "));
  if (fidelity.verdict == close) {
    return fmt::format("The baseline is close to the record: {}.", waits);
  }
  if (fidelity.verdict == rough) {
    return fmt::format(
        "The baseline is only roughly like the record, so trust only large changes: {}{}{}.", waits,
        fidelity.role_error ? fmt::format(", and the roles' waits are off by {:.0f}%", *fidelity.role_error * 100) : "",
        dumps.empty() ? "" : "; the ledger lacks " + dumps);
  }
  return fmt::format("Do not set policy by this replay, since its baseline is far from the record ({}); {}.", waits,
                     dumps.empty()
                         ? "no dump is missing, so something that is not modelled or not recorded held the jobs"
                         : "it would help to import " + dumps);
}

}  // namespace

std::string_view to_text(Fidelity::Verdict verdict) {
  constexpr std::array names{"close", "rough", "far", "unknown"};
  return names.at(static_cast<std::size_t>(verdict));
}

// Two runs of one day on a real Slurm differ by up to a sixth. Over more days that evens out.
double least_noise(const Demand& demand, const Simulation& baseline, const Simulation& candidate) {
  if (!uses_slurms_scheduler(baseline.config_changes) && !uses_slurms_scheduler(candidate.config_changes)) {
    return 0;
  }
  const double days =
      std::chrono::duration<double>(demand.jobs.back().arrival - demand.jobs.front().arrival) / std::chrono::days(1);
  return 1 / (6 * std::sqrt(std::max(days, 1.0)));
}

Fidelity fidelity_of(const Demand& demand, const Outcomes& recorded, const Outcomes& baseline) {
  using enum Fidelity::Verdict;
  Fidelity fidelity{.missing = demand.missing};
  if (!recorded.all.wait_mean) {
    fidelity.missing.insert(fidelity.missing.begin(), "the jobs' waits");
    fidelity.summary = "The record has no waits, so it is unknown how close the baseline comes to it.";
    return fidelity;
  }
  const Duration real = *recorded.all.wait_mean;
  const std::optional<Duration> modelled = usual_wait(baseline.all);
  if (real > Duration::zero()) {
    double error = 0;
    for (const auto& [role, outcome] : recorded.roles) {
      error += std::abs(total_wait(baseline.roles.at(role)) - total_wait(outcome));
    }
    fidelity.role_error = error / total_wait(recorded.all);
    fidelity.wait_ratio = std::chrono::duration<double>(modelled.value_or(Duration())) / real;
  }
  const bool is_near =
      modelled && std::chrono::abs(*modelled - real) <= std::max<Duration>(real * 15 / 100, std::chrono::minutes(1));
  if (is_near && fidelity.role_error.value_or(0) <= 0.35) {
    fidelity.verdict = close;
  } else {
    fidelity.verdict = is_near || (modelled && *modelled <= 2 * real && real <= 2 * *modelled) ? rough : far;
  }
  fidelity.summary = summary_of(fidelity, real, modelled);
  if (demand.keeps_unexplained) {
    fidelity.summary += " With --keep-unexplained, this proves little.";
  } else if (fidelity.verdict == far && modelled < real) {
    fidelity.summary +=
        " --keep-unexplained keeps the waiting that the record does not explain, for a cautious estimate.";
  }
  return fidelity;
}

}  // namespace fairledger
