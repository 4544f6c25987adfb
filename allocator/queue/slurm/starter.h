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
};

}  // namespace fairledger::slurm
