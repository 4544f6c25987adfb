#pragma once

#include "replay/simulation/simulation.h"

namespace fairledger {

// The part of a figure by which runs differ at the least, however well the simulated ones agree.
double least_noise(const Demand& demand, const Simulation& baseline, const Simulation& candidate);

}  // namespace fairledger
