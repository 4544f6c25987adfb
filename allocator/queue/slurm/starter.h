#pragma once

#include "allocator/offers/drafts.h"
#include "allocator/queue/grants.h"
#include "allocator/queue/slurm/preemption.h"
#include "allocator/queue/slurm/selection.h"

namespace fairledger::slurm {

// What every stage of a cycle does with a job: ask the site whether it may start, choose its nodes, and cut its offers.
class Starter {
 public:
  struct Attempt {
    Selection selection;  // empty if it did not start
    bool has_preempted = false;
    site::Reason limit;  // if that is what stopped it
  };

  Starter(internal::Books& books, site::State& site, WaitingJobs& waiting, internal::Drafts& drafts, Cycle& cycle,
          std::optional<internal::Launcher> launcher)
      : books(books),
        site(site),
        waiting(waiting),
        grants(books, drafts, launcher),
        drafts_(drafts),
        cycle_(cycle),

        is_traced_(drafts.is_traced()) {}

  bool is_traced() const { return is_traced_; }

  // Whether it has tasks to start, no offer is out for its gang, and none of it has gone to another partition.
  static bool is_ready(const Turn& turn);
  site::Reason limit_on(const Turn& turn) const;
  // As the site says, without those that its framework has refused or that another job has claimed.
  NodeSet usable_nodes(const ClassQueue& jobs, Instant start) const;
  // Whether it is too young or too low for others to have to make way for it.
  bool may_be_overtaken(const Turn& turn) const;

  // Empty if it does not fit. A job that is no gang gets as many tasks as fit.
  Selection select_now(const Turn& turn, const NodeSet& usable) const;
  Attempt try_to_start(const Turn& turn, const NodeSet& usable, Stage stage);
  void grant(const Turn& turn, const Selection& selection, Stage stage);

  void trace(const Turn& turn, TraceStep step, const site::Reason& limit = {}) const;

  internal::Books& books;
  site::State& site;
  WaitingJobs& waiting;
  internal::Grants grants;
  Preemptible preemptible{books, site};

 private:
  site::Shape most_that_may_start(const Turn& turn, const NodeSet& with_room) const;
  site::Reason node_limit_on(const Turn& turn, const Selection& selection) const;
  site::Reason limit_on_given(const Turn& turn, const Selection& selection) const;
  bool preempt_for(const Turn& turn, const NodeSet& usable);

  internal::Drafts& drafts_;
  Cycle& cycle_;

  bool is_traced_;
};

}  // namespace fairledger::slurm
