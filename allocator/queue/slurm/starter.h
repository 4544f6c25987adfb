#pragma once

#include "allocator/offers/drafts.h"
#include "allocator/queue/slurm/queue.h"

namespace fairledger::slurm {

// What both passes of a cycle do with a job: see whether it may and can start, and cut its offers.
// While it lives, the open offers count against the limits as if they had been taken.
class Starter {
 public:
  struct Attempt {
    Selection selection;  // empty if it did not start
    bool has_preempted = false;
    const AppliedLimit* limit = nullptr;  // on nodes, if that is what stopped it
  };

  Starter(internal::Books& books, internal::Drafts& drafts, Cycle& cycle);
  Starter(const Starter&) = delete;
  Starter& operator=(const Starter&) = delete;
  ~Starter() { count_offers(-1); }

  Indexes& indexes() const { return indexes_; }
  Instant now() const { return books_.now; }
  bool is_traced() const { return is_traced_; }

  // Whether it has tasks to start, and no offer is out for its gang.
  static bool is_ready(const internal::Job& job);
  const AppliedLimit* limit_on(const Turn& turn) const;
  // The reservation that jobs of the class run in, if it has not ended by `time`.
  const Nodes::Reserved* reservation_of(const JobClass& likes, Instant time) const;
  // Of its partition, those that are up and not reserved for others, if it started then.
  NodeSet usable_nodes(const JobClass& likes, Instant start) const;
  bool fits_now(const JobClass& likes, const NodeSet& usable) const;
  // Whether it is too young or too low for others to have to make way for it.
  bool may_be_overtaken(const Turn& turn) const;

  // A job that is no gang starts as many tasks as fit.
  Attempt try_to_start(const Turn& turn, const NodeSet& usable, Stage stage);
  bool is_in_a_group(const Turn& turn) const { return books_.pods.group_of(*turn.job) != nullptr; }
  // All of the job's group or none, and with no preemption. A group is tried once in a stage.
  Attempt try_to_start_group(const Turn& turn, absl::FunctionRef<NodeSet(const JobClass&)> usable_by, Stage stage);
  void start_first_claims();
  // Whether the job may keep others from the nodes that it waits for. A group that can never start may not.
  bool may_close_nodes(const Turn& turn) const;
  // Where agents have traits, a partition says little about which nodes a job waits for.
  bool has_traits() const { return books_.cluster.has_traits(); }

  void trace(const Turn& turn, TraceStep step) const;

 private:
  void count_offers(int sign);
  Shape most_that_may_start(const Turn& turn, const NodeSet& with_room) const;
  Selection select_now(const Turn& turn, const NodeSet& usable) const;
  const AppliedLimit* node_limit_on(const Terms& terms, const Selection& selection) const;
  void grant(const Turn& turn, const Selection& selection, Stage stage);

  internal::Books& books_;
  internal::Drafts& drafts_;
  Cycle& cycle_;
  Indexes& indexes_;
  bool is_traced_;
  absl::flat_hash_set<std::pair<const internal::JobQueue*, Stage>> groups_tried_;
};

}  // namespace fairledger::slurm
