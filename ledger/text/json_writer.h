#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "allocator/resources.h"
#include "allocator/time.h"

namespace fairledger {

// Appends JSON to a string. Its numbers are exact decimals of any size, which JSON libraries would round to doubles.
class JsonWriter {
 public:
  explicit JsonWriter(std::string& out) : out_(out) {}

  JsonWriter& key(std::string_view name);
  JsonWriter& begin_object() { return open('{'); }
  JsonWriter& end_object() { return close('}'); }
  JsonWriter& begin_array() { return open('['); }
  JsonWriter& end_array() { return close(']'); }
  // The next key or value starts a new line.
  JsonWriter& break_line();

  JsonWriter& text(std::string_view value);
  // A key with a name, an id or a kind.
  JsonWriter& name(std::string_view key, const auto& value) { return this->key(key).text(value.text()); }
  // Null for empty text.
  JsonWriter& text_or_null(std::string_view value) { return value.empty() ? raw("null") : text(value); }
  JsonWriter& flag(bool value) { return raw(value ? "true" : "false"); }
  JsonWriter& number(Int128 value, int decimals = 0) { return raw(format_decimal(value, decimals)); }
  JsonWriter& seconds(Duration value) { return number(value.count(), time_decimals); }
  JsonWriter& amounts(const Resources& value);
  // A value that is JSON already.
  JsonWriter& raw(std::string_view json);

  template <class Texts>
  JsonWriter& texts(const Texts& values) {
    begin_array();
    for (const auto& value : values) {
      if constexpr (requires { value.text(); }) {
        text(value.text());
      } else {
        text(value);
      }
    }
    return end_array();
  }

 private:
  JsonWriter& open(char bracket);
  JsonWriter& close(char bracket);
  void separate();

  std::string& out_;
  int depth_ = 0;
  bool needs_comma_ = false;
  bool needs_break_ = false;
};

}  // namespace fairledger
