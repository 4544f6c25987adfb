#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "daemon/render/formats/links.h"
#include "daemon/render/formats/words.h"
#include "daemon/render/reports.h"
#include "daemon/render/reports/audit_page.h"
#include "daemon/render/reports/finding.h"
#include "daemon/render/reports/outcome.h"
#include "ledger/text/amount_text.h"

namespace fairledger::render {
namespace {

constexpr std::array<std::pair<const char*, ResourceTime AuditReport::Row::*>, 4> figures{
    {{"used", &AuditReport::Row::used},
     {"entitled", &AuditReport::Row::entitled},
     {"shortfall", &AuditReport::Row::shortfall},
     {"excess", &AuditReport::Row::excess}}};

// Those with the most shortfall first, and past `most_shown`, all others as one.
void write_rows(const View& view, const AuditReport& report, const Kind& resource, std::size_t most_shown) {
  std::vector<AuditReport::Row> rows = report.rows;
  std::ranges::stable_sort(rows, std::greater(), [&](const AuditReport::Row& row) {
    return std::pair(row.shortfall[resource], row.used[resource]);
  });
  Table table(view, {});
  table.text_column(fmt::format("{} by {}", hours_unit(resource), word_for(view, report.query.by)));
  table.number_column("used").number_column("entitled").number_column("short of that").number_column("used above it");
  const auto add_figures = [&](const AuditReport::Row& row) {
    std::ranges::for_each(figures, [&](const auto& figure) { table << hours_cell(resource, row.*figure.second); });
  };
  AuditReport::Row others;
  for (std::size_t index = 0; index < rows.size(); ++index) {
    if (index < most_shown) {
      table << explained_cell(view, to_text(report.query.by), rows[index].tenant.text(), report.period);
      add_figures(rows[index]);
    } else {
      std::ranges::for_each(figures, [&](const auto& figure) { others.*figure.second += rows[index].*figure.second; });
    }
  }
  if (rows.size() > most_shown) {
    table.closing_row() << fmt::format("{} others", format_number(rows.size() - most_shown));
    add_figures(others);
  }
  table.finish();
}

// The one that a narrow table speaks of comes first.
std::vector<Kind> resources_of(const View& view, const AuditReport& report) {
  ResourceTime all;
  std::ranges::for_each(report.rows, [&](const AuditReport::Row& row) { (all += row.entitled) += row.used; });
  return main_resource_first(view, all);
}

// In the resource of the worst finding.
std::string who_went_short(const View& view, const AuditReport& report) {
  constexpr std::size_t most_named = 3;
  if (report.findings.empty()) {
    return "";
  }
  const Kind resource = is_gpu_type(report.findings.front().resource) ? Kind::gpus() : report.findings.front().resource;
  std::vector<AuditReport::Row> rows;
  std::ranges::copy_if(report.rows, std::back_inserter(rows), [&](const AuditReport::Row& row) {
    const Narrowing& only = report.query.only;
    const bool is_narrowed = !only.role.empty() || !only.user.empty() || !only.partition.empty();
    return row.shortfall[resource].count > 0 &&
           (!is_narrowed || std::ranges::count(report.findings, row.tenant, &Finding::tenant) != 0);
  });
  std::ranges::stable_sort(rows, std::greater(), [&](const AuditReport::Row& row) { return row.shortfall[resource]; });
  std::vector<std::string> names;
  for (std::size_t index = 0; index < std::min(rows.size(), most_named); ++index) {
    names.push_back(fmt::format("{} by {} {}", tenant_text(view, report.query.by, rows[index].tenant.text()),
                                hours_number(resource, rows[index].shortfall[resource]), hours_unit(resource)));
  }
  return names.empty()
             ? ""
             : fmt::format("Who went short of what they were entitled to{}: {}{}. ", entitlement_basis(view),
                           fmt::join(names, ", "),
                           rows.size() > most_named ? fmt::format(", and {} more", rows.size() - most_named) : "");
}

std::string headline_of(const View& view, const AuditReport& report) {
  const std::string period = period_text(view, report.period);
  if (report.findings_in_all > 0) {
    const std::size_t shown = report.findings.size();
    return fmt::format("{}There {} {} {}. {}:", who_went_short(view, report),
                       report.findings_in_all == 1 ? "is" : "are", counted(report.findings_in_all, "finding"), period,
                       report.findings_in_all == 1
                           ? "It is this"
                           : fmt::format("{} by incident, the largest shortfall first",
                                         shown < report.findings_in_all ? fmt::format("Here are {}, ranked", shown)
                                                                        : "They are ranked"));
  }
  return !report.demand_known
             ? ""
             : fmt::format("No findings {}: no {} stayed for {} below {} of what it was entitled to{}.", period,
                           word_for(view, report.query.by), format_duration(report.query.lasting),
                           format_percent(report.query.below), entitlement_basis(view));
}

std::string rows_hint(const View& view) {
  return "The largest shortfall comes first. " +
         (view.history != "observed" ? "This table has only what tasks used. What a finding puts above an entitlement "
                                       "also has offers that were kept and not used."
                                     : entitlement_text(view));
}

// When each finding falls in the period.
void write_timeline(const View& view, const AuditReport& report) {
  constexpr std::size_t widest = 72;
  constexpr std::size_t narrowest = 42;  // both ends of the period fit under it
  const std::size_t lead = fmt::formatted_size("{}. ", report.findings.size());
  const std::size_t width = view.width == 0 ? widest : std::min(widest, view.width - std::min(view.width, lead));
  if (report.findings.empty() || width < narrowest) {
    return;
  }
  const auto column_of = [&](Instant time) {
    return static_cast<std::size_t>(Int128{(time - report.period.from).count()} * width /
                                    report.period.length().count());
  };
  for (std::size_t index = 0; index < report.findings.size(); ++index) {
    const Period& period = report.findings[index].period;
    const std::size_t from = column_of(period.from);
    const std::size_t to = column_of(period.to - Duration(1)) + 1;
    view.write(fmt::format("{:>{}}. {}{}{}\n", index + 1, lead - 2, toned(view, std::string(from, '.'), Tone::faint),
                           toned(view, std::string(to - from, '#'), Tone::bad),
                           toned(view, std::string(width - to, '.'), Tone::faint)));
  }
  const std::string first = view.zone.local(report.period.from);
  view.write(
      fmt::format("{:{}}{}{:>{}}\n\n", "", lead, first, view.zone.local(report.period.to), width - first.size()));
}

void show_text(const View& view, const AuditReport& report) {
  constexpr std::size_t most_shown = 20;
  const auto [notes, caveats] = without_note_on_entitlement(view, report.notes, report.caveats);
  write_caveats(view, notes, caveats);
  if (const std::string headline = headline_of(view, report); !headline.empty()) {
    view.write(paragraph(view, headline) + "\n");
  }
  for (std::size_t i = 0; i < report.findings.size(); ++i) {
    const std::string lead = fmt::format("{}. ", i + 1);
    const bool goes_on = i > 0 && report.findings[i].incident == report.findings[i - 1].incident;
    view.write(paragraph(
        view, (goes_on ? "Same incident: " : "") + summary_of(view, report.findings[i], report.query.by), lead));
    view.write(fmt::format("{:{}}Next: {}\n\n", "", lead.size(),
                           toned(view, next_command(view, report.findings[i], report.query.by), Tone::good)));
  }
  write_timeline(view, report);
  write_rows(view, report, resources_of(view, report).front(), most_shown);
  view.write(paragraph(view, rows_hint(view)));
  write_footer(view, report.ledger, notes, caveats);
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

void write_series(JsonWriter& json, const View& view, const Timeline& timeline, Level by) {
  using Step = Timeline::Step;
  json.begin_object().key("times").begin_array();
  std::ranges::for_each(timeline.times, [&](Instant time) { json.text(view.zone.rfc3339(time)); });
  json.end_array().key("tracks").begin_array();
  for (const auto& [tenant, resource, steps] : timeline.tracks) {
    json.break_line().begin_object().key(to_text(by));
    json.text_or_null(tenant.text()).name("resource", resource);
    for (const auto& [name, figure] : {std::pair("used", &Step::used),
                                       {"entitled", &Step::entitled},
                                       {"demand", &Step::demand},
                                       {"shortfall", &Step::shortfall},
                                       {"offered", &Step::offered}}) {
      json.key(name).begin_object();
      for (const auto& [key, level] : {std::pair("mean", &Timeline::Level::mean), {"peak", &Timeline::Level::peak}}) {
        json.key(key).begin_array();
        for (const Step& step : steps) {
          json.number((step.*figure.*level).thousandths, Amount::decimals);
        }
        json.end_array();
      }
      json.end_object();
    }
    json.end_object();
  }
  json.end_array().end_object();
}

void write_turn(JsonWriter& json, const Finding::Turn& turn, Level by) {
  json.name("job", turn.job).key("priority").number(turn.priority);

  json.key("delayed").begin_object().name("job", turn.delayed);
  json.name(to_text(by), turn.delayed_tenant).key("priority").number(turn.delayed_priority).end_object();
}

void show_json(const View& view, const AuditReport& report) {
  const Level by = report.query.by;
  JsonResult result(view, report.ledger, report.notes);
  result.key("from").text(view.zone.rfc3339(report.period.from));
  result.key("to").text(view.zone.rfc3339(report.period.to));
  result.key("demand_known").flag(report.demand_known);
  result.key("exact").flag(report.is_exact);
  result.objects("rows", report.rows, [&](JsonWriter& json, const AuditReport::Row& row) {
    json.name(to_text(by), row.tenant);
    std::ranges::for_each(figures,
                          [&](const auto& figure) { write_seconds(json.key(figure.first), row.*figure.second); });
  });
  result.key("findings_in_all").number(report.findings_in_all);
  result.objects("findings", report.findings, [&](JsonWriter& json, const Finding& finding) {
    json.key("kind").text(to_text(finding.kind)).name(to_text(by), finding.tenant);
    json.key("from").text(view.zone.rfc3339(finding.period.from)).key("to").text(view.zone.rfc3339(finding.period.to));
    json.key("incident").number(finding.incident).key("explained").flag(finding.is_explained);
    if (const std::optional<Finding::InQueue>& facts = finding.in_queue) {
      json.name("job", facts->workload)
          .key("queue")
          .text_or_null(facts->queue.text())
          .key("flavor")
          .text_or_null(facts->flavor.text());
      json.key("borrower").text_or_null(facts->borrower.text()).key("evictions").number(facts->evictions);
    }
    if (finding.turn) {
      write_turn(json, *finding.turn, by);
    }
    write_seconds(json.key("used"), finding.used);
    write_seconds(json.key("entitled"), finding.entitled);
    write_seconds(json.key("excess"), finding.excess);
    write_blame(json, finding, by);
    if (report.query.with_series) {
      write_series(json.key("series"), view, finding.series, by);
    }
    json.key("summary").text(summary_of(view, finding, by)).key("next").text(next_command(view, finding, by));
  });
  if (report.query.with_series) {
    write_series(result.key("series"), view, report.series, by);
    result.objects("policy_changes", report.policy_changes, [&](JsonWriter& json, const auto& each) {
      const auto& [time, settings] = each;
      json.key("time").text(view.zone.rfc3339(time)).key("settings").texts(settings);
    });
  }
  result.finish();
}

void show_page(const View& view, const AuditReport& report) {
  if (report.rows.empty()) {
    html::show_nothing(view, report.ledger, "Fairness audit",
                       "nobody used or wanted anything " + period_text(view, report.period));
    return;
  }
  const std::vector<Kind> resources = resources_of(view, report);
  std::vector<html::Fields> tables;
  for (const Kind& resource : resources) {
    const auto write = [&](const View& page) {
      write_rows(page, report, resource, html::most_rows / resources.size());
    };
    tables.push_back({{"resource", std::string(resource.text())}, {"table", html::markup_of(view, write)}});
  }
  const auto [notes, caveats] = without_note_on_entitlement(view, report.notes, report.caveats);
  AuditReport charted = report;
  charted.rows.clear();
  view.write(html::page_text(
      view, {"audit",
             "Fairness audit",
             fmt::format("By {}, {}", word_for(view, report.query.by), period_text(view, report.period)),
             report.ledger,
             notes,
             caveats,
             captured(view, Format::json, [&](const View& json) { show_json(json, charted); }),
             {{"by", std::string(to_text(report.query.by))},
              {"zone", view.zone.name()},
              {"headline", headline_of(view, report)},
              {"word", word_for(view, report.query.by)},
              {"rows_hint", rows_hint(view)},
              {"marked", report.findings.size() < report.findings_in_all
                             ? fmt::format("The charts mark only the {} findings that are listed above, of {}.",
                                           report.findings.size(), format_number(report.findings_in_all))
                             : ""},
              {"findings", html::finding_fields(view, report)},
              {"resources", std::move(tables)},
              {"has_offers", view.history != "observed"},
              {"has_marks", !report.policy_changes.empty()},
              {"marks", html::policy_marks(view, report)}}}));
}

}  // namespace

void show(const View& view, const AuditReport& report) {
  show_in_format(view, report, {show_text, show_csv, show_json, show_page});
}

}  // namespace fairledger::render
