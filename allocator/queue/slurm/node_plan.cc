#include "allocator/queue/slurm/node_plan.h"

#include <algorithm>

namespace fairledger::slurm {

std::size_t NodePlan::first_ending_after(Instant time) const {
  if (time >= end_) {
    return starts_.size();
  }
  return static_cast<std::size_t>(std::ranges::upper_bound(starts_.begin() + 1, starts_.end(), time) - starts_.begin() -
                                  1);
}

site::NodeSet NodePlan::unplanned(site::NodeSet nodes, Instant from, Instant to) const {
  const std::size_t first = first_ending_after(from);
  const auto last = static_cast<std::size_t>(std::ranges::upper_bound(starts_, to) - starts_.begin());
  const std::span<Word> words = nodes.words();
  // A few words are quickest one by one, since each may soon be empty, and many are quickest side by side.
  constexpr std::size_t few_words = 8;
  for (std::size_t index = 0; words.size() <= few_words && index < words.size(); ++index) {
    Word left = words[index];
    for (std::size_t slice = first; slice < last && left != 0; ++slice) {
      left &= ~planned_[slice * width_ + index];
    }
    words[index] = left;
  }
  for (std::size_t slice = first; words.size() > few_words && slice < last; ++slice) {
    std::ranges::transform(words, planned_in(slice), words.begin(),
                           [](Word own, Word planned) { return own & ~planned; });
  }
  return nodes;
}

Instant NodePlan::release(const site::NodeSet& nodes, Instant from, Instant to) const {
  const std::span<const Word> words = nodes.words().first(std::min(nodes.words().size(), width_));
  for (std::size_t slice = first_ending_after(from); slice + 1 < starts_.size(); ++slice) {
    Word freed = 0;
    for (std::size_t index = 0; index < words.size(); ++index) {
      freed |= words[index] & planned_in(slice)[index] & ~planned_in(slice + 1)[index];
    }
    if (freed != 0) {
      return starts_[slice + 1];
    }
    if (starts_[slice] > to) {
      break;
    }
  }
  return never;
}

bool NodePlan::overlaps(const site::NodeSet& nodes, Instant from, Instant to) const {
  return unplanned(nodes, from, to - Duration(1)) != nodes;
}

// Returns the first slice from then on.
std::size_t NodePlan::split_at(Instant time) {
  const std::size_t slice = first_ending_after(time);
  if (slice == starts_.size() || starts_[slice] >= time) {
    return slice;
  }
  starts_.insert(starts_.begin() + static_cast<std::ptrdiff_t>(slice) + 1, time);
  planned_.resize(planned_.size() + width_);
  std::shift_right(planned_.begin() + static_cast<std::ptrdiff_t>(slice * width_), planned_.end(),
                   static_cast<std::ptrdiff_t>(width_));
  std::ranges::copy(planned_in(slice + 1), planned_in(slice).begin());
  return slice + 1;
}

void NodePlan::add(const site::NodeSet& nodes, Instant from, Instant to) {
  const std::size_t first = split_at(from);
  const std::size_t last = split_at(to);
  for (std::size_t slice = first; slice < last; ++slice) {
    std::ranges::transform(planned_in(slice), nodes.words(), planned_in(slice).begin(), std::bit_or());
  }
  for (std::size_t slice = std::min(last, starts_.size() - 1); slice >= std::max<std::size_t>(first, 1); --slice) {
    if (std::ranges::mismatch(planned_in(slice), planned_in(slice - 1)).in1 == planned_in(slice).end()) {
      const auto words = planned_.begin() + static_cast<std::ptrdiff_t>(slice * width_);
      planned_.erase(words, words + static_cast<std::ptrdiff_t>(width_));
      starts_.erase(starts_.begin() + static_cast<std::ptrdiff_t>(slice));
    }
  }
}

}  // namespace fairledger::slurm
