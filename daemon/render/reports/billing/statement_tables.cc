#include "daemon/render/reports/billing/statement_tables.h"

#include <fmt/format.h>

#include <set>

#include "daemon/render/formats/links.h"
#include "daemon/render/formats/words.h"
#include "ledger/text/amount_text.h"

namespace fairledger::render {
namespace {

Cell billed_hours_cell(const Kind& resource, AmountTime used) {
  return {format_number(billionths_of_hours(resource, used), 1'000'000'000, 3), exact_hours(resource, used)};
}

std::string amount_heading(const Statement& statement) {
  return statement.currency.empty() ? "amount" : fmt::format("amount ({})", statement.currency);
}

struct LineColumn {
  std::string_view heading;
  bool is_number;
  Cell (*cell)(const BillLine&);
};

Cell text_cell(std::string_view text) { return {std::string(text)}; }

constexpr std::array<LineColumn, 11> line_columns{{
    {"role", false, [](const BillLine& line) { return text_cell(line.role.text()); }},
    {"user", false, [](const BillLine& line) { return text_cell(line.user.text()); }},
    {"month", false, [](const BillLine& line) { return text_cell(to_text(line.month)); }},
    {"partition", false, [](const BillLine& line) { return text_cell(line.partition.text()); }},
    {"qos", false, [](const BillLine& line) { return text_cell(line.qos.text()); }},
    {"resource", false, [](const BillLine& line) { return text_cell(line.resource.text()); }},
    {"job", false, [](const BillLine& line) { return text_cell(line.job.text()); }},
    {"reason", false, [](const BillLine& line) { return text_cell(line.reason); }},
    {"by", false, [](const BillLine& line) { return text_cell(line.actor); }},
    {"hours", true,
     [](const BillLine& line) {
       return line.resource == Kind() ? Cell() : billed_hours_cell(line.resource, line.used);
     }},
    {"price", true,
     [](const BillLine& line) {
       return line.resource == Kind() ? Cell() : Cell{exact_text(line.price), exact_text(line.price)};
     }},
}};

void add_total(Table& table, std::size_t columns_before, Money total) {
  table.closing_row();
  for (std::size_t column = 0; column < columns_before; ++column) {
    table << (column == 0 ? "total" : "");
  }
  table << money_cell(total);
  table.finish();
}

void write_lines(const View& view, const Statement& statement, const std::vector<BillLine>& lines, bool has_month) {
  std::vector<LineColumn> columns;
  std::ranges::copy_if(line_columns, std::back_inserter(columns), [&](const LineColumn& column) {
    if (column.heading == "month") {
      return statement.months.count > 1 && has_month;
    }
    return column.heading == "role" || std::ranges::any_of(lines, [&](const BillLine& line) {
             const std::string text = column.cell(line).text;
             return !text.empty() && text != "unknown";
           });
  });
  const bool has_several_units =
      std::ranges::any_of(lines, [&](const BillLine& line) { return line.resource != lines.front().resource; });
  Table table(view, {});
  for (const LineColumn& column : columns) {
    column.is_number ? table.number_column(std::string(column.heading)) : table.key_column(column.heading);
    if (column.is_number && has_several_units) {
      table.has_mixed_units();
    }
  }
  table.number_column(amount_heading(statement));
  for (const BillLine& line : lines) {
    for (const LineColumn& column : columns) {
      Cell cell = column.cell(line);
      cell.link = explained_cell(view, column.heading, cell.text, statement.period).link;
      table << std::move(cell);
    }
    table << money_cell(line.amount);
  }
  add_total(table, columns.size(), sum_of(lines));
}

using RoleSums = std::map<RoleId, std::array<Money, 3>>;

RoleSums sums_by_role(const Statement& statement) {
  RoleSums sums;
  const std::array lists{&statement.lines, &statement.credits, &statement.adjustments};
  for (std::size_t list = 0; list < lists.size(); ++list) {
    std::ranges::for_each(*lists.at(list), [&](const BillLine& line) { sums[line.role].at(list) += line.amount; });
  }
  return sums;
}

void write_role_sums(const View& view, const Statement& statement, const RoleSums& sums) {
  Table table(view, {});
  table.key_column("role").number_column("use").number_column("credits").number_column(adjustments_label(statement));
  table.number_column(amount_heading(statement));
  const auto add_row = [&](std::string_view label, const std::array<Money, 3>& parts) {
    table << label << money_cell(parts[0]) << money_cell(parts[1]) << money_cell(parts[2])
          << money_cell(parts[0] + parts[1] + parts[2]);
  };
  std::ranges::for_each(sums, [&](const auto& role) { add_row(role.first.text(), role.second); });
  table.closing_row();
  add_row("total", {sum_of(statement.lines), sum_of(statement.credits), sum_of(statement.adjustments)});
  table.finish();
}

void write_jobs(const View& view, const Statement& statement) {
  const bool is_csv = view.format == Format::csv;
  std::set<Kind> resources;
  for (const Statement::Job& job : statement.jobs.value()) {
    std::ranges::transform(job.used, std::inserter(resources, resources.end()), &ResourceTime::Entry::name);
  }
  Table table(view, statement.ledger);
  const bool has_pods = !std::ranges::all_of(*statement.jobs, &Name::empty, &Statement::Job::pod_name);
  table.key_column("job");
  if (has_pods) {
    table.text_column("name");
  }
  table.key_column("role").text_column("user").text_column("partition").key_column("qos");
  for (const Kind& name : resources) {
    table.number_column(is_csv ? fmt::format("hours_{}", name.text()) : hours_unit(name));
  }
  table.number_column(is_csv ? "amount" : amount_heading(statement));
  for (const Statement::Job& job : *statement.jobs) {
    table << job.job.text();
    if (has_pods) {
      table << job.pod_name.text();
    }
    table << job.role.text() << job.user.text() << job.partition.text() << job.qos.text();
    std::ranges::for_each(resources, [&](const Kind& name) { table << billed_hours_cell(name, job.used[name]); });
    table << money_cell(job.cost);
  }
  table.finish();
}

}  // namespace

std::string exact_hours(const Kind& resource, AmountTime used) {
  return format_decimal(billionths_of_hours(resource, used), 9);
}

const char* adjustments_label(const Statement& statement) {
  return std::ranges::any_of(statement.adjustments, &BillLine::is_charge) ? "charges and adjustments" : "adjustments";
}

std::vector<TableSection> statement_sections(const View& outer, const Statement& statement) {
  std::vector<TableSection> sections;
  const auto add = [&](const char* id, const char* heading, const std::vector<BillLine>& all, bool of_charges) {
    const bool has_month = of_charges || &all != &statement.adjustments;
    const auto is_in_it = [of_charges](const BillLine& line) { return line.is_charge == of_charges; };
    if (std::ranges::any_of(all, is_in_it)) {
      sections.push_back({id, heading, [&statement, &all, is_in_it, has_month](const View& view) {
                            std::vector<BillLine> lines;
                            std::ranges::copy_if(all, std::back_inserter(lines), is_in_it);
                            write_lines(view, statement, lines, has_month);
                          }});
    }
  };
  add("lines", "Use", statement.lines, /*of_charges=*/false);
  add("credits", "Credits", statement.credits, /*of_charges=*/false);
  add("charges", "Charges", statement.adjustments, /*of_charges=*/true);
  add("adjustments", "Adjustments to closed months", statement.adjustments, /*of_charges=*/false);
  if (RoleSums sums = sums_by_role(statement); sums.size() > 1) {
    sections.push_back({"roles", "By " + word_for(outer, "role"),
                        [&statement, sums](const View& view) { write_role_sums(view, statement, sums); }});
  }
  if (statement.jobs && !statement.jobs->empty()) {
    sections.push_back({"jobs", fmt::format("The {}s behind the use, each rounded by itself", outer.words.run),
                        [&](const View& view) { write_jobs(view, statement); }});
  }
  return sections;
}

void write_statement_csv(const View& view, const Statement& statement) {
  if (statement.jobs) {
    write_jobs(view, statement);
    return;
  }
  Table table(view, statement.ledger);
  table.text_column("kind");
  for (const LineColumn& column : line_columns) {
    column.is_number ? table.number_column(std::string(column.heading))
                     : table.text_column(std::string(column.heading));
  }
  table.number_column("amount").text_column("currency");
  for (const auto& [kind, lines] :
       {std::pair("use", &statement.lines), {"credit", &statement.credits}, {"adjustment", &statement.adjustments}}) {
    for (const BillLine& line : *lines) {
      table << (line.is_charge ? "charge" : kind);
      std::ranges::for_each(line_columns, [&](const LineColumn& column) { table << column.cell(line); });
      table << money_cell(line.amount) << statement.currency;
    }
  }
  table.finish();
}

}  // namespace fairledger::render
