#include "allocator/queue/task/task_scheduler.h"

#include <ranges>

#include "allocator/queue/groups.h"
#include "allocator/queue/task/admission.h"
#include "allocator/queue/task/node_holds.h"
#include "allocator/queue/task/order.h"
#include "allocator/queue/task/placement.h"
#include "allocator/queue/task/plan.h"
#include "allocator/queue/task/repeats.h"

namespace fairledger::internal {
namespace {

class TaskScheduler {
 public:
  TaskScheduler(Books& books, Drafts& drafts, bool launches)
      : books_(books), drafts_(drafts), launches_(launches), admission_(books), plan_(books) {}

  void run() {
    if (is_cluster_full()) {
      return;
    }
    start_first_claims();
    if (books_.policy.goes_by_priority) {
      return start_by_priority();
    }
    start_overdue_jobs();
    if (!books_.quota.needed().empty()) {
      run_stage(Stage::guarantee);
    }
    run_stage(Stage::fair_share);
  }

 private:
  // A trace says of each job why it waits.
  bool is_cluster_full() const { return !drafts_.is_traced() && books_.no_waiting_job_fits_in(admission_.free()); }

  void start_first_claims() {
    stage_ = Stage::reservation;
    for (const auto& [place, job] : books_.pods.claims) {
      if (drafts_.is_spent() || !job->recipient->wants_offers) {
        continue;
      }
      if (std::size_t first_agent = 0; try_job(*job, first_agent) == Trial::passes) {
        grant(*job);
      } else if (admission_.deserves_reservation(*job)) {
        claim_agents(books_, *job);
      }
    }
  }

  // As Kubernetes does: a job that does not fit is passed over, and no room is kept for it.
  void start_by_priority() {
    stage_ = Stage::priority;
    const auto test = [&](Job& job) {
      std::size_t first_agent = 0;
      return job.recipient->wants_offers ? try_job(job, first_agent) : Trial::fails;
    };
    for (auto& [priority, queue] : books_.pods.by_priority) {
      IndexedQueue::Search search{.tries_every_job = drafts_.is_traced(), .room = &admission_.free()};
      while (Job* const job = drafts_.is_spent() ? nullptr : queue.oldest_that(search, Duration::min, test)) {
        grant(*job);
        search.from = job->place;
        search.resumes = true;
      }
    }
  }

  // Jobs that have waited long start first, until one does not fit. That one gets the reservation.
  void start_overdue_jobs() {
    stage_ = Stage::reservation;
    const auto deserves = [&](Job& job) { return admission_.deserves_reservation(job); };
    for_each_overdue_job(books_, deserves, [&](Job& job) {
      if (std::size_t first_agent = 0; try_to_place(job, first_agent)) {
        grant(job);
      } else if (books_.policy.holds_nodes && Reservation(books_, job).time() == never) {
        return false;  // it could keep agents empty for ever, and a hold does not
      } else if (!books_.tasks.empty() || !books_.offers.empty() || !books_.launches.empty()) {
        reserve_for(job);
      }
      return plan_.reserved_job() == nullptr && !drafts_.is_spent();
    });
  }

  void run_stage(Stage stage) {
    stage_ = stage;
    searched_.clear();
    ShareOrder order(books_);
    Repeats repeats(books_);
    for (bool granted = true; granted && !admission_.free().empty() && !is_cluster_full() && !drafts_.is_spent();) {
      granted = order.serve_next([&](ShareLeaf& leaf) { return serve(leaf, order, repeats); });
      if (granted && repeats.are_due() && !drafts_.is_traced() && !drafts_.is_spent()) {
        drafts_.count_work(repeats.cost());
        grant_repeats(repeats);
      }
    }
  }

  void grant_repeats(Repeats& repeats) {
    const auto goes_on = [&](const Repeats::Repeat& repeat) {
      admission_.recount();
      std::size_t first_agent = repeat.job->recipient->search_agent;
      return try_to_place(*repeat.job, first_agent) && placement_.front().agent == repeat.portion.agent &&
             placement_.front().resources == repeat.portion.resources;
    };
    for (const auto& [job, portion, outlasted] : repeats.next_grants(drafts_.grants_left(), goes_on)) {
      placement_ = {portion};
      grant(*job, portion.count);
    }
    admission_.recount();
  }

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

  Duration horizon_now() {
    const Reservation* const reservation = plan_.reservation(stage_);
    return reservation == nullptr ? Duration::min() : reservation->horizon();
  }

  bool holds_for_job_before(const Job* next, IndexedQueue& queue, const ShareLeaf& leaf) {
    if (stage_ != Stage::fair_share || !holds_.is_open_to(leaf)) {
      return false;
    }
    plan_.reservation(stage_);  // which must not see the hold
    return holds_.hold_for_job_before(next, queue, leaf);
  }

  // The role's turn goes to its highest priority that fits, and within that to its lowest share.
  bool serve_by_priority(PodIndexes::RoleQueues& levels, Repeats& repeats) {
    for (auto& [priority, queues] : levels) {
      std::vector<const Recipient*> recipients;
      std::ranges::copy_if(queues | std::views::keys, std::back_inserter(recipients), &Recipient::wants_offers);
      std::ranges::sort(recipients, {}, [&](const Recipient* each) {
        const ShareNode& node = *each->leaf->node;
        return std::tie(node.share, node.sorted_grants, each->user, each->framework->id());
      });
      for (const Recipient* recipient : recipients) {
        IndexedQueue& queue = queues.at(recipient);
        Job* job = next_that_fits(queue);
        job = holds_for_job_before(job, queue, *recipient->leaf) ? next_that_fits(queue) : job;
        if (job != nullptr) {
          grant(*job);
          repeats.note(*job, placement_, plan_.reservation_outlasted_by(*job, stage_), false);
          return true;
        }
      }
    }
    return false;
  }

  Job* next_that_fits(IndexedQueue& queue) {
    const auto [from, is_new] = searched_.try_emplace(&queue);
    const IndexedQueue::Search search{from->second, drafts_.is_traced(), !is_new, &admission_.free()};
    Job* const job = queue.oldest_that(
        search, [&] { return horizon_now(); },
        [&](Job& next) {
          std::size_t first_agent = 0;
          return try_job(next, first_agent);
        });
    from->second = job == nullptr ? QueuePlace{never} : job->place;
    return job;
  }

  // Grants the oldest job of the leaf that fits, if there is one.
  bool serve(ShareLeaf& leaf, const ShareOrder& order, Repeats& repeats) {
    if (stage_ == Stage::guarantee && Quota::claim(leaf.quota).empty()) {
      return false;
    }
    if (const auto role = books_.pods.by_role_and_priority.find(leaf.role);
        role != books_.pods.by_role_and_priority.end() && role->second.size() > 1) {
      return serve_by_priority(role->second, repeats);
    }
    const auto horizon = [&] { return horizon_now(); };
    const auto test = [&](Job& job, std::size_t& first_agent) { return try_job(job, first_agent); };
    Job* oldest = nullptr;
    for (Recipient* member : leaf.members) {
      const IndexedQueue::Search search{.tries_every_job = drafts_.is_traced(), .room = &admission_.free()};
      Job* const job = member->wants_offers ? order.oldest_that(*member, search, horizon, test) : nullptr;
      if (job != nullptr && (oldest == nullptr || job->place < oldest->place)) {
        oldest = job;
        chosen_.swap(placement_);
      }
    }
    if (std::ranges::any_of(leaf.members,
                            [&](Recipient* member) { return holds_for_job_before(oldest, member->waiting, leaf); })) {
      return serve(leaf, order, repeats);
    }
    if (oldest == nullptr) {
      return false;
    }
    placement_.swap(chosen_);
    grant(*oldest);
    const auto is_no_rival = [&](const Recipient* member) {
      return member == oldest->recipient || order.is_done_with(*member);
    };
    repeats.note(*oldest, placement_, plan_.reservation_outlasted_by(*oldest, stage_),
                 oldest->declared.pod == nullptr && !books_.policy.holds_nodes &&
                     std::ranges::all_of(leaf.members, is_no_rival));
    return true;
  }

  Trial try_job(Job& job, std::size_t& first_agent) {
    if (&job == plan_.reserved_job() || job.next_tasks() == 0 || !leads_its_group(books_, job)) {
      return Trial::fails_alone;
    }
    if (try_to_place(job, first_agent)) {
      return Trial::passes;
    }
    if (drafts_.is_traced()) {
      trace_waiting(job);
    }
    return books_.pods.group_of(job) == nullptr ? Trial::fails : Trial::fails_alone;
  }

  // Fills `placement_`.
  bool try_to_place(Job& job, std::size_t& first_agent) {
    TaskCount spent = 0;
    return books_.pods.group_of(job) == nullptr ? try_to_place_alone(job, first_agent, spent) : try_to_place_group(job);
  }

  bool try_to_place_group(Job& leader) {
    if (!admission_.free_total_covers(leader)) {
      return false;
    }
    plan_.reservation(stage_);  // which must not see the trial
    GroupTrial trial(books_);
    Placement all;
    TaskCount spent = 0;
    for (Job* member : members_with(books_, leader)) {
      if (std::size_t first_agent = 0; !try_to_place_alone(*member, first_agent, spent)) {
        return false;
      }
      Portion& portion = all.emplace_back(std::move(placement_.front()));
      portion.member = member;
      trial.hold(*member, *portion.agent, portion.resources);
    }
    placement_ = std::move(all);
    return true;
  }

  // `spent` is how much of the reservation's surplus the job's group has taken so far.
  bool try_to_place_alone(const Job& job, std::size_t& first_agent, TaskCount& spent) {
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
    FirstFit first_fit(books_, drafts_, job, fit, *std::move(allowance), reservation);
    const TaskCount surplus = first_fit.surplus() = std::max<TaskCount>(first_fit.surplus() - spent, 0);
    const bool fits = first_fit.place(first_agent, placement_);
    spent += surplus - first_fit.surplus();
    return fits;
  }

  // Of `placement_`, which stands for this many turns.
  void grant(Job& first, TaskCount turns = 1) {
    const Stage stage = stage_ == Stage::fair_share && plan_.reserved_job() != nullptr ? Stage::backfill : stage_;
    for (const auto& [agent, count, resources, width, member] : placement_) {
      Job& job = member == nullptr ? first : *member;
      Recipient& recipient = *job.recipient;
      const bool outlasts = plan_.reservation_outlasted_by(job, stage_) != nullptr;
      if (drafts_.is_traced()) {
        drafts_.trace(recipient, {.stage = stage,
                                  .agent = agent->id,
                                  .resources = resources,
                                  .bound = Bound::task,
                                  .job = job.declared.job});
      }
      books_.cluster.narrow(*agent, width);
      plan_.note_grant(*agent, resources, outlasts);
      if (!launches_) {
        const Grant grant{resources, Bound::task, turns};
        books_.earmark(drafts_.add(drafts_.find(recipient, *agent), recipient, *agent, grant, stage), job, count);
      }
    }
    if (launches_) {
      add_to_launch(first);
    }
    drafts_.count_grant(*first.recipient->leaf, turns);
    admission_.recount();
  }

  void add_to_launch(Job& job) {
    if (job.offered == 0) {
      job.launch = books_.launches.size();
      books_.launches.push_back({&job});
    }
    Spread& spread = books_.launches[job.launch].spread;
    TaskCount tasks = 0;
    for (const auto& [agent, count, resources, width, member] : placement_) {
      books_.cluster.hold(*agent, resources);
      tasks += count * static_cast<TaskCount>(width);
      if (!spread.empty() && spread.back().first == agent && spread.back().width == width) {
        spread.back().on_each += count;
      } else {
        spread.push_back({agent, width, count});
      }
    }
    const Resources total = job.shape * tasks;
    books_.quota.consume(job.recipient->leaf->quota, total);
    books_.tree.hold(*job.recipient->leaf, total);
    job.offered += tasks;
  }

  Verdict why_waiting(const Job& job, const TaskFit& fit) {
    const QuotaAccount* const account = job.recipient->leaf->quota;
    if (!Quota::room_under_limits(account).admits(fit.next_need())) {
      return Verdict::limit;
    }
    TaskCount slots = 0;
    const Suitability suitability(books_, job);
    books_.cluster.for_each(Cluster::Having::anything, [&](const Agent& agent) {
      slots += suitability.has_free_ports(agent) ? std::min(fit.slots(agent.free), suitability.most_on(agent)) : 0;
    });
    if (slots < like_tasks_together(books_, job)) {
      return holds_.has_room_for(job) ? Verdict::would_delay : Verdict::no_room;
    }
    if (!books_.quota.allowance(account, books_.cluster.pool()).admits(fit.next_need())) {
      return Verdict::headroom;
    }
    if (stage_ == Stage::guarantee) {
      return Verdict::no_claim;
    }
    if (plan_.reservation_outlasted_by(job, stage_) != nullptr || !books_.pods.claimed_agents.empty()) {
      return Verdict::would_delay;
    }
    if (books_.pods.group_of(job) != nullptr) {
      return Verdict::no_room;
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
  bool launches_;
  Admission admission_;
  Plan plan_;
  NodeHolds holds_{books_, admission_};
  std::map<const IndexedQueue*, QueuePlace> searched_;  // of a role's queues by priority, in this stage
  Stage stage_ = Stage::reservation;
  Placement placement_;
  Placement chosen_;
};

}  // namespace

void schedule_tasks(Books& books, Drafts& drafts) { TaskScheduler(books, drafts, /*launches=*/false).run(); }

void launch_tasks(Books& books) {
  Drafts none(books, nullptr);
  TaskScheduler(books, none, /*launches=*/true).run();
}

}  // namespace fairledger::internal
