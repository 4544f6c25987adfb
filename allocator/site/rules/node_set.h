#pragma once

#include <absl/container/inlined_vector.h>

#include <algorithm>
#include <bit>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>

namespace fairledger::site {

// A node keeps its index for as long as it is there, whatever other nodes come and go.
using NodeIndex = std::size_t;

class NodeSet {
 public:
  void set(NodeIndex node, bool is_member = true) {
    if (node / bits >= words_.size()) [[unlikely]] {
      words_.resize(node / bits + 1);
    }
    std::uint64_t& word = words_[node / bits];
    word = (word & ~(std::uint64_t{1} << (node % bits))) | (static_cast<std::uint64_t>(is_member) << (node % bits));
  }
  void clear() { words_.clear(); }
  bool contains(NodeIndex node) const { return ((word_at(node / bits) >> (node % bits)) & 1U) != 0; }
  bool empty() const {
    return std::ranges::all_of(words_, [](std::uint64_t word) { return word == 0; });
  }
  std::int64_t size() const {
    std::int64_t sum = 0;
    for (const std::uint64_t word : words_) {
      sum += word == 0 || word == UINT64_MAX ? static_cast<int>(word & bits) : std::popcount(word);
    }
    return sum;
  }
  bool meets(const NodeSet& other) const { return has_in_common(other, 1); }

  // At least so many.
  bool has_in_common(const NodeSet& other, std::int64_t count) const { return count_in_common(other, count) >= count; }

  // It counts no further than `most`.
  std::int64_t count_in_common(const NodeSet& other, std::int64_t most) const {
    const Words own(words_);
    const Words others(other.words_);
    std::int64_t count = 0;
    for (std::size_t index = 0; index < std::min(own.size(), others.size()) && count < most; ++index) {
      for (std::uint64_t word = own[index] & others[index]; word != 0 && count < most; word &= word - 1) {
        ++count;
      }
    }
    return count;
  }

  // For one who keeps many sets side by side. Node 0 is the lowest bit of the first word.
  std::span<const std::uint64_t> words() const { return words_; }
  std::span<std::uint64_t> words() { return {words_.data(), words_.size()}; }

  // The lowest member from `node` on.
  std::optional<NodeIndex> next(NodeIndex node) const {
    for (std::uint64_t rest = word_at(node / bits) >> (node % bits); node / bits < words_.size();
         rest = word_at(node / bits)) {
      if (rest != 0) {
        return node + static_cast<std::size_t>(std::countr_zero(rest));
      }
      node = (node / bits + 1) * bits;
    }
    return std::nullopt;
  }

  NodeSet& operator&=(const NodeSet& other) { return combine(other, other.words_.size(), std::bit_and()); }
  NodeSet& operator|=(const NodeSet& other) { return combine(other, wider(other), std::bit_or()); }
  NodeSet& operator-=(const NodeSet& other) {
    return combine(other, words_.size(), [](std::uint64_t a, std::uint64_t b) { return a & ~b; });
  }
  friend NodeSet operator|(NodeSet a, const NodeSet& b) { return std::move(a |= b); }
  friend NodeSet operator&(NodeSet a, const NodeSet& b) { return std::move(a &= b); }
  friend NodeSet operator-(NodeSet a, const NodeSet& b) { return std::move(a -= b); }
  friend NodeSet operator^(NodeSet a, const NodeSet& b) { return std::move(a.combine(b, a.wider(b), std::bit_xor())); }
  friend bool operator==(const NodeSet& a, const NodeSet& b) {
    return a.words_.size() == b.words_.size() ? a.words_ == b.words_ : (a ^ b).empty();
  }

  template <class Hash>
  friend Hash AbslHashValue(Hash state, const NodeSet& nodes) {
    std::uint64_t sum = 0;  // to which empty words at the end add nothing
    for (std::size_t index = 0; index < nodes.words_.size(); ++index) {
      sum += nodes.words_[index] * (2 * index + 1);
    }
    return Hash::combine(std::move(state), sum);
  }

  // In order. Returns whether `test` held for some member; it stops there.
  template <class Test>
  bool any_of(Test test) const {
    for (std::size_t index = 0; index < words_.size(); ++index) {
      for (std::uint64_t word = words_[index]; word != 0; word &= word - 1) {
        if (test(index * bits + static_cast<std::size_t>(std::countr_zero(word)))) {
          return true;
        }
      }
    }
    return false;
  }
  template <class Visit>
  void for_each(Visit visit) const {
    any_of([&](NodeIndex node) {
      visit(node);
      return false;
    });
  }

 private:
  using Words = std::span<const std::uint64_t>;

  static constexpr std::size_t bits = 64;

  std::uint64_t word_at(std::size_t index) const { return index < words_.size() ? words_[index] : 0; }
  std::size_t wider(const NodeSet& other) const { return std::max(words_.size(), other.words_.size()); }

  template <class Combine>
  NodeSet& combine(const NodeSet& other, std::size_t words, Combine combined) {
    if (words != words_.size()) {
      words_.resize(words);
    }
    std::transform(words_.begin(), words_.begin() + std::min(words, other.words_.size()), other.words_.begin(),
                   words_.begin(), combined);
    return *this;
  }

  absl::InlinedVector<std::uint64_t, 32> words_;
};

}  // namespace fairledger::site
