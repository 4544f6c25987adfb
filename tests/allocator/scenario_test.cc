// Runs the stories in scenarios/. A story is events in short form, and after each cycle its offers, each on a line
// that starts with "->". REWRITE=1 writes what the allocator does now into the files, to be reviewed as a diff.
#include <fmt/format.h>

#include <fstream>
#include <set>
#include <sstream>

#include "allocator/allocator.h"
#include "allocator/resource_text.h"
#include "ledger/import/native.h"
#include "tests/support/program.h"

namespace fairledger::test {
namespace {

// Under Slurm's and Kueue's schedulers each offer is taken as it was cut, by a task named JOB@NODE, and each job that
// waits says why.
std::string queue_cycle(Allocator& allocator, Instant time) {
  Trace trace;
  const Cycle cycle = allocator.cycle(time, &trace);
  std::string text;
  for (const Preemption& each : cycle.timeouts.preempted) {
    text += fmt::format("  -> {} is preempted by {}{}\n", each.job.text(), each.by.text(),
                        each.resubmit_at ? ", to be requeued" : "");
  }
  std::set<JobId> told;
  for (const Offer& offer : cycle.offers) {
    const JobId& job = offer.jobs.front().job;
    const TaskCount count = offer.jobs.front().count;
    const TaskId task(fmt::format("{}@{}", job.text(), offer.agent.text()));
    Resources each;
    std::ranges::for_each(offer.resources, [&](const Resource& all) {
      each.add(all.kind, Fraction{1, count}.rounded_down(all.amount));
    });
    allocator.apply(time, Accept{{offer.frameworks.front(), offer.role, offer.agent, {}, Duration(), {offer.id}},
                                 {{task, each, job, {}, count}}});
    text += fmt::format("  -> {} starts on {} with {} ({})\n", job.text(), offer.agent.text(), to_text(offer.resources),
                        to_text(offer.stage));
    told.insert(job);
  }
  for (const TraceStep& step : trace.steps) {
    if (step.verdict == Verdict::reserved) {
      text += fmt::format("  -> {} is planned for {}\n", step.job.text(),
                          format_seconds(step.reserved_for.time_since_epoch()));
    } else if (told.insert(step.job).second) {
      text += fmt::format("  -> {} waits: {}\n", step.job.text(),
                          step.limit.empty() ? std::string(to_text(step.verdict)) : step.limit);
    }
  }
  return text;
}

std::string outcome_of(Allocator& allocator, const NativeLine& line) {
  std::string text;
  const auto list_rescinded = [&](const Effects& effects) {
    for (const auto& [offer, framework, reason] : effects.rescinded) {
      text += fmt::format("  -> {} loses offer {}: {}\n", framework.text(), number(offer), to_text(reason));
    }
  };
  if (const auto* const event = std::get_if<Event>(&line.body)) {
    const Effects effects = allocator.apply(line.time, *event);
    list_rescinded(effects);
    return text + (effects.lost ? "  -> too late\n" : "");
  }
  if (allocator.policy().slurm != nullptr || allocator.policy().kueue != nullptr) {
    return queue_cycle(allocator, line.time);
  }
  const Cycle cycle = allocator.cycle(line.time);
  list_rescinded(cycle.timeouts);
  for (const Offer& offer : cycle.offers) {
    std::vector<std::string_view> frameworks;
    std::ranges::transform(offer.frameworks, std::back_inserter(frameworks), &FrameworkId::text);
    text += fmt::format("  -> {}{}{} gets {} on {} ({}, bound by {})\n", fmt::join(frameworks, " or "),
                        offer.user.empty() ? "" : " for ", offer.user.text(), to_text(offer.resources),
                        offer.agent.text(), to_text(offer.stage), to_text(offer.bound));
  }
  return cycle.offers.empty() ? text + "  -> no offers\n" : text;
}

// A line of dashes starts another story, with a new allocator.
std::string retold(const std::string& stories) {
  Allocator allocator;
  NativeParser parser({});
  std::istringstream lines(stories);
  std::string text;
  for (std::string line; std::getline(lines, line);) {
    text += line.starts_with("  ->") ? "" : line + "\n";
    try {
      if (line.starts_with("---")) {
        allocator = Allocator();
      } else if (!line.empty() && !line.starts_with('#') && !line.starts_with("  ->")) {
        text += outcome_of(allocator, parser.parse(events(line)).value());
      }
    } catch (const Error& error) {
      text += fmt::format("  -> refused: {}\n", error.what());
    }
  }
  return text;
}

class ScenarioFile : public ::testing::TestWithParam<std::string> {};

TEST_P(ScenarioFile, GoesAsWritten) {
  const std::string path = SOURCE_FOLDER "/tests/allocator/scenarios/" + GetParam() + ".txt";
  const std::string stories = (std::ostringstream() << std::ifstream(path).rdbuf()).str();
  if (std::getenv("REWRITE") != nullptr) {
    std::ofstream(path) << retold(stories);
  }
  EXPECT_THAT(stories, HasSubstr("  ->"));
  EXPECT_EQ(retold(stories), stories);
}

INSTANTIATE_TEST_SUITE_P(Allocator, ScenarioFile,
                         ::testing::Values("chunks", "quota", "sharing", "task_mode", "refusals", "slurm_order",
                                           "slurm_limits", "slurm_campus", "kueue"),
                         [](const auto& scenario) { return scenario.param; });

}  // namespace
}  // namespace fairledger::test
