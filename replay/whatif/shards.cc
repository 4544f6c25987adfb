// The files that the shards of a sweep leave for the merge. Totals are text, since JSON readers round large numbers.
#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>

#include "ledger/import/input/input.h"
#include "ledger/import/input/nesting.h"
#include "replay/sweep.h"
#include "replay/whatif/variations.h"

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
    const std::optional<Int128> count = parse_decimal(total.get<std::string>(), AmountTime::decimals);
    if (!count) {
      refuse("the total of {} is no number", quote(name));
    }
    totals.add(Kind(name), {*count});
  }
  return totals;
}

Json saved(const Outcome& outcome) {
  Json json;
  for (const auto& field : outcome_counts) {
    json[field.key] = outcome.*field.member;
  }
  for (const auto& field : outcome_times) {
    const std::optional<Duration>& time = outcome.*field.member;
    json[field.key] = time ? Json(time->count()) : Json();
  }
  if (outcome.shortfall_method == Outcome::Method::in_steps) {
    json["in_steps"] = true;
  }
  if (outcome.slowdown_mean) {
    json["slowdown_mean"] = *outcome.slowdown_mean;
  }
  for (const auto& field : outcome_totals) {
    json[field.key] = saved(outcome.*field.member);
  }
  return json;
}

Outcome outcome_in(const Json& json) {
  Outcome outcome;
  for (const auto& field : outcome_counts) {
    outcome.*field.member = json.at(field.key).get<std::uint64_t>();
  }
  for (const auto& field : outcome_times) {
    if (!json.at(field.key).is_null()) {
      outcome.*field.member = Duration(json.at(field.key).get<Duration::rep>());
    }
  }
  outcome.shortfall_method = json.contains("in_steps") ? Outcome::Method::in_steps : Outcome::Method::exact;
  if (json.contains("slowdown_mean")) {
    outcome.slowdown_mean = json.at("slowdown_mean").get<std::int64_t>();
  }
  for (const auto& field : outcome_totals) {
    outcome.*field.member = totals_in(json.at(field.key));
  }
  return outcome;
}

Notes notes_in(const Json& json) {
  const auto codes = json.value("note_codes", std::vector<std::string>());
  Notes notes;
  for (const Json& text : json.at("notes")) {
    notes.push_back({NoteCode(notes.size() < codes.size() ? codes[notes.size()] : note_codes::remark), text});
  }
  return notes;
}

SweepReport read_shard(const std::string& path) {
  Input input(path);
  const std::string_view text = input.rest();
  const std::string place = input.path() + ": this is not what `sweep --shard` writes, or it is cut short";
  try {
    check_json_nesting(text);
    const Json json = Json::parse(text);
    SweepReport report{.ledger = {json.at("ledger").at("size"), json.at("root_bytes")},
                       .history = json.at("history"),
                       .notes = notes_in(json),
                       .caveats = std::min(json.at("caveats").get<std::size_t>(), json.at("notes").size()),
                       .question = json.at("question"),
                       .combinations = json.at("combinations"),
                       .shard = {json.at("shard"), json.at("shards")},
                       .keys = json.at("keys"),
                       .baseline = outcome_in(json.at("baseline")),
                       .changes = json.value("changes", std::vector<std::string>()),
                       .from = json.value("from", ""),
                       .to = json.value("to", "")};
    for (const Json& row : json.at("rows")) {
      report.rows.push_back({row.at("combination"), row.at("values"), outcome_in(row.at("outcome"))});
      report.rows.back().values.resize(report.keys.size());
    }
    return report;
  } catch (const Json::exception& error) {
    refuse("{}: {}", place, error.what());
  } catch (const Error& error) {
    throw error.at(place);
  }
}

}  // namespace

std::string shard_file(const SweepReport& report) {
  Json rows = Json::array();
  for (const SweepReport::Row& row : report.rows) {
    rows.push_back({{"combination", row.combination}, {"values", row.values}, {"outcome", saved(row.outcome)}});
  }
  std::vector<std::string_view> codes;
  std::ranges::transform(report.notes, std::back_inserter(codes), [](const Note& note) { return note.code.text(); });
  return Json{{"ledger", {{"size", report.ledger.size}, {"root", to_hex(report.ledger.root)}}},
              {"root_bytes", report.ledger.root},
              {"history", report.history},
              {"notes", texts_of(report.notes)},
              {"note_codes", codes},
              {"caveats", report.caveats},
              {"question", report.question},
              {"combinations", report.combinations},
              {"shard", report.shard.index},
              {"shards", report.shard.count},
              {"keys", report.keys},
              {"changes", report.changes},
              {"from", report.from},
              {"to", report.to},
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
  add_note_on_shortfalls(whole);
  mark_unbeaten(whole);
  return whole;
}

}  // namespace fairledger
