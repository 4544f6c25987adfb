#pragma once

#include <absl/container/inlined_vector.h>

#include <algorithm>
#include <bit>
#include <cstdint>

namespace fairledger::slurm {

// A node's place in the order of the agents' ids.
using NodeIndex = std::size_t;

// Sets that meet must be of the same cluster.
class NodeSet {
 public:
  NodeSet() = default;
  explicit NodeSet(std::size_t nodes) : words_(nodes / bits + 1, 0) {}

  void set(NodeIndex node, bool is_member = true) {
    std::uint64_t& word = words_[node / bits];
    word = (word & ~(std::uint64_t{1} << (node % bits))) | (static_cast<std::uint64_t>(is_member) << (node % bits));
  }
  bool contains(NodeIndex node) const { return ((words_[node / bits] >> (node % bits)) & 1U) != 0; }
  bool empty() const {
    return std::ranges::all_of(words_, [](std::uint64_t word) { return word == 0; });
  }
  std::int64_t size() const {
    std::int64_t sum = 0;
    for (const std::uint64_t word : words_) {
      sum += word == 0 ? 0 : std::popcount(word);
    }
    return sum;
  }
  bool meets(const NodeSet& other) const {
    return !std::ranges::equal(words_, other.words_, [](std::uint64_t a, std::uint64_t b) { return (a & b) == 0; });
  }

  NodeSet& operator&=(const NodeSet& other) {
    return combine(other, [](std::uint64_t a, std::uint64_t b) { return a & b; });
  }
  NodeSet& operator|=(const NodeSet& other) {
    return combine(other, [](std::uint64_t a, std::uint64_t b) { return a | b; });
  }
  NodeSet& operator-=(const NodeSet& other) {
    return combine(other, [](std::uint64_t a, std::uint64_t b) { return a & ~b; });
  }
  friend NodeSet operator&(NodeSet a, const NodeSet& b) { return std::move(a &= b); }
  friend NodeSet operator-(NodeSet a, const NodeSet& b) { return std::move(a -= b); }
  friend NodeSet operator^(NodeSet a, const NodeSet& b) {
    return std::move(a.combine(b, [](std::uint64_t own, std::uint64_t other) { return own ^ other; }));
  }
  friend bool operator==(const NodeSet&, const NodeSet&) = default;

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
  static constexpr std::size_t bits = 64;

  template <class Combine>
  NodeSet& combine(const NodeSet& other, Combine combined) {
    std::transform(words_.begin(), words_.end(), other.words_.begin(), words_.begin(), combined);
    return *this;
  }

  absl::InlinedVector<std::uint64_t, 32> words_;
};

}  // namespace fairledger::slurm
