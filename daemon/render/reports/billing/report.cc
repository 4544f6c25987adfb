#include <fmt/format.h>

#include "daemon/render/billing.h"
#include "daemon/render/formats/links.h"
#include "daemon/render/formats/words.h"
#include "daemon/render/reports/billing/report_tables.h"
#include "daemon/render/reports/efficiency_figures.h"
#include "daemon/render/reports/finding.h"
#include "daemon/render/reports/waits.h"
#include "ledger/text/amount_text.h"

namespace fairledger::render {
namespace {

struct Headline {
  std::string label;
  std::string figure;
  std::string before;  // may be empty
};

std::vector<Headline> headlines_of(const View& view, const PeriodReport& report) {
  std::vector<Headline> headlines;
  const auto add = [&](std::string label, const std::function<std::string(const PeriodFigures&)>& figure_of) {
    if (std::string figure = figure_of(report.figures); !figure.empty()) {
      headlines.push_back({std::move(label), std::move(figure), report.before ? figure_of(*report.before) : ""});
    }
  };
  for (const Kind& name : {Kind::cpus(), Kind::gpus()}) {
    add(name == Kind::cpus() ? "CPU utilization" : "GPU utilization", [&](const PeriodFigures& figures) {
      const std::optional<double> part = figures.cluster.part_used(name);
      return part ? format_percent(*part) : "";
    });
  }
  const std::string currency = report.currency.value_or("");
  add(currency.empty() ? "cost of idle capacity" : fmt::format("cost of idle capacity ({})", currency),
      [](const PeriodFigures& figures) { return figures.idle_cost ? in_cents(*figures.idle_cost) : ""; });
  add("CPU efficiency of measured jobs", [](const PeriodFigures& figures) {
    const std::optional<double> part = figures.efficiency.of[EfficiencyFigures::cpus].efficiency();
    return part ? format_percent(*part) : "";
  });
  add(fmt::format("{}s started", view.words.job),
      [](const PeriodFigures& figures) { return format_number(figures.waits.jobs); });
  add("median wait",
      [](const PeriodFigures& figures) { return figures.waits.median ? format_duration(*figures.waits.median) : ""; });
  add("95% wait at most",
      [](const PeriodFigures& figures) { return figures.waits.p95 ? format_duration(*figures.waits.p95) : ""; });
  return headlines;
}

std::string comparison_text(const View& view, const PeriodReport& report) {
  return report.before ? fmt::format("It is compared with the period {}.", period_text(view, report.before->period))
                       : "The record has no period before it to compare with.";
}

std::string findings_heading(const PeriodReport& report) {
  const std::string before =
      report.before ? fmt::format(" (before: {})", format_number(report.before->findings_in_all)) : "";
  return report.figures.findings.empty() ? "No findings" + before
                                         : fmt::format("The worst of {}{}, by their shortfall",
                                                       counted(report.figures.findings_in_all, "finding"), before);
}

std::vector<std::string> finding_texts(const View& view, const PeriodFigures& figures) {
  std::vector<std::string> texts;
  std::ranges::transform(figures.findings, std::back_inserter(texts),
                         [&](const Finding& each) { return summary_of(view, each, Level::role); });
  return texts;
}

void show_report_text(const View& view, const PeriodReport& report) {
  write_caveats(view, report.notes, report.caveats);
  view.write(paragraph(view, fmt::format("The cluster {}. {}", period_text(view, report.figures.period),
                                         comparison_text(view, report))));
  for (const auto& [label, figure, before] : headlines_of(view, report)) {
    view.write(fmt::format("  {}: {}{}\n", label, figure, before.empty() ? "" : fmt::format(" (before: {})", before)));
  }
  write_sections(view, report_sections(view, report));
  view.write("\n" + toned(view, findings_heading(report), Tone::strong) +
             (report.figures.findings.empty() ? ".\n" : ":\n"));
  std::size_t count = 0;
  for (const std::string& text : finding_texts(view, report.figures)) {
    view.write(paragraph(view, text, fmt::format("{}. ", ++count)));
  }
  write_footer(view, report.ledger, report.notes, report.caveats);
}

void show_report_csv(const View& view, const PeriodReport& report) {
  write_report_csv(view, report);
  write_footer(view, report.ledger, report.notes);
}

void write_utilization(JsonWriter& json, const Utilization& use) {
  write_seconds(json.key("allocated"), use.allocated);
  write_seconds(json.key("by_others"), use.by_others);
  write_seconds(json.key("outage"), use.outage);
  write_seconds(json.key("capacity"), use.capacity);
  write_seconds(json.key("idle"), use.idle());
  json.key("utilization").begin_object();
  for (const auto& [name, total] : use.capacity) {
    if (const std::optional<double> part = use.part_used(name)) {
      json.key(name.text()).raw(fmt::format("{:.6f}", *part));
    }
  }
  json.end_object();
}

void write_wait_figures(JsonWriter& json, const WaitFigures& waits) {
  json.key("jobs").number(waits.jobs).key("wait_median_s").raw(waits.median ? format_seconds(*waits.median) : "null");
  json.key("wait_p95_s").raw(waits.p95 ? format_seconds(*waits.p95) : "null");
}

void write_partitions(JsonResult& result, const PeriodFigures& figures) {
  result.objects("partitions", figures.partitions, [&](JsonWriter& json, const auto& each) {
    const auto& [name, partition] = each;
    write_wait_figures(json.name("partition", name), partition.waits);
    write_utilization(json, partition.use);
    json.key("sizes").begin_array();
    for (std::size_t size = 0; size < partition.by_size.size(); ++size) {
      if (partition.by_size.at(size).jobs > 0) {
        write_wait_figures(json.begin_object().key("cpus").text(job_size_text(size)), partition.by_size.at(size));
        json.end_object();
      }
    }
    json.end_array();
  });
}

void write_losses(JsonWriter& json, const PeriodFigures& figures, bool has_prices) {
  if (!figures.lost) {
    json.raw("null");
    return;
  }
  json.begin_object();
  for (std::size_t loss = 0; const UsageFigures& each : *figures.lost) {
    write_seconds(json.key(loss_names.at(loss++)).begin_object().key("jobs").number(each.jobs).key("used"), each.used);
    json.key("cost").raw(has_prices ? exact_text(each.cost) : "null").end_object();
  }
  json.end_object();
}

void write_period_figures(JsonResult& result, const View& view, const PeriodFigures& figures, bool has_prices) {
  JsonWriter& json = result.key("from").text(view.zone.rfc3339(figures.period.from));
  result.key("to").text(view.zone.rfc3339(figures.period.to));
  write_utilization(result.key("cluster").begin_object(), figures.cluster);
  write_wait_figures(json.key("idle_cost").raw(figures.idle_cost ? exact_text(*figures.idle_cost) : "null"),
                     figures.waits);
  json.end_object();
  write_partitions(result, figures);
  write_by_reason(result.key("wait"), figures.wait);
  write_efficiency(result.key("efficiency").begin_object(), figures.efficiency, has_prices);
  json.end_object();
  write_losses(result.key("lost"), figures, has_prices);
  for (const auto& [list, key, ranking] :
       {std::tuple("roles", "role", &figures.roles), {"users", "user", &figures.users}}) {
    result.objects(list, std::span(*ranking).first(std::min(ranking->size(), most_top_tenants)),
                   [&](JsonWriter& json, const auto& each) {
                     const auto& [name, used] = each;
                     write_seconds(json.name(key, name).key("used"), used.used);
                     json.key("cost").raw(has_prices ? exact_text(used.cost) : "null");
                   });
  }
  result.key("findings_in_all").number(figures.findings_in_all);
  result.objects("findings", figures.findings, [&](JsonWriter& json, const Finding& finding) {
    json.key("kind").text(to_text(finding.kind)).name("role", finding.tenant);
    json.key("from").text(view.zone.rfc3339(finding.period.from)).key("to").text(view.zone.rfc3339(finding.period.to));
    json.key("summary").text(summary_of(view, finding, Level::role));
  });
}

void show_report_json(const View& view, const PeriodReport& report) {
  JsonResult result(view, report.ledger, report.notes);
  JsonWriter& json = result.key("currency").text_or_null(report.currency.value_or(""));
  write_period_figures(result, view, report.figures, report.currency.has_value());
  if (report.before) {
    result.key("before").begin_object();
    write_period_figures(result, view, *report.before, report.currency.has_value());
    json.end_object();
  } else {
    result.key("before").raw("null");
  }
  result.finish();
}

void show_report_page(const View& view, const PeriodReport& report) {
  std::vector<html::Fields> totals;
  for (const auto& [label, figure, before] : headlines_of(view, report)) {
    totals.push_back({{"figure", figure}, {"label", label}, {"has_before", !before.empty()}, {"before", before}});
  }
  std::vector<html::Fields> findings;
  for (const Finding& finding : report.figures.findings) {
    const std::string link = explanation_link(view, finding, Level::role);
    findings.push_back({{"text", html::prose_markup(summary_of(view, finding, Level::role))},
                        {"has_link", !link.empty()},
                        {"link", link}});
  }
  view.write(html::page_text(view, {.name = "report",
                                    .title = "Cluster report",
                                    .subtitle = "The cluster " + period_text(view, report.figures.period),
                                    .ledger = report.ledger,
                                    .notes = report.notes,
                                    .caveats = report.caveats,
                                    .fields = {{"summary", html::prose_markup(comparison_text(view, report))},
                                               {"totals", std::move(totals)},
                                               {"sections", section_fields(view, report_sections(view, report))},
                                               {"findings_heading", findings_heading(report)},
                                               {"findings", std::move(findings)}}}));
}

}  // namespace

void show(const View& view, const PeriodReport& report) {
  show_in_format(view, report, {show_report_text, show_report_csv, show_report_json, show_report_page});
}

}  // namespace fairledger::render
