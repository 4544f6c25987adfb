#pragma once

#include <absl/container/node_hash_map.h>
#include <absl/functional/function_ref.h>
#include <set>
#include "allocator/queue/kueue/nomination.h"

namespace fairledger::kueue {

// The pending Workloads, the admitted ones, and the rounds in which Kueue turns the first into the second.
class Admission {
 public:
  explicit Admission(std::shared_ptr<const Rules> rules);

  const Quotas& quotas() const { return quotas_; }

  void add_pending(Workload& workload, bool is_inadmissible = false);
  // Its job has its flavors.
  void add_admitted(Workload& workload);
  // Pending or admitted. The cohort's inadmissible Workloads are then tried again.
  void remove(Workload& workload);
  bool is_inadmissible(const Workload& workload) const;

  // Whether admit() could do anything.
  bool is_due() const { return !due_roots_.empty(); }
  // `evicted` hears of a victim that has been removed, and `admitted` then of the Workload for which it was.
  using Evicted = absl::FunctionRef<void(Workload& victim, const Workload& by)>;
  using Admitted = absl::FunctionRef<void(Workload&)>;
  void admit(Instant now, Evicted evicted, Admitted admitted);

 private:
  // By the index of a member. A queue has the first, and a root the others.
  struct State {
    absl::btree_map<Rank, LikeWorkloads*> pending;  // by their first
    std::uint64_t period = 1;                       // a new one begins after quota has come free
    bool has_freed = false;
  };
  // How far the rounds of one cycle have come in a queue.
  struct Cursor {
    Member* queue;
    Rank from{INT64_MIN};
  };

  void rank(Workload& workload) const;
  void hold(Workload& workload, Member* queue, Charges charges);
  void leave_queue(Workload& workload);
  Workload* head_of(Cursor& cursor);
  bool run_round(std::vector<Cursor>& cursors, Instant now, Evicted evicted, Admitted admitted);
  bool set_aside(const Nomination& nomination);
  bool still_fits(const Nomination& nomination) const;
  void carry_out(const Nomination& nomination, Instant now, Evicted evicted);

  Quotas quotas_;
  std::vector<State> states_;
  Holders holders_;
  absl::node_hash_map<RequestKey, LikeWorkloads> likes_;
  std::set<std::size_t> due_roots_;
};

}  // namespace fairledger::kueue
