#pragma once

#include <string>
#include <vector>

#include "ledger/journaling_allocator.h"
#include "replay/demand/demand.h"
#include "replay/demand/scenario.h"

// Runs demand through the allocator, closed-loop, with modelled frameworks. docs/replay.md states the model.
namespace fairledger {

struct Simulation {
  const Demand* demand = nullptr;  // the one that was given, or else `changed`
  std::shared_ptr<const Demand> changed;
  std::vector<JobResult> results;          // beside the demand's jobs
  Interned<Holding> holdings;              // that they point to
  std::vector<TimedEvent> config_changes;  // as it was applied
  std::vector<std::size_t> never_startable;
  std::map<std::string, std::vector<std::size_t>> refused;  // likewise under Slurm's scheduler, by the rule
  std::vector<std::size_t> stuck;              // could start on an empty cluster, and were still waiting at the end
  std::vector<std::size_t> lost;               // with an agent that was removed
  std::vector<std::size_t> unreleased;         // a job before them in their chain was never over
  std::map<JobId, Instant> preempted_ongoing;  // of the jobs that ran before the demand began
  ResourceTime hoarded;                        // kept on offer for gangs
  ResourceTime kept_by_greedy;
  std::vector<std::string> warnings;
};

// With `journal`, which must be new, every event and cycle goes through it. The result points to the demand.
Simulation simulate(const Demand& demand, const Scenario& scenario, JournalingAllocator* journal = nullptr,
                    const Progress& progress = {});

// Whether a simulation with no journal starts jobs in one step, without offers. The policy must suit that, the agents
// and levels must not change once a job has come, and no job's tasks may differ in length.
bool launches_directly(const Demand& demand, const std::vector<TimedEvent>& config_changes);

// What a report should say of the work that the simulation did not get done. `where` is as for `idle_notes`.
Notes unfinished_notes(const Demand& demand, const Simulation& simulation, std::string_view where);

// What was kept on offer and not used. `where` follows the subject of each note.
Notes idle_notes(const Simulation& simulation, std::string_view where);

// The same of Workloads that evicted each other in a circle.
Notes circle_notes(const Simulation& simulation, std::string_view where);

// Adds the allocator's warnings that are not there yet, up to a few.
void gather_warnings(const Allocator& allocator, std::vector<std::string>& warnings);

}  // namespace fairledger
