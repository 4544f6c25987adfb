#pragma once

#include <absl/container/inlined_vector.h>

#include <optional>
#include <string_view>

#include "allocator/amount.h"
#include "allocator/name.h"

namespace fairledger {

// A resource's name, with its reservation and whether it is revocable: "cpus", "cpus(eng)", "cpus{REV}".
class Kind {
 public:
  Kind() = default;
  // `text` is in the form above. parse_resources() is the way in for users' text.
  explicit Kind(std::string_view text) : text_(text) {}
  explicit Kind(Name text) : text_(std::move(text)) {}
  static Kind cpus() { return Kind(Name::of_word("cpus")); }
  static Kind mem() { return Kind(Name::of_word("mem")); }
  static Kind disk() { return Kind(Name::of_word("disk")); }
  static Kind gpus() { return Kind(Name::of_word("gpus")); }

  std::string_view text() const { return text_.text(); }

  // Neither reserved nor revocable. A plain kind also stands for its name, in figures that go "by name".
  bool is_plain() const {
    const char last = text_.empty() ? ' ' : text().back();
    return last != ')' && last != '}';
  }
  bool is_revocable() const { return text().ends_with('}'); }
  // The role that it is reserved for, or nothing.
  std::string_view reservation() const;
  Kind plain() const { return is_plain() ? *this : without_marks(); }
  // Whether its amounts are MiB.
  bool is_in_bytes() const;

  friend bool operator==(const Kind&, const Kind&) = default;
  friend std::strong_ordering operator<=>(const Kind&, const Kind&) = default;
  template <class Hash>
  friend Hash AbslHashValue(Hash state, const Kind& kind) {
    return Hash::combine(std::move(state), kind.text_);
  }

 private:
  Kind without_marks() const;

  Name text_;
};

struct Resource {
  Kind kind;
  Amount amount;

  friend bool operator==(const Resource&, const Resource&) = default;
  friend std::strong_ordering operator<=>(const Resource&, const Resource&) = default;
};

// Amounts by kind, in the byte order of the kinds. Zero equals absent, and subtraction stops at zero.
class Resources {
 public:
  Resources() = default;
  Resources(std::initializer_list<Resource> entries);

  bool empty() const { return entries_.empty(); }
  std::size_t size() const { return entries_.size(); }
  const Resource* begin() const { return entries_.data(); }
  const Resource* end() const { return entries_.data() + entries_.size(); }

  Amount operator[](const Kind& kind) const {
    for (const Resource& entry : *this) {
      if (entry.kind == kind) {
        return entry.amount;
      }
    }
    return {};
  }
  void set(const Kind& kind, Amount amount);
  void add(const Kind& kind, Amount amount);

  Resources& operator+=(const Resources& other);
  Resources& operator-=(const Resources& other);
  friend Resources operator+(Resources a, const Resources& b) { return std::move(a += b); }
  friend Resources operator-(Resources a, const Resources& b) { return std::move(a -= b); }
  // Refuses a product above Amount::max().
  Resources operator*(TaskCount times) const;

  // Whether `other` exceeds this in no kind.
  bool covers(const Resources& other) const {
    return std::all_of(other.begin(), other.end(), [&](const Resource& r) { return r.amount <= (*this)[r.kind]; });
  }
  // How many times `shape`, which is not empty, fits in this.
  TaskCount count_of(const Resources& shape) const {
    TaskCount count = INT64_MAX;
    for (const auto& [kind, amount] : shape) {
      const Amount have = (*this)[kind];
      count = std::min(count, have < amount ? 0 : have == amount ? 1 : have / amount);
    }
    return count;
  }

  bool is_plain() const {
    return std::all_of(begin(), end(), [](const Resource& r) { return r.kind.is_plain(); });
  }
  // The kinds of each name added together.
  Resources by_name() const;
  // Only what is neither reserved nor revocable: the part that quota governs.
  Resources plain_part() const;
  // What `role` may use: all but what is reserved for others, and revocable kinds only if asked.
  Resources usable_by(const RoleId& role, bool revocable) const;
  // Up to `wanted` of each name: from the deepest reservation first, then unreserved, and revocable last.
  Resources pick(const Resources& wanted) const;

  friend bool operator==(const Resources&, const Resources&) = default;
  friend bool operator<(const Resources& a, const Resources& b) { return a.entries_ < b.entries_; }
  template <class Hash>
  friend Hash AbslHashValue(Hash state, const Resources& resources) {
    for (const auto& [kind, amount] : resources) {
      state = Hash::combine(std::move(state), kind, amount.thousandths());
    }
    return Hash::combine(std::move(state), resources.size());
  }

 private:
  absl::InlinedVector<Resource, 4> entries_;
};

// The smaller, or the larger, of each kind.
Resources min(const Resources& a, const Resources& b);
Resources max(Resources a, const Resources& b);

// What is free of `total`. After reservations change, tasks may hold more of a kind than there is. That comes off the
// other kinds of the same name, or the same cores would be given twice.
Resources left_of(const Resources& total, const Resources& held);

// The largest of held / total over the names that `total` has.
Fraction dominant_share(const Resources& held, const Resources& total);

// Upper bounds by name. Here zero is not absent: a name at zero is forbidden, and one that is absent is unbounded.
class Ceiling {
 public:
  bool empty() const { return bounds_.empty(); }
  const Resource* begin() const { return bounds_.data(); }
  const Resource* end() const { return bounds_.data() + bounds_.size(); }

  std::optional<Amount> operator[](const Kind& name) const;
  // Bounds `name` by `amount`, unless it has a lower bound already.
  void lower_to(const Kind& name, Amount amount);
  // Takes `used` off the bounds.
  void spend(const Resources& used);

  // `resources` with its plain kinds cut down to the bounds.
  Resources cut(Resources resources) const;
  bool admits(const Resources& resources) const;

  friend bool operator==(const Ceiling&, const Ceiling&) = default;

 private:
  absl::InlinedVector<Resource, 4> bounds_;
};

}  // namespace fairledger
