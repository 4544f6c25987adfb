#include "replay/whatif/variations.h"

#include <fmt/format.h>

#include "allocator/site/spelling/values.h"
#include "allocator/text.h"
#include "ledger/history/provenance.h"
#include "ledger/import/settings/settings.h"
#include "replay/simulation/shortfall.h"

namespace fairledger {
namespace {

// "0..20000" or "1-0..14-0" as evenly spaced values. Whole ends give whole values.
std::vector<std::string> values_in_range(std::string_view from, std::string_view to) {
  constexpr int steps = 20;
  constexpr int decimals = 6;
  const bool are_numbers = parse_decimal(from, decimals) && parse_decimal(to, decimals);
  const auto millionths_of = [&](std::string_view end) {
    return are_numbers ? parse_decimal(end, decimals).value() : Int128{slurm::parse_time(end).count()};
  };
  const Int128 least = millionths_of(from);
  const Int128 most = millionths_of(to);
  if (least > most) {
    refuse("the range from {} to {} goes backwards", quote(from), quote(to));
  }
  const bool are_whole = std::string(from).append(to).find('.') == std::string::npos;
  const Int128 unit = !are_numbers ? 60'000'000 : (are_whole ? 1'000'000 : 1);
  std::vector<std::string> values;
  for (int step = 0; step <= steps; ++step) {
    const Int128 value = step == steps ? most : least + (most - least) * step / steps / unit * unit;
    std::string text =
        are_numbers ? format_decimal(value, decimals) : slurm::time_text(Duration(static_cast<Duration::rep>(value)));
    if (values.empty() || values.back() != text) {
      values.push_back(std::move(text));
    }
  }
  return values;
}

std::vector<std::string> values_in(std::string_view list) {
  std::vector<std::string> values;
  for (const std::string_view part : split(list, ",")) {
    if (const std::size_t dots = part.find(".."); dots == std::string_view::npos) {
      values.emplace_back(part);
    } else {
      std::ranges::move(values_in_range(trim(part.substr(0, dots)), trim(part.substr(dots + 2))),
                        std::back_inserter(values));
    }
  }
  return values;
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
      values = within(key, [&values = values] { return values_in(values.front()); });
    }
    if (values.empty()) {
      refuse("{} has no values", quote(key));
    }
    for (const std::string& value : values) {
      check_setting(parse_setting(fmt::format("{}={}", key, value)));
    }
  }
  return variations;
}

Scenario scenario_of(const Scenario& base, const std::vector<Variation>& variations,
                     const std::vector<std::string>& values) {
  Scenario scenario = base;
  for (std::size_t i = 0; i < values.size(); ++i) {
    scenario.overrides.push_back(parse_setting(variations[i].key + "=" + values[i]));
  }
  return scenario;
}

std::vector<Scenario> sample_scenarios(const Scenario& base, const std::vector<Variation>& variations) {
  std::vector<std::string> first;
  std::ranges::transform(variations, std::back_inserter(first),
                         [](const Variation& each) { return each.values.front(); });
  std::vector<Scenario> scenarios;
  for (std::size_t key = 0; key < variations.size(); ++key) {
    std::vector<std::string> values = first;
    for (const std::string& value : variations[key].values) {
      values[key] = value;
      scenarios.push_back(scenario_of(base, variations, values));
    }
  }
  return scenarios;
}

SweepReport sweep_without_rows(const Journal& journal, const ReplayQuery& query,
                               const std::vector<Variation>& variations, const Demand& demand) {
  SweepReport report{.ledger = journal.head(),
                     .history = std::string(history_word(journal.opening())),
                     .notes = demand.caveats,
                     .caveats = demand.caveats.size(),
                     .changes = query.candidate.changes(),
                     .from = query.period.from == Period().from ? "" : query.zone.rfc3339(query.period.from),
                     .to = query.period.to == never ? "" : query.zone.rfc3339(query.period.to)};
  std::ranges::transform(variations, std::back_inserter(report.keys), &Variation::key);
  report.notes.insert(report.notes.end(), demand.notes.begin(), demand.notes.end());
  for (Note& note : report.notes) {  // no more of them passes through the files of shards
    note = {note.code, to_text(note)};
  }
  return report;
}

Outcomes outcomes_with_shortfall(const Simulation& simulation, const Simulation* baseline, audit::Shortfalls wanted,
                                 ExactWork exact_work) {
  Outcomes outcomes = outcomes_of(simulation, baseline);
  audit::add_shortfall(outcomes, *simulation.demand, &simulation.results, simulation.config_changes, wanted,
                       exact_work);
  return outcomes;
}

void add_note_on_shortfalls(SweepReport& report) {
  std::vector<const Outcome*> outcomes{&report.baseline};
  std::ranges::transform(report.rows, std::back_inserter(outcomes),
                         [](const SweepReport::Row& row) { return &row.outcome; });
  for (const Note& note : audit::notes_on_shortfalls(outcomes)) {
    if (std::ranges::count(report.notes, note.code, &Note::code) == 0) {
      report.notes.push_back(note);
    }
  }
}

}  // namespace fairledger
