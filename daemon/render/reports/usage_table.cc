#include "daemon/render/reports/usage_table.h"

#include <fmt/format.h>

#include <algorithm>
#include <span>

#include "daemon/render/formats/links.h"
#include "daemon/render/reports/outcome.h"
#include "daemon/render/reports/usage_rows.h"
#include "ledger/text/amount_text.h"

namespace fairledger::render {
namespace {

// The columns that every row ends with.
class FigureColumns {
 public:
  FigureColumns(Table& table, const View& view, const UsageReport& report) : table_(table), report_(report) {
    const bool is_csv = view.format == Format::csv;
    table_.number_column(is_csv ? "jobs" : fmt::format("{}s", view.words.run));
    for (const auto& [name, total] : report.total.used) {
      used_.push_back(name);
    }
    used_ = report.query.resources.empty() ? used_ : report.query.resources;
    for (const Kind& name : used_) {
      table_.number_column(is_csv ? fmt::format("used_{}_s", name.text()) : hours_unit(name));
    }
    for (const auto& [name, total] : report.total.offered_unused) {
      if (is_csv || name == first_resource(report.total.offered_unused)) {
        unused_.push_back(name);
        table_.number_column(is_csv ? fmt::format("offered_unused_{}_s", name.text())
                                    : hours_unit(name) + " offered, unused");
      }
    }
    if (const std::optional<Rates>& rates = report.query.rates) {
      table_.number_column(is_csv || rates->currency.empty() ? "cost" : fmt::format("cost ({})", rates->currency));
    }
  }

  // A job can be in several rows, so a sum of rows has no count of jobs.
  void add(const UsageFigures& figures, bool has_jobs = true) {
    if (has_jobs) {
      table_ << figures.jobs;
    } else {
      table_ << "";
    }
    for (const Kind& name : used_) {
      table_ << hours_cell(name, figures.used);
    }
    for (const Kind& name : unused_) {
      table_ << hours_cell(name, figures.offered_unused);
    }
    if (report_.query.rates) {
      table_ << money_cell(figures.cost);
    }
  }

 private:
  Table& table_;
  const UsageReport& report_;
  std::vector<Kind> used_;
  std::vector<Kind> unused_;
};

// Its largest part of the cost or of any resource, so that a user of GPUs alone does not count as small.
double weight_of(const UsageFigures& figures, const UsageFigures& total) {
  double part = total.cost == Money()
                    ? 0
                    : static_cast<double>(figures.cost.billionths) / static_cast<double>(total.cost.billionths);
  for (const auto& [name, used] : figures.used) {
    part = std::max(part, used.hours() / total.used[name].hours());
  }
  return part;
}

}  // namespace

void write_usage_rows(const View& view, const UsageReport& report, std::size_t most_shown) {
  const bool is_csv = view.format == Format::csv;
  Table table(view, report.ledger);
  SubjectColumns subjects(table, view, report.query, has_pods(report.rows));
  FigureColumns columns(table, view, report);
  const auto add_closing_row = [&](std::string_view label, const UsageFigures& figures, bool has_jobs) {
    subjects.add_closing(label);
    columns.add(figures, has_jobs);
  };

  std::vector<const UsageReport::Row*> rows;
  std::ranges::transform(report.rows, std::back_inserter(rows), [](const UsageReport::Row& row) { return &row; });
  const std::size_t shown = std::min(rows.size(), most_shown);
  if (!is_csv) {  // people look for the largest
    const Kind main = first_resource(report.total.used);
    if (shown < rows.size()) {
      std::ranges::stable_sort(rows, std::greater(),
                               [&](const UsageReport::Row* row) { return weight_of(row->figures, report.total); });
    }
    std::ranges::stable_sort(std::span(rows).first(shown), std::greater(), [&](const UsageReport::Row* row) {
      return std::pair(row->figures.cost, row->figures.used[main]);
    });
    std::ranges::stable_sort(std::span(rows).first(shown), {},
                             [](const UsageReport::Row* row) { return row->period.from; });
  }
  for (const UsageReport::Row* row : std::span(rows).first(shown)) {
    subjects.add(*row);
    columns.add(row->figures);
  }
  if (shown < rows.size()) {
    UsageFigures others;
    std::ranges::for_each(std::span(rows).subspan(shown), [&](const UsageReport::Row* row) { others += row->figures; });
    add_closing_row(fmt::format("{} smaller rows", format_number(rows.size() - shown)), others, /*has_jobs=*/false);
  }
  if (!is_csv) {
    add_closing_row("total", report.total, /*has_jobs=*/true);
  }
  table.finish();
}

void write_role_tree(const View& view, const UsageReport& report, std::size_t most_shown) {
  const Kind main = first_resource(report.total.used);
  std::vector<double> sizes{0};
  std::ranges::transform(report.role_tree, std::back_inserter(sizes),
                         [&](const auto& node) { return weight_of(node.second, report.total); });
  std::ranges::sort(sizes, std::greater());
  Table table(view, {});
  table.text_column(fmt::format("{}, with all below it", view.words.role)).number_column("part of " + hours_unit(main));
  FigureColumns columns(table, view, report);
  const auto add_row = [&](const Cell& label, const UsageFigures& figures, bool has_jobs) {
    const double part =
        figures.used[main].count == 0 ? 0 : figures.used[main].hours() / report.total.used[main].hours();
    table << label << Cell{format_percent(part), fmt::to_string(part), Tone::plain, {{"good", 0, part}}};
    columns.add(figures, has_jobs);
  };
  UsageFigures others;  // a role that is left out counts in the one above it, or else here
  for (const auto& [role, figures] : report.role_tree) {
    const auto depth = static_cast<std::size_t>(std::ranges::count(role.text(), '/'));
    if (report.role_tree.size() <= most_shown || weight_of(figures, report.total) > sizes[most_shown]) {
      Cell label = explained_cell(view, "role", role.text(), report.period);
      label.text.insert(0, 3 * depth, ' ');
      label.depth = depth;
      add_row(label, figures, /*has_jobs=*/true);
    } else if (depth == 0) {
      others += figures;
    }
  }
  if (others.jobs > 0) {
    table.closing_row();
    add_row({fmt::format("smaller {}s", view.words.role)}, others, /*has_jobs=*/false);
  }
  table.finish();
}

}  // namespace fairledger::render
