#include "allocator/queue/slurm/passes.h"

namespace fairledger::slurm {
namespace {

class MainPass {
 public:
  MainPass(Starter& starter, PodGroups& groups)
      : starter_(starter),
        groups_(groups),
        site_(starter.site),
        now_(starter.books.now),
        walk_(starter.waiting, starter.is_traced()),
        open_(site_.nodes().present() - site_.nodes().draining()) {}

  // Returns whether it came to the end. After a preemption, jobs that were stepped over may be able to start.
  bool run() {
    while (const std::optional<Turn> turn = walk_.next()) {
      if (!Starter::is_ready(*turn)) {
        walk_.go_on_with(*turn);
      } else if (turn->job->recipient->wants_offers && !is_held_back(*turn) && try_to_start(*turn)) {
        return false;
      }
    }
    return true;
  }

 private:
  void trace(const Turn& turn, Verdict verdict, const site::Reason& limit = {}) const {
    if (starter_.is_traced()) {
      starter_.trace(turn, {.stage = Stage::priority, .verdict = verdict}, limit);
    }
  }

  bool is_held_back(const Turn& turn) {
    const ClassQueue& jobs = *turn.jobs;
    if (const site::Reason limit = jobs.refusal ? jobs.refusal : starter_.limit_on(turn)) {
      trace(turn, Verdict::limit, limit);
      if (!jobs.refusal && !jobs.start_whole()) {
        walk_.go_on_with(turn);
      }
      return true;
    }
    if (closed_.contains(jobs.partition_queue)) {
      trace(turn, Verdict::behind);
      return true;
    }
    return false;
  }

  void close_for(const Turn& turn) {
    const ClassQueue& jobs = *turn.jobs;
    if (!groups_.may_close_nodes(turn) || site_.reservation_of(jobs, now_) != nullptr) {
      return;
    }
    // Where nodes have labels, a partition says little about which of them a job waits for.
    if (site_.nodes().have_labels()) {
      open_ -= jobs.nodes & jobs.need->large_enough();
    } else {
      open_ -= site_.nodes_of(jobs.terms->partition_name);
      closed_.insert(jobs.partition_queue);
      walk_.leave(*jobs.partition_queue);
    }
  }

  // Returns whether it preempted.
  bool try_to_start(const Turn& turn) {
    const NodeSet usable = starter_.usable_nodes(*turn.jobs, now_) & open_;
    const auto usable_by = [&](const ClassQueue& jobs) {
      return &jobs == turn.jobs && jobs.job.pod == nullptr ? usable : starter_.usable_nodes(jobs, now_) & open_;
    };
    const Starter::Attempt attempt = groups_.try_to_start(turn, usable_by, Stage::priority);
    if (attempt.has_preempted) {
      return true;
    }
    if (attempt.limit) {
      trace(turn, Verdict::limit, attempt.limit);
      walk_.go_on_with(turn);
    } else if (!attempt.selection.empty() && (!Starter::is_ready(turn) || starter_.limit_on(turn))) {
      walk_.go_on_with(turn);
    } else {
      wait_for_nodes(turn, usable);
    }
    return false;
  }

  // A job that lacks nodes only because some are out is stepped over, unless too few are left in all.
  void wait_for_nodes(const Turn& turn, const NodeSet& usable) {
    const ClassQueue& jobs = *turn.jobs;
    const bool is_busy = site_.fits_when_empty(jobs, usable);
    if (starter_.is_traced()) {
      const bool is_out = !site_.fits_when_empty(jobs, starter_.usable_nodes(jobs, now_));
      trace(turn, is_busy ? Verdict::no_room : (is_out ? Verdict::outage : Verdict::behind));
    }
    if (is_busy ||
        (site_.nodes_of(jobs.terms->partition_name) & open_).size() < std::max<TaskCount>(jobs.shape.nodes, 1)) {
      close_for(turn);
    } else if (jobs.shape.nodes > 1) {
      walk_.go_on_with(turn);
    }
  }

  Starter& starter_;
  PodGroups& groups_;
  site::State& site_;
  Instant now_;
  Walk walk_;
  NodeSet open_;
  absl::flat_hash_set<const PartitionQueue*> closed_;
};

}  // namespace

void run_main_pass(Starter& starter, PodGroups& groups) {
  while (!MainPass(starter, groups).run()) {
  }
}

}  // namespace fairledger::slurm
