#include <fmt/format.h>

#include <span>

#include "daemon/render/formats/words.h"
#include "daemon/render/html/page.h"
#include "daemon/render/reports.h"
#include "daemon/render/reports/outcome.h"
#include "daemon/render/reports/usage_rows.h"
#include "daemon/render/reports/usage_table.h"
#include "ledger/text/amount_text.h"

namespace fairledger::render {
namespace {

// Bounds the size of a page.
constexpr std::size_t most_rows_of_usage = 20'000;

void write_figures(JsonWriter& json, const UsageReport& report, const UsageFigures& figures) {
  write_seconds(json.key("jobs").number(figures.jobs).key("used"), figures.used);
  if (report.has_offers) {
    write_seconds(json.key("offered_unused"), figures.offered_unused);
  }
  if (report.query.rates) {
    json.key("cost").raw(exact_text(figures.cost));
  }
  json.end_object();
}

void write_rows(JsonResult& result, std::string_view key, const View& view, const UsageReport& report) {
  const bool is_series = key == "series";
  JsonWriter& json = result.key(key).begin_array();
  const std::vector<UsageKey> keys = report.query.row_keys();
  for (const UsageReport::Row& row : is_series ? report.series : report.rows) {
    result.item().begin_object();
    for (const UsageKey by : std::span(keys).first(is_series ? 1 : keys.size())) {
      json.key(to_text(by)).text_or_null(row.name(by));
    }
    if (!is_series && !row.group.pod_name.empty()) {
      json.name("name", row.group.pod_name);
    }
    if (is_series || report.query.every) {
      json.key("from").text(view.zone.rfc3339(row.period.from)).key("to").text(view.zone.rfc3339(row.period.to));
    }
    write_figures(json, report, row.figures);
  }
  json.end_array();
}

void show_json(const View& view, const UsageReport& report) {
  JsonResult result(view, report.ledger, report.notes);
  write_period_and_currency(result, view, report.query, report.period);
  write_rows(result, "rows", view, report);
  write_figures(result.key("total").begin_object(), report, report.total);
  if (report.query.with_series) {
    result.key("series_every").text(to_text(report.series_unit));
    write_rows(result, "series", view, report);
    JsonWriter& json = result.key("role_tree").begin_array();
    for (const auto& [role, figures] : report.role_tree) {
      write_figures(result.item().begin_object().name("role", role), report, figures);
    }
    json.end_array();
  }
  result.finish();
}

std::string usage_title(const View& view, const UsageReport& report) {
  return fmt::format("Usage{} {}", filter_text(view, report.query), period_text(view, report.period));
}

std::vector<html::Fields> price_fields(const Rates& rates) {
  std::vector<html::Fields> prices;
  prices.reserve(rates.prices.size());
  for (const auto& [name, price] : rates.prices) {
    prices.push_back({{"unit", hours_unit(name)}, {"price", exact_text(price)}});
  }
  return prices;
}

void show_rows(const View& view, const UsageReport& report) {
  if (view.format == Format::table) {
    write_caveats(view, report.notes, report.caveats);
    view.write(paragraph(view, usage_title(view, report)) + "\n");
  }
  write_usage_rows(view, report);
  write_footer(view, report.ledger, report.notes, report.caveats);
}

// The one that gives these figures again, whatever is added to the ledger later.
std::string command_of(const View& view, const UsageReport& report) {
  const UsageQuery& query = report.query;
  std::vector<std::string_view> keys;
  std::ranges::transform(query.row_keys(), std::back_inserter(keys), [](UsageKey key) { return to_text(key); });
  std::vector<std::string_view> resources;
  std::ranges::transform(query.resources, std::back_inserter(resources), &Kind::text);
  std::string command = fmt::format("fairledger usage --ledger {} --as-of {} --by {}", shell_word(view.ledger),
                                    report.ledger.size, fmt::join(keys, ","));
  const auto add = [&](std::string_view flag, std::string_view value) {
    command +=
        value.empty() ? "" : fmt::format(" --{}{}{}", flag, value.starts_with('-') ? '=' : ' ', shell_word(value));
  };
  add("from", query.period.from == Period().from ? "" : view.zone.rfc3339(query.period.from));
  add("to", query.period.to == Period().to ? "" : view.zone.rfc3339(query.period.to));
  add("tz", view.zone.name());
  add("every", query.every ? to_text(*query.every) : "");
  add("depth", query.depth ? std::to_string(*query.depth) : "");
  add("role", query.role.text());
  add("user", query.user.text());
  add("partition", query.partition.text());
  add("qos", query.qos.text());
  add("resources", fmt::to_string(fmt::join(resources, ",")));
  std::ranges::for_each(query.within.roots(), [&](const RoleId& role) { add("within", role.text()); });
  add("rates", query.rates ? "RATES.toml" : "");
  return command;
}

void show_page(const View& view, const UsageReport& report) {
  if (report.rows.empty()) {
    std::string why = fmt::format("no use{} is recorded{}", filter_text(view, report.query),
                                  report.period.empty() ? "" : " " + period_text(view, report.period));
    for (const Note& warning : std::span(report.notes).first(report.caveats)) {
      why += ". " + warning.words.substr(0, warning.words.size() - 1);
    }
    html::show_nothing(view, report.ledger, "Usage", why);
    return;
  }
  std::vector<html::Fields> totals;
  for (const Kind& name : main_resource_first(view, report.total.used)) {
    totals.push_back({{"resource", std::string(name.text())},
                      {"figure", hours_number(name, report.total.used[name])},
                      {"unit", hours_unit(name)}});
  }
  const Rates rates = report.query.rates.value_or(Rates());
  UsageReport charted = report;
  charted.rows.clear();
  charted.role_tree.clear();
  view.write(html::page_text(
      view,
      {"usage",
       "Usage",
       usage_title(view, report),
       report.ledger,
       report.notes,
       0,
       captured(view, Format::json, [&](const View& json) { show_json(json, charted); }),
       {{"totals", std::move(totals)},
        {"jobs", format_number(report.total.jobs)},
        {"by", std::string(to_text(report.query.row_keys().front()))},
        {"word", word_for(view, to_text(report.query.row_keys().front()))},
        {"every", std::string(to_text(report.series_unit))},
        {"has_cost", report.query.rates.has_value()},
        {"cost", in_cents(report.total.cost)},
        {"currency", rates.currency},
        {"prices", price_fields(rates)},
        {"has_entries", !rates.entries.empty()},
        {"rows", html::markup_of(view, [&](const View& page) { write_usage_rows(page, report, most_rows_of_usage); })},
        {"tree",
         html::markup_of(view, [&](const View& page) { write_role_tree(page, report, most_rows_of_usage / 2); })},
        {"csv", html::packed_csv(view, [&](const View& csv) { write_usage_rows(csv, report); })},
        {"csv_name", csv_name(view, "usage", report.period)},
        {"command", command_of(view, report)}}}));
}

}  // namespace

void show(const View& view, const UsageReport& report) {
  show_in_format(view, report, {show_rows, show_rows, show_json, show_page});
}

}  // namespace fairledger::render
