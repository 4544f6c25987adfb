#include "replay/replay.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "allocator/resource_text.h"
#include "allocator/role_path.h"
#include "ledger/history/cluster_config.h"
#include "ledger/os/parallel.h"
#include "ledger/text/amount_text.h"
#include "replay/audit/shortfall.h"
#include "replay/nothing_recorded.h"

namespace fairledger {
namespace {

// Even runs are the baseline's and odd ones the candidate's. The first two are not nudged.
struct Runs {
  std::array<Simulation, 2> plain;
  std::vector<Outcomes> outcomes;
};

Runs run_both_sides(const Demand& demand, const ReplayQuery& query, JournalingAllocator* saved,
                    const Progress& progress) {
  Runs runs{.outcomes = std::vector<Outcomes>(2 * (static_cast<std::size_t>(query.noise_runs) + 1))};
  in_parallel(runs.outcomes.size(), 0, progress, [&](std::size_t index, const Progress& report) {
    Scenario scenario = index % 2 == 0 ? Scenario() : query.candidate;
    scenario.nudge = index / 2;
    Simulation simulation = simulate(demand, scenario, index == 1 ? saved : nullptr, report);
    runs.outcomes[index] = outcomes_of(demand, simulation.results, simulation.config_changes);
    if (index < 2) {
      audit::add_shortfall(runs.outcomes[index], demand, &simulation.results, simulation.config_changes,
                           /*by_user=*/true);
      runs.plain.at(index) = std::move(simulation);
    }
  });
  return runs;
}

// The band is the wider of the two sides' ranges. A change counts if it is larger, and the ranges do not overlap.
template <class Pick>
ReplayReport::Comparison compare(const std::vector<Outcomes>& outcomes, Pick pick) {
  ReplayReport::Comparison comparison{pick(outcomes[0]), pick(outcomes[1])};
  if (outcomes.size() == 2 || !comparison.baseline.wait_mean || !comparison.candidate.wait_mean) {
    return comparison;
  }
  std::array<Duration, 2> least{Duration::max(), Duration::max()};
  std::array<Duration, 2> most{};
  for (std::size_t index = 0; index < outcomes.size(); ++index) {
    if (const std::optional<Duration>& wait = pick(outcomes[index]).wait_mean) {
      least.at(index % 2) = std::min(least.at(index % 2), *wait);
      most.at(index % 2) = std::max(most.at(index % 2), *wait);
    }
  }
  const Duration band = std::max(most[0] - least[0], most[1] - least[1]);
  const Duration change = std::chrono::abs(*comparison.candidate.wait_mean - *comparison.baseline.wait_mean);
  comparison.noise = {band, change > band && (least[0] > most[1] || least[1] > most[0])};
  return comparison;
}

void compare_jobs(const Demand& demand, const Runs& runs, ReplayReport& report) {
  constexpr std::size_t most_listed = 10;
  std::vector<std::pair<Duration, std::size_t>> moves;
  const auto wait_in = [&](std::size_t side, std::size_t index) {
    const JobResult& result = runs.plain.at(side).results[index];
    return result.started() ? std::optional(result.start() - demand.jobs[index].arrival) : std::nullopt;
  };
  for (std::size_t index = 0; index < demand.jobs.size(); ++index) {
    const std::optional<Duration> before = wait_in(0, index);
    const std::optional<Duration> after = wait_in(1, index);
    if (before != after) {
      moves.emplace_back(before && after ? -std::chrono::abs(*after - *before) : Duration::min(), index);
    }
    report.jobs_changed +=
        before != after || (before && runs.plain[0].results[index].end() != runs.plain[1].results[index].end()) ? 1U
                                                                                                                : 0U;
  }
  std::ranges::sort(moves);
  moves.resize(std::min(moves.size(), most_listed));
  for (const auto& [distance, index] : moves) {
    const WantedJob& job = demand.jobs[index];
    report.moved_most.push_back({job.declared.job, job.declared.role, job.user, wait_in(0, index), wait_in(1, index)});
  }
}

std::vector<std::string> changes_of(const Scenario& scenario) {
  std::vector<std::string> changes;
  for (const PolicyDocument& patch : scenario.overrides) {
    std::ranges::move(patch.settings(), std::back_inserter(changes));
  }
  if (!scenario.cluster.empty()) {
    Resources total;
    for (const AgentAdded& agent : scenario.cluster) {
      total += agent.resources.by_name();
    }
    changes.push_back(fmt::format("a cluster of {} agents with {} in all", scenario.cluster.size(), to_text(total)));
  }
  if (scenario.split_gangs) {
    changes.emplace_back("gangs are split");
  }
  return changes;
}

// A weight for a misspelt role would change nothing, and look like proof that the weight does not matter.
void note_unknown_names(const Demand& demand, const Simulation& candidate, const Simulation& baseline,
                        ReplayReport& report) {
  const auto last_policy = [](const Simulation& simulation) {
    return Policy::from(ClusterConfig::before(simulation.config_changes).policy());
  };
  const Policy before = last_policy(baseline);
  const Policy after = last_policy(candidate);
  for (const auto& [role, settings] : after.roles) {
    const auto is_in_role = [&role = role](const WantedJob& job) {
      return is_within(job.declared.role.text(), role.text());
    };
    if (!before.roles.contains(role) && std::ranges::none_of(demand.jobs, is_in_role)) {
      report.notes.push_back(fmt::format("No job of this history is in role {}; is it spelt right?", quote(role)));
    }
  }
  for (const auto& [user, weight] : after.users) {
    if (!before.users.contains(user) && !report.users.contains(user)) {
      report.notes.push_back(fmt::format("No job of this history is user {}'s; is it spelt right?", quote(user)));
    } else if (weight != before.weight_of(user, {}) && !after.has_level(Level::user)) {
      report.notes.push_back(
          fmt::format("The weight of user {} has no effect, since user is not among fairness.levels.", quote(user)));
    }
  }
}

// This is the usual reason why the baseline uses more than the record.
void note_unrecorded_work(const Demand& demand, const Simulation& baseline, ReplayReport& report) {
  std::uint64_t jobs = 0;
  ResourceTime used;
  for (std::size_t index = 0; index < demand.jobs.size(); ++index) {
    if (!demand.jobs[index].recorded.started() && !baseline.results[index].used.empty()) {
      ++jobs;
      used += baseline.results[index].used;
    }
  }
  if (jobs > 0) {
    report.notes.push_back(fmt::format(
        "Jobs that never ran in the record, and run in the baseline: {}. They use {} there.", jobs, describe(used)));
  }
}

void add_notes(const Demand& demand, const Runs& runs, ReplayReport& report) {
  report.notes = demand.caveats;
  report.caveats = demand.caveats.size();
  report.notes.insert(report.notes.end(), demand.notes.begin(), demand.notes.end());
  note_unrecorded_work(demand, runs.plain[0], report);
  note_unknown_names(demand, runs.plain[1], runs.plain[0], report);
  for (const std::vector<std::string>& notes :
       {unfinished_notes(demand, runs.plain[0], "Jobs in the baseline"),
        unfinished_notes(demand, runs.plain[1], "Jobs in the candidate"), idle_notes(runs.plain[0], " in the baseline"),
        idle_notes(runs.plain[1], " in the candidate")}) {
    report.notes.insert(report.notes.end(), notes.begin(), notes.end());
  }
  report.warnings = runs.plain[1].warnings;
}

}  // namespace

Demand demand_for(const Journal& journal, const ReplayQuery& query, const Progress& progress) {
  Demand demand = demand_of(journal, query.period, query.zone, progress, query.resources);
  if (demand.jobs.empty() || query.period.from > demand.span.to) {
    throw NothingRecorded(
        fmt::format("there is no job to replay{}",
                    demand.span.is_nothing() || query.period == Period()
                        ? ""
                        : fmt::format(" in this period; the record covers {} to {}",
                                      query.zone.rfc3339(demand.span.from), query.zone.rfc3339(demand.span.to))));
  }
  const auto unknown_waits =
      std::ranges::count_if(demand.jobs, [](const WantedJob& job) { return job.queued && !job.wait_known; });
  if (unknown_waits == std::ssize(demand.jobs)) {
    demand.caveats.emplace_back(
        "The history records no waits: its jobs arrive when they started, so the queue that they really stood in is "
        "unknown.");
  } else if (unknown_waits > 0) {
    demand.notes.push_back(fmt::format(
        "Jobs with no recorded wait, which arrive when they started and are left out of the recorded waits: {}.",
        unknown_waits));
  }
  if (!journal.opening().simulated) {
    demand.notes.emplace_back(
        "Both sides are simulated, with modelled frameworks and without outages or site rules. Compare the "
        "candidate with the baseline; the record shows how close the model comes.");
  }
  if (demand.resumes_at) {
    demand.notes.push_back(fmt::format(
        "Tasks that were running at {} stay where they were and end as recorded. They are not in the figures.",
        query.zone.rfc3339(*demand.resumes_at)));
  }
  assume(demand, query.assumptions);
  return demand;
}

ReplayReport replay(const Journal& journal, const ReplayQuery& query, const Progress& progress) {
  const Demand demand = demand_for(journal, query, progress);
  ReplayReport report{.ledger = journal.head(), .changes = changes_of(query.candidate)};
  std::optional<JournalingAllocator> saved;
  if (query.save) {
    if (demand.resumes_at) {
      refuse("--save cannot be combined with --from: a ledger starts from an empty cluster");
    }
    const std::string origin = fmt::format(
        "It replays the ledger of size {} and root {} with {}.", report.ledger.size, to_hex(report.ledger.root),
        report.changes.empty() ? "no change" : fmt::to_string(fmt::join(report.changes, ", ")));
    saved = value_or_throw(JournalingAllocator::open(
        *query.save, {.all_at_once = true, .simulated = true, .notes = {origin}, .from_import = demand.from_import}));
  }
  const Runs runs = run_both_sides(demand, query, saved ? &*saved : nullptr, progress);
  if (saved) {
    throw_unless_ok(saved->sync());
  }
  Outcomes recorded = recorded_outcomes(demand);
  audit::add_shortfall(recorded, demand, nullptr, demand.config_changes, /*by_user=*/false);
  report.recorded = recorded.all;
  report.all = compare(runs.outcomes, [](const Outcomes& run) -> const Outcome& { return run.all; });
  for (const auto& [role, outcome] : runs.outcomes[0].roles) {
    report.roles[role] =
        compare(runs.outcomes, [&role = role](const Outcomes& run) -> const Outcome& { return run.roles.at(role); });
  }
  for (const auto& [user, outcome] : runs.outcomes[0].users) {
    report.users[user] =
        compare(runs.outcomes, [&user = user](const Outcomes& run) -> const Outcome& { return run.users.at(user); });
  }
  report.wait_percentiles = {wait_percentiles(demand, nullptr), wait_percentiles(demand, &runs.plain[0].results),
                             wait_percentiles(demand, &runs.plain[1].results)};
  compare_jobs(demand, runs, report);
  add_notes(demand, runs, report);
  return report;
}

}  // namespace fairledger
