#include "replay/sweep.h"

#include <fmt/format.h>

#include <algorithm>

#include "allocator/resource_text.h"
#include "allocator/text.h"
#include "ledger/history/provenance.h"
#include "ledger/import/settings.h"
#include "ledger/os/parallel.h"
#include "replay/audit/shortfall.h"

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
  std::ranges::for_each(query.variations, [&](const Variation& each) {
    text += fmt::format("{}={}\n", each.key, fmt::join(each.values, "\t"));
  });
  std::ranges::for_each(replay.candidate.overrides, [&](const PolicyDocument& patch) { text += patch.json(); });
  std::ranges::for_each(replay.candidate.cluster, [&](const AgentAdded& each) {
    text += fmt::format("{} {}\n", each.agent.text(), to_text(each.resources));
  });
  std::ranges::for_each(replay.assumptions, [&](const auto& each) {
    text += fmt::format("{} {}\n", each.first.text(), static_cast<int>(each.second));
  });
  std::ranges::for_each(replay.resources, [&](const Kind& name) { text += fmt::format("{}\n", name.text()); });
  return to_hex(Sha256().of({text}));
}

Outcome outcome_under(const Demand& demand, const Scenario& scenario, const Progress& progress) {
  const Simulation simulation = simulate(demand, scenario, nullptr, progress);
  Outcomes outcomes = outcomes_of(demand, simulation.results, simulation.config_changes);
  audit::add_shortfall(outcomes, demand, &simulation.results, simulation.config_changes, /*by_user=*/false);
  return outcomes.all;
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
      Policy::check_keys(parse_setting(fmt::format("{}={}", key, value)));
    });
  }
  return variations;
}

void mark_unbeaten(std::vector<SweepReport::Row>& rows) {
  for (SweepReport::Row& row : rows) {
    row.unbeaten = std::ranges::none_of(rows, [&](const SweepReport::Row& other) {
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
  const Demand demand = demand_for(journal, query.replay, progress);
  report.notes = demand.caveats;
  report.caveats = demand.caveats.size();
  report.notes.insert(report.notes.end(), demand.notes.begin(), demand.notes.end());
  for (std::uint64_t combination = query.shard.index - 1; combination < report.combinations;
       combination += query.shard.count) {
    report.rows.push_back({combination, values_of(combination, query.variations)});
  }
  in_parallel(report.rows.size() + 1, query.threads, progress, [&](std::size_t index, const Progress& part) {
    if (index == 0) {
      report.baseline = outcome_under(demand, {}, part);
      return;
    }
    SweepReport::Row& row = report.rows[index - 1];
    within(fmt::format("with {}", fmt::join(row.values, " and ")),
           [&] { row.outcome = outcome_under(demand, scenario_of(query, row.values), part); });
  });
  mark_unbeaten(report.rows);
  return report;
}

}  // namespace fairledger
