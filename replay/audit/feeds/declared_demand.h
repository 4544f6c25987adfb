#pragma once

#include "replay/audit/feeds/recount.h"
#include "replay/shares/share_tracker.h"

namespace fairledger::audit {

// Tells a tracker of the jobs that wait in decided history. Those that would not fit on the empty agents that are not
// draining are no demand.
class DeclaredDemand {
 public:
  DeclaredDemand(const Recount& state, ShareTracker& tracker) : state_(state), tracker_(tracker) {}

  void change(const Recount::Job& job, TaskCount change);
  void note_agent_change() { is_stale_ = true; }
  // Before time passes.
  void settle();

 private:
  using Key = std::tuple<Party*, Resources, TaskCount>;  // with the size of a task, and how many start at once
  struct Waiting {
    TaskCount tasks = 0;
    bool fits = false;
  };

  bool fits(const Resources& of_task, TaskCount tasks) const;
  void tell(const Key& key, bool fits, TaskCount change);

  const Recount& state_;
  ShareTracker& tracker_;
  absl::flat_hash_map<Key, Waiting> waiting_;
  std::vector<AgentId> draining_;
  bool is_stale_ = true;
};

}  // namespace fairledger::audit
