#include <absl/strings/escaping.h>
#include <fmt/format.h>
#include <zlib.h>

#include "daemon/render/html/page.h"
#include "daemon/render/reports.h"
#include "daemon/render/reports/outcome.h"
#include "daemon/render/reports/usage_table.h"
#include "ledger/text/amount_text.h"

namespace fairledger::render {
namespace {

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
  for (const auto& [tenant, period, figures] : is_series ? report.series : report.rows) {
    result.item().begin_object();
    for (const Level level : std::span(report.query.by).first(is_series ? 1 : report.query.by.size())) {
      json.key(to_text(level));
      if (is_series && tenant == Tenant()) {
        json.raw("null");
      } else {
        json.text(tenant.name(level));
      }
    }
    if (is_series || report.query.every) {
      json.key("from").text(view.zone.rfc3339(period.from)).key("to").text(view.zone.rfc3339(period.to));
    }
    write_figures(json, report, figures);
  }
  json.end_array();
}

void show_json(const View& view, const UsageReport& report) {
  JsonResult result(view, report.ledger, report.notes);
  result.key("from").text(view.zone.rfc3339(report.period.from));
  result.key("to").text(view.zone.rfc3339(report.period.to));
  result.key("tz").text(view.zone.name());
  if (report.query.rates && !report.query.rates->currency.empty()) {
    result.key("currency").text(report.query.rates->currency);
  }
  write_rows(result, "rows", view, report);
  write_figures(result.key("total").begin_object(), report, report.total);
  if (report.query.with_series) {
    result.key("series_every").text(to_text(report.series_unit));
    write_rows(result, "series", view, report);
    JsonWriter& json = result.key("role_tree").begin_array();
    for (const auto& [role, figures] : report.role_tree) {
      write_figures(result.item().begin_object().key("role").text(role.text()), report, figures);
    }
    json.end_array();
  }
  result.finish();
}

std::string scope_of(const View& view, const UsageReport& report) {
  const UsageQuery& query = report.query;
  return fmt::format("Usage{}{} {}", query.role.empty() ? "" : " of role " + quote(query.role),
                     query.user.empty() ? "" : " of user " + quote(query.user), period_text(view, report.period));
}

void show_rows(const View& view, const UsageReport& report) {
  if (view.format == Format::table) {
    view.write(paragraph(view, scope_of(view, report)) + "\n");
  }
  write_usage_rows(view, report);
  write_footer(view, report.ledger, report.notes);
}

// The one that gives these figures again, whatever is added to the ledger later.
std::string command_of(const View& view, const UsageReport& report) {
  const UsageQuery& query = report.query;
  std::vector<std::string_view> levels;
  std::ranges::transform(query.by, std::back_inserter(levels), [](Level level) { return to_text(level); });
  std::string command = fmt::format("fairledger usage --ledger {} --as-of {} --by {}", shell_word(view.ledger),
                                    report.ledger.size, fmt::join(levels, ","));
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
  add("rates", query.rates ? "RATES.toml" : "");
  return command;
}

std::string deflated_base64(std::string_view text) {
  uLongf size = compressBound(text.size());
  std::string packed(size, '\0');
  expect(compress(reinterpret_cast<Bytef*>(packed.data()), &size, reinterpret_cast<const Bytef*>(text.data()),
                  text.size()) == Z_OK,
         "zlib has the room that it asked for");
  return absl::Base64Escape(packed.substr(0, size));
}

void show_page(const View& view, const UsageReport& report) {
  if (report.rows.empty()) {
    html::show_nothing(
        view, report.ledger, "Usage statement",
        report.period.empty() ? "no use is recorded" : "no use is recorded " + period_text(view, report.period));
    return;
  }
  std::vector<html::Fields> totals;
  std::vector<html::Fields> prices;
  for (const Kind& name : main_resource_first(report.total.used)) {
    totals.push_back({{"resource", std::string(name.text())},
                      {"figure", hours_number(name, report.total.used[name])},
                      {"unit", hours_unit(name)}});
  }
  const Rates rates = report.query.rates.value_or(Rates());
  prices.reserve(rates.prices.size());
  for (const auto& [name, price] : rates.prices) {
    prices.push_back({{"unit", hours_unit(name)}, {"price", exact_text(price)}});
  }
  UsageReport charted = report;
  charted.rows.clear();
  charted.role_tree.clear();
  view.write(html::page_text(
      view,
      {"usage",
       "Usage statement",
       scope_of(view, report),
       report.ledger,
       report.notes,
       0,
       captured(view, Format::json, [&](const View& json) { show_json(json, charted); }),
       {{"totals", std::move(totals)},
        {"jobs", format_number(report.total.jobs)},
        {"by", std::string(to_text(report.query.by.front()))},
        {"every", std::string(to_text(report.series_unit))},
        {"has_cost", report.query.rates.has_value()},
        {"cost", in_cents(report.total.cost)},
        {"currency", rates.currency},
        {"prices", std::move(prices)},
        {"rows", html::markup_of(view, [&](const View& page) { write_usage_rows(page, report, html::most_rows); })},
        {"tree", html::markup_of(view, [&](const View& page) { write_role_tree(page, report, html::most_rows / 2); })},
        {"csv", deflated_base64(captured(view, Format::csv, [&](const View& csv) { write_usage_rows(csv, report); }))},
        {"command", command_of(view, report)}}}));
}

}  // namespace

void show(const View& view, const UsageReport& report) {
  show_in_format(view, report, {show_rows, show_rows, show_json, show_page});
}

}  // namespace fairledger::render
