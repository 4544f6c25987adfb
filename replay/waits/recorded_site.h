#pragma once

#include "allocator/site/filters.h"
#include "replay/waits/queue_record.h"

namespace fairledger::audit {

using site::NodeIndex;
using site::NodeSet;

struct RecordedRun : site::Run {
  Tenant tenant() const { return {user, role, row->spec->declared.framework}; }
  bool is_offer() const { return row->spec->origin == JobSpec::Origin::offer; }

  const JobRow* row = nullptr;
  const Span* span = nullptr;
  std::uint64_t serial = 0;  // in the order of their starts
  Name where;                // as QueueRecord::where(), but never the default partition's empty name
  Resources on_nodes;        // the part of what it holds that any node ever has
};

// A recorded site has no other runs.
inline const RecordedRun& recorded(const site::Run& run) { return static_cast<const RecordedRun&>(run); }

// The site, driven along a record. It adds what a record leaves unsaid: on which nodes a run lay, and how much on each.
class RecordedSite : public site::State {
 public:
  // The record must outlive it.
  explicit RecordedSite(const QueueRecord& record);
  RecordedSite(const RecordedSite&) = delete;
  RecordedSite& operator=(const RecordedSite&) = delete;
  ~RecordedSite() = default;

  // What must hold for work whose place is unknown to leave some jobs room. It lasts until the site's version changes.
  struct Margin {
    Resources needed;
    Resources size;             // of the nodes that the jobs may use
    const Resources* unplaced;  // within those
  };

  // Changes of agents; other events do nothing.
  void follow(const Event& event);
  void follow(const QueueRecord::NodeSighting& sighting);

  // With its parts, as there is room for them now. It has not started.
  RecordedRun run_for(const Wait& wait);
  // Counts a run that began before `now`, when the site began, in the usage so far.
  void add_past(const JobRow& job, const Span& span, Instant now);
  void start(RecordedRun& run, Instant now);
  void end(RecordedRun& run, Instant now);
  // Takes the run's room, and does nothing else; or gives that back.
  void hold_on_trial(RecordedRun& run, bool holds);

  // Those with a part on any of these nodes, each once.
  std::vector<const RecordedRun*> runs_on(const NodeSet& among);
  // What the runs whose place is unknown hold, by `where`.
  const std::map<Name, Resources>& unplaced() const { return unplaced_; }
  bool has_unplaced_runs() const { return unplaced_runs_ > 0; }
  // The first time limit after `time` of any run. `never` if there is none.
  Instant next_end_after(Instant time);
  Margin margin_of(const site::JobClass& jobs, const NodeSet& usable);
  bool is_kept(const Margin& margin) const;
  // Of a list of partitions, or of the key of some constraints. An empty name has all nodes.
  const NodeSet& nodes_at(const Name& where);
  // What of the run lies on these nodes. One whose place is unknown counts whole, if it could lie on some of them.
  Resources held_on(const RecordedRun& run, const NodeSet& among);
  // Of what the jobs need, the one that is free for the fewest of their tasks.
  Kind scarcest(const site::JobClass& jobs, const NodeSet& among);

 private:
  // By `where`: each time limit in order, with what is held until then.
  using UnplacedEnds = std::map<Name, std::vector<std::pair<Instant, Resources>>>;

  const std::vector<NodeIndex>& indexes_of(const Place& place);
  void spread(RecordedRun& run);
  void follow_version();
  const UnplacedEnds& unplaced_ends();
  void count_room(const RecordedRun& run, bool holds);
  Resources unplaced_within(const NodeSet& among, std::optional<Instant> by);
  bool leaves_room(const site::JobClass& jobs, const NodeSet& usable, std::optional<Instant> by);

  const QueueRecord& record_;
  absl::flat_hash_map<AgentId, NodeIndex> indexes_;             // of every node that there ever is
  Resources kinds_;                                             // that any node ever has
  bool has_labels_ = false;                                     // any node, ever
  std::map<Name, std::pair<std::uint64_t, NodeSet>> nodes_at_;  // each with the site's version
  std::map<Name, Resources> unplaced_;
  std::int64_t unplaced_runs_ = 0;
  Resources held_;  // by all runs
  absl::flat_hash_map<const Place*, std::vector<NodeIndex>> places_;
  absl::node_hash_map<NodeSet, Resources> unplaced_in_;         // the sets that margins have asked for
  absl::flat_hash_map<Name, std::vector<Resources*>> sums_of_;  // those of them that have each `where`
  std::uint64_t version_of_sums_ = 0;
  UnplacedEnds unplaced_ends_;
  bool knows_unplaced_ends_ = false;
  std::uint64_t runs_made_ = 0;
};

}  // namespace fairledger::audit
