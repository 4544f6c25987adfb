#include "daemon/render/formats/words.h"
#include "daemon/render/html/page.h"
#include "daemon/render/reports.h"
#include "daemon/render/reports/efficiency_figures.h"
#include "daemon/render/reports/recurring_jobs.h"
#include "daemon/render/reports/sections.h"
#include "daemon/render/reports/usage_rows.h"
#include "ledger/text/amount_text.h"

namespace fairledger::render {
namespace {

using Part = EfficiencyFigures::Part;

std::string efficiency_title(const View& view, const EfficiencyReport& report) {
  return fmt::format("The {}s{} {}", view.words.run, filter_text(view, report.query), period_text(view, report.period));
}

std::string efficiency_summary(const EfficiencyReport& report) {
  constexpr std::array<std::string_view, EfficiencyFigures::shown.size()> names{"their CPUs", "their memory",
                                                                                "their GPUs"};
  const EfficiencyFigures& total = report.total;
  std::vector<std::string> parts;
  std::vector<std::string> idle;
  for (const Part part : EfficiencyFigures::shown) {
    if (const std::optional<double> used = total.of.at(part).efficiency()) {
      const Kind kind = EfficiencyFigures::kind_of(part);
      parts.push_back(fmt::format("{} of {}", format_percent(*used), names.at(part)));
      idle.push_back(fmt::format("{} {}", hours_number(kind, total.of.at(part).idle()), hours_unit(kind)));
    }
  }
  std::string text = parts.empty()
                         ? ""
                         : fmt::format("The {} used {}. That left {} idle",
                                       counted(total.measured_jobs, "measured job"), listed(parts), listed(idle));
  if (const std::optional<Rates>& rates = report.query.rates; rates && !text.empty()) {
    text += trim(fmt::format(", worth {} {}", in_cents(total.idle_cost), rates->currency));
  }
  text += text.empty() ? "" : ". ";
  const std::optional<double> time = total.time_limit.efficiency();
  return std::string(
      trim(text + (time ? fmt::format("Jobs ran for {} of their time limits.", format_percent(*time)) : "")));
}

void write_efficiency_csv(const View& view, const EfficiencyReport& report) {
  Table table(view, report.ledger);
  SubjectColumns subjects(table, view, report.query, has_pods(report.rows));
  table.number_column("jobs").number_column("measured_jobs").number_column("efficiency_time_limit");
  for (const Part part : EfficiencyFigures::shown) {
    for (const auto& [lead, unit] :
         {std::pair("efficiency", ""), {"allocated", "_s"}, {"idle", "_s"}, {"own_idle", "_s"}}) {
      table.number_column(fmt::format("{}_{}{}", lead, EfficiencyFigures::kind_of(part).text(), unit));
    }
  }
  if (report.query.rates) {
    table.number_column("idle_cost").number_column("own_idle_cost");
  }
  for (const EfficiencyReport::Row& row : report.rows) {
    const EfficiencyFigures& figures = row.figures;
    subjects.add(row);
    table << figures.jobs << figures.measured_jobs << part_cell(figures.time_limit.efficiency());
    for (const Part part : EfficiencyFigures::shown) {
      const MeasuredTime& time = figures.of.at(part);
      table << part_cell(time.efficiency());
      for (const AmountTime each : {time.allocated, time.idle(), time.own_idle()}) {
        table << (time.efficiency() ? to_text(each) : "");
      }
    }
    for (const Money cost :
         report.query.rates ? std::vector{figures.idle_cost, figures.own_idle_cost} : std::vector<Money>()) {
      table << (figures.measured_jobs > 0 ? exact_text(cost) : "");
    }
  }
  table.finish();
}

void write_efficiency_rows(const View& view, const EfficiencyReport& report) {
  constexpr std::array<const char*, EfficiencyFigures::shown.size()> headings{"CPUs used", "memory used", "GPUs used"};
  std::vector<Part> parts;
  std::ranges::copy_if(EfficiencyFigures::shown, std::back_inserter(parts),
                       [&](Part part) { return report.total.of.at(part).efficiency().has_value(); });
  const bool has_cost = report.query.rates && !parts.empty();
  Table table(view, {});
  SubjectColumns subjects(table, view, report.query, has_pods(report.rows));
  table.number_column(fmt::format("{}s", view.words.run)).number_column("measured").number_column("time limit used");
  for (const Part part : parts) {
    table.number_column(headings.at(part))
        .number_column(part == Part::mem ? "GB-hours wasted"
                                         : hours_unit(EfficiencyFigures::kind_of(part)) + " wasted");
  }
  if (has_cost) {
    table.number_column("cost of waste");
  }
  const auto add_figures = [&](const EfficiencyFigures& figures) {
    table << figures.jobs << figures.measured_jobs << part_cell(figures.time_limit.efficiency());
    for (const Part part : parts) {
      const MeasuredTime& time = figures.of.at(part);
      table << part_cell(time.efficiency())
            << (time.efficiency()
                    ? Cell{hours_number(EfficiencyFigures::kind_of(part), time.own_idle()), to_text(time.own_idle())}
                    : Cell{"-", ""});
    }
    if (has_cost) {
      table << (figures.measured_jobs > 0 ? money_cell(figures.own_idle_cost) : Cell{"-", ""});
    }
  };
  const std::size_t shown = std::min(report.rows.size(), view.format == Format::html ? html::most_rows : SIZE_MAX);
  for (const EfficiencyReport::Row& row : std::span(report.rows).first(shown)) {
    subjects.add(row, "efficiency");
    add_figures(row.figures);
  }
  subjects.add_closing(shown < report.rows.size()
                           ? fmt::format("total, with {}", counted(report.rows.size() - shown, "further row"))
                           : "total");
  add_figures(report.total);
  table.finish();
}

std::vector<TableSection> efficiency_sections(const EfficiencyReport& report) {
  std::vector<TableSection> sections;
  if (!report.kinds.empty()) {
    sections.push_back({"kinds", "What to ask for, by kind of job; the most idle CPU-hours first",
                        [&](const View& view) { write_recurring_table(view, report.kinds); },
                        "The options are for sbatch. They would have covered 95% of these jobs, with a fifth to spare. "
                        "CPUs go by a job's mean use, and are for a program of one task."});
  }
  if (report.total.measured_jobs > 0) {
    sections.push_back({"idle", "What lay idle", [&](const View& view) { write_idle_table(view, report.total); },
                        "Cores that a job was given without asking are not its user's waste. Nor is memory that came "
                        "with its cores, and so kept nobody from the node."});
  }
  if (report.rows.size() > (report.query.user.empty() ? 0 : 1)) {
    sections.push_back({"rows", "The worst first, by wasted hours of CPUs or GPUs",
                        [&](const View& view) { write_efficiency_rows(view, report); }});
  }
  return sections;
}

void show_efficiency_text(const View& view, const EfficiencyReport& report) {
  write_caveats(view, report.notes, report.caveats);
  view.write(paragraph(view, fmt::format("{}. {}", efficiency_title(view, report), efficiency_summary(report))));
  write_sections(view, efficiency_sections(report));
  write_footer(view, report.ledger, report.notes, report.caveats);
}

void show_efficiency_csv(const View& view, const EfficiencyReport& report) {
  write_efficiency_csv(view, report);
  write_footer(view, report.ledger, report.notes);
}

void show_efficiency_json(const View& view, const EfficiencyReport& report) {
  const UsageQuery& query = report.query;
  const std::vector<UsageKey> keys = query.row_keys();
  JsonResult result(view, report.ledger, report.notes);
  write_period_and_currency(result, view, query, report.period);
  result.objects("rows", report.rows, [&](JsonWriter& json, const EfficiencyReport::Row& row) {
    std::ranges::for_each(keys, [&](UsageKey key) { json.key(to_text(key)).text_or_null(row.name(key)); });
    if (query.every) {
      json.key("from").text(view.zone.rfc3339(row.period.from)).key("to").text(view.zone.rfc3339(row.period.to));
    }
    write_efficiency(json, row.figures, query.rates.has_value());
  });
  JsonWriter& json = result.key("total").begin_object();
  write_efficiency(json, report.total, query.rates.has_value());
  json.end_object();
  if (!query.user.empty()) {
    write_recurring_jobs(result, report.kinds);
  }
  result.finish();
}

void show_efficiency_page(const View& view, const EfficiencyReport& report) {
  view.write(html::page_text(
      view, {.name = "efficiency",
             .title = fmt::format("What {}s really used", view.words.run),
             .subtitle = efficiency_title(view, report),
             .ledger = report.ledger,
             .notes = report.notes,
             .caveats = report.caveats,
             .fields = {{"summary", report.rows.empty() ? fmt::format("No such {} ran in this period.", view.words.run)
                                                        : efficiency_summary(report)},
                        {"sections", section_fields(view, efficiency_sections(report))},
                        {"csv", html::packed_csv(view, [&](const View& csv) { write_efficiency_csv(csv, report); })},
                        {"csv_name", csv_name(view, "efficiency", report.period)}}}));
}

}  // namespace

void show(const View& view, const EfficiencyReport& report) {
  show_in_format(view, report, {show_efficiency_text, show_efficiency_csv, show_efficiency_json, show_efficiency_page});
}

}  // namespace fairledger::render
