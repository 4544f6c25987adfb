#include "replay/whatif/noise.h"

#include <cmath>

#include "replay/whatif/setting_notes.h"

namespace fairledger {

// Two runs of one day on a real Slurm differ by up to a sixth. Over more days that evens out.
double least_noise(const Demand& demand, const Simulation& baseline, const Simulation& candidate) {
  if (!uses_slurms_scheduler(baseline.config_changes) && !uses_slurms_scheduler(candidate.config_changes)) {
    return 0;
  }
  const double days =
      std::chrono::duration<double>(demand.jobs.back().arrival - demand.jobs.front().arrival) / std::chrono::days(1);
  return 1 / (6 * std::sqrt(std::max(days, 1.0)));
}

}  // namespace fairledger
