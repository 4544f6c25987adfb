#pragma once

#include "replay/exactness.h"
#include "replay/simulation/outcome.h"

namespace fairledger::audit {

// Each includes those before it.
enum class Shortfalls : std::uint8_t { in_all, of_roles, of_users };

// Fills them in as `audit` would find them.
// `results` is null for the record's own.
void add_shortfall(Outcomes& outcomes, const Demand& demand, const std::vector<JobResult>* results,
                   const std::vector<TimedEvent>& config_changes, Shortfalls wanted,
                   ExactWork exact_work = ExactWork::all);

// Nothing if all these shortfalls are exact.
Notes notes_on_shortfalls(const std::vector<const Outcome*>& outcomes);

}  // namespace fairledger::audit
