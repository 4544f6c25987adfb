#pragma once

#include <string>
#include <vector>

#include "daemon/render/view.h"

namespace fairledger::render {

// Rows as aligned text or as CSV. Users' text stays text in both. A long table is written as it grows.
// Each row of CSV ends with the ledger's size, root and kind of history, so that no copy of it loses them.
class Table {
 public:
  Table(const View& view, const LedgerHead& ledger) : view_(view), ledger_(ledger) {}

  Table& text_column(std::string heading) { return add_column(std::move(heading), /*is_number=*/false); }
  Table& number_column(std::string heading) { return add_column(std::move(heading), /*is_number=*/true); }

  // The next cell. A row is complete with its last.
  Table& operator<<(std::string_view cell);
  Table& operator<<(std::uint64_t count);
  void finish();

 private:
  struct Column {
    bool is_number = false;
    std::size_t width = 0;
  };

  Table& add_column(std::string heading, bool is_number);
  void write_rows();

  const View& view_;
  LedgerHead ledger_;
  std::vector<Column> columns_;
  std::vector<std::string> cells_;  // the headings come first
  bool has_written_ = false;
};

}  // namespace fairledger::render
