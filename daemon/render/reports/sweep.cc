#include "daemon/render/reports/sweep.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "daemon/render/formats/links.h"
#include "daemon/render/formats/words.h"
#include "daemon/render/reports.h"
#include "daemon/render/reports/outcome.h"
#include "ledger/text/amount_text.h"

namespace fairledger::render {
namespace {

// What holds beside the varied keys. Empty if nothing does.
std::string conditions_of(const SweepReport& report) {
  std::vector<std::string> sentences;
  if (!report.changes.empty()) {
    sentences.push_back(fmt::format("Every row but the baseline also has {}.", fmt::join(report.changes, ", ")));
  }
  if (!report.from.empty() || !report.to.empty()) {
    sentences.push_back(fmt::format("The period is from {} to {}.", report.from.empty() ? "the start" : report.from,
                                    report.to.empty() ? "the end" : report.to));
  }
  return fmt::to_string(fmt::join(sentences, " "));
}

}  // namespace

void write_settings(JsonWriter& json, const std::vector<std::string>& keys, const std::vector<std::string>& values) {
  json.begin_object();
  for (std::size_t i = 0; i < values.size(); ++i) {
    json.key(keys[i]).text(values[i]);
  }
  json.end_object();
}

void write_sweep_rows(JsonResult& result, std::string_view key, const SweepReport& report) {
  result.objects(key, report.rows, [&](JsonWriter& json, const SweepReport::Row& row) {
    write_settings(json.key("settings"), report.keys, row.values);
    write_outcome(json.key("outcome"), row.outcome);
    json.key("unbeaten").flag(row.unbeaten);
  });
}

void write_sweep_legend(const View& view) {
  view.write("\n" + paragraph(view,
                              "* Neither the baseline nor another setting does better on one of mean wait and "
                              "shortfall, and as well on the other. " +
                                  entitlement_text(view)));
}

void write_sweep_table(const View& view, const SweepReport& report) {
  const Kind main = first_resource(report.baseline.used);
  const bool is_numbered = view.format == Format::html;  // the chart's labels
  Table table(view, {});
  if (is_numbered) {
    table.number_column("no.");
  }
  // Long keys side by side would push the figures off a sheet or a phone.
  const bool joins_settings = is_numbered && report.keys.size() > 1;
  const auto add_settings = [&](const std::vector<std::string>& values) {
    std::vector<std::string> lines;
    lines.reserve(report.keys.size());
    for (std::size_t key = 0; key < report.keys.size(); ++key) {
      lines.push_back(values.empty() ? "(baseline)" : (joins_settings ? report.keys[key] + "=" : "") + values[key]);
    }
    if (joins_settings) {
      lines = {values.empty() ? lines.front() : fmt::to_string(fmt::join(lines, ", "))};
    }
    std::ranges::for_each(lines, [&](const std::string& line) { table << line; });
  };
  for (const std::string& key : joins_settings ? std::vector<std::string>{"settings"} : report.keys) {
    table.text_column(key);
  }
  table.number_column(fmt::format("{}s started", view.words.job))
      .number_column("mean wait")
      .number_column("95% wait at most");
  table.number_column(hours_unit(main) + " short").text_column("");
  const auto add_figures = [&](const Outcome& outcome, bool is_marked) {
    table << outcome.started << duration_cell(outcome.wait_mean) << duration_cell(outcome.wait_p95)
          << hours_cell(main, outcome.shortfall)
          << (outcome.stranded > 0
                  ? Cell{.text = "strands " + counted(outcome.stranded, view.words.job), .tone = Tone::bad}
              : outcome.in_circles > 0 && !is_marked ? Cell{.text = "evicts in circles", .tone = Tone::bad}
                                                     : Cell{.text = is_marked ? "* unbeaten" : "", .tone = Tone::good});
  };
  if (is_numbered) {
    table << Cell{"", "0"};
  }
  add_settings({});
  add_figures(report.baseline, is_unbeaten(report.baseline, report));
  std::vector<std::size_t> order(report.rows.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_partition(order, [&](std::size_t index) { return !is_numbered || report.rows[index].unbeaten; });
  for (const std::size_t index : order) {
    const SweepReport::Row& row = report.rows[index];
    if (is_numbered) {
      table << index + 1;
    }
    add_settings(row.values);
    add_figures(row.outcome, row.unbeaten);
  }
  table.finish();
}

namespace {

void show_text(const View& view, const SweepReport& report) {
  write_caveats(view, report.notes, report.caveats);
  if (const std::string conditions = conditions_of(report); !conditions.empty()) {
    view.write(paragraph(view, conditions) + "\n");
  }
  write_sweep_table(view, report);
  write_sweep_legend(view);
  view.write(paragraph(view, "Small differences may be chance; `replay --noise` tells."));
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
  if (const std::string conditions = conditions_of(report); !conditions.empty()) {
    view.aside(conditions);
  }
  write_footer(view, report.ledger, report.notes);
}

void show_json(const View& view, const SweepReport& report) {
  JsonResult result(view, report.ledger, report.notes);
  result.key("changes").texts(report.changes);
  result.key("from").text_or_null(report.from);
  result.key("to").text_or_null(report.to);
  write_outcome(result.key("baseline"), report.baseline);
  result.key("baseline_unbeaten").flag(is_unbeaten(report.baseline, report));
  write_sweep_rows(result, "rows", report);
  result.finish();
}

void show_page(const View& view, const SweepReport& report) {
  view.write(html::page_text(view, sweep_page(view, report)));
}

}  // namespace

html::Page sweep_page(const View& view, const SweepReport& report) {
  return {"sweep",
          "Sweep",
          fmt::format("{} settings of {}, each replayed on the recorded demand. {}", format_number(report.rows.size()),
                      fmt::join(report.keys, " and "), conditions_of(report)),
          report.ledger,
          report.notes,
          report.caveats,
          captured(view, Format::json, [&](const View& json) { show_json(json, report); }),
          {{"resource", std::string(first_resource(report.baseline.used).text())},
           {"rows", html::markup_of(view, [&](const View& page) { write_sweep_table(page, report); })}}};
}

void show(const View& view, const SweepReport& report) {
  show_in_format(view, report, {show_text, show_csv, show_json, show_page});
}

}  // namespace fairledger::render
