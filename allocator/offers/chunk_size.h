#pragma once

#include "allocator/books/books.h"

namespace fairledger::internal {

// How large one grant is, by name, before what is free and what quota allows cut it down. It lasts for one cycle.
class ChunkSizer {
 public:
  explicit ChunkSizer(const Books& books);

  // In fair-share mode, whether the leaf still has less than its fair share.
  bool is_below_fair_share(const ShareLeaf& leaf) const;
  // `catching_up` asks for what brings the leaf up to its fair share. The result lasts until the next call.
  const Resources& chunk(const ShareLeaf& leaf, const Agent& agent, bool catching_up);
  // The part of the agent that `named` is, at most, of every name.
  Resources in_proportion(const Resources& named, const Agent& agent) const;

 private:
  Resources part_of(const Resources& whole, Fraction part) const;
  Amount rounded(const Kind& name, Amount amount) const;
  Resources same_for_all(const Agent& agent) const;

  const Books& books_;
  const OfferPolicy& policy_;
  Resources least_;
  Resources chunk_;
  const Agent* sized_for_ = nullptr;
};

}  // namespace fairledger::internal
