#pragma once

#include <map>
#include <vector>

#include <absl/container/btree_map.h>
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

// What a finder has seen of one slice of a period.
struct SliceEpisodes {
  std::vector<Episode> episodes;  // also short ones, which may go on in the next slice or have begun in the last
  std::set<Name> asked_about;     // the tenants in which the query's role or user has had work
};

// Those that last long enough to be findings, and that the query asks about. The slices are in order.
std::vector<Episode> joined(const std::vector<SliceEpisodes>& slices, const AuditQuery& query);

// Watches a tracker for episodes.
class EpisodeFinder {
 public:
  explicit EpisodeFinder(const AuditQuery& query) : query_(query) {}

  // The tracker is settled, as it was for each stretch before.
  void see(const ShareTracker& tracker, const Period& stretch);
  SliceEpisodes finish(const ShareTracker& tracker);

 private:
  using Key = std::pair<Finding::Kind, Name>;

  // It is brought up to date only when its party changes.
  struct Starvation {
    Episode episode;
    double short_by = 0;
  };

  void see_party(const ShareTracker& tracker, const Party& party);
  void see_holders(const ShareTracker& tracker);
  void see_holder(const ShareTracker& tracker, const Party& party, double others_short);
  void see_quota(const ShareTracker& tracker, const RoleId& role, const Claimant& node);
  void extend(const ShareTracker& tracker, const Key& key, double share);
  void close(const ShareTracker& tracker, const Episode& episode);

  const AuditQuery& query_;
  Period stretch_;
  absl::btree_map<std::size_t, Starvation> starving_;  // by party
  std::map<Key, Episode> open_;                        // of the other kinds
  std::vector<Episode> closed_;
};

}  // namespace fairledger::audit
