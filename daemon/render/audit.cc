#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "daemon/render/finding.h"
#include "daemon/render/outcome.h"
#include "daemon/render/reports.h"
#include "ledger/amount_text.h"

namespace fairledger::render {
namespace {

std::string hours_text(const Finding& finding, const ResourceTime& totals) {
  return hours_number(finding.resource, totals[finding.resource]) + " " + hours_unit(finding.resource);
}

std::string summary_of(const View& view, const Finding& finding, Level by) {
  const std::string who = fmt::format("{} {}", capitalised(by), quote(finding.tenant.text()));
  const std::string when = fmt::format("for {} from {} {}", format_duration(finding.period.length()),
                                       view.zone.local(finding.period.from), view.zone.name());
  const auto average = [&](const ResourceTime& totals) { return average_text(finding, totals); };
  const std::string others = finding.shortfall.empty()
                                 ? ""
                                 : fmt::format(", while others went {} short", hours_text(finding, finding.shortfall));
  switch (finding.kind) {
    case Finding::Kind::starvation:
    case Finding::Kind::unmet_guarantee:
      return fmt::format("{} {} {}: it had {} on average where it was {} {}, and went {} short.{}{}", who,
                         finding.kind == Finding::Kind::starvation ? "starved" : "did not get its guarantee", when,
                         average(finding.used),
                         finding.kind == Finding::Kind::starvation ? "entitled to" : "guaranteed",
                         average(finding.entitled), hours_text(finding, finding.shortfall), causes_text(finding),
                         holders_text(finding, by));
    case Finding::Kind::overshoot:
      return fmt::format(
          "{} was carried past its share by one large offer, {}: it held {} more than the {} that it was entitled "
          "to{}.",
          who, when, average(finding.excess), average(finding.entitled), others);
    case Finding::Kind::hoarding:
      return fmt::format("{} kept {} on offer without using them, {}{}.", who, average(finding.excess), when, others);
    case Finding::Kind::breached_limit:
      break;
  }
  return fmt::format("{} was {} above its limit of {}, {}.", who, average(finding.excess), average(finding.entitled),
                     when);
}

std::string next_command(const View& view, const Finding& finding, Level by) {
  const std::string ledger = shell_word(view.ledger);
  if (finding.kind == Finding::Kind::overshoot || by == Level::framework) {
    return fmt::format("fairledger replay --ledger {} --set offers.chunk=fair-share", ledger);
  }
  if (finding.kind == Finding::Kind::hoarding) {
    return fmt::format("fairledger replay --ledger {} --set offers.timeout_s=60", ledger);
  }
  const Instant middle =
      std::max(finding.period.from,
               Instant(std::chrono::floor<std::chrono::seconds>(finding.period.from + finding.period.length() / 2)));
  return fmt::format("fairledger explain --ledger {} --{}{}{} --at {}", ledger, to_text(by),
                     finding.tenant.text().starts_with('-') ? "=" : " ", shell_word(finding.tenant.text()),
                     view.zone.rfc3339(middle));
}

constexpr std::array<std::pair<const char*, ResourceTime AuditReport::Row::*>, 4> figures{
    {{"used", &AuditReport::Row::used},
     {"entitled", &AuditReport::Row::entitled},
     {"shortfall", &AuditReport::Row::shortfall},
     {"excess", &AuditReport::Row::excess}}};

void write_rows(const View& view, const AuditReport& report) {
  constexpr std::size_t most_shown = 20;
  ResourceTime all;
  std::ranges::for_each(report.rows, [&](const AuditReport::Row& row) { all += row.entitled; });
  const Kind main = main_resource(all);
  std::vector<AuditReport::Row> rows = report.rows;
  std::ranges::stable_sort(rows, std::greater(),
                           [&](const AuditReport::Row& row) { return std::pair(row.shortfall[main], row.used[main]); });
  Table table(view, {});
  table.text_column(fmt::format("{} by {}", hours_unit(main), to_text(report.query.by)));
  std::ranges::for_each(figures, [&](const auto& figure) { table.number_column(figure.first); });
  rows.resize(std::min(rows.size(), most_shown));
  for (const AuditReport::Row& row : rows) {
    table << row.tenant.text();
    std::ranges::for_each(figures,
                          [&](const auto& figure) { table << hours_number(main, (row.*figure.second)[main]); });
  }
  table.finish();
  if (rows.size() < report.rows.size()) {
    view.write(
        fmt::format("and {} more, with less shortfall; --format csv has them all\n", report.rows.size() - rows.size()));
  }
}

void show_text(const View& view, const AuditReport& report) {
  write_caveats(view, report.notes, report.caveats);
  const std::string period = fmt::format("from {} to {} ({})", view.zone.local(report.period.from),
                                         view.zone.local(report.period.to), view.zone.name());
  if (report.findings_in_all > 0) {
    view.write(fmt::format("{} finding{} {}, worst first:\n\n", format_number(report.findings_in_all),
                           report.findings_in_all == 1 ? "" : "s", period));
  } else if (report.demand_known) {
    view.write(paragraph(fmt::format("No findings {}: no {} stayed below {} of its entitlement for {}.", period,
                                     to_text(report.query.by), format_percent(report.query.below),
                                     format_duration(report.query.lasting))) +
               "\n");
  }
  for (std::size_t i = 0; i < report.findings.size(); ++i) {
    const std::string lead = fmt::format("{}. ", i + 1);
    view.write(paragraph(summary_of(view, report.findings[i], report.query.by), lead));
    view.write(
        fmt::format("{:{}}Next: {}\n\n", "", lead.size(), next_command(view, report.findings[i], report.query.by)));
  }
  write_rows(view, report);
  write_footer(view, report.ledger, report.notes, report.caveats);
}

void show_csv(const View& view, const AuditReport& report) {
  std::set<Kind> names;
  for (const AuditReport::Row& row : report.rows) {
    for (const ResourceTime* totals : {&row.used, &row.entitled}) {
      std::ranges::transform(*totals, std::inserter(names, names.end()), &ResourceTime::Entry::name);
    }
  }
  Table table(view, report.ledger);
  table.text_column(std::string(to_text(report.query.by)));
  for (const Kind& name : names) {
    std::ranges::for_each(
        figures, [&](const auto& figure) { table.number_column(fmt::format("{}_{}_s", figure.first, name.text())); });
  }
  for (const AuditReport::Row& row : report.rows) {
    table << row.tenant.text();
    for (const Kind& name : names) {
      std::ranges::for_each(figures, [&](const auto& figure) { table << to_text((row.*figure.second)[name]); });
    }
  }
  table.finish();
  std::ranges::for_each(report.findings,
                        [&](const Finding& finding) { view.aside(summary_of(view, finding, report.query.by)); });
  write_footer(view, report.ledger, report.notes);
}

void show_json(const View& view, const AuditReport& report) {
  const Level by = report.query.by;
  JsonResult result(view, report.ledger, report.notes);
  result.key("from").text(view.zone.rfc3339(report.period.from));
  result.key("to").text(view.zone.rfc3339(report.period.to));
  result.key("demand_known").flag(report.demand_known);
  JsonWriter& json = result.key("rows").begin_array();
  for (const AuditReport::Row& row : report.rows) {
    result.item().begin_object().key(to_text(by)).text(row.tenant.text());
    std::ranges::for_each(figures,
                          [&](const auto& figure) { write_seconds(json.key(figure.first), row.*figure.second); });
    json.end_object();
  }
  json.end_array();
  result.key("findings_in_all").number(report.findings_in_all);
  result.key("findings").begin_array();
  for (const Finding& finding : report.findings) {
    result.item().begin_object().key("kind").text(to_text(finding.kind)).key(to_text(by)).text(finding.tenant.text());
    json.key("from").text(view.zone.rfc3339(finding.period.from)).key("to").text(view.zone.rfc3339(finding.period.to));
    write_seconds(json.key("used"), finding.used);
    write_seconds(json.key("entitled"), finding.entitled);
    write_seconds(json.key("excess"), finding.excess);
    write_blame(json, finding, by);
    json.key("summary")
        .text(summary_of(view, finding, by))
        .key("next")
        .text(next_command(view, finding, by))
        .end_object();
  }
  json.end_array();
  result.finish();
}

}  // namespace

void show(const View& view, const AuditReport& report) {
  std::array{show_text, show_csv, show_json}.at(static_cast<std::size_t>(view.format))(view, report);
}

}  // namespace fairledger::render
