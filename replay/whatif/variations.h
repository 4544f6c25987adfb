#pragma once

#include "replay/simulation/shortfall.h"
#include "replay/sweep.h"

// What a sweep and a search for settings share.
namespace fairledger {

// `values` has one for each variation.
Scenario scenario_of(const Scenario& base, const std::vector<Variation>& variations,
                     const std::vector<std::string>& values);

// One for each value, with the first of every other key: enough to see what each setting does.
std::vector<Scenario> sample_scenarios(const Scenario& base, const std::vector<Variation>& variations);

// With its keys, its period and the notes on the demand, and without rows.
SweepReport sweep_without_rows(const Journal& journal, const ReplayQuery& query,
                               const std::vector<Variation>& variations, const Demand& demand);

//  `baseline` is null for the baseline itself.
Outcomes outcomes_with_shortfall(const Simulation& simulation, const Simulation* baseline, audit::Shortfalls wanted,
                                 ExactWork exact_work);

// Says so if any of its shortfalls is not exact.
void add_note_on_shortfalls(SweepReport& report);

}  // namespace fairledger
