#pragma once

#include <algorithm>
#include <list>
#include <set>

#include "allocator/resources.h"
#include "replay/shares/entitlement.h"
#include "replay/shares/sums.h"

namespace fairledger::audit {

// A tenant's work that needs the same resources, in the same partition.
struct WorkKind {
  void resize(std::size_t resources_in_all);

  Name partition;
  std::vector<std::size_t> resources;
  Sums running;
  Sums waiting;
  Claimant leaf;
  bool is_active = false;
  bool has_changed = false;  // since the tracker last settled
};

// Nodes that bound the work of some partitions, since it may use no others.
struct NodeGroup {
  Resources capacity;
  std::set<Name> partitions;
};

// A tenant as an audit sees it at one instant.
struct Party {
  Name name;
  std::size_t index = 0;
  Sums use;
  Sums waiting;    // as far as it is demand
  Sums barred;     // it waits, and could not start on an empty cluster, or is held by a limit
  Sums set_apart;  // the part of use on nodes that are out, to which it is entitled as it is
  Sums offered;
  Sums revocable;        // the part of use and offered that no limit binds
  int wanting_more = 0;  // frameworks that declare no jobs, and take what they get
  Vector by_quota;       // what Kueue's quotas entitle it to, beside its part of the division
  Vector entitled;       // in whole thousandths

  std::set<std::pair<RoleId, UserId>> members;  // who has had work in it, if the tracker notes that
  std::list<WorkKind> kinds;

  Claimant claimant;
  bool is_listed = false;
  bool is_unsettled = false;
  bool has_stale_leaves = true;
  std::size_t place_in_list = 0;

  void resize(std::size_t resources);
  // With `wanting_more`, this is only the part that is known.
  double demand(std::size_t resource) const { return std::max(use[resource] + waiting[resource], entitled[resource]); }
  double shortfall(std::size_t resource) const { return std::max(entitled[resource] - use[resource], 0.0); }
  Int128 exact_entitled(std::size_t resource) const {
    return entitled[resource] == use[resource] ? use.exact(resource) : to_count(entitled[resource]);
  }
};

}  // namespace fairledger::audit
