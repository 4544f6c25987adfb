#pragma once

#include <map>

#include "replay/waits.h"
#include "replay/waits/recorded_site.h"

namespace fairledger::audit {

// Waits are numbered as they begin, so a lower one is older.
enum class WaitId : std::uint64_t {};

struct RoomWatch;

// What Reasons has worked out for some jobs in one partition, and keeps for as long as it holds.
struct KnownReasons {
  struct Answer {
    WaitReason reason;
    site::Reason cause;
  };

  std::optional<Answer> answer;
  std::optional<bool> is_at_a_limit;
  std::optional<NodeSet> open;
  std::optional<NodeSet> usable;
  std::optional<site::Rank> blocked_at;  // their place among the jobs that lack room
  absl::InlinedVector<RoomWatch*, 2> watches;
};

// Waiting jobs that differ only in their age.
struct WaitingClass {
  struct InPartition : site::JobClass {
    NodeSet large_nodes;                // of their nodes, those that are large enough
    bool has_unmodelled_limit = false;  // sacct's Reason names one that the rules lack
    mutable KnownReasons known;
  };

  // The first, if they do not name it.
  const InPartition& in(const Name& name) const {
    const auto* const found = std::ranges::find(partitions, name, &InPartition::partition);
    return found == partitions.end() ? partitions.front() : *found;
  }
  const Wait& oldest() const { return waits.begin()->second; }
  bool can_ever_start() const {
    return std::ranges::any_of(partitions,
                               [](const InPartition& each) { return !each.refusal && !each.has_unmodelled_limit; });
  }

  const JobSpec* spec = nullptr;  // of one of them
  Resources asked;                // by all tasks that wait, of each
  bool are_whole_jobs = true;
  Name partition;  // as they name it, or else the default one
  Name where;      // the same, or the key of their constraints
  absl::InlinedVector<InPartition, 1> partitions;
  NodeSet nodes;  // that are large enough, in any of those
  std::map<WaitId, Wait> waits;
  mutable Instant known_until = never;  // when time alone could change the reasons
};

// By their oldest waits.
using WaitingClasses = std::map<WaitId, const WaitingClass*>;

}  // namespace fairledger::audit
