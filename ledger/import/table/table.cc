#include "ledger/import/table/table.h"

#include <csv.h>

#include <algorithm>

#include "allocator/text.h"

namespace fairledger {
namespace {

constexpr std::size_t lines_searched = 50;

// Splits one record that has quotes. `more` gives its further lines, while a quoted field is open.
std::vector<std::string> split_quoted(std::string_view line, char separator,
                                      const std::function<std::optional<std::string_view>()>& more) {
  struct Row {
    std::vector<std::string> fields;
    bool ended = false;
  } row;
  csv_parser parser{};
  csv_init(&parser, 0);
  const std::unique_ptr<csv_parser, void (*)(csv_parser*)> freed(&parser, csv_free);
  csv_set_delim(&parser, static_cast<unsigned char>(separator));
  csv_set_space_func(&parser, [](unsigned char c) { return c == ' ' ? 1 : 0; });
  const auto on_field = [](void* text, std::size_t size, void* out) {
    static_cast<Row*>(out)->fields.emplace_back(size == 0 ? "" : static_cast<const char*>(text), size);
  };
  const auto on_end = [](int /*terminator*/, void* out) { static_cast<Row*>(out)->ended = true; };
  std::size_t bytes = 0;
  for (std::optional<std::string_view> next = line; next && (bytes += next->size()) <= Input::max_line_bytes;
       next = more()) {
    csv_parse(&parser, next->data(), next->size(), on_field, on_end, &row);
    csv_parse(&parser, "\n", 1, on_field, on_end, &row);
    if (row.ended) {
      return std::move(row.fields);
    }
  }
  return {};
}

// `separator` is a character or a text, of that size.
void split_at(std::string_view line, auto separator, std::size_t size, Table::Fields& fields) {
  fields.clear();
  for (std::size_t start = 0; start <= line.size();) {
    const std::size_t end = std::min(line.find(separator, start), line.size());
    const std::string_view field = line.substr(start, end - start);
    const bool padded = !field.empty() && (field.front() <= ' ' || field.back() <= ' ');
    fields.push_back(padded ? trim(field) : field);
    start = end + size;
  }
}

void split_plain(std::string_view line, char separator, Table::Fields& fields) {
  if (separator == ' ') {
    fields = split(line, " \t");
  } else {
    split_at(line, separator, 1, fields);
  }
}

std::vector<std::string> names_in(std::string_view line, char separator) {
  Table::Fields fields;
  split_plain(line, separator, fields);
  std::vector<std::string> names(fields.begin(), fields.end());
  if (separator != ' ' && line.find('"') != std::string_view::npos) {
    names = split_quoted(line, separator, [] { return std::nullopt; });
  }
  std::ranges::transform(names, names.begin(), Table::column_key);
  while (!names.empty() && names.back().empty()) {
    names.pop_back();
  }
  return names;
}

std::optional<char> separator_of_header(std::string_view line, const Table::IsHeader& is_header, bool by_spaces) {
  for (const char separator : std::string_view(by_spaces ? "|,;\t " : "|,;\t")) {
    if (is_header(names_in(line, separator))) {
      return separator;
    }
  }
  return std::nullopt;
}

}  // namespace

std::string Table::column_key(std::string_view name) {
  if (lowercase(trim(name)) == "cpu_s") {  // which would else be taken for "cpus"
    return "cpuseconds";
  }
  std::string key = lowercase(name);
  std::erase_if(key, [](char c) { return c == ' ' || c == '_' || c == '-' || c == '\t'; });
  return key;
}

bool Table::has_header(std::string_view text, const IsHeader& is_header, bool by_spaces) {
  std::vector<std::string_view> lines = split(text, "\r\n");
  lines.resize(std::min(lines.size(), lines_searched));
  return std::ranges::any_of(
      lines, [&](std::string_view line) { return separator_of_header(line, is_header, by_spaces).has_value(); });
}

Table::Table(Input& input, const IsHeader& is_header, bool by_spaces) : input_(input) {
  while (const std::optional<std::string_view> line = input.next_line()) {
    if (const std::optional<char> separator = separator_of_header(*line, is_header, by_spaces)) {
      separator_ = *separator;
      quoted_ = separator_ != ' ' && (separator_ != '|' || line->find('"') != std::string_view::npos);
      ends_with_separator_ = trim(*line).ends_with(separator_);
      names_ = names_in(*line, separator_);
      take_long_separator(*line);
      return;
    }
  }
  refuse("{}: there is no header", input.path());
}

void Table::take_long_separator(std::string_view header) {
  Fields parts;
  split_plain(header, '|', parts);
  if (separator_ != '|' || quoted_ || parts.size() < 5 || parts[1].empty()) {
    return;
  }
  std::vector<std::string> names;
  for (std::size_t index = 0; index < names_.size(); index += 2) {
    if (index + 1 < names_.size() && parts[index + 1] != parts[1]) {
      return;
    }
    names.push_back(names_[index]);
  }
  names_ = std::move(names);
  long_separator_ = fmt::format("|{}|", parts[1]);
}

Table::Table(Input& input, const std::vector<std::string>& names) : input_(input) {
  std::ranges::transform(names, std::back_inserter(names_), column_key);
  const std::vector<std::string_view> lines = split(input.peek(), "\r\n");
  const std::string_view first = lines.empty() ? "" : lines.front();
  const auto parts_enough = [&](char separator) {
    return std::ranges::count(first, separator) + 1 >= std::ssize(names);
  };
  const std::string_view candidates = "|\t;,";
  const auto* const found = std::ranges::find_if(candidates, parts_enough);
  separator_ = found != candidates.end() ? *found : first.find('|') != std::string_view::npos ? '|' : ',';
  quoted_ = separator_ != '|';
}

std::optional<std::size_t> Table::find(std::initializer_list<std::string_view> names) const {
  for (const std::string_view name : names) {
    const std::string key = column_key(name);
    const auto first = static_cast<std::size_t>(std::ranges::find(names_, key) - names_.begin());
    for (std::size_t other = first + 1; other < names_.size(); ++other) {
      if (names_[other] == key) {
        repeated_columns_.emplace(first, other);
      }
    }
    if (first < names_.size()) {
      return first;
    }
  }
  return std::nullopt;
}

bool Table::is_filler(const Fields& row) const {
  const auto is_same_name = [](std::string_view field, const std::string& name) {
    return field.size() >= name.size() && (field.empty() || (field.front() | ' ') == (name.c_str()[0] | ' ')) &&
           column_key(field) == name;
  };
  return std::ranges::all_of(row, &std::string_view::empty) ||
         (row.size() >= names_.size() &&
          std::equal(row.begin(), row.begin() + std::ssize(names_), names_.begin(), is_same_name));
}

std::string_view Table::with_continuations(std::string_view line) {
  joined_ = line;
  for (std::string_view rest; !(rest = input_.peek()).empty() && joined_.size() <= Input::max_line_bytes;) {
    if (!continues_(joined_, rest.substr(0, rest.find_first_of("\r\n")))) {
      break;
    }
    joined_.append("\n").append(input_.next_line().value_or(""));
  }
  return joined_;
}

Table::Fields* Table::next_row() {
  while (const std::optional<std::string_view> line = input_.next_line()) {
    is_row_quoted_ = quoted_ && line->find('"') != std::string_view::npos;
    if (is_row_quoted_) {
      const std::string place = input_.place();
      unquoted_ = split_quoted(*line, separator_, [&] { return input_.next_line(); });
      if (unquoted_.empty()) {
        refuse("{}: a quote is opened and never closed, or its row is longer than {} bytes", place,
               Input::max_line_bytes);
      }
      fields_.clear();
      std::ranges::transform(unquoted_, std::back_inserter(fields_), trim);
    } else if (const std::string_view text = continues_ && !line->empty() ? with_continuations(*line) : *line;
               long_separator_.empty()) {
      split_plain(text, separator_, fields_);
    } else {
      split_at(text, std::string_view(long_separator_), long_separator_.size(), fields_);
    }
    if (!is_filler(fields_)) {
      return &fields_;
    }
  }
  return nullptr;
}

void Table::check_width(const Fields& row) const {
  if (row.size() < names_.size() ||
      !std::all_of(row.begin() + std::ssize(names_), row.end(), std::mem_fn(&std::string_view::empty))) {
    refuse("the row has {} fields, and the header has {}", row.size(), names_.size());
  }
  // sinfo marks the default partition with a star, in only one of its columns.
  const auto without_star = [](std::string_view cell) { return cell.substr(0, cell.find_last_not_of('*') + 1); };
  for (const auto& [first, other] : repeated_columns_) {
    if (without_star(row[first]) != without_star(row[other])) {
      refuse("the header has the column {} twice, and the row has {} in one and {} in the other", quote(names_[first]),
             quote(row[first]), quote(row[other]));
    }
  }
}

std::string plain_number(std::string_view cell, char separator) {
  if (const std::size_t whole = cell.find('.'); separator == ';' && whole >= 1 && whole <= 3 &&
                                                cell.size() == whole + 4 && cell.front() != '0' &&
                                                cell.find_first_not_of("0123456789.") == std::string_view::npos) {
    refuse(
        "{} is ambiguous between semicolons: the point could part thousands or decimals; write it without, or with a "
        "fourth decimal",
        quote(cell));
  }
  std::string number(cell);
  const std::size_t comma = cell.rfind(',');
  if (comma == std::string_view::npos) {
    return number;
  }
  const std::size_t point = cell.rfind('.');
  const bool one_comma = cell.find(',') == comma;
  const std::size_t digits_after = std::min(cell.find_first_not_of("0123456789", comma + 1), cell.size()) - comma - 1;
  const bool may_group = digits_after == 3 && !cell.starts_with("0,");
  if (point == std::string_view::npos && one_comma && may_group && comma <= 3) {
    refuse("{} is ambiguous: the comma could part thousands or decimals; write it without, or with a point",
           quote(cell));
  }
  if (may_group && (point == std::string_view::npos ? !one_comma : point > comma)) {
    std::erase(number, ',');
  } else if (one_comma && (point == std::string_view::npos || point + 4 == comma)) {
    std::erase(number, '.');
    std::ranges::replace(number, ',', '.');
  }
  return number;
}

}  // namespace fairledger
