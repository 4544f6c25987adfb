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
    return fmt::format("The baseline is only roughly like the record, so trust only large changes: {}{}{}.", waits,
                       fidelity.role_error
                           ? fmt::format(", and the groups' waits are off by {:.0f}%", *fidelity.role_error * 100)
                           : "",
                       dumps.empty() ? "" : "; the ledger lacks " + dumps);
  }
  return fmt::format("Do not set policy by this replay, since its baseline is far from the record ({}); {}.", waits,
                     dumps.empty()
                         ? "no dump is missing, so something that is not modelled or not recorded held the work"
                         : "it would help to import " + dumps);
}

void add_verdicts_of_users(Fidelity& fidelity, const Outcomes& recorded, const Outcomes& baseline) {
  double well = 0;
  std::vector<std::pair<double, UserId>> far;  // with the negative of the error
  for (const auto& [user, outcome] : recorded.users) {
    const Outcome& modelled = baseline.users.at(user);
    const Fidelity::Verdict verdict = fidelity_of_row(outcome, modelled);
    well += verdict == Fidelity::Verdict::close ? total_wait(outcome) : 0;
    if (verdict == Fidelity::Verdict::far) {
      far.emplace_back(-std::abs(total_wait(modelled) - total_wait(outcome)), user);
    }
  }
  const double all = total_wait(recorded.all);
  fidelity.well_modelled = all > 0 ? std::optional(std::min(well / all, 1.0)) : std::nullopt;
  if (recorded.users.size() < 2 || fidelity.verdict == Fidelity::Verdict::far || all == 0) {
    return;
  }
  fidelity.summary +=
      fmt::format(" User by user, it models {:.0f}% of the recorded waiting well.", std::min(well / all, 1.0) * 100);
  if (!far.empty()) {
    const UserId& worst = std::ranges::min_element(far)->second;
    fidelity.summary += fmt::format(" It is far off for {} of the {} users, {}{}.", far.size(), recorded.users.size(),
                                    far.size() > 1 ? "most of all for " : "", quote(worst));
  }
}

}  // namespace

Fidelity::Verdict fidelity_of_row(const Outcome& recorded, const Outcome& baseline) {
  using enum Fidelity::Verdict;
  const std::optional<Duration> modelled = usual_wait(baseline);
  if (!recorded.wait_mean || !modelled) {
    return recorded.wait_mean ? far : unknown;
  }
  constexpr Duration small = std::chrono::minutes(3);
  const Duration real = *recorded.wait_mean;
  const Duration error = std::chrono::abs(*modelled - real);
  if (error <= std::max(real * 35 / 100, small)) {
    return close;
  }
  return error <= std::max(std::min(real, *modelled), 2 * small) ? rough : far;
}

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
    fidelity.missing.insert(fidelity.missing.begin(), "the recorded waits");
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
  // A few seconds for each job are no error, however short the waits are.
  const double role_error = fidelity.role_error.value_or(0);
  if (is_near && (role_error <= 0.35 || real * role_error <= std::chrono::seconds(5))) {
    fidelity.verdict = close;
  } else {
    fidelity.verdict = is_near || (modelled && *modelled <= 2 * real && real <= 2 * *modelled) ? rough : far;
  }
  fidelity.summary = summary_of(fidelity, real, modelled);
  add_verdicts_of_users(fidelity, recorded, baseline);
  if (demand.keeps_unexplained) {
    fidelity.summary += " Since unexplained waiting is kept as it was, this proves little.";
  } else if (fidelity.verdict == far && modelled < real) {
    fidelity.summary +=
        " --keep-unexplained keeps the waiting that the record does not explain, for a cautious estimate.";
  }
  return fidelity;
}

}  // namespace fairledger
