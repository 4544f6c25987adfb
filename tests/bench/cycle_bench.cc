// The time of one cycle, on the clusters for which Mesos's allocator was measured. measure.py runs it.
#include <benchmark/benchmark.h>
#include <fmt/format.h>

#include "allocator/resource_text.h"
#include "ledger/journaling_allocator.h"
#include "ledger/os/scratch_folder.h"

namespace fairledger {
namespace {

struct Size {
  int agents;
  int roles;
  int frameworks;
  const char* agent_resources = "cpus:24;mem:4096;disk:4096";
};

// An allocator, with or without a journal, and a clock.
class Bench {
 public:
  Bench(const Size& size, const std::string& policy, bool journaled = false) : size_(size) {
    if (journaled) {
      journal_ = value_or_throw(JournalingAllocator::open(folder_ / "ledger"));
    }
    apply(PolicyChanged{PolicyDocument::parse(policy)});
    const Resources resources = parse_resources(size.agent_resources);
    for (int agent = 0; agent < size.agents; ++agent) {
      apply(AgentAdded{AgentId(fmt::format("agent{:05}", agent)), resources});
    }
    add_frameworks();
  }

  void apply(const Event& event) { journal_ ? value_or_throw(journal_->apply(now_, event)) : bare_.apply(now_, event); }
  Cycle cycle() {
    now_ += std::chrono::seconds(1);
    return journal_ ? value_or_throw(journal_->cycle(now_)) : bare_.cycle(now_);
  }
  void add_frameworks() {
    for (int framework = 0; framework < size_.frameworks; ++framework) {
      apply(FrameworkAdded{framework_id(framework), {RoleId(fmt::format("role{}", framework % size_.roles))}});
    }
  }
  void remove_frameworks() {
    for (int framework = 0; framework < size_.frameworks; ++framework) {
      apply(FrameworkRemoved{framework_id(framework)});
    }
  }
  void decline_all(const Cycle& cycle, Duration refuse_for) {
    for (const Offer& offer : cycle.offers) {
      apply(Decline{{offer.frameworks.front(), offer.role, offer.agent, {}, refuse_for}});
    }
    if (journal_) {
      throw_unless_ok(journal_->sync());
    }
  }
  void accept_whole(const Offer& offer) {
    apply(Accept{{offer.frameworks.front(), offer.role, offer.agent}, {{TaskId(offer.agent.name()), offer.resources}}});
  }

 private:
  static FrameworkId framework_id(int framework) { return FrameworkId(fmt::format("framework{}", framework)); }

  Size size_;
  ScratchFolder folder_;
  Allocator bare_;
  std::optional<JournalingAllocator> journal_;
  Instant now_;
};

constexpr Size small{1'000, 50, 200};
constexpr Size medium{10'000, 200, 1'000};
constexpr Size large{50'000, 200, 5'000};

std::string with_chunk(std::string_view chunk) { return fmt::format(R"({{"offers": {{"chunk": "{}"}}}})", chunk); }

// Half of the cluster is guaranteed, in equal parts.
std::string with_guarantees() {
  std::vector<std::string> roles;
  roles.reserve(medium.roles);
  for (int role = 0; role < medium.roles; ++role) {
    roles.push_back(fmt::format(R"("role{}": {{"guarantee": "cpus:600;mem:102400"}})", role));
  }
  return fmt::format(R"({{"roles": {{{}}}}})", fmt::join(roles, ","));
}

// Each cycle offers the idle cluster out.
void idle(benchmark::State& state, Size size, const std::string& policy, bool journaled = false,
          int rounds_of_declines = 0) {
  Bench bench(size, policy, journaled);
  for (int round = 0; round < rounds_of_declines; ++round) {
    bench.decline_all(bench.cycle(), std::chrono::days(1));
  }
  while (state.KeepRunning()) {
    const Cycle cycle = bench.cycle();
    state.PauseTiming();
    state.counters["offers"] = static_cast<double>(cycle.offers.size());
    bench.decline_all(cycle, Duration::zero());
    state.ResumeTiming();
  }
}

void churn(benchmark::State& state) {
  Bench bench(medium, "{}", /*journaled=*/true);
  bench.remove_frameworks();
  while (state.KeepRunning()) {
    bench.add_frameworks();
    state.counters["offers"] = static_cast<double>(bench.cycle().offers.size());
    bench.remove_frameworks();
  }
}

// The end of one task, the cycle, and the accept that fills the cluster again.
void one_end(benchmark::State& state, Size size) {
  Bench bench(size, "{}");
  const Cycle first = bench.cycle();
  std::ranges::for_each(first.offers, [&](const Offer& offer) { bench.accept_whole(offer); });
  for (std::size_t turn = 0; state.KeepRunning(); turn += 7919) {
    bench.apply(TaskEnded{TaskId(first.offers[turn % first.offers.size()].agent.name())});
    bench.accept_whole(bench.cycle().offers.at(0));
  }
}

BENCHMARK_CAPTURE(idle, 1000, small, "{}");
BENCHMARK_CAPTURE(idle, 10000, medium, "{}");
BENCHMARK_CAPTURE(idle, 50000, large, "{}");
BENCHMARK_CAPTURE(idle, guarantees, medium, with_guarantees());
BENCHMARK_CAPTURE(idle, declined, medium, "{}", false, 20);
BENCHMARK_CAPTURE(idle, journaled, medium, "{}", true)->MeasureProcessCPUTime();
BENCHMARK(churn)->MeasureProcessCPUTime();
BENCHMARK_CAPTURE(idle, chunks, medium, with_chunk("10%"));
BENCHMARK_CAPTURE(one_end, 1000, Size{1'000, 200, 1'000});
BENCHMARK_CAPTURE(one_end, 50000, Size{50'000, 200, 1'000});
BENCHMARK_CAPTURE(idle, one_agent_100, Size{1, 1, 100, "cpus:512;mem:524288"}, with_chunk("cpus:1"));
BENCHMARK_CAPTURE(idle, one_agent_1000, Size{1, 1, 1'000, "cpus:512;mem:524288"}, with_chunk("cpus:1"));
BENCHMARK_CAPTURE(idle, one_agent_10000, Size{1, 1, 10'000, "cpus:512;mem:524288"}, with_chunk("cpus:1"));

}  // namespace
}  // namespace fairledger
