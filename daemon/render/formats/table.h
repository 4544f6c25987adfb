#pragma once

#include <optional>
#include <string>
#include <vector>

#include "daemon/render/formats/view.h"
#include "ledger/text/amount_text.h"

namespace fairledger::render {

struct Cell {
  // A stretch of a small bar chart, in parts of its width. Only pages draw it.
  struct Bar {
    std::string_view look;  // a class of the style sheet
    double from = 0;
    double to = 0;
  };

  std::string text;
  std::optional<std::string> exact;  // the figure as JSON has it: for CSV, and for a page to sort by
  Tone tone = Tone::plain;
  std::vector<Bar> bars;
  std::string link;       // only pages follow it
  std::size_t depth = 0;  // of a row's first cell: when a page sorts, the row stays under the last one of less depth
};

Cell hours_cell(const Kind& name, const ResourceTime& totals);
Cell money_cell(Money money);
// "-" for nothing.
Cell part_cell(std::optional<double> part, bool has_bar = false);
Cell duration_cell(std::optional<Duration> duration);
Cell time_cell(const View& view, Instant time);

inline std::string exact_text(Money money) { return format_decimal(money.billionths, Money::decimals); }

// A table's cells, row by row, with the headings first.
struct Grid {
  struct Column {
    bool is_number = false;
    bool is_sortable = true;
    std::size_t width = 0;  // as text, so far
  };

  std::vector<Column> columns;
  std::vector<Cell> cells;
  bool has_headings = true;      // only the first part of a long table has them
  std::size_t closing_rows = 0;  // such as a total, which stay last
};

// Aligned, and wrapped to fit the view's width. Nothing is ever cut off.
std::string aligned_text(const View& view, Grid& grid);

// Rows as aligned text, CSV or HTML. Users' text stays text in all. A long table is written as it grows.
// Each row of CSV ends with the ledger's size, root and kind of history, so that no copy of it loses them.
class Table {
 public:
  Table(const View& view, const LedgerHead& ledger) : view_(view), ledger_(ledger) {}

  Table& text_column(std::string heading) { return add_column(std::move(heading), /*is_number=*/false); }
  Table& number_column(std::string heading) { return add_column(std::move(heading), /*is_number=*/true); }

  // In the reader's word for that key.
  Table& key_column(std::string_view key);
  // For the last column, or for all so far: figures in different units have no order.
  Table& has_mixed_units();
  Table& all_have_mixed_units();

  // The next cell. A row is complete with its last.
  Table& operator<<(Cell cell);
  Table& operator<<(std::string_view text) { return *this << Cell{std::string(text)}; }
  Table& operator<<(std::uint64_t count);
  // The row that follows stays at the end when a page sorts.
  Table& closing_row();
  void finish() { write_rows(); }

 private:
  Table& add_column(std::string heading, bool is_number);
  std::string csv_text();
  void write_rows();

  const View& view_;
  LedgerHead ledger_;
  Grid grid_;
};

}  // namespace fairledger::render
