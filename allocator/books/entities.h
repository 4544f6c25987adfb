#pragma once

#include <absl/container/btree_map.h>
#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include <map>
#include <set>
#include <vector>

#include "allocator/books/indexed_queue.h"
#include "allocator/decision.h"
#include "allocator/site/indexed_list.h"
#include "allocator/site/rules/node_set.h"

// The things that the allocator keeps track of. Books owns them, and keeps the pointers between them true.
namespace fairledger::internal {

struct Agent;
struct Framework;
struct QuotaAccount;
struct Recipient;
struct ShareLeaf;
struct ShareNode;

struct Job {
  JobSubmitted declared;
  UserId user;
  Resources shape;  // of one task, by name
  QueuePlace place;
  Recipient* recipient = nullptr;  // while it waits
  TaskCount waiting = 0;
  TaskCount offered = 0;  // of the waiting tasks, those that open offers were cut for
  TaskCount running = 0;
  bool started = false;
  Name partition;          // of several that it names, the one that it was last given
  std::size_t launch = 0;  // its place among the launches of a cycle, if it has one

  // What Books::can_ever_start() found, and for which cluster and policy.
  bool startable = false;
  std::uint64_t startable_version = 0;

  // The tasks that have to be placed together for it to go ahead.
  TaskCount next_tasks() const { return declared.gang ? waiting - offered : std::min<TaskCount>(waiting - offered, 1); }

  // The longest there is, if it declares none.
  Duration expected_length() const {
    return std::max(declared.time_limit, declared.duration).value_or(Duration::max());
  }
  Instant expected_end(Instant start) const {
    const Duration length = expected_length();
    return length == Duration::max() ? never : start + length;
  }
};

// Tasks of one job on like agents that are next to each other in rank.
struct Stretch {
  Agent* first = nullptr;
  std::size_t width = 1;
  TaskCount on_each = 0;
};
using Spread = absl::InlinedVector<Stretch, 2>;

// What a cycle has granted to one job, where it launches jobs and makes no offers.
struct Launch {
  Job* job = nullptr;
  Spread spread;
};

struct Task {
  TaskId id;
  Resources held;  // by all of the group
  TaskCount count = 1;
  UserId user;
  Agent* agent = nullptr;  // null if a cycle launched it; it then lies on `spread`
  Spread spread;
  Recipient* recipient = nullptr;
  Job* job = nullptr;
  Instant started;

  std::size_t place_on_agent = 0;
  std::size_t place_in_recipient = 0;
  std::size_t place_in_ends = 0;

  Instant expected_end() const { return job == nullptr ? never : job->expected_end(started); }
};

struct OpenOffer {
  Offer offer;  // `frameworks` is filled in only when it is published
  Agent* agent = nullptr;
  ShareLeaf* leaf = nullptr;
  absl::InlinedVector<Recipient*, 1> recipients;
  absl::InlinedVector<Job*, 1> jobs;  // beside offer.jobs; null once the job is gone
  Instant made;
  CycleNumber cycle{};
  bool kept = false;
};

using OffersById = absl::btree_map<OfferId, OpenOffer*>;

struct Agent {
  AgentId id;
  Resources total;
  Resources size;  // the total by name
  Resources held;
  Resources free;
  Resources overdraft;  // by name
  bool draining = false;
  bool plain = true;       // it has nothing reserved or revocable
  bool overdrawn = false;  // it has shrunk below what is held on it
  site::NodeIndex index = 0;
  std::size_t rank = 0;   // its place in id order
  TaskCount tallied = 0;  // its part of Cluster::free_slots()
  // How many like agents it stands for, from its own rank on. The others have a width of 0, and no figures of their
  // own.
  std::size_t width = 1;
  Agent* run_first = nullptr;  // if it is the last of those: the one that stands for them

  // Some of those whose filter covers all of it. After many declines, this spares most lookups of filters.
  absl::flat_hash_set<const Recipient*> refusing_all;

  absl::InlinedVector<OpenOffer*, 2> offers;  // oldest first
  site::IndexedList<Task, &Task::place_on_agent> tasks;
  std::vector<Recipient*> outbid;

  // Scratch for the reservation numbered `forecast_number`: what will be free by its time.
  Resources forecast;
  std::uint64_t forecast_number = 0;

  NodeLabels labels;

  bool is_regular() const { return plain && !overdrawn && !draining; }
};

struct Filter {
  Resources refused;
  Instant expires;
  std::uint64_t serial = 0;
};

// A framework in one role, and for one user where user is a level: whom an offer is made out to.
struct Recipient {
  Framework* framework = nullptr;
  RoleId role;
  UserId user;
  ShareLeaf* leaf = nullptr;
  bool wants_offers = false;
  std::uint64_t serial = 0;

  IndexedQueue waiting;
  OffersById offers;
  site::IndexedList<Task, &Task::place_in_recipient> tasks;
  absl::flat_hash_map<Agent*, absl::InlinedVector<Filter, 1>> filters;
  std::vector<Agent*> outbid_on;

  // Scratch for task mode: in the pass numbered `search_pass`, jobs before `search_from` did not fit, and that job
  // did not fit on the agents before `search_agent`.
  std::uint64_t search_pass = 0;
  QueuePlace search_from;
  std::size_t search_agent = 0;
};

struct Framework {
  FrameworkAdded declared;  // its roles are sorted
  UserId user;
  std::set<RoleId> suppressed;
  bool has_declared_jobs = false;
  Duration longest_run{};
  std::map<std::pair<RoleId, UserId>, Recipient> recipients;
  std::size_t wanting = 0;  // recipients that want offers

  // For `offers.max_per_cycle`: the agents offered to it in `counted_cycle`.
  CycleNumber counted_cycle{};
  std::vector<const Agent*> agents_offered;  // sorted by rank

  const FrameworkId& id() const { return declared.framework; }
  bool has_role(const RoleId& role) const { return std::ranges::binary_search(declared.roles, role); }
};

// A leaf of the tree of shares. It has several members where frameworks compete.
struct ShareLeaf {
  ShareNode* node = nullptr;
  RoleId role;
  std::vector<Recipient*> members;  // those that take no revocable resources first, then by name
  QuotaAccount* quota = nullptr;
  Resources unit;

  // Scratch for a cycle: its offer on the agent that is being offered in `draft_turn`.
  OpenOffer* draft = nullptr;
  std::uint64_t draft_turn = 0;
};

}  // namespace fairledger::internal
