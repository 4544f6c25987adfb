#include "daemon/render/table.h"

#include <fmt/format.h>

#include <algorithm>

#include "ledger/amount_text.h"

namespace fairledger::render {
namespace {

// In a terminal's columns, as fmt reckons it when it pads.
std::size_t width_of(std::string_view text) {
  const std::size_t padded = 2 * text.size() + 1;
  return padded + text.size() - fmt::formatted_size("{:<{}}", text, padded);
}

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
  std::string quoted = "\"";
  for (const char c : cell) {
    quoted.append(c == '"' ? 2 : 1, c);
  }
  return quoted + '"';
}

}  // namespace

Table& Table::add_column(std::string heading, bool is_number) {
  columns_.push_back({is_number});
  cells_.push_back(std::move(heading));
  return *this;
}

Table& Table::operator<<(std::string_view cell) {
  constexpr std::size_t rows_at_once = 10'000;
  cells_.push_back(view_.format == Format::table && has_controls(cell) ? quote(cell) : std::string(cell));
  if (cells_.size() == rows_at_once * columns_.size()) {
    write_rows();
  }
  return *this;
}

Table& Table::operator<<(std::uint64_t count) {
  return *this << (view_.format == Format::table ? format_number(count) : std::to_string(count));
}

void Table::write_rows() {
  const bool is_csv = view_.format == Format::csv;
  for (std::size_t i = 0; i < cells_.size() && !is_csv; ++i) {
    std::size_t& width = columns_[i % columns_.size()].width;
    width = std::max(width, width_of(cells_[i]));
  }
  const std::string provenance = fmt::format("{},{},{}", ledger_.size, to_hex(ledger_.root), view_.history);
  std::string text;
  for (std::size_t i = 0; i < cells_.size(); ++i) {
    const Column& column = columns_[i % columns_.size()];
    const bool is_heading = !has_written_ && i < columns_.size();
    if (is_csv) {
      text += csv_cell(std::move(cells_[i]), column.is_number && !is_heading) + ',';
    } else {
      text += column.is_number ? fmt::format("{:>{}}  ", cells_[i], column.width)
                               : fmt::format("{:<{}}  ", cells_[i], column.width);
    }
    if ((i + 1) % columns_.size() == 0) {
      text.erase(text.find_last_not_of(' ') + 1);
      text.append(!is_csv ? "" : is_heading ? "ledger_size,ledger_root,history" : provenance).push_back('\n');
    }
  }
  view_.write(text);
  cells_.clear();
  has_written_ = true;
}

void Table::finish() { write_rows(); }

}  // namespace fairledger::render
