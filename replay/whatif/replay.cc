#include "replay/replay.h"

#include <fmt/format.h>

#include <algorithm>

#include "allocator/role_path.h"
#include "ledger/history/cluster_config.h"
#include "ledger/os/parallel.h"
#include "ledger/text/amount_text.h"
#include "replay/fidelity.h"
#include "replay/nothing_recorded.h"
#include "replay/simulation/setting_notes.h"
#include "replay/simulation/shortfall.h"
#include "replay/whatif/unexplained.h"

namespace fairledger {
namespace {

// Even runs are the baseline's and odd ones the candidate's. The first two are not nudged.
struct Runs {
  std::array<Simulation, 2> plain;
  std::vector<Outcomes> outcomes;
  Outcomes recorded;
};

constexpr std::size_t most_jobs_for_users_shortfall = 50'000;

audit::Shortfalls shortfalls_of(const Demand& demand, const ReplayQuery& query) {
  if (query.shortfalls == ReplayQuery::Shortfalls::in_all) {
    return audit::Shortfalls::in_all;
  }
  return query.shortfalls == ReplayQuery::Shortfalls::of_users || demand.jobs.size() <= most_jobs_for_users_shortfall
             ? audit::Shortfalls::of_users
             : audit::Shortfalls::of_roles;
}

Runs run_both_sides(const Demand& demand, const ReplayQuery& query, JournalingAllocator* saved,
                    const Progress& progress) {
  Runs runs{.outcomes = std::vector<Outcomes>(2 * (static_cast<std::size_t>(query.noise_runs) + 1))};
  const auto run = [&](std::size_t index, const Progress& report) {
    Scenario scenario = index % 2 == 0 ? Scenario() : query.candidate;
    scenario.nudge = index / 2;
    return simulate(demand, scenario, index == 1 ? saved : nullptr, report);
  };
  const auto tally = [&](std::size_t index, const Simulation& simulation) {
    runs.outcomes[index] = outcomes_of(simulation, index % 2 == 0 ? nullptr : runs.plain.data());
  };
  const double first_part = 1.0 / (query.noise_runs + 2);

  in_parallel(2, 0, part_of(progress, 0, first_part),
              [&](std::size_t index, const Progress& report) { runs.plain.at(index) = run(index, report); });
  in_parallel(runs.outcomes.size() + 1, 0, part_of(progress, first_part, 1),
              [&](std::size_t index, const Progress& report) {
                if (index == runs.outcomes.size()) {
                  runs.recorded = recorded_outcomes(demand);

                  audit::add_shortfall(runs.recorded, demand, nullptr, demand.config_changes,
                                       shortfalls_of(demand, query), query.exact_work);
                } else if (index < 2) {
                  const Simulation& simulation = runs.plain.at(index);
                  tally(index, simulation);

                  audit::add_shortfall(runs.outcomes[index], *simulation.demand, &simulation.results,
                                       simulation.config_changes, shortfalls_of(demand, query), query.exact_work);
                } else {
                  tally(index, run(index, report));
                }
              });
  return runs;
}

// The band is the wider of the two sides' ranges. A change counts if it is larger, and the ranges do not overlap.
using TimeOfOutcome = std::optional<Duration> Outcome::*;

template <class Pick>
std::optional<Noise> average_runs(Runs& runs, double least_part, Pick pick, TimeOfOutcome figure,
                                  TimeOfOutcome over_runs) {
  std::array<Duration, 2> least{Duration::max(), Duration::max()};
  std::array<Duration, 2> most{};
  for (std::size_t side = 0; side < 2 && runs.outcomes.size() > 2; ++side) {
    Duration sum{};
    std::int64_t count = 0;
    for (std::size_t index = side; index < runs.outcomes.size(); index += 2) {
      if (const std::optional<Duration>& wait = pick(runs.outcomes[index]).*figure) {
        least.at(side) = std::min(least.at(side), *wait);
        most.at(side) = std::max(most.at(side), *wait);
        sum += *wait;
        ++count;
      }
    }
    pick(runs.outcomes[side]).*over_runs = count == 0 ? std::nullopt : std::optional(sum / count);
    pick(runs.recorded).*over_runs = pick(runs.recorded).*figure;
  }
  const std::optional<Duration> before = pick(runs.outcomes[0]).*over_runs;
  const std::optional<Duration> after = pick(runs.outcomes[1]).*over_runs;
  if (before && after) {
    const Duration band =
        std::max({most[0] - least[0], most[1] - least[1], std::chrono::duration_cast<Duration>(*before * least_part)});
    const bool gains_by_stranding = *after < *before && pick(runs.outcomes[1]).stranded > 0;
    const bool lie_apart = least[0] > most[1] || least[1] > most[0];
    return Noise{band, std::chrono::abs(*after - *before) > band && lie_apart && !gains_by_stranding};
  }
  return std::nullopt;
}

template <class Pick>
ReplayReport::Comparison compare(Runs& runs, double least_part, Pick pick) {
  const std::optional<Noise> of_wait =
      average_runs(runs, least_part, pick, &Outcome::wait_mean, &Outcome::wait_mean_over_runs);
  const std::optional<Noise> of_delay =
      average_runs(runs, least_part, pick, &Outcome::delay_mean, &Outcome::delay_mean_over_runs);
  const Outcome& baseline = pick(runs.outcomes[0]);
  const Outcome& recorded = pick(runs.recorded);
  return {baseline, pick(runs.outcomes[1]), of_wait, recorded, of_delay, fidelity_of_row(recorded, baseline)};
}

template <class Key>
std::map<Key, ReplayReport::Comparison> compare_each(Runs& runs, double least_part,
                                                     std::map<Key, Outcome> Outcomes::*group) {
  std::map<Key, ReplayReport::Comparison> comparisons;
  for (const Outcomes* side : {&runs.recorded, runs.outcomes.data(), &runs.outcomes[1]}) {
    std::ranges::for_each(side->*group, [&](const auto& row) { comparisons.try_emplace(row.first); });
  }
  for (auto& [key, comparison] : comparisons) {
    comparison = compare(runs, least_part, [&, &key = key](Outcomes& run) -> Outcome& { return (run.*group)[key]; });
  }
  return comparisons;
}

void compare_jobs(const Demand& demand, const Runs& runs, ReplayReport& report) {
  constexpr std::size_t most_listed = 10;
  std::vector<std::pair<Duration, std::size_t>> moves;
  const auto wait_in = [&](std::size_t side, std::size_t index) {
    const JobResult& result = runs.plain.at(side).results[index];
    return result.started() ? std::optional(result.start() - demand.jobs[index].eligible_in(result)) : std::nullopt;
  };
  for (std::size_t index = 0; index < demand.jobs.size(); ++index) {
    if (runs.plain[0].results[index].is_absent || runs.plain[1].results[index].is_absent) {
      continue;
    }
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
    const JobRow& job = demand.jobs[index];
    report.moved_most.push_back(
        {job.id, job.spec->declared.role, job.spec->user, wait_in(0, index), wait_in(1, index)});
  }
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
    const auto is_in_role = [&role = role](const JobRow& job) {
      return is_within(job.spec->declared.role.text(), role.text());
    };
    if (!before.roles.contains(role) && std::ranges::none_of(demand.jobs, is_in_role)) {
      report.notes.push_back(private_note("unknown_name", "No {} of this history is of {}; is it spelt right?",
                                          demand.words.job, quote(role)));
    }
  }
  for (const auto& [user, weight] : after.users) {
    if (!before.users.contains(user) && !report.users.contains(user)) {
      report.notes.push_back(private_note("unknown_name", "No {} of this history is user {}'s; is it spelt right?",
                                          demand.words.job, quote(user)));
    } else if (weight != before.weight_of(user, {}) && !after.has_level(Level::user) && after.slurm == nullptr) {
      report.notes.push_back(private_note(
          "no_effect", "The weight of user {} has no effect, since user is not among fairness.levels.", quote(user)));
    }
  }
}

// This is the usual reason why the baseline uses more than the record.
void note_unrecorded_work(const Demand& demand, const Simulation& baseline, ReplayReport& report) {
  std::uint64_t jobs = 0;
  ResourceTime used;
  for (std::size_t index = 0; index < demand.jobs.size(); ++index) {
    if (!demand.jobs[index].recorded.started() && !demand.jobs[index].used_in(baseline.results[index]).empty()) {
      ++jobs;
      used += demand.jobs[index].used_in(baseline.results[index]);
    }
  }
  if (jobs > 0) {
    report.notes.push_back(
        private_note("never_ran", "{}s that never ran in the record, and run in the baseline: {}. They use {} there.",
                     capitalised(demand.words.job), jobs, describe(used)));
  }
}

void add_model_notes(Demand& demand, const ReplayQuery& query, const Opening& opening) {
  if (!opening.simulated) {
    demand.notes.push_back(general_note(
        "model", "{}",
        uses_slurms_scheduler(demand.config_changes)
            ? "Both sides are simulated. Each job arrives when it really became eligible, or after the jobs that it "
              "depends on, and runs as long as it really did."
        : uses_kueue(demand.config_changes)
            ? "Both sides are simulated. Each Workload arrives when it was really queued, and runs as long as its last "
              "run did. After an eviction it starts from the beginning."
            : "Both sides are simulated, with our own allocator and without outages or site rules. Compare the "
              "candidate with the baseline; the record shows how close the model comes."));
  }
  add_notes(demand.notes, unmodelled_notes(demand));
  if (const auto pods = std::ranges::count(demand.jobs, JobSpec::Origin::other_scheduler,
                                           [](const JobRow& job) { return job.spec->origin; })) {
    demand.notes.push_back(
        private_note("other_schedulers",
                     "Pods of other schedulers, which keep their nodes and are left out of all waits: {}.", pods));
  }
  if (const auto resizes = std::ranges::count(demand.jobs, JobSpec::Origin::resize,
                                              [](const JobRow& job) { return job.spec->origin; })) {
    demand.notes.push_back(private_note(
        "resizes",
        "Resizes, which are replayed as further work on the pod's node, and count as neither workloads nor waits: {}.",
        resizes));
  }
  if (demand.resumes_at) {
    demand.notes.push_back(private_note(
        "running_at_start",
        "Work that was running at {} stays where it was and ends as recorded. It counts only in utilization.",
        query.zone.rfc3339(*demand.resumes_at)));
  }
}

void add_report_notes(const Demand& demand, const Runs& runs, ReplayReport& report) {
  report.notes = demand.caveats;
  add_notes(report.notes, circle_notes(runs.plain[0], " in the baseline"));
  add_notes(report.notes, circle_notes(runs.plain[1], " in the candidate"));
  report.caveats = report.notes.size();
  report.notes.insert(report.notes.end(), demand.notes.begin(), demand.notes.end());
  note_unrecorded_work(demand, runs.plain[0], report);
  note_unknown_names(demand, runs.plain[1], runs.plain[0], report);
  for (const Notes& notes :
       {unfinished_notes(demand, runs.plain[0], " in the baseline"),
        unfinished_notes(demand, runs.plain[1], " in the candidate"), idle_notes(runs.plain[0], " in the baseline"),
        idle_notes(runs.plain[1], " in the candidate")}) {
    report.notes.insert(report.notes.end(), notes.begin(), notes.end());
  }
  const Notes on_shortfalls =
      audit::notes_on_shortfalls({&runs.recorded.all, &runs.outcomes[0].all, &runs.outcomes[1].all});
  report.is_exact = on_shortfalls.empty();
  add_notes(report.notes, on_shortfalls);
  report.warnings = runs.plain[1].warnings;
  for (const auto& [rule, jobs] : runs.plain[1].refused) {
    std::ranges::transform(jobs, std::back_inserter(report.refused[rule]),
                           [&](std::size_t index) { return demand.jobs[index].id; });
  }
}

}  // namespace

Demand demand_for(const Journal& journal, const ReplayQuery& query, const Progress& progress,
                  const std::vector<Scenario>& others) {
  const std::vector<Scenario> scenarios = others.empty() ? std::vector{query.candidate} : others;
  Demand demand = demand_of(journal, query.period, query.zone, progress, query.resources, limited_gpu_types(scenarios),
                            query.candidate.right_sizing.needs_use());
  if (demand.jobs.empty() || query.period.from > demand.span.to) {
    throw NothingRecorded(
        fmt::format("there is no {} to replay{}", demand.words.job,
                    demand.span.is_nothing() || query.period == Period()
                        ? ""
                        : fmt::format(" in this period; the record covers {} to {}",
                                      query.zone.rfc3339(demand.span.from), query.zone.rfc3339(demand.span.to))));
  }
  const auto unknown_waits = std::ranges::count_if(
      demand.jobs, [](const JobRow& job) { return job.spec->queued && job.spec->has_wait() && !job.spec->wait_known; });
  if (unknown_waits == std::ssize(demand.jobs)) {
    demand.caveats.push_back(general_note(
        "no_waits",
        "The history records no waits: its {}s arrive when they started, so the queue that they really stood in is "
        "unknown.",
        demand.words.job));
  } else if (unknown_waits > 0) {
    demand.notes.push_back(private_note(
        "unknown_waits",
        "{}s with no recorded wait, which arrive when they started and are left out of the recorded waits: {}.",
        capitalised(demand.words.job), unknown_waits));
  }
  add_model_notes(demand, query, journal.opening());
  bool needs_past = uses_slurms_scheduler(demand.config_changes);
  for (const Scenario& scenario : scenarios) {
    add_notes(demand.caveats, setting_caveats(demand, scenario));
    needs_past = needs_past ||
                 (demand.resumes_at && uses_slurms_scheduler(config_changes_under(demand.config_changes, scenario)));
  }
  if (demand.resumes_at && needs_past) {
    demand.past = PastUse(journal, *demand.resumes_at, progress);
  }
  if (query.keeps_unexplained) {
    keep_unexplained(journal, query, demand);
  }
  assume(demand, query.assumptions);
  change_jobs(demand, query.candidate);
  return demand;
}

ReplayReport replay(const Journal& journal, const ReplayQuery& query, const Progress& progress) {
  const Demand demand = demand_for(journal, query, progress);
  ReplayReport report{
      .ledger = journal.head(), .changes = query.candidate.changes(), .period = query.period.clipped_to(demand.span)};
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
  Runs runs = run_both_sides(demand, query, saved ? &*saved : nullptr, progress);
  if (saved) {
    throw_unless_ok(saved->sync());
  }
  const double least_part = least_noise(demand, runs.plain[0], runs.plain[1]);
  report.all = compare(runs, least_part, [](Outcomes& run) -> Outcome& { return run.all; });
  report.roles = compare_each(runs, least_part, &Outcomes::roles);
  report.users = compare_each(runs, least_part, &Outcomes::users);
  report.partitions = compare_each(runs, least_part, &Outcomes::partitions);
  report.qos = compare_each(runs, least_part, &Outcomes::qos);
  report.recorded = runs.recorded.all;
  report.fidelity = fidelity_of(demand, runs.recorded, runs.outcomes[0]);
  report.all.fidelity = report.fidelity.verdict;
  report.wait_percentiles = {wait_percentiles(demand, nullptr), wait_percentiles(demand, &runs.plain[0].results),
                             wait_percentiles(demand, &runs.plain[1].results)};
  compare_jobs(demand, runs, report);
  add_report_notes(demand, runs, report);
  if (shortfalls_of(demand, query) == audit::Shortfalls::of_roles) {
    report.notes.push_back(general_note(
        "no_users_shortfall", "With more than {} jobs, each user's shortfall is worked out only with --user-shortfall.",
        format_number(most_jobs_for_users_shortfall)));
  }
  return report;
}

}  // namespace fairledger
