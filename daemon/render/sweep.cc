#include <algorithm>

#include "daemon/render/outcome.h"
#include "daemon/render/reports.h"
#include "ledger/amount_text.h"

namespace fairledger::render {
namespace {

void show_text(const View& view, const SweepReport& report) {
  write_caveats(view, report.notes, report.caveats);
  const Kind main = main_resource(report.baseline.used);
  Table table(view, {});
  std::ranges::for_each(report.keys, [&](const std::string& key) { table.text_column(key); });
  table.number_column("jobs started")
      .number_column("mean wait")
      .number_column("95% wait at most")
      .number_column(hours_unit(main) + " short")
      .text_column("");
  const auto add_figures = [&](const Outcome& outcome, std::string_view mark) {
    table << outcome.started << mean_wait_text(outcome) << (outcome.waits ? format_duration(outcome.waits->p95) : "-")
          << hours_number(main, outcome.shortfall[main]) << mark;
  };
  std::ranges::for_each(report.keys, [&](const std::string& /*key*/) { table << "(baseline)"; });
  add_figures(report.baseline, "");
  for (const SweepReport::Row& row : report.rows) {
    std::ranges::for_each(row.values, [&](const std::string& value) { table << value; });
    add_figures(row.outcome, row.unbeaten ? "* unbeaten" : "");
  }
  table.finish();
  view.write(
      "\n* No other setting does better on both waiting and shortfall. `replay --noise` tells a difference from "
      "chance.\n");
  write_footer(view, report.ledger, report.notes, report.caveats);
}

void show_csv(const View& view, const SweepReport& report) {
  std::vector<const Outcome*> outcomes{&report.baseline};
  std::ranges::transform(report.rows, std::back_inserter(outcomes),
                         [](const SweepReport::Row& row) { return &row.outcome; });
  const OutcomeColumns columns(outcomes);
  Table table(view, report.ledger);
  table.text_column("side");
  std::ranges::for_each(report.keys, [&](const std::string& key) { table.text_column(key); });
  columns.add_headings(table.text_column("unbeaten"));
  table << "baseline";
  std::ranges::for_each(report.keys, [&](const std::string& /*key*/) { table << ""; });
  columns.add_cells(table << "", report.baseline);
  for (const SweepReport::Row& row : report.rows) {
    table << "candidate";
    std::ranges::for_each(row.values, [&](const std::string& value) { table << value; });
    columns.add_cells(table << (row.unbeaten ? "true" : "false"), row.outcome);
  }
  table.finish();
  write_footer(view, report.ledger, report.notes);
}

void show_json(const View& view, const SweepReport& report) {
  JsonResult result(view, report.ledger, report.notes);
  write_outcome(result.key("baseline"), report.baseline);
  JsonWriter& json = result.key("rows").begin_array();
  for (const SweepReport::Row& row : report.rows) {
    result.item().begin_object().key("settings").begin_object();
    for (std::size_t i = 0; i < report.keys.size(); ++i) {
      json.key(report.keys[i]).text(row.values[i]);
    }
    write_outcome(json.end_object().key("outcome"), row.outcome);
    json.key("unbeaten").flag(row.unbeaten).end_object();
  }
  json.end_array();
  result.finish();
}

}  // namespace

void show(const View& view, const SweepReport& report) {
  std::array{show_text, show_csv, show_json}.at(static_cast<std::size_t>(view.format))(view, report);
}

}  // namespace fairledger::render
