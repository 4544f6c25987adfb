#pragma once

#include "replay/demand/demand.h"
#include "replay/demand/scenario.h"

namespace fairledger {

// The recorded state at the time that a demand resumes, under a scenario. It is empty if the demand does not.
struct StartingState {
  AllocatorState allocator;
  std::vector<OngoingTask> ongoing;  // on the scenario's agents
};

// `config_changes` are the scenario's. Refuses a cluster that cannot hold what is running.
StartingState starting_state(const Demand& demand, const Scenario& scenario,
                             const std::vector<TimedEvent>& config_changes);

}  // namespace fairledger
