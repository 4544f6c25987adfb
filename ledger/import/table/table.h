#pragma once

#include <functional>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "ledger/import/input/input.h"

namespace fairledger {

// Rows of fields under a header, as programs and spreadsheets save them: parted by bars, commas, semicolons or tabs,
// with titles above the header, blank rows, and the header repeated where files were joined. Between bars, a word that
// stands between all names of the header is a part of the separator, as in "JobID|x7Qp|User|x7Qp|Account".
class Table {
 public:
  using Fields = std::vector<std::string_view>;
  // Whether these column names, in the form of column_key(), are the header.
  using IsHeader = std::function<bool(const std::vector<std::string>& names)>;

  // "Job ID", "job_id" and "JOBID" are one column.
  static std::string column_key(std::string_view name);
  // Whether some line near the start of `text` is the header. With `by_spaces`, runs of spaces part fields too.
  static bool has_header(std::string_view text, const IsHeader& is_header, bool by_spaces = false);

  // Reads up to the header, which has_header() has found.
  Table(Input& input, const IsHeader& is_header, bool by_spaces = false);
  // For a file that has no header. Its first row shows the separator.
  Table(Input& input, const std::vector<std::string>& names);

  char separator() const { return separator_; }
  // Such as "|x7Qp|". Empty if the separator is one character.
  const std::string& long_separator() const { return long_separator_; }
  bool is_row_quoted() const { return is_row_quoted_; }
  // Whether the header has one more separator after its last name.
  bool ends_with_separator() const { return ends_with_separator_; }
  const std::vector<std::string>& names() const { return names_; }
  // The first of these that is a column. If it is there twice, check_width() sees to it that both agree.
  std::optional<std::size_t> find(std::initializer_list<std::string_view> names) const;

  // The next row, trimmed, or null at the end. It may have any number of fields, and lasts until the next call.
  Fields* next_row();
  // For text that is not quoted, and may have line breaks. Given a row so far, and the line after it, it says whether
  // that line goes on with the row.
  using Continues = std::function<bool(std::string_view row, std::string_view next_line)>;
  void join_lines_where(Continues continues) { continues_ = std::move(continues); }
  // Refuses a row that lacks fields or has more than the header, empty ones at its end aside.
  void check_width(const Fields& row) const;

 private:
  void take_long_separator(std::string_view header);
  bool is_filler(const Fields& row) const;
  std::string_view with_continuations(std::string_view line);

  Input& input_;
  char separator_ = ',';
  std::string long_separator_;
  mutable std::set<std::pair<std::size_t, std::size_t>> repeated_columns_;  // that were asked for
  bool ends_with_separator_ = false;
  bool is_row_quoted_ = false;
  bool quoted_ = true;  // sacct quotes nothing, so between bars a quote is text
  std::vector<std::string> names_;
  Fields fields_;
  std::vector<std::string> unquoted_;
  Continues continues_;
  std::string joined_;
};

// A number as a spreadsheet may spell it, such as "0,5" or "1,024.5", in plain form. Refuses "1,024", which is either,
// and likewise "1.024" between semicolons, which spreadsheets write where the comma is the decimal mark.
std::string plain_number(std::string_view cell, char separator);

}  // namespace fairledger
