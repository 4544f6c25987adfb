#pragma once

#include <map>
#include <vector>

#include "replay/audit.h"
#include "replay/shares/share_tracker.h"

namespace fairledger::audit {

// An unbroken time in which something was wrong with one tenant.
struct Episode {
  Finding::Kind kind = Finding::Kind::starvation;
  Name tenant;
  Period period;
  double harm = 0;  // the part of the cluster that was at stake, times seconds
  bool with_subroles = false;
  bool is_in_partition = false;    // that the query asks about
  std::optional<Finding> finding;  // if that is known already
};

// What the parties under a role have between them.
struct Subtree {
  explicit Subtree(std::size_t resources) : use(resources), governed(resources), guaranteed(resources) {}

  Vector use;
  Vector governed;    // tasks and offers, as far as a limit binds them
  Vector guaranteed;  // as far as they ask for it
  bool is_active = false;
};
Subtree subtree_of(const ShareTracker& tracker, const RoleId& role);

// Watches a tracker for episodes that last long enough to be findings.
class EpisodeFinder {
 public:
  explicit EpisodeFinder(const AuditQuery& query) : query_(query) {}

  // The tracker is settled.
  void see(const ShareTracker& tracker, const Period& stretch);
  // Those that the query asks about.
  std::vector<Episode> finish(const ShareTracker& tracker);

 private:
  using Key = std::pair<Finding::Kind, Name>;

  void see_holder(const ShareTracker& tracker, const Party& party, double others_short);
  void see_quota(const ShareTracker& tracker, const RoleId& role, const Claimant& node);
  void extend(const ShareTracker& tracker, const Key& key, double share);
  void close(const Episode& episode);

  const AuditQuery& query_;
  Period stretch_;
  std::map<Key, Episode> open_;
  std::vector<Episode> closed_;
};

}  // namespace fairledger::audit
