#include "replay/sweep.h"

#include <fmt/format.h>

#include <algorithm>
#include <future>

#include "allocator/resource_text.h"
#include "allocator/text.h"
#include "ledger/history/provenance.h"
#include "ledger/import/settings.h"
#include "ledger/os/parallel.h"
#include "replay/audit/shortfall.h"
#include "replay/whatif/setting_notes.h"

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

Scenario scenario_of(const SweepQuery& query, const std::vector<std::string>& values) {
  Scenario scenario = query.replay.candidate;
  for (std::size_t i = 0; i < values.size(); ++i) {
    scenario.overrides.push_back(parse_setting(query.variations[i].key + "=" + values[i]));
  }
  return scenario;
}

std::string digest_of(const SweepQuery& query) {
  const ReplayQuery& replay = query.replay;
  std::string text =
      fmt::format("{} {} {} {}\n", replay.period.from.time_since_epoch().count(),
                  replay.period.to.time_since_epoch().count(), replay.zone.name(), replay.candidate.split_gangs);
  text += replay.keeps_unexplained ? "keep unexplained\n" : "";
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

Outcomes outcomes_with_shortfall(const Demand& demand, const Simulation& simulation, const Simulation* baseline) {
  Outcomes outcomes = outcomes_of(demand, simulation.results, simulation.config_changes,
                                  baseline == nullptr ? nullptr : &baseline->results);
  audit::add_shortfall(outcomes, demand, &simulation.results, simulation.config_changes, /*by_user=*/false);
  return outcomes;
}

// One for each value, with the first of every other key: enough to see what each setting does.
std::vector<Scenario> sample_scenarios(const SweepQuery& query) {
  std::vector<Scenario> scenarios;
  for (std::size_t key = 0; key < query.variations.size(); ++key) {
    std::vector<std::string> values = values_of(0, query.variations);
    for (const std::string& value : query.variations[key].values) {
      values[key] = value;
      scenarios.push_back(scenario_of(query, values));
    }
  }
  return scenarios;
}

bool is_no_worse(const Outcome& a, const Outcome& b) {
  const auto wait = [](const Outcome& outcome) { return outcome.wait_mean.value_or(Duration::max()); };
  return a.started >= b.started && wait(a) <= wait(b) &&
         std::ranges::all_of(a.shortfall,
                             [&](const ResourceTime::Entry& entry) { return entry.total <= b.shortfall[entry.name]; });
}

}  // namespace

std::vector<Variation> parse_variations(const std::vector<std::string>& flags) {
  std::vector<Variation> variations;
  for (const std::string& flag : flags) {
    const auto [key, value] = split_setting(flag);
    auto known = std::ranges::find(variations, key, &Variation::key);
    if (known == variations.end()) {
      known = variations.insert(known, {std::string(key)});
    }
    known->values.emplace_back(value);
  }
  for (auto& [key, values] : variations) {
    if (values.size() == 1) {
      const std::string all = values.front();
      const std::vector<std::string_view> parts = split(all, ",");
      values.assign(parts.begin(), parts.end());
    }
    if (values.empty()) {
      refuse("{} has no values", quote(key));
    }
  }
  count_combinations(variations);
  for (const auto& [key, values] : variations) {
    std::ranges::for_each(values, [&key = key](const std::string& value) {
      check_setting(parse_setting(fmt::format("{}={}", key, value)));
    });
  }
  return variations;
}

void mark_unbeaten(std::vector<SweepReport::Row>& rows) {
  for (SweepReport::Row& row : rows) {
    row.unbeaten = row.outcome.stranded == 0 && std::ranges::none_of(rows, [&](const SweepReport::Row& other) {
                     return is_no_worse(other.outcome, row.outcome) && !is_no_worse(row.outcome, other.outcome);
                   });
  }
}

SweepReport sweep(const Journal& journal, const SweepQuery& query, const Progress& progress) {
  SweepReport report{.ledger = journal.head(),
                     .history = std::string(history_word(journal.opening())),
                     .question = digest_of(query),
                     .combinations = count_combinations(query.variations),
                     .shard = query.shard};
  std::ranges::transform(query.variations, std::back_inserter(report.keys), &Variation::key);
  const Period& period = query.replay.period;
  report.changes = query.replay.candidate.changes();
  report.from = period.from == Period().from ? "" : query.replay.zone.rfc3339(period.from);
  report.to = period.to == never ? "" : query.replay.zone.rfc3339(period.to);
  const Demand demand = demand_for(journal, query.replay, progress, sample_scenarios(query));
  report.notes = demand.caveats;
  report.caveats = demand.caveats.size();
  report.notes.insert(report.notes.end(), demand.notes.begin(), demand.notes.end());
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
      const Outcomes outcomes = outcomes_with_shortfall(demand, baseline.get(), nullptr);
      report.baseline = outcomes.all;
      fidelity = fidelity_of(demand, recorded_outcomes(demand), outcomes);
      return;
    }
    SweepReport::Row& row = report.rows[index - 1];
    const Simulation simulation = within(fmt::format("with {}", fmt::join(row.values, " and ")), [&] {
      return simulate(demand, scenario_of(query, row.values), nullptr, part);
    });
    row.outcome = outcomes_with_shortfall(demand, simulation, &std::shared_future(baseline).get()).all;
  });
  if (fidelity.verdict == Fidelity::Verdict::far || fidelity.verdict == Fidelity::Verdict::rough) {
    report.notes.insert(report.notes.begin(), fidelity.summary);
    ++report.caveats;
  }
  mark_unbeaten(report.rows);
  return report;
}

}  // namespace fairledger
