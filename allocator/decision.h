#pragma once

#include <absl/container/inlined_vector.h>

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "allocator/event.h"

// The allocator's whole output.
namespace fairledger {

// The rule under which an offer's first chunk was granted.
enum class Stage : std::uint8_t { guarantee, fair_share, reservation, backfill, priority };

// What kept an offer's last chunk from being larger.
enum class Bound : std::uint8_t { free, chunk, max_chunk, guarantee, limit, headroom, unit, task };

struct JobTasks {
  JobId job;
  TaskCount count = 0;
  Name partition;  // of several that the job names, the one that it is given

  friend bool operator==(const JobTasks&, const JobTasks&) = default;
};

struct Offer {
  OfferId id{};
  AgentId agent;
  absl::InlinedVector<FrameworkId, 1> frameworks;  // several if they compete for it
  RoleId role;
  UserId user;  // only where user is a level
  Resources resources;
  std::int64_t chunks = 0;
  Stage stage = Stage::fair_share;
  Bound bound = Bound::free;
  Fraction share_before;                  // the recipient's dominant share, not weighted
  absl::InlinedVector<JobTasks, 1> jobs;  // in task mode, what it was cut for

  friend bool operator==(const Offer&, const Offer&) = default;
};

// A framework is told that an offer which it has not answered is gone.
struct Rescission {
  enum class Reason : std::uint8_t { timeout, taken, agent_changed, framework_changed, levels_changed };

  OfferId offer{};
  FrameworkId framework;
  Reason reason = Reason::timeout;

  friend bool operator==(const Rescission&, const Rescission&) = default;
};

// A running job was ended to make room for another. Its tasks are among those that were dropped.
struct Preemption {
  JobId job;
  FrameworkId framework;
  JobId by;
  std::optional<Instant> resubmit_at;  // none if it is cancelled

  friend bool operator==(const Preemption&, const Preemption&) = default;
};

// A backfilled offer lies on an agent that is planned for this job from `start` on.
struct PlannedStart {
  OfferId offer{};
  JobId job;
  Instant start;

  friend bool operator==(const PlannedStart&, const PlannedStart&) = default;
};

// What followed from an event, so that a reader of the journal needs no allocator to know who held what.
struct Effects {
  bool lost = false;                      // the answer came after a competitor's, and changed nothing
  absl::InlinedVector<UserId, 1> payers;  // for each task group of an accept
  OfferIds closed;                        // offers that no longer hold anything
  std::optional<OfferId> kept;            // the one of those that opens again, with the answer's `keep`
  std::vector<Rescission> rescinded;
  std::vector<TaskId> dropped;  // tasks that went with their agent or framework, or were preempted
  std::vector<Preemption> preempted;
  std::vector<Name> partitions;  // for each task group of an accept, as in JobTasks; none if all are empty

  friend bool operator==(const Effects&, const Effects&) = default;
};

struct Cycle {
  CycleNumber number{};
  Effects timeouts;  // taken back before the offers were made
  std::vector<Offer> offers;
  std::vector<PlannedStart> planned;
  std::int64_t cut_after = 0;  // if a limit ended it, the grants that it had made; the rest is left to the next

  friend bool operator==(const Cycle&, const Cycle&) = default;
};

// Where a cycle stops although more could be granted. Work may be counted otherwise by another build, and grants never
// are, so a cycle is repeated by its grants.
struct CycleLimit {
  static CycleLimit to_repeat(std::int64_t cut_after) { return {.grants = cut_after == 0 ? INT64_MAX : cut_after}; }

  std::int64_t work = INT64_MAX;  // a grant that is made by itself costs 1
  std::int64_t grants = INT64_MAX;
};

std::string_view to_text(Stage stage);
std::string_view to_text(Bound bound);
std::string_view to_text(Rescission::Reason reason);

}  // namespace fairledger
