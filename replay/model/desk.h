#pragma once

#include <absl/container/btree_map.h>

#include <map>
#include <vector>

#include "replay/model/workload.h"

namespace fairledger::model {

struct Team;

// A gang that keeps the first pieces that come can use up an agent's whole units, or its role's limit, before
// it is covered. It then starts over: it refuses all until offers stop growing, to learn the most tasks that one agent
// can hold, keeps only offers that large, and repeats that with the agents that are left.
struct Survey {
  // Of the tasks that one offer could hold.
  TaskCount to_keep(TaskCount offered);

  TaskCount most = 0;
  std::optional<TaskCount> hoarded_before;  // set once it keeps
};

// A modelled recipient: the jobs that one recipient's offers may go to, and what it keeps on offer.
struct Desk {
  struct Kept {
    OfferId offer{};
    Resources resources;
  };

  Team* team = nullptr;
  UserId user;                                   // only where user is a level
  absl::btree_map<std::size_t, LiveJob*> queue;  // by age: the waiting jobs that can start
  std::map<AgentId, Kept> kept;
  TaskCount hoarded = 0;  // the tasks of the hoarding gang that `kept` has room for
  std::optional<Survey> survey;
};

// A modelled framework in one of its roles.
struct Team {
  FrameworkId framework;
  RoleId role;
  bool greedy = false;
  bool suppressed = false;
  bool has_filters = false;
  bool has_news = false;  // new work, for which it drops its filters
  bool to_review = false;
  std::size_t live_jobs = 0;
  std::size_t queued_jobs = 0;
  std::map<UserId, Desk> desks;
};

// How a desk answers on one agent.
struct Reply {
  Accept accept;   // a decline if it has no tasks
  Resources left;  // neither launched nor kept
  bool is_due = false;
};

// Launches the waiting tasks that fit, oldest job first. A greedy desk keeps the rest, and a polite one keeps whole
// tasks' worth for `hoarder`, if that is its job.
std::vector<Reply> plan_replies(Desk& desk, const std::vector<const Offer*>& offers, const LiveJob* hoarder,
                                const Resources& unit, Workload& workload);

}  // namespace fairledger::model
