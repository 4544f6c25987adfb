#include "allocator/queue/task_scheduler.h"

#include "allocator/queue/admission.h"
#include "allocator/queue/order.h"
#include "allocator/queue/placement.h"
#include "allocator/queue/plan.h"

namespace fairledger::internal {
namespace {

class TaskScheduler {
 public:
  TaskScheduler(Books& books, Drafts& drafts) : books_(books), drafts_(drafts), admission_(books), plan_(books) {}

  // Jobs that have waited long start first, until one does not fit. That one gets the reservation.
  void start_overdue_jobs() {
    stage_ = Stage::reservation;
    for_each_overdue_job(books_, [&](Job& job) {
      if (!admission_.deserves_reservation(job)) {
        return true;
      }
      if (std::size_t first_agent = 0; try_to_place(job, first_agent)) {
        grant(job);
      } else if (!books_.tasks.empty() || !books_.offers.empty()) {
        reserve_for(job);
      }
      return plan_.reserved_job() == nullptr;
    });
  }

  void run_stage(Stage stage) {
    stage_ = stage;
    ShareOrder order(books_);
    for (bool granted = true; granted && !admission_.is_cluster_full();) {
      granted = order.serve_next([&](ShareLeaf& leaf) { return serve(leaf, order); });
    }
  }

 private:
  void reserve_for(const Job& job) {
    plan_.reserve_for(job);
    if (drafts_.is_traced()) {
      drafts_.trace(*job.recipient, {.stage = stage_,
                                     .verdict = Verdict::reserved,
                                     .resources = job.shape * job.next_tasks(),
                                     .job = job.declared.job,
                                     .reserved_for = Reservation(books_, job).time()});
    }
  }

  // Grants the oldest job of the leaf that fits, if there is one.
  bool serve(ShareLeaf& leaf, const ShareOrder& order) {
    if (stage_ == Stage::guarantee && Quota::claim(leaf.quota).empty()) {
      return false;
    }
    const auto fits = [&](const Job& job, std::size_t& first_agent) {
      if (&job == plan_.reserved_job()) {
        return false;
      }
      if (admission_.free_total_covers(job) && try_to_place(job, first_agent)) {
        return true;
      }
      if (drafts_.is_traced() && job.next_tasks() > 0) {
        trace_waiting(job);
      }
      return false;
    };
    Job* oldest = nullptr;
    Placement chosen;
    for (Recipient* member : leaf.members) {
      Job* const job = member->wants_offers ? order.oldest_that(*member, fits) : nullptr;
      if (job != nullptr && (oldest == nullptr || job->place < oldest->place)) {
        oldest = job;
        chosen.swap(placement_);
      }
    }
    if (oldest != nullptr) {
      placement_.swap(chosen);
      grant(*oldest);
    }
    return oldest != nullptr;
  }

  // Fills `placement_`.
  bool try_to_place(const Job& job, std::size_t& first_agent) {
    if (!admission_.free_total_covers(job)) {
      return false;
    }
    const TaskFit fit(job, /*in_units=*/true);
    std::optional<Ceiling> allowance = admission_.allowance(job, fit, stage_);
    if (!allowance) {
      return false;
    }
    const Reservation* const reservation = plan_.reservation_outlasted_by(job, stage_);
    if (reservation != nullptr && reservation->rules_out(fit.shape(), job.next_tasks())) {
      return false;
    }
    return FirstFit(books_, drafts_, job, fit, *std::move(allowance), reservation).place(first_agent, placement_);
  }

  void grant(Job& job) {
    Recipient& recipient = *job.recipient;
    const bool outlasts = plan_.reservation_outlasted_by(job, stage_) != nullptr;
    const Stage stage = stage_ == Stage::fair_share && plan_.reserved_job() != nullptr ? Stage::backfill : stage_;
    for (auto& [agent, count, resources] : placement_) {
      if (drafts_.is_traced()) {
        drafts_.trace(recipient, {.stage = stage,
                                  .agent = agent->id,
                                  .resources = resources,
                                  .bound = Bound::task,
                                  .job = job.declared.job});
      }
      plan_.note_grant(*agent, resources, outlasts);
      OpenOffer& draft =
          drafts_.add(drafts_.find(recipient, *agent), recipient, *agent, {std::move(resources), Bound::task}, stage);
      Books::earmark(draft, job, count);
    }
    drafts_.count_grant(*recipient.leaf);
    admission_.recount();
  }

  Verdict why_waiting(const Job& job, const TaskFit& fit) {
    const QuotaAccount* const account = job.recipient->leaf->quota;
    if (!Quota::room_under_limits(account).admits(fit.next_need())) {
      return Verdict::limit;
    }
    TaskCount slots = 0;
    books_.cluster.for_each(Cluster::Having::anything, [&](const Agent& agent) { slots += fit.slots(agent.free); });
    if (slots < job.next_tasks()) {
      return Verdict::no_room;
    }
    if (!books_.quota.allowance(account, books_.cluster.pool()).admits(fit.next_need())) {
      return Verdict::headroom;
    }
    if (stage_ == Stage::guarantee) {
      return Verdict::no_claim;
    }
    if (plan_.reservation_outlasted_by(job, stage_) != nullptr) {
      return Verdict::would_delay;
    }
    return job.recipient->filters.empty() ? Verdict::max_per_cycle : Verdict::filter;
  }

  void trace_waiting(const Job& job) {
    const TaskFit fit(job, /*in_units=*/true);
    drafts_.trace(
        *job.recipient,
        {.stage = stage_, .verdict = why_waiting(job, fit), .resources = fit.next_need(), .job = job.declared.job});
  }

  Books& books_;
  Drafts& drafts_;
  Admission admission_;
  Plan plan_;
  Stage stage_ = Stage::reservation;
  Placement placement_;
};

}  // namespace

void schedule_tasks(Books& books, Drafts& drafts) {
  TaskScheduler scheduler(books, drafts);
  scheduler.start_overdue_jobs();
  if (!books.quota.needed().empty()) {
    scheduler.run_stage(Stage::guarantee);
  }
  scheduler.run_stage(Stage::fair_share);
}

}  // namespace fairledger::internal
