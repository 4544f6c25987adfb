// Embeds the allocator, and prints each cycle's offers. Kill it at any moment and run it again: it carries on from the
// ledger, and every cycle that it has printed is there.
//
//   build/examples/embed LEDGER_FOLDER CYCLES
#include <cstdlib>
#include <iostream>

#include "allocator/resource_text.h"
#include "ledger/journaling_allocator.h"

using namespace fairledger;

namespace {

// Events that were not followed by a cycle are lost in a crash, so this looks at the state and not at a first-run flag.
void set_up(JournalingAllocator& cluster, Instant now) {
  if (cluster.allocator().state().agents.empty()) {
    value_or_throw(cluster.apply(now, PolicyChanged{PolicyDocument::parse(R"({"offers": {"chunk": "25%"}})")}));
    value_or_throw(cluster.apply(now, FrameworkAdded{FrameworkId("spark"), {RoleId("analytics")}}));
    value_or_throw(cluster.apply(now, FrameworkAdded{FrameworkId("jenkins"), {RoleId("eng/ci")}}));
    value_or_throw(cluster.apply(now, AgentAdded{AgentId("n1"), parse_resources("cpus:16;mem:64GB")}));
  }
}

// A real program would hand the offers to its frameworks. Here last cycle's tasks end, and each offer becomes a task.
void answer(JournalingAllocator& cluster, Instant now) {
  const AllocatorState state = cluster.allocator().state();
  for (const AllocatorState::Task& task : state.tasks) {
    value_or_throw(cluster.apply(now, TaskEnded{task.group.task}));
  }
  for (const auto& [offer, made, kept, cycle] : state.offers) {
    const TaskGroup task{TaskId("task-" + std::to_string(number(offer.id))), offer.resources};
    value_or_throw(cluster.apply(now, Accept{{offer.frameworks.front(), offer.role, offer.agent}, {task}}));
  }
}

void run(const char* folder, long cycles) {
  JournalingAllocator cluster = value_or_throw(JournalingAllocator::open(folder));
  Instant now = cluster.allocator().state().now;
  for (long done = 0; done < cycles; ++done) {
    // The journal's time never runs backwards, even if the clock does.
    now = std::max(now, std::chrono::floor<Duration>(std::chrono::system_clock::now()));
    set_up(cluster, now);
    answer(cluster, now);
    const Cycle cycle = value_or_throw(cluster.cycle(now));  // on disk when it returns
    for (const Offer& offer : cycle.offers) {
      std::cout << "cycle " << number(cycle.number) << " offer " << number(offer.id) << " "
                << offer.frameworks.front().text() << " " << to_text(offer.resources) << '\n';
    }
    std::cout.flush();
  }
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3) {
    std::cerr << "usage: embed LEDGER_FOLDER CYCLES\n";
    return 2;
  }
  try {
    run(argv[1], std::atol(argv[2]));
  } catch (const Error& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
