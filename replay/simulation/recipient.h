#pragma once

#include <absl/container/btree_map.h>

#include <map>
#include <vector>

#include "replay/simulation/workload.h"

namespace fairledger::model {

struct Subscription;

// Frees a gang that is stuck because the small offers which it kept have used up whole units or its role's limit.
// First it refuses every offer until they stop growing, which shows the most tasks that one agent can hold. Then it
// keeps only offers of that size. It repeats both steps with the agents that are left.
struct SizeProbe {
  // Of the tasks that one offer could hold.
  TaskCount to_keep(TaskCount offered);

  TaskCount most = 0;
  std::optional<TaskCount> hoarded_before;  // set once it keeps
};

// A modelled recipient: the jobs that one recipient's offers may go to, and what it keeps on offer.
struct Recipient {
  struct Kept {
    OfferId offer{};
    Resources resources;
  };

  Subscription* subscription = nullptr;
  UserId user;                                   // only where user is a level
  absl::btree_map<std::size_t, LiveJob*> queue;  // by age: the waiting jobs that can start
  std::map<AgentId, Kept> kept;
  TaskCount hoarded = 0;  // the tasks of the hoarding gang that `kept` has room for
  std::optional<SizeProbe> size_probe;
};

// A modelled framework in one of its roles.
struct Subscription {
  FrameworkId framework;
  RoleId role;
  bool greedy = false;
  bool suppressed = false;
  bool has_filters = false;
  bool has_new_work = false;  // new work, for which it drops its filters
  bool to_review = false;
  std::size_t live_jobs = 0;
  std::size_t queued_jobs = 0;
  std::map<UserId, Recipient> recipients;
};

// How a recipient answers on one agent.
struct Reply {
  Accept accept;   // a decline if it has no tasks
  Resources left;  // neither launched nor kept
  bool is_due = false;
};

// Launches the waiting tasks that fit, oldest job first. A greedy recipient keeps the rest, and a polite one keeps
// whole tasks' worth for `hoarder`, if that is its job.
std::vector<Reply> plan_replies(Recipient& recipient, const std::vector<const Offer*>& offers, const LiveJob* hoarder,
                                const Allocator& allocator, Workload& workload);

}  // namespace fairledger::model
