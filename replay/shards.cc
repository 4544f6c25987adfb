// The files that the shards of a sweep leave for the merge. Totals are text, since JSON readers round large numbers.
#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>

#include "ledger/import/input.h"
#include "ledger/import/nesting.h"
#include "replay/sweep.h"

namespace fairledger {
namespace {

using Json = nlohmann::json;

Json saved(const ResourceTime& totals) {
  Json json = Json::object();
  for (const auto& [name, total] : totals) {
    json[std::string(name.text())] = to_text(total);
  }
  return json;
}

ResourceTime totals_in(const Json& json) {
  ResourceTime totals;
  for (const auto& [name, total] : json.items()) {
    totals.add(Kind(name), {parse_decimal(total.get<std::string>(), AmountTime::decimals).value()});
  }
  return totals;
}

Json saved(const Outcome& outcome) {
  const std::optional<Outcome::Waits>& waits = outcome.waits;
  return {{"jobs", {outcome.jobs, outcome.started, outcome.finished}},
          {"waits_us", waits ? Json{waits->mean.count(), waits->p95.count(), waits->max.count()} : Json()},
          {"turnaround_us", outcome.turnaround_mean ? Json(outcome.turnaround_mean->count()) : Json()},
          {"used", saved(outcome.used)},
          {"available", saved(outcome.available)},
          {"shortfall", saved(outcome.shortfall)}};
}

Outcome outcome_in(const Json& json) {
  const auto duration = [](const Json& count) { return Duration(count.get<Duration::rep>()); };
  const Json& waits = json.at("waits_us");
  const Json& turnaround = json.at("turnaround_us");
  return {json.at("jobs").at(0),
          json.at("jobs").at(1),
          json.at("jobs").at(2),
          waits.is_null()
              ? std::nullopt
              : std::optional(Outcome::Waits{duration(waits.at(0)), duration(waits.at(1)), duration(waits.at(2))}),
          turnaround.is_null() ? std::nullopt : std::optional(duration(turnaround)),
          totals_in(json.at("used")),
          totals_in(json.at("available")),
          totals_in(json.at("shortfall"))};
}

SweepReport read_shard(const std::string& path) {
  Input input(path);
  try {
    const std::string_view text = input.rest();
    check_json_nesting(text);
    const Json json = Json::parse(text);
    SweepReport report{.ledger = {json.at("ledger").at("size"), json.at("root_bytes")},
                       .history = json.at("history"),
                       .notes = json.at("notes"),
                       .caveats = std::min(json.at("caveats").get<std::size_t>(), json.at("notes").size()),
                       .question = json.at("question"),
                       .combinations = json.at("combinations"),
                       .shard = {json.at("shard"), json.at("shards")},
                       .keys = json.at("keys"),
                       .baseline = outcome_in(json.at("baseline"))};
    for (const Json& row : json.at("rows")) {
      report.rows.push_back({row.at("combination"), row.at("values"), outcome_in(row.at("outcome"))});
      report.rows.back().values.resize(report.keys.size());
    }
    return report;
  } catch (const std::exception& error) {
    refuse("{}: this is not what `sweep --shard` writes, or it is cut short: {}", input.path(), error.what());
  }
}

}  // namespace

std::string shard_file(const SweepReport& report) {
  Json rows = Json::array();
  for (const SweepReport::Row& row : report.rows) {
    rows.push_back({{"combination", row.combination}, {"values", row.values}, {"outcome", saved(row.outcome)}});
  }
  return Json{{"ledger", {{"size", report.ledger.size}, {"root", to_hex(report.ledger.root)}}},
              {"root_bytes", report.ledger.root},
              {"history", report.history},
              {"notes", report.notes},
              {"caveats", report.caveats},
              {"question", report.question},
              {"combinations", report.combinations},
              {"shard", report.shard.index},
              {"shards", report.shard.count},
              {"keys", report.keys},
              {"baseline", saved(report.baseline)},
              {"rows", rows}}
             .dump(-1, ' ', false, Json::error_handler_t::replace) +
         '\n';
}

SweepReport merge_shards(const std::vector<std::string>& paths) {
  SweepReport whole = read_shard(paths.at(0));
  std::set<std::uint64_t> seen{whole.shard.index};
  for (std::size_t i = 1; i < paths.size(); ++i) {
    const SweepReport part = read_shard(paths[i]);
    if (part.ledger != whole.ledger) {
      refuse("{} is from another ledger than {}, or from another size of it", paths[i], paths[0]);
    }
    if (part.question != whole.question || part.shard.count != whole.shard.count) {
      refuse("{} is from another sweep than {}: their flags or their numbers of shards differ", paths[i], paths[0]);
    }
    if (!seen.insert(part.shard.index).second) {
      refuse("{}: shard {}/{} is given twice", paths[i], part.shard.index, part.shard.count);
    }
    whole.rows.insert(whole.rows.end(), part.rows.begin(), part.rows.end());
  }
  for (std::uint64_t index = 1; index <= whole.shard.count; ++index) {
    if (!seen.contains(index)) {
      refuse("shard {}/{} is missing", index, whole.shard.count);
    }
  }
  if (whole.rows.size() != whole.combinations) {
    refuse("the shards have {} rows, and the sweep has {} combinations", whole.rows.size(), whole.combinations);
  }
  whole.shard = {};
  std::ranges::sort(whole.rows, {}, &SweepReport::Row::combination);
  mark_unbeaten(whole.rows);
  return whole;
}

}  // namespace fairledger
