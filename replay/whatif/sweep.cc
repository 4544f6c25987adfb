#include "replay/sweep.h"

#include <fmt/format.h>

#include <algorithm>
#include <future>

#include "allocator/resource_text.h"
#include "ledger/os/parallel.h"
#include "replay/whatif/variations.h"

namespace fairledger {
namespace {

std::uint64_t count_combinations(const std::vector<Variation>& variations) {
  std::uint64_t count = 1;
  for (const Variation& variation : variations) {
    count *= variation.values.size();
    if (count > SweepQuery::max_combinations) {
      refuse("that is more than {} combinations, which is the limit of a sweep", SweepQuery::max_combinations);
    }
  }
  return count;
}

std::vector<std::string> values_of(std::uint64_t combination, const std::vector<Variation>& variations) {
  std::vector<std::string> values(variations.size());
  for (std::size_t i = variations.size(); i-- > 0; combination /= variations[i].values.size()) {
    values[i] = variations[i].values[combination % variations[i].values.size()];
  }
  return values;
}

std::string digest_of(const SweepQuery& query) {
  const ReplayQuery& replay = query.replay;
  std::string text =
      fmt::format("{} {} {} {}\n", replay.period.from.time_since_epoch().count(),
                  replay.period.to.time_since_epoch().count(), replay.zone.name(), replay.candidate.split_gangs);
  text += replay.keeps_unexplained ? "keep unexplained\n" : "";
  text += replay.exact_work == ExactWork::all ? "exact\n" : "";
  text += replay.candidate.changes_jobs() ? fmt::to_string(fmt::join(replay.candidate.changes(), "\n")) : "";
  std::ranges::for_each(query.variations, [&](const Variation& each) {
    text += fmt::format("{}={}\n", each.key, fmt::join(each.values, "\t"));
  });
  std::ranges::for_each(replay.candidate.overrides, [&](const PolicyDocument& patch) { text += patch.json(); });
  std::ranges::for_each(replay.candidate.cluster, [&](const AgentAdded& each) {
    text += fmt::format("{} {}\n", each.agent.text(), to_text(each.resources));
  });
  if (replay.candidate.site != nullptr) {
    text += with_site({}, *replay.candidate.site).json();
    std::ranges::for_each(replay.candidate.site->nodes, [&](const auto& node) {
      text += fmt::format("{} {}\n", node.first.text(), to_text(node.second.first));
    });
  }
  std::ranges::for_each(replay.candidate.added_nodes, [&](const Scenario::AddedNodes& each) {
    text += fmt::format("+{} {}\n", each.count, each.like.text());
  });
  std::ranges::for_each(replay.candidate.removed_nodes,
                        [&](const AgentId& id) { text += fmt::format("-{}\n", id.text()); });
  std::ranges::for_each(replay.assumptions, [&](const auto& each) {
    text += fmt::format("{} {}\n", each.first.text(), static_cast<int>(each.second));
  });
  std::ranges::for_each(replay.resources, [&](const Kind& name) { text += fmt::format("{}\n", name.text()); });
  return to_hex(Sha256().of({text}));
}

}  // namespace

bool is_unbeaten(const Outcome& outcome, const SweepReport& report) {
  const Kind resource = first_resource(report.baseline.used);
  const auto figures_of = [&](const Outcome& each) {
    return std::pair(each.wait_mean.value_or(Duration::max()), each.shortfall[resource]);
  };
  const auto beats_it = [&, own = figures_of(outcome)](const Outcome& rival) {
    const auto other = figures_of(rival);
    return !rival.is_unfit_beside(report.baseline) && other != own && other.first <= own.first &&
           other.second <= own.second;
  };
  return !outcome.is_unfit_beside(report.baseline) && !beats_it(report.baseline) &&
         std::ranges::none_of(report.rows, beats_it, &SweepReport::Row::outcome);
}

void mark_unbeaten(SweepReport& report) {
  for (SweepReport::Row& row : report.rows) {
    row.unbeaten = is_unbeaten(row.outcome, report);
  }
}

SweepReport sweep(const Journal& journal, const SweepQuery& query, const Progress& progress) {
  const std::uint64_t combinations = count_combinations(query.variations);
  const Scenario& base = query.replay.candidate;
  const Demand demand = demand_for(journal, query.replay, progress, sample_scenarios(base, query.variations));
  SweepReport report = sweep_without_rows(journal, query.replay, query.variations, demand);
  report.question = digest_of(query);
  report.combinations = combinations;
  report.shard = query.shard;
  for (std::uint64_t combination = query.shard.index - 1; combination < report.combinations;
       combination += query.shard.count) {
    report.rows.push_back({combination, values_of(combination, query.variations)});
  }
  std::packaged_task<Simulation(const Progress&)> run_baseline(
      [&](const Progress& part) { return simulate(demand, {}, nullptr, part); });
  const std::shared_future<Simulation> baseline = run_baseline.get_future();
  Fidelity fidelity;
  // The baseline is begun first, so no row waits for it in vain.
  in_parallel(report.rows.size() + 1, query.threads, progress, [&](std::size_t index, const Progress& part) {
    if (index == 0) {
      run_baseline(part);
      const Outcomes outcomes =
          outcomes_with_shortfall(baseline.get(), nullptr, audit::Shortfalls::in_all, query.replay.exact_work);
      report.baseline = outcomes.all;
      fidelity = fidelity_of(demand, recorded_outcomes(demand), outcomes);
      return;
    }
    SweepReport::Row& row = report.rows[index - 1];
    const Simulation simulation = within(fmt::format("with {}", fmt::join(row.values, " and ")), [&] {
      return simulate(demand, scenario_of(base, query.variations, row.values), nullptr, part);
    });
    row.outcome = outcomes_with_shortfall(simulation, &std::shared_future(baseline).get(), audit::Shortfalls::in_all,
                                          query.replay.exact_work)
                      .all;
  });
  if (fidelity.verdict == Fidelity::Verdict::far || fidelity.verdict == Fidelity::Verdict::rough) {
    report.notes.insert(report.notes.begin(), general_note("fidelity", "{}", fidelity.summary));
    ++report.caveats;
  }
  add_note_on_shortfalls(report);
  mark_unbeaten(report);
  return report;
}

}  // namespace fairledger
