#include "replay/whatif/trials.h"

#include <fmt/format.h>

#include "allocator/role_path.h"
#include "ledger/os/parallel.h"
#include "replay/fidelity.h"
#include "replay/whatif/variations.h"

namespace fairledger {
namespace {

constexpr double no_figure = std::numeric_limits<double>::infinity();

double seconds_in(const std::optional<Duration>& time) {
  return time ? std::chrono::duration<double>(*time).count() : no_figure;
}

// It has the first run's outcome, but as many jobs stranded or in circles as any run has.
Trials::Result mean_of(const std::vector<Trials::Result>& runs) {
  Trials::Result mean{runs.front().outcome};
  const auto count = static_cast<double>(runs.size());
  Duration waits{};
  for (const auto& [outcome, figure, by_role] : runs) {
    mean.figure += figure / count;
    mean.outcome.stranded = std::max(mean.outcome.stranded, outcome.stranded);
    mean.outcome.in_circles = std::max(mean.outcome.in_circles, outcome.in_circles);
    waits += outcome.wait_mean.value_or(Duration());
    for (const auto& [role, wait] : by_role) {
      mean.waits[role] += wait / count;
    }
  }
  if (mean.outcome.wait_mean) {
    mean.outcome.wait_mean_over_runs = waits / std::ssize(runs);
  }
  return mean;
}

}  // namespace

Trials::Trials(const Demand& demand, const TuneQuery& query, const Progress& progress)
    : demand_(demand), query_(query), baseline_(simulate(demand, {})) {
  const Outcomes outcomes = outcomes_of(baseline_);
  resource_ = first_resource(outcomes.all.used);
  fidelity_ = fidelity_of(demand, recorded_outcomes(demand), outcomes);
  baseline_runs_ = runs_of({}, progress);
}

Scenario Trials::scenario_for(const std::vector<std::string>& values) const {
  return values.empty() ? Scenario() : scenario_of(query_.replay.candidate, query_.variations, values);
}

double Trials::figure_of(const Simulation& simulation, const Outcomes& outcomes) const {
  const auto is_meant = [&](const RoleId& role) {
    return !query_.role.empty() && is_within(role.text(), query_.role.text());
  };
  if (query_.goal == Goal::shortfall) {
    double hours = query_.role.empty() ? outcomes.all.shortfall[resource_].hours() : 0;
    for (const auto& [role, outcome] : outcomes.roles) {
      hours += is_meant(role) ? outcome.shortfall[resource_].hours() : 0;
    }
    return hours;
  }
  const Outcome outcome = query_.role.empty() ? outcomes.all : outcome_within(query_.role, simulation);
  if (query_.goal == Goal::slowdown_mean) {
    return outcome.slowdown_mean ? static_cast<double>(*outcome.slowdown_mean) / 1e6 : no_figure;
  }
  return seconds_in(query_.goal == Goal::wait_mean ? outcome.wait_mean : outcome.wait_p95);
}

Trials::Result Trials::result_of(const Simulation& simulation, bool with_shortfall) const {
  const bool is_of_roles = query_.goal == Goal::shortfall && !query_.role.empty();
  const auto wanted = is_of_roles ? audit::Shortfalls::of_roles : audit::Shortfalls::in_all;
  const Outcomes outcomes = with_shortfall
                                ? outcomes_with_shortfall(simulation, &baseline_, wanted, query_.replay.exact_work)
                                : outcomes_of(simulation, &baseline_);
  Result result{outcomes.all, figure_of(simulation, outcomes)};
  for (const auto& [role, outcome] : outcomes.roles) {
    if (outcome.wait_mean) {
      result.waits[role] = seconds_in(outcome.wait_mean);
    }
  }
  return result;
}

Trials::Result Trials::run(const std::vector<std::string>& values, std::uint64_t nudge, Shortfall shortfall,
                           const Progress& progress) const {
  Scenario scenario = scenario_for(values);
  scenario.nudge = nudge;
  return within(fmt::format("with {}", values.empty() ? "no change" : fmt::to_string(fmt::join(values, " and "))), [&] {
    return result_of(simulate(demand_, scenario, nullptr, progress),
                     shortfall == Shortfall::always || query_.goal == Goal::shortfall);
  });
}

std::vector<Trials::Result> Trials::runs_of(const std::vector<std::string>& values, const Progress& progress) const {
  std::vector<Result> runs(repeats);
  in_parallel(repeats, query_.threads, progress, [&](std::size_t index, const Progress& part) {
    runs[index] = run(values, index, index == 0 ? Shortfall::always : Shortfall::if_it_is_the_goal, part);
  });
  return runs;
}

std::string Trials::harm_of(const Result& result, const Result& before) const {
  if (result.outcome.is_unfit_beside(before.outcome)) {
    return result.outcome.stranded > 0 ? fmt::format("it strands {} jobs", result.outcome.stranded)
                                       : "it lets workloads evict each other in a circle";
  }
  for (const auto& [role, wait] : query_.protect ? result.waits : std::map<RoleId, double>()) {
    // A second is what nudging itself may add.
    if (const auto old = before.waits.find(role);
        old != before.waits.end() && wait > old->second * (1 + *query_.protect) + 1) {
      const auto text_of = [](double seconds) {
        return format_duration(std::chrono::round<Duration>(std::chrono::duration<double>(seconds)));
      };
      return fmt::format("the mean wait of {} rises from {} to {}", quote(role), text_of(old->second), text_of(wait));
    }
  }
  return "";
}

Period Trials::busiest_part(std::size_t parts) const {
  const Instant first = std::max(demand_.jobs.front().arrival, demand_.resumes_at.value_or(Instant::min()));
  const Duration length = std::chrono::ceil<std::chrono::seconds>(
      (demand_.jobs.back().arrival - first) / static_cast<std::int64_t>(parts) + Duration(1));
  std::vector<double> waiting(parts);
  for (JobIndex index = 0; index < demand_.jobs.size(); ++index) {
    const JobRow& job = demand_.jobs[index];
    if (const JobResult& result = baseline_.results[index];
        result.started() && job.arrival >= first &&
        (query_.role.empty() || is_within(job.spec->declared.role.text(), query_.role.text()))) {
      waiting.at(static_cast<std::size_t>((job.arrival - first) / length)) +=
          1 + seconds_in(result.start() - job.eligible_in(result));  // never an empty one
    }
  }
  const Instant from = first + length * (std::ranges::max_element(waiting) - waiting.begin());
  return {from, from + length};
}

Trials::Repeated Trials::repeat(const std::vector<std::string>& values, const Progress& progress) const {
  const std::vector<Result> runs = values.empty() ? baseline_runs_ : runs_of(values, progress);
  const Result before = mean_of(baseline_runs_);
  const Result after = mean_of(runs);
  const auto [least_before, most_before] = std::ranges::minmax(baseline_runs_, {}, &Result::figure);
  const auto [least_after, most_after] = std::ranges::minmax(runs, {}, &Result::figure);
  const Simulation candidate{.config_changes = config_changes_under(demand_.config_changes, scenario_for(values))};
  const double noise = std::max({most_before.figure - least_before.figure, most_after.figure - least_after.figure,
                                 before.figure * least_noise(demand_, baseline_, candidate)});
  return {{before.outcome, after.outcome, before.figure, after.figure, noise},
          before.figure - after.figure > noise && most_after.figure < least_before.figure,
          harm_of(after, before)};
}

}  // namespace fairledger
