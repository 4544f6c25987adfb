#pragma once

#include <simdjson.h>

#include <optional>
#include <string_view>

#include "allocator/time.h"

namespace fairledger::kubernetes {

// A place in an object, which may be missing. A number or a flag may be a string, as it is when it came from YAML.
class Field {
 public:
  Field() = default;
  Field(simdjson::dom::element value, std::string_view key) : value_(value), key_(key), exists_(!value.is_null()) {}

  explicit operator bool() const { return exists_; }
  Field operator[](std::string_view key) const;

  // These give nothing for what is missing, and refuse a value of another type.
  std::string_view text() const;
  std::string number_text() const;
  std::optional<std::int64_t> integer() const;
  bool flag() const;
  std::optional<Instant> time() const;
  bool has_items() const { return exists_ && items().size() > 0; }

  template <class Visit>
  void for_each_item(Visit visit) const {
    if (exists_) {
      for (const simdjson::dom::element item : items()) {
        visit(Field(item, key_));
      }
    }
  }
  template <class Visit>
  void for_each_member(Visit visit) const {
    if (exists_) {
      for (const auto [key, value] : members()) {
        visit(key, Field(value, key));
      }
    }
  }
  // The item of an array whose `key` is `wanted`.
  Field item_with(std::string_view key, std::string_view wanted) const;

 private:
  simdjson::dom::array items() const;
  simdjson::dom::object members() const;
  [[noreturn]] void refuse_as_no(std::string_view type) const;

  simdjson::dom::element value_;
  std::string_view key_;
  bool exists_ = false;
};

// The latest time at which the API server wrote to the object, as far as its metadata tells.
Instant last_write_in(const Field& metadata);

}  // namespace fairledger::kubernetes
