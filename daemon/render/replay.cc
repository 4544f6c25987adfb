#include <fmt/format.h>

#include <algorithm>

#include "daemon/render/outcome.h"
#include "daemon/render/reports.h"
#include "ledger/amount_text.h"

namespace fairledger::render {
namespace {

using Comparison = ReplayReport::Comparison;

struct Party {
  std::string_view name;
  const Comparison* comparison;

  // Of the mean wait. One whose jobs start on one side only has gained or lost the most that can be.
  Duration change() const {
    const auto& [baseline, candidate, noise] = *comparison;
    if (baseline.waits && candidate.waits) {
      return candidate.waits->mean - baseline.waits->mean;
    }
    return baseline.waits ? longest_duration : candidate.waits ? -longest_duration : Duration();
  }
  bool has_moved() const {
    return change() != Duration::zero() && comparison->noise.value_or(Noise{.detectable = true}).detectable;
  }
};

template <class Key>
std::vector<Party> parties_of(const std::map<Key, Comparison>& comparisons) {
  std::vector<Party> parties;
  parties.reserve(comparisons.size());
  for (const auto& [key, comparison] : comparisons) {
    parties.push_back({key.text(), &comparison});
  }
  return parties;
}

std::string verdict(const Party& party) {
  const auto& [baseline, candidate, noise] = *party.comparison;
  const std::string band = noise ? fmt::format(" (noise {})", format_duration(noise->band)) : "";
  const std::string starts = baseline.started == candidate.started
                                 ? ""
                                 : fmt::format("; {} jobs start, not {}", candidate.started, baseline.started);
  if (!baseline.waits || !candidate.waits) {
    return starts.empty() ? "no job starts" : starts.substr(2);
  }
  if (!party.has_moved()) {
    return (noise ? "no detectable change" : "no change") + band + starts;
  }
  return fmt::format("{} {}{}{}", party.change() < Duration::zero() ? "gains" : "loses",
                     format_duration(std::chrono::abs(party.change())), band, starts);
}

// Winners first and losers last. Of a long list, only those that moved most.
void write_parties(const View& view, std::string_view what, std::vector<Party> parties, const Kind& resource) {
  constexpr std::ptrdiff_t most_at_each_end = 6;
  const std::size_t all = parties.size();
  std::ranges::stable_sort(parties, {}, &Party::change);
  if (std::ssize(parties) > 2 * most_at_each_end) {
    std::erase_if(parties, [](const Party& party) { return !party.has_moved(); });
  }
  if (std::ssize(parties) > 2 * most_at_each_end) {
    parties.erase(parties.begin() + most_at_each_end, parties.end() - most_at_each_end);
  }
  if (parties.empty()) {
    view.write(fmt::format("\nNone of the {} {}s gains or loses.\n", all, what));
    return;
  }
  view.write("\n");
  Table table(view, {});
  table.text_column(std::string(what)).number_column("jobs").number_column(hours_unit(resource));
  table.number_column("mean wait before").number_column("after").text_column("");
  for (const Party& party : parties) {
    const auto& [baseline, candidate, noise] = *party.comparison;
    table << party.name << baseline.jobs << hours_number(resource, baseline.used[resource]) << mean_wait_text(baseline)
          << mean_wait_text(candidate) << verdict(party);
  }
  table.finish();
  if (parties.size() < all) {
    view.write(
        fmt::format("and {} more {}s, which moved less; --format csv has them all\n", all - parties.size(), what));
  }
}

void show_text(const View& view, const ReplayReport& report) {
  write_caveats(view, report.notes, report.caveats);
  view.write(
      paragraph(fmt::format("Replayed {} jobs with {}: {} start or end at another time. Overall, the mean wait: {}.",
                            format_number(report.all.baseline.jobs),
                            report.changes.empty() ? "no change" : fmt::to_string(fmt::join(report.changes, ", ")),
                            format_number(report.jobs_changed), verdict({"", &report.all}))) +
      "\n");
  write_outcomes(
      view, {{"recorded", &report.recorded}, {"baseline", &report.all.baseline}, {"candidate", &report.all.candidate}});
  const Kind resource = main_resource(report.all.baseline.used);
  write_parties(view, "role", parties_of(report.roles), resource);
  write_parties(view, "user", parties_of(report.users), resource);
  write_footer(view, report.ledger, report.notes, report.caveats);
}

void show_csv(const View& view, const ReplayReport& report) {
  const OutcomeColumns columns({&report.recorded, &report.all.baseline, &report.all.candidate});
  Table table(view, report.ledger);
  columns.add_headings(table.text_column("by").text_column("name").text_column("side"));
  table.number_column("noise_band_s").text_column("detectable");
  const auto add_row = [&](std::string_view by, std::string_view name, std::string_view side, const Outcome& outcome,
                           const std::optional<Noise>& noise) {
    columns.add_cells(table << by << name << side, outcome);
    table << (noise ? format_seconds(noise->band) : "") << (noise ? fmt::to_string(noise->detectable) : "");
  };
  add_row("all", "", "recorded", report.recorded, std::nullopt);
  for (const auto& [by, parties] : {std::pair("all", std::vector<Party>{{"", &report.all}}),
                                    {"role", parties_of(report.roles)},
                                    {"user", parties_of(report.users)}}) {
    for (const auto& [name, comparison] : parties) {
      add_row(by, name, "baseline", comparison->baseline, std::nullopt);
      add_row(by, name, "candidate", comparison->candidate, comparison->noise);
    }
  }
  table.finish();
  write_footer(view, report.ledger, report.notes);
}

void write_noise(JsonWriter& json, const Noise& noise) {
  json.begin_object().key("wait_mean_band_s").seconds(noise.band).key("detectable").flag(noise.detectable);
  json.key("verdict").text(noise.detectable ? "detectable change" : "no detectable change").end_object();
}

void write_parties(JsonResult& result, std::string_view list, std::string_view key, const std::vector<Party>& parties) {
  JsonWriter& json = result.key(list).begin_array();
  for (const auto& [name, comparison] : parties) {
    result.item().begin_object().key(key).text(name);
    write_outcome(json.key("baseline"), comparison->baseline);
    write_outcome(json.key("candidate"), comparison->candidate);
    if (const std::optional<Noise>& noise = comparison->noise) {
      write_noise(json.key("noise"), *noise);
    }
    json.end_object();
  }
  json.end_array();
}

void show_json(const View& view, const ReplayReport& report) {
  JsonResult result(view, report.ledger, report.notes);
  result.key("changes").texts(report.changes);
  write_outcome(result.key("recorded"), report.recorded);
  write_outcome(result.key("baseline"), report.all.baseline);
  write_outcome(result.key("candidate"), report.all.candidate);
  if (report.all.noise) {
    write_noise(result.key("noise"), *report.all.noise);
  }
  result.key("jobs_changed").number(report.jobs_changed);
  write_parties(result, "roles", "role", parties_of(report.roles));
  write_parties(result, "users", "user", parties_of(report.users));
  JsonWriter& json = result.key("moved_most").begin_array();
  for (const auto& [job, role, user, before, after] : report.moved_most) {
    result.item()
        .begin_object()
        .key("job")
        .text(job.text())
        .key("role")
        .text(role.text())
        .key("user")
        .text(user.text());
    json.key("baseline_wait_s").raw(before ? format_seconds(*before) : "null");
    json.key("candidate_wait_s").raw(after ? format_seconds(*after) : "null").end_object();
  }
  json.end_array();
  result.finish();
}

}  // namespace

void show(const View& view, const ReplayReport& report) {
  std::array{show_text, show_csv, show_json}.at(static_cast<std::size_t>(view.format))(view, report);
}

void show(const View& view, const RunResult& result) {
  if (view.format == Format::json) {
    JsonResult json(view, result.ledger, result.notes);
    json.key("cycles").number(result.cycles);
    if (result.outcome) {
      write_outcome(json.key("outcome"), *result.outcome);
    }
    json.finish();
    return;
  }
  if (view.format == Format::csv) {
    Table table(view, result.ledger);
    table.number_column("cycles");
    const OutcomeColumns columns(result.outcome ? std::vector{&*result.outcome} : std::vector<const Outcome*>());
    if (result.outcome) {
      columns.add_headings(table);
    }
    table << result.cycles;
    if (result.outcome) {
      columns.add_cells(table, *result.outcome);
    }
    table.finish();
  } else {
    const std::string jobs =
        !result.outcome
            ? ""
            : fmt::format(": {} of {} jobs finished, with a mean wait of {}", format_number(result.outcome->finished),
                          format_number(result.outcome->jobs), mean_wait_text(*result.outcome));
    view.write(fmt::format("Journaled {} cycles{}.\n", format_number(result.cycles), jobs));
  }
  write_footer(view, result.ledger, result.notes);
}

}  // namespace fairledger::render
