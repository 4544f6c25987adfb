#pragma once

#include <cstdint>
#include <vector>

#include "allocator/decision.h"
#include "allocator/event.h"

namespace fairledger {

// All that an allocator knows, as plain values in a fixed order. One that is made from it continues identically.
struct AllocatorState {
  struct Agent {
    AgentId id;
    Resources total;
    bool draining = false;
    NodeLabels labels;
  };
  struct Framework {
    FrameworkAdded declared;
    std::vector<RoleId> suppressed;
    bool has_declared_jobs = false;  // ever; an audit that starts from a snapshot needs to know
    Duration longest_run{};          // of its tasks of late, under `queue.hold_nodes`
  };
  struct Job {
    JobSubmitted declared;
    Instant submitted;
    TaskCount waiting = 0;
    bool started = false;
    Name partition;                    // of several that it names, the one that it was last given
    std::optional<Instant> ages_from;  // where a limit on accruing jobs put that off; `never` while it does
    std::optional<Instant> admitted;   // by Kueue's scheduler; `partition` then has its flavors
    bool is_inadmissible = false;      // that has tried it in vain, and no quota has come free since
  };
  // A framework in one of its roles, and for one user where user is a level.
  struct Recipient {
    FrameworkId framework;
    RoleId role;
    UserId user;
  };
  struct Task {
    TaskGroup group;  // its user is the one who pays
    FrameworkId framework;
    RoleId role;
    AgentId agent;
    Instant started;
    Name partition;  // its job's, as above

    Resources total() const { return group.resources * group.count; }
  };
  struct OpenOffer {
    Offer offer;
    Instant made;
    bool kept = false;
    CycleNumber cycle{};  // that made it
  };
  struct Filter {
    Recipient recipient;
    AgentId agent;
    Resources refused;
    Instant expires;
  };
  // A competitor took its offer on this agent, and its own answer may still come.
  struct Outbid {
    Recipient recipient;
    AgentId agent;
  };
  struct GrantCount {
    std::vector<Name> path;  // down the tree of shares
    std::uint64_t grants = 0;
  };

  // For Slurm's fair share: thousandths of a billing unit times seconds, decayed.
  struct Usage {
    RoleId role;
    UserId user;
    Name partition;
    Instant since;  // the time of `amount`
    Int128 amount = 0;
    Int128 amount_at_tick = 0;  // when priorities were last worked out before then
  };

  Instant now = earliest_time;
  Instant last_cycle_time = earliest_time;
  CycleNumber last_cycle{};
  OfferId last_offer{};
  PolicyDocument policy;
  std::vector<Agent> agents;
  std::vector<Framework> frameworks;
  std::vector<Job> jobs;  // oldest first
  std::vector<Task> tasks;
  std::vector<OpenOffer> offers;
  std::vector<Filter> filters;
  std::vector<Outbid> outbid;
  std::vector<GrantCount> grant_counts;
  std::vector<Usage> usage;
  Instant last_backfill;
  std::vector<Usage> spent;  // against each GrpTRESMins
  std::uint32_t rules = rules_version;
};

}  // namespace fairledger
