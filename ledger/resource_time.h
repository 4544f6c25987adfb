#pragma once

#include <absl/container/inlined_vector.h>

#include <map>

#include "allocator/resource_names.h"
#include "allocator/time.h"

namespace fairledger {

// A sum of many amounts, which may be more than one cluster can have: all that waits, for example.
struct AmountSum {
  Int128 thousandths = 0;
};
using ResourceSums = std::map<Kind, AmountSum>;

// An amount held for a time, exactly: thousandths times microseconds.
struct AmountTime {
  static constexpr int decimals = Amount::decimals + time_decimals;  // as resource-seconds

  Int128 count = 0;

  static AmountTime of(Amount amount, Duration duration) { return {Int128{amount.thousandths()} * duration.count()}; }
  static AmountTime of(AmountSum amount, Duration duration) {
    AmountTime product;
    if (const auto narrow = static_cast<std::int64_t>(amount.thousandths); narrow == amount.thousandths) {
      product.count = Int128{narrow} * duration.count();
    } else if (__builtin_mul_overflow(amount.thousandths, duration.count(), &product.count)) {
      refuse("a total is above 10^29 resource-seconds");
    }
    return product;
  }
  double hours() const { return static_cast<double>(count) / 3600e9; }

  AmountTime& operator+=(AmountTime other) {
    if (__builtin_add_overflow(count, other.count, &count)) [[unlikely]] {
      refuse("a total is above 10^29 resource-seconds");
    }
    return *this;
  }
  friend AmountTime operator-(AmountTime a, AmountTime b) { return {a.count - b.count}; }
  friend auto operator<=>(AmountTime, AmountTime) = default;
};

// In resource-seconds, exactly.
inline std::string to_text(AmountTime total) { return format_decimal(total.count, AmountTime::decimals); }

// Resource-seconds by name, in the byte order of the names. Zero equals absent.
class ResourceTime {
 public:
  struct Entry {
    Kind name;
    AmountTime total;

    friend bool operator==(const Entry&, const Entry&) = default;
  };

  bool empty() const { return entries_.empty(); }
  auto begin() const { return entries_.begin(); }
  auto end() const { return entries_.end(); }
  AmountTime operator[](const Kind& name) const;

  void add(const Kind& name, AmountTime total);
  // Reserved and revocable kinds count under their names.
  void add(const Resources& held, Duration duration);
  ResourceTime& operator+=(const ResourceTime& other);
  void keep_only(const ResourceChoice& choice);

  friend bool operator==(const ResourceTime&, const ResourceTime&) = default;

 private:
  absl::InlinedVector<Entry, 1> entries_;
};

// The resource that a narrow table speaks of: cpus, if any were used.
inline Kind first_resource(const ResourceTime& used) {
  return used.empty() || used[Kind::cpus()].count != 0 ? Kind::cpus() : used.begin()->name;
}

}  // namespace fairledger
