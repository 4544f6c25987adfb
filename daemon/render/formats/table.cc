#include "daemon/render/formats/table.h"

#include <csv.h>
#include <fmt/format.h>

#include <algorithm>

#include "daemon/render/formats/markup.h"
#include "daemon/render/formats/words.h"

namespace fairledger::render {
namespace {

// Control characters, C1 included, which a terminal would obey.
bool has_controls(std::string_view text) {
  const auto is_c1 = [](char lead, unsigned char next) { return lead == '\xC2' && next < 0xA0; };
  return std::ranges::any_of(text, [](unsigned char c) { return c < ' ' || c == '\x7f'; }) ||
         std::ranges::adjacent_find(text, is_c1) != text.end();
}

// A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first.
std::string csv_cell(std::string cell, bool is_number) {
  if (const std::size_t first = cell.find_first_not_of(' ');
      !is_number && first != std::string::npos &&
      std::string_view("=+-@\t\r").find(cell[first]) != std::string_view::npos) {
    cell.insert(0, "'");
  }
  if (cell.find_first_of(",;\"\r\n") == std::string::npos) {
    return cell;
  }
  std::string quoted(csv_write(nullptr, 0, cell.data(), cell.size()), '\0');
  csv_write(quoted.data(), quoted.size(), cell.data(), cell.size());
  return quoted;
}

}  // namespace

Cell hours_cell(const Kind& name, const ResourceTime& totals) {
  return {hours_number(name, totals[name]), to_text(totals[name])};
}

Cell money_cell(Money money) { return {in_cents(money), exact_text(money)}; }

Cell part_cell(std::optional<double> part, bool has_bar) {
  if (!part) {
    return {"-", ""};
  }
  Cell cell{format_percent(*part), fmt::format("{:.6f}", *part)};
  if (has_bar) {
    cell.bars = {{"good", 0, std::min(*part, 1.0)}};
  }
  return cell;
}

Cell duration_cell(std::optional<Duration> duration) {
  constexpr Duration least_shown = std::chrono::milliseconds(50);
  return duration ? Cell{format_duration(*duration < least_shown ? Duration() : *duration), format_seconds(*duration)}
                  : Cell{"-", ""};
}

Cell time_cell(const View& view, Instant time) { return {view.zone.local(time), view.zone.rfc3339(time)}; }

Table& Table::add_column(std::string heading, bool is_number) {
  grid_.columns.push_back({is_number});
  grid_.cells.push_back({.text = std::move(heading), .tone = Tone::strong});
  return *this;
}

Table& Table::operator<<(Cell cell) {
  constexpr std::size_t rows_at_once = 10'000;
  if (view_.format != Format::csv && has_controls(cell.text)) {
    cell.text = quote(cell.text);
  }
  grid_.cells.push_back(std::move(cell));
  if (grid_.cells.size() == rows_at_once * grid_.columns.size() && view_.format != Format::html) {
    write_rows();
  }
  return *this;
}

Table& Table::operator<<(std::uint64_t count) { return *this << Cell{format_number(count), std::to_string(count)}; }

Table& Table::key_column(std::string_view key) { return text_column(word_for(view_, key)); }

Table& Table::has_mixed_units() {
  grid_.columns.back().is_sortable = false;
  return *this;
}

Table& Table::all_have_mixed_units() {
  std::ranges::for_each(grid_.columns, [](Grid::Column& column) { column.is_sortable = false; });
  return *this;
}

Table& Table::closing_row() {
  ++grid_.closing_rows;
  return *this;
}

std::string Table::csv_text() {
  const std::string provenance = fmt::format("{},{},{}\n", ledger_.size, to_hex(ledger_.root), view_.history);
  const std::size_t columns = grid_.columns.size();
  std::string text;
  for (std::size_t i = 0; i < grid_.cells.size(); ++i) {
    Cell& cell = grid_.cells[i];
    const bool is_heading = grid_.has_headings && i < columns;
    text +=
        csv_cell(std::move(cell.exact ? *cell.exact : cell.text), grid_.columns[i % columns].is_number && !is_heading) +
        ',';
    if ((i + 1) % columns == 0) {
      text += is_heading ? "ledger_size,ledger_root,history\n" : provenance;
    }
  }
  return text;
}

void Table::write_rows() {
  view_.write(view_.format == Format::csv    ? csv_text()
              : view_.format == Format::html ? html::table_markup(grid_)
                                             : aligned_text(view_, grid_));
  grid_.cells.clear();
  grid_.has_headings = false;
}

}  // namespace fairledger::render
