#include <fmt/format.h>

#include <algorithm>

#include "daemon/render/outcome.h"
#include "daemon/render/reports.h"
#include "ledger/amount_text.h"

namespace fairledger::render {
namespace {

std::string exact(Money money) { return format_decimal(money.billionths, Money::decimals); }

std::string in_cents(Money money) {
  const Int128 cents = (money.billionths + 5'000'000) / 10'000'000;
  return fmt::format("{}.{:02}", format_number(cents / 100), static_cast<int>(cents % 100));
}

void write_figures(JsonWriter& json, const UsageReport& report, const UsageFigures& figures) {
  write_seconds(json.key("jobs").number(figures.jobs).key("used"), figures.used);
  if (report.has_offers) {
    write_seconds(json.key("offered_unused"), figures.offered_unused);
  }
  if (report.query.rates) {
    json.key("cost").raw(exact(figures.cost));
  }
}

void show_json(const View& view, const UsageReport& report) {
  JsonResult result(view, report.ledger, report.notes);
  result.key("from").text(view.zone.rfc3339(report.period.from));
  result.key("to").text(view.zone.rfc3339(report.period.to));
  result.key("tz").text(view.zone.name());
  if (report.query.rates && !report.query.rates->currency.empty()) {
    result.key("currency").text(report.query.rates->currency);
  }
  JsonWriter& json = result.key("rows").begin_array();
  for (const auto& [tenant, period, figures] : report.rows) {
    result.item().begin_object();
    for (const Level level : report.query.by) {
      json.key(to_text(level)).text(tenant.name(level));
    }
    if (report.query.every) {
      json.key("from").text(view.zone.rfc3339(period.from)).key("to").text(view.zone.rfc3339(period.to));
    }
    write_figures(json, report, figures);
    json.end_object();
  }
  json.end_array();
  write_figures(result.key("total").begin_object(), report, report.total);
  json.end_object();
  result.finish();
}

// The same columns as text, in hours, and as CSV, in exact seconds.
class UsageTable {
 public:
  UsageTable(const View& view, const UsageReport& report)
      : view_(view), report_(report), is_csv_(view.format == Format::csv), table_(view, report.ledger) {
    if (report.query.every) {
      is_csv_ ? table_.text_column("from").text_column("to") : table_.text_column("from");
    }
    for (const Level level : report.query.by) {
      table_.text_column(std::string(to_text(level)));
    }
    table_.number_column("jobs");
    for (const auto& [name, total] : report.total.used) {
      table_.number_column(is_csv_ ? fmt::format("used_{}_s", name.text()) : hours_unit(name));
    }
    for (const auto& [name, total] : report.total.offered_unused) {
      if (is_csv_ || name == main_resource(report.total.offered_unused)) {
        unused_.push_back(name);
        table_.number_column(is_csv_ ? fmt::format("offered_unused_{}_s", name.text())
                                     : hours_unit(name) + " offered, unused");
      }
    }
    if (const std::optional<Rates>& rates = report.query.rates) {
      table_.number_column(is_csv_ || rates->currency.empty() ? "cost" : fmt::format("cost ({})", rates->currency));
    }
  }

  void write() {
    std::vector<const UsageReport::Row*> rows;
    std::ranges::transform(report_.rows, std::back_inserter(rows), [](const UsageReport::Row& row) { return &row; });
    if (!is_csv_) {  // people look for the largest
      const Kind main = main_resource(report_.total.used);
      std::ranges::stable_sort(rows, {}, [&](const UsageReport::Row* row) {
        return std::pair(row->period.from, -row->figures.used[main].count);
      });
    }
    for (const UsageReport::Row* row : rows) {
      add_row(*row);
    }
    if (!is_csv_) {
      for (std::size_t column = 0; column < report_.query.by.size() + (report_.query.every ? 1 : 0); ++column) {
        table_ << (column == 0 ? "total" : "");
      }
      add_figures(report_.total);
    }
    table_.finish();
  }

 private:
  void add_row(const UsageReport::Row& row) {
    if (report_.query.every && is_csv_) {
      table_ << view_.zone.rfc3339(row.period.from) << view_.zone.rfc3339(row.period.to);
    } else if (report_.query.every) {
      const std::string from = view_.zone.local(row.period.from);
      table_ << (from.ends_with(" 00:00:00") ? from.substr(0, from.find(' ')) : from);
    }
    for (const Level level : report_.query.by) {
      table_ << row.tenant.name(level);
    }
    add_figures(row.figures);
  }

  void add_figures(const UsageFigures& figures) {
    const auto add = [&](const Kind& name, const ResourceTime& totals) {
      table_ << (is_csv_ ? to_text(totals[name]) : hours_number(name, totals[name]));
    };
    table_ << figures.jobs;
    for (const auto& [name, total] : report_.total.used) {
      add(name, figures.used);
    }
    for (const Kind& name : unused_) {
      add(name, figures.offered_unused);
    }
    if (report_.query.rates) {
      table_ << (is_csv_ ? exact(figures.cost) : in_cents(figures.cost));
    }
  }

  const View& view_;
  const UsageReport& report_;
  bool is_csv_;
  Table table_;
  std::vector<Kind> unused_;
};

}  // namespace

void show(const View& view, const UsageReport& report) {
  if (view.format == Format::json) {
    show_json(view, report);
    return;
  }
  if (view.format == Format::table) {
    const UsageQuery& query = report.query;
    view.write(fmt::format("Usage{}{} from {} to {} ({})\n\n",
                           query.role.empty() ? "" : " of role " + quote(query.role),
                           query.user.empty() ? "" : " of user " + quote(query.user),
                           view.zone.local(report.period.from), view.zone.local(report.period.to), view.zone.name()));
  }
  UsageTable(view, report).write();
  write_footer(view, report.ledger, report.notes);
}

}  // namespace fairledger::render
