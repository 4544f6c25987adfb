#pragma once

#include <array>
#include <bit>
#include <compare>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>
#include <utility>

#include "allocator/error.h"

namespace fairledger {

// Immutable text, ordered by its bytes. Up to 15 bytes are copied, compared and hashed as two machine words, which
// lets events and resources carry their own names, with no table of symbols to pass around or to leak.
class Name {
 public:
  Name() = default;
  explicit Name(std::string_view text);
  // For a short literal, at no cost at run time.
  template <std::size_t size>
  requires(size <= 8) static Name of_word(const char (&word)[size]) {
    Name name;
    std::memcpy(name.words_.data(), word, size);
    name.words_[1] = std::uint64_t{size - 1} << size_shift;
    return name;
  }
  // These are inlined by force, since in a large unit the compiler gives up on them.
  [[gnu::always_inline]] Name(const Name& other) : words_(other.words_) {
    if (is_long()) [[unlikely]] {
      copy_long();
    }
  }
  Name(Name&& other) noexcept : words_(std::exchange(other.words_, {})) {}
  Name& operator=(Name other) noexcept {
    std::swap(words_, other.words_);
    return *this;
  }
  [[gnu::always_inline]] ~Name() {
    if (is_long()) [[unlikely]] {
      delete[] long_text();
    }
  }

  bool empty() const { return words_[1] == 0; }

  // Valid while this object lives and is not moved.
  std::string_view text() const {
    if (is_long()) {
      return {long_text(), words_[1] & ~long_mark};
    }
    return {reinterpret_cast<const char*>(words_.data()), words_[1] >> size_shift};
  }

  [[gnu::always_inline]] friend bool operator==(const Name& a, const Name& b) {
    return a.words_[1] == b.words_[1] && (a.words_[0] == b.words_[0] || (a.is_long() && compare_texts(a, b) == 0));
  }
  [[gnu::always_inline]] friend std::strong_ordering operator<=>(const Name& a, const Name& b) {
    if (a.is_long() || b.is_long()) [[unlikely]] {
      return compare_texts(a, b);
    }
    const std::size_t word = a.words_[0] == b.words_[0] ? 1 : 0;
    return __builtin_bswap64(a.words_[word]) <=> __builtin_bswap64(b.words_[word]);
  }
  template <class Hash>
  friend Hash AbslHashValue(Hash state, const Name& name) {
    return name.is_long() ? Hash::combine(std::move(state), name.text())
                          : Hash::combine(std::move(state), name.words_[0], name.words_[1]);
  }

 private:
  static_assert(std::endian::native == std::endian::little, "the last byte of a name is its size");
  static constexpr int size_shift = 56;
  static constexpr std::uint64_t long_mark = std::uint64_t{1} << 63U;

  bool is_long() const { return (words_[1] & long_mark) != 0; }
  const char* long_text() const { return std::bit_cast<const char*>(words_[0]); }
  void store_long(std::string_view text);
  void copy_long();
  static std::strong_ordering compare_texts(const Name& a, const Name& b);

  std::array<std::uint64_t, 2> words_{};
};

// A name of one sort of thing. The empty id stands for "not given".
template <class Tag>
class Id {
 public:
  Id() = default;
  explicit Id(std::string_view text) : name_(text) {}
  explicit Id(Name name) : name_(std::move(name)) {}

  bool empty() const { return name_.empty(); }
  const Name& name() const { return name_; }
  std::string_view text() const { return name_.text(); }

  friend bool operator==(const Id&, const Id&) = default;
  friend std::strong_ordering operator<=>(const Id&, const Id&) = default;
  template <class Hash>
  friend Hash AbslHashValue(Hash state, const Id& id) {
    return Hash::combine(std::move(state), id.name_);
  }

 private:
  Name name_;
};

using AgentId = Id<struct AgentTag>;
using FrameworkId = Id<struct FrameworkTag>;
using RoleId = Id<struct RoleTag>;
using UserId = Id<struct UserTag>;
using JobId = Id<struct JobTag>;
using TaskId = Id<struct TaskTag>;

template <class Tag>
std::string quote(const Id<Tag>& id) {
  return quote(id.text());
}

constexpr std::size_t max_name_bytes = 4096;

// Refuses a name that is empty, too long, or has a control character. `what` is the word for it in the message.
void check_name(std::string_view what, std::string_view text);

}  // namespace fairledger
