#include "ledger/text/json_writer.h"

#include <algorithm>
#include <nlohmann/json.hpp>

namespace fairledger {

void JsonWriter::separate() {
  if (std::exchange(needs_comma_, true)) {
    out_ += needs_break_ ? "," : ", ";
  }
  if (std::exchange(needs_break_, false)) {
    out_.append("\n").append(2 * static_cast<std::size_t>(depth_), ' ');
  }
}

JsonWriter& JsonWriter::break_line() {
  needs_break_ = true;
  return *this;
}

JsonWriter& JsonWriter::key(std::string_view name) {
  text(name);
  out_ += ": ";
  needs_comma_ = false;
  return *this;
}

JsonWriter& JsonWriter::open(char bracket) {
  separate();
  out_ += bracket;
  ++depth_;
  needs_comma_ = false;
  return *this;
}

JsonWriter& JsonWriter::close(char bracket) {
  --depth_;
  needs_comma_ = false;
  separate();
  out_ += bracket;
  return *this;
}

JsonWriter& JsonWriter::raw(std::string_view json) {
  separate();
  out_ += json;
  return *this;
}

JsonWriter& JsonWriter::text(std::string_view value) {
  if (std::ranges::all_of(value, [](char c) { return c >= ' ' && c <= '~' && c != '"' && c != '\\'; })) {
    raw("\"").out_.append(value).push_back('"');
    return *this;
  }
  return raw(nlohmann::json(value).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace));
}

JsonWriter& JsonWriter::amounts(const Resources& value) {
  begin_object();
  for (const auto& [kind, amount] : value) {
    key(kind.text()).number(amount.thousandths(), Amount::decimals);
  }
  return end_object();
}

}  // namespace fairledger
