#include "allocator/offers/chunk_size.h"

#include <algorithm>

namespace fairledger::internal {

ChunkSizer::ChunkSizer(const Books& books)
    : books_(books),
      policy_(books.policy.offers),
      least_(max(policy_.min_chunk, {{Kind::cpus(), least_offered_cpus}})) {}

Amount ChunkSizer::rounded(const Kind& name, Amount amount) const {
  const Amount raised = std::max({amount, least_[name], Amount::thousandths(1)});
  return std::ranges::count(policy_.whole_units, name) != 0 ? raised.rounded_up_to_unit() : raised;
}

Resources ChunkSizer::part_of(const Resources& whole, Fraction part) const {
  Resources chunk;
  for (const auto& [name, amount] : whole) {
    chunk.add(name, rounded(name, part.rounded_up(amount)));
  }
  return chunk;
}

Resources ChunkSizer::in_proportion(const Resources& named, const Agent& agent) const {
  const Fraction part = dominant_share(named, agent.size);
  // On an agent that has none of the named resources, nothing bounds the others.
  return part_of(agent.size, part == Fraction() ? Fraction{1, 1} : part);
}

Resources ChunkSizer::same_for_all(const Agent& agent) const {
  if (policy_.chunk.mode == Chunk::Mode::percent) {
    return part_of(agent.size, policy_.chunk.part);
  }
  if (policy_.chunk.mode == Chunk::Mode::per_framework) {
    return part_of(books_.cluster.size(), {1, books_.frameworks_wanting});
  }
  Resources chunk = in_proportion(policy_.chunk.amount, agent);
  for (const auto& [name, amount] : policy_.chunk.amount) {
    chunk.set(name, amount);
  }
  return chunk;
}

bool ChunkSizer::is_below_fair_share(const ShareLeaf& leaf) const {
  return leaf.node->share.share < books_.tree.fair_share(leaf);
}

const Resources& ChunkSizer::chunk(const ShareLeaf& leaf, const Agent& agent, bool catching_up) {
  if (policy_.chunk.mode != Chunk::Mode::fair_share) {
    if (sized_for_ == nullptr || sized_for_->size != agent.size) {
      chunk_ = same_for_all(agent);
    }
    sized_for_ = &agent;
    return chunk_;
  }
  const Fraction fair = books_.tree.fair_share(leaf);
  if (!catching_up) {
    return chunk_ = part_of(agent.size, fair);
  }
  chunk_ = {};
  for (const auto& [name, total] : books_.cluster.size()) {
    chunk_.add(name, rounded(name, fair.rounded_up(total) - leaf.node->share.share.rounded_down(total)));
  }
  return chunk_;
}

}  // namespace fairledger::internal
