// Slurm's accounting dump, as a table.
#include <bitset>

#include <fmt/format.h>
#include "allocator/text.h"
#include "ledger/import/input/readers.h"
#include "ledger/import/slurm/sacct_fields.h"
#include "ledger/import/slurm/sacct_row.h"

namespace fairledger {
namespace sacct {
namespace {

// By Field. `collect` writes the last in the place of SubmitLine.
constexpr std::array<std::array<std::string_view, 2>, field_count> column_names{
    {{"jobid"},        {"jobidraw"},
     {"cluster"},      {"user"},
     {"account"},      {"partition"},
     {"qos"},          {"submit"},
     {"eligible"},     {"start"},
     {"end"},          {"elapsed"},
     {"elapsedraw"},   {"suspended"},
     {"state"},        {"nnodes", "allocnodes"},
     {"nodelist"},     {"alloccpus", "ncpus"},
     {"reqmem"},       {"reqtres"},
     {"alloctres"},    {"reqgres"},
     {"allocgres"},    {"timelimit"},
     {"timelimitraw"}, {"priority"},
     {"reason"},       {"reservation"},
     {"exitcode"},     {"totalcpu"},
     {"ntasks"},       {"maxrss"},
     {"averss"},       {"tresusageintot"},
     {"jobname"},      {"wckey"},
     {"constraints"},  {"submitline"},
     {"statedoptions"}}};

bool is_header(const std::vector<std::string>& names) {
  const auto has = [&](std::string_view name) { return std::ranges::find(names, name) != names.end(); };
  return (has("jobid") || has("jobidraw")) &&
         std::ranges::any_of(std::array{"account", "state", "ncpus", "alloccpus", "alloctres", "elapsed", "partition"},
                             has);
}

Table table_of(Reading& reading) {
  if (!reading.options.header.empty()) {
    return {reading.input, reading.options.header};
  }
  if (!Table::has_header(reading.input.peek(), is_header)) {
    const bool fixed_width = Table::has_header(reading.input.peek(), is_header, /*by_spaces=*/true);
    refuse("{}: {}; {}", reading.input.path(),
           fixed_width ? "this is sacct's fixed-width table, which cuts values short"
                       : "there is no header; name the columns with --header, or",
           advice);
  }
  return {reading.input, is_header};
}

void fit_row(const Table& table, Table::Fields& row, const std::vector<std::size_t>& used) {
  const std::size_t width = table.names().size();
  // One empty field too many is the bar that `sacct -p` ends with, or else a bar in a name before an empty last column.
  const bool may_hide_a_bar = table.separator() == '|' && !table.ends_with_separator();
  if (!table.long_separator().empty()) {
    if (row.size() == 1) {
      refuse(
          "the line lacks the header's delimiter; dumps with different ones cannot be joined, so import each by "
          "itself");
    }
  } else if (row.size() > width && (row.size() > width + 1 || !row.back().empty() || may_hide_a_bar)) {
    if (table.separator() != '|' || table.is_row_quoted()) {
      throw BadFile(fmt::format("the separator {} also occurs within values, so the columns cannot be told apart; {}",
                                quote(std::string(1, table.separator())), advice));
    }
    mend_row(row, table.names(), used);
  } else if (row.size() < width && table.names().back() == "jobname") {
    refuse(
        "the row has {} fields, and the header has {}. It is cut short, or is the rest of a name with a line break; {}",
        row.size(), width, advice);
  }
  table.check_width(row);
}

// Slurm keeps 255 bytes of a name.
bool may_be_rest_of_name(const Table& table, const Table::Fields& row) {
  return table.separator() == '|' && table.long_separator().empty() && table.names().back() == "jobname" &&
         row.size() < table.names().size() && fmt::formatted_size("{}", fmt::join(row, "|")) < 255;
}

// For the last row of a file that ends with no line break. `above` is the last cell of the row before.
void check_not_cut_off(const Table& table, const Table::Fields& row, bool uses_last_column, std::string_view above) {
  const std::string& column = table.names().back();
  const bool lacks_fields = row.size() < table.names().size();
  const bool ends_in_a_line_of_text = !lacks_fields && row.back().find('\n') != std::string_view::npos;
  if (lacks_fields || ends_in_a_line_of_text ||
      (row.size() == table.names().size() && uses_last_column && (row.back() != above || above.empty()) &&
       !looks_whole(column, row.back()))) {
    throw BadFile(
        "the dump ends in mid-row, with no line break, so it was cut off; make it again, or if it is whole, end it "
        "with a line break");
  }
}

// Whatever of the row can be read.
SetAside described(const Table::Fields& row, const std::vector<std::pair<std::size_t, std::size_t>>& columns) {
  Cells cells;
  for (const auto& [field, column] : columns) {
    cells[field] = column < row.size() ? row[column] : "";
  }
  const auto if_readable = [](const auto& read) {
    try {
      read();
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): that part stays unknown
    }
  };
  const bool has_id = !cells[raw_id].empty() && cells[raw_id].find_first_not_of("0123456789") == std::string_view::npos;
  SetAside item{.name = std::string(has_id ? cells[raw_id] : "")};
  if_readable([&] { item.role = Reading::role(lowercase(cells[account])); });
  if_readable([&] { item.user = Reading::user(lowercase(cells[user])); });
  if_readable([&] { item.period.from = TimeParser().parse(cells[submit]); });
  if_readable([&] { item.period.to = TimeParser().parse(cells[end]); });
  return item;
}

}  // namespace
}  // namespace sacct

bool looks_like_sacct(std::string_view start, const ReadOptions& options) {
  if (!options.header.empty()) {
    std::vector<std::string> names;
    std::ranges::transform(options.header, std::back_inserter(names), Table::column_key);
    return sacct::is_header(names);
  }
  return options.columns.empty() && Table::has_header(start, sacct::is_header, /*by_spaces=*/true);
}

void read_sacct(Reading& reading) {
  Table table = sacct::table_of(reading);
  if (table.separator() == '|') {
    table.join_lines_where(sacct::continuation_test(table));
  }
  std::vector<std::pair<std::size_t, std::size_t>> columns;  // each field that it has, with its column
  std::bitset<sacct::field_count> present;
  std::vector<std::size_t> used;
  for (std::size_t field = 0; field < sacct::field_count; ++field) {
    const auto [name, other_name] = sacct::column_names.at(field);
    if (const auto column = other_name.empty() ? table.find({name}) : table.find({name, other_name})) {
      columns.emplace_back(field, *column);
      present.set(field);
      if (field < sacct::exit_code) {
        used.push_back(*column);
      }
    }
  }
  sacct::RowReader reader(reading, present);
  sacct::Cells cells;
  Table::Fields* row = nullptr;
  reading.describe_row = [&] { return sacct::described(*row, columns); };
  const bool uses_last_column = std::ranges::count(used, table.names().size() - 1) != 0;
  std::string last_cell;
  const std::size_t submit_column = table.find({"submit"}).value_or(SIZE_MAX);
  while ((row = table.next_row()) != nullptr) {
    reading.row([&]() -> std::optional<ObservedJob> {
      if (reading.input.lacks_line_break()) {
        sacct::check_not_cut_off(table, *row, uses_last_column, last_cell);
      }
      if (sacct::may_be_rest_of_name(table, *row) && !reading.findings.sets_aside &&
          reader.is_out_of_place(submit_column < row->size() ? (*row)[submit_column] : "")) {
        reading.count("rest_of_name", "Lines that begin like a row, and are taken for the rest of a job's name");
        return std::nullopt;
      }
      last_cell = uses_last_column ? row->back() : "";
      sacct::fit_row(table, *row, used);
      for (const auto& [field, column] : columns) {
        cells[field] = (*row)[column];
      }
      return reader.read(cells);
    });
  }
  reader.finish();
}

}  // namespace fairledger
