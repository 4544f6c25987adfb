#include "allocator/internal/task_placer.h"

#include <algorithm>
#include <array>
#include <numeric>

#include "allocator/internal/reservation.h"

namespace fairledger::internal {
namespace {

using Step = ShareTree::Step;

// Tasks of one job on one agent.
struct Portion {
  Agent* agent;
  TaskCount count;
  Resources resources;
};
using Placement = std::vector<Portion>;

class TaskPlacer {
 public:
  TaskPlacer(Books& books, Drafts& drafts) : books_(books), drafts_(drafts), free_(books.cluster.free_by_name()) {}

  // Jobs that have waited long start first, oldest first, until one does not fit. That one gets the reservation.
  void start_overdue_jobs() {
    stage_ = Stage::reservation;
    for (const auto& [place, job] : books_.unstarted) {
      if (place.submitted + books_.policy.offers.reserve_after > books_.now) {
        return;
      }
      if (!may_reserve(*job)) {
        continue;
      }
      std::size_t first_agent = 0;
      if (place_job(*job, first_agent)) {
        grant(*job);
      } else if (!books_.tasks.empty() || !books_.offers.empty()) {
        reserved_ = job;
        if (drafts_.is_traced()) {
          drafts_.trace(*job->recipient, {.stage = stage_,
                                          .verdict = Verdict::reserved,
                                          .resources = job->shape * job->next_tasks(),
                                          .job = job->declared.job,
                                          .reserved_for = Reservation(books_, *job).time()});
        }
        return;
      }
    }
  }

  void run_stage(Stage stage) {
    stage_ = stage;
    books_.tree.begin_stage();
    pass_ = books_.tree.begin_turn();
    for (bool granted = true; granted && !free_.empty();) {
      books_.tree.sort(books_.cluster.size());
      granted = books_.tree.walk([&](Seat& seat) { return serve(seat) ? Step::stop : Step::retire; });
    }
  }

 private:
  // A job that its own limit holds back, or whose framework is refusing offers, would only keep the cluster idle.
  bool may_reserve(Job& job) const {
    const Recipient& recipient = *job.recipient;
    if (job.offered > 0 || !recipient.wants_offers || !recipient.filters.empty() || !can_ever_start(books_, job)) {
      return false;
    }
    const Ceiling room = Quota::room_under_limits(recipient.seat->quota);
    return room.empty() || room.admits(need_of(job, TaskFit(job, true)) - reserved_for(recipient));
  }

  // All that is free in reservations that the recipient may use, by name.
  Resources reserved_for(const Recipient& recipient) const {
    Resources reserved;
    const bool any = free_ != books_.cluster.pool();
    for (std::size_t position = 0; const Agent* agent = any ? next_agent(Cluster::Having::anything, position) : nullptr;
         ++position) {
      const Resources usable = agent->free.usable_by(recipient.role, recipient.framework->declared.revocable);
      reserved += (usable - usable.plain_part()).by_name();
    }
    return reserved;
  }

  Agent* next_agent(Cluster::Having having, std::size_t& position) const {
    return books_.cluster.next(having, position);
  }

  static Resources need_of(const Job& job, const TaskFit& fit) { return with_units({}, fit.shape(), job.next_tasks()); }

  // Grants the oldest job of the seat that fits. One that does not will not later in this stage either.
  bool serve(Seat& seat) {
    if (stage_ == Stage::guarantee && Quota::claim(seat.quota).empty()) {
      return false;
    }
    Job* oldest = nullptr;
    Placement chosen;
    for (Recipient* member : seat.members) {
      Job* const job = member->wants_offers ? first_that_fits(*member) : nullptr;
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

  Job* first_that_fits(Recipient& recipient) {
    auto next = recipient.waiting.begin();
    if (std::exchange(recipient.search_pass, pass_) == pass_) {
      next = recipient.waiting.lower_bound(recipient.search_from);
    } else {
      recipient.search_agent = 0;
    }
    for (; next != recipient.waiting.end(); ++next, recipient.search_agent = 0) {
      if (next->second != reserved_ && might_fit(*next->second) && place_job(*next->second, recipient.search_agent)) {
        recipient.search_from = next->first;
        return next->second;
      }
      if (drafts_.is_traced() && next->second != reserved_ && next->second->next_tasks() > 0) {
        trace_waiting(*next->second);
      }
    }
    recipient.search_from = {never};
    return nullptr;
  }

  void trace_waiting(const Job& job) {
    const TaskFit fit(job, /*in_units=*/true);
    const Resources need = need_of(job, fit);
    const QuotaAccount* const account = job.recipient->seat->quota;
    TaskCount slots = 0;
    for (std::size_t position = 0; const Agent* agent = next_agent(Cluster::Having::anything, position); ++position) {
      slots += fit.slots(agent->free);
    }
    const std::array<std::pair<bool, Verdict>, 7> reasons{
        {{!Quota::room_under_limits(account).admits(need), Verdict::limit},
         {slots < job.next_tasks(), Verdict::no_room},
         {!books_.quota.allowance(account, books_.cluster.pool()).admits(need), Verdict::headroom},
         {stage_ == Stage::guarantee, Verdict::no_claim},
         {slots >= job.next_tasks() && reservation_in_the_way(job) != nullptr, Verdict::would_delay},
         {!job.recipient->filters.empty(), Verdict::filter},
         {true, Verdict::max_per_cycle}}};
    const Verdict verdict = std::ranges::find_if(reasons, [](const auto& reason) { return reason.first; })->second;
    drafts_.trace(*job.recipient, {.stage = stage_, .verdict = verdict, .resources = need, .job = job.declared.job});
  }

  // The quick test that most of a long queue fails.
  bool might_fit(const Job& job) const {
    const TaskCount tasks = job.next_tasks();
    return tasks > 0 &&
           std::ranges::all_of(job.shape, [&](const Resource& one) { return one.amount * tasks <= free_[one.kind]; });
  }

  // What quota lets the job take. The guarantee stage takes only jobs that lie within what is unmet.
  std::optional<Ceiling> allowance_of(const Job& job, const TaskFit& fit) const {
    if (!books_.quota.in_force()) {
      return Ceiling();
    }
    const QuotaAccount* const account = job.recipient->seat->quota;
    if (stage_ == Stage::guarantee) {
      const Resources claim = Quota::claim(account);
      const Resources need = need_of(job, fit);
      const auto exceeds = [&](const Resource& r) {
        return r.amount > claim[r.kind] && Quota::guarantees(account, r.kind);
      };
      if (min(need, claim).empty() || std::ranges::any_of(need, exceeds)) {
        return std::nullopt;
      }
    }
    Ceiling allowance = books_.quota.allowance(account, books_.cluster.pool());
    const bool hopeless = free_ == books_.cluster.pool() && !allowance.admits(need_of(job, fit));
    return hopeless ? std::nullopt : std::optional(std::move(allowance));
  }

  // The reservation, if the job would still be running at its time. Headroom is never the reserved job's to take, so
  // the guarantee stage need not mind it.
  Reservation* reservation_in_the_way(const Job& job) {
    if (reserved_ == nullptr || stage_ != Stage::fair_share) {
      return nullptr;
    }
    if (!reservation_) {
      reservation_.emplace(books_, *reserved_);
    }
    return reservation_->is_over_in_time(job) ? nullptr : &*reservation_;
  }

  // What is left to use up while one job is placed.
  struct Budget {
    TaskCount missing;
    Ceiling allowance;
    std::int64_t agents;
    const Reservation* reservation;
    TaskCount surplus;
  };

  // Fills `placement_`, first fit from the agent at `first_agent`, which moves up to the first agent that has room.
  bool place_job(const Job& job, std::size_t& first_agent) {
    const TaskFit fit(job, /*in_units=*/true);
    std::optional<Ceiling> allowance = might_fit(job) ? allowance_of(job, fit) : std::nullopt;
    if (!allowance) {
      return false;
    }
    const Reservation* const reservation = reservation_in_the_way(job);
    if (reservation != nullptr && reservation->rules_out(fit.shape(), job.next_tasks())) {
      return false;
    }
    Budget budget{job.next_tasks(), *std::move(allowance), drafts_.agents_left(*job.recipient->framework), reservation,
                  reservation == nullptr ? 0 : reservation->surplus()};
    const auto having = fit.shape()[Kind::cpus()].is_zero() ? Cluster::Having::anything : Cluster::Having::cpus;
    placement_.clear();
    if (budget.missing > budget.agents && budget.missing > 1) {
      for (Agent* agent : roomiest_first(fit, having)) {
        fill(*agent, job, fit, budget);
      }
      return budget.missing == 0;
    }
    for (std::size_t position = first_agent; Agent* agent = budget.missing > 0 ? next_agent(having, position) : nullptr;
         ++position) {
      first_agent = placement_.empty() ? position : first_agent;
      fill(*agent, job, fit, budget);
    }
    return budget.missing == 0;
  }

  // For a gang that `offers.max_per_cycle` lets have only a few agents.
  std::vector<Agent*> roomiest_first(const TaskFit& fit, Cluster::Having having) const {
    std::vector<Agent*> agents;
    for (std::size_t position = 0; Agent* agent = next_agent(having, position); ++position) {
      agents.push_back(agent);
    }
    std::ranges::stable_sort(agents, std::greater(), [&](const Agent* agent) { return fit.slots(agent->free); });
    return agents;
  }

  // Puts as many of the missing tasks on the agent as every rule allows.
  void fill(Agent& agent, const Job& job, const TaskFit& fit, Budget& budget) {
    const Recipient& recipient = *job.recipient;
    const bool is_new_agent = !drafts_.has_agent(*recipient.framework, agent);
    TaskCount count =
        is_new_agent && budget.agents == 0 ? 0 : std::min(budget.missing, fit.slots(agent.free, budget.allowance));
    const auto cost_of = [&](TaskCount tasks) {
      return budget.reservation->cost(agent, fit.take(agent.free, budget.allowance, tasks));
    };
    TaskCount cost = count > 0 && budget.reservation != nullptr ? cost_of(count) : 0;
    if (cost > budget.surplus) {
      TaskCount too_many = std::exchange(count, 0);
      while (too_many - count > 1) {
        const TaskCount middle = std::midpoint(count, too_many);
        (cost_of(middle) > budget.surplus ? too_many : count) = middle;
      }
      cost = count > 0 ? cost_of(count) : 0;
    }
    if (count == 0) {
      return;
    }
    Resources resources = fit.take(agent.free, budget.allowance, count);
    if (Filters::cover(recipient, agent, resources) && drafts_.find(recipient, agent) == nullptr) {
      return;
    }
    budget.surplus -= cost;
    budget.missing -= count;
    budget.agents -= is_new_agent ? 1 : 0;
    budget.allowance.spend(resources);
    placement_.push_back({&agent, count, std::move(resources)});
  }

  void grant(Job& job) {
    Recipient& recipient = *job.recipient;
    Reservation* const in_the_way = reservation_in_the_way(job);
    const Stage stage = stage_ == Stage::fair_share && reserved_ != nullptr ? Stage::backfill : stage_;
    for (auto& [agent, count, resources] : placement_) {
      if (drafts_.is_traced()) {
        drafts_.trace(recipient, {.stage = stage,
                                  .agent = agent->id,
                                  .resources = resources,
                                  .bound = Bound::task,
                                  .job = job.declared.job});
      }
      if (reservation_) {
        reservation_->note_grant(*agent, resources, /*outlasts=*/in_the_way != nullptr);
      }
      OpenOffer* const draft = drafts_.find(recipient, *agent);
      Books::earmark(drafts_.add(draft, recipient, *agent, {std::move(resources), Bound::task}, stage), job, count);
    }
    drafts_.count_grant(*recipient.seat);
    free_ = books_.cluster.free_by_name();
  }

  Books& books_;
  Drafts& drafts_;
  Resources free_;
  Stage stage_ = Stage::reservation;
  std::uint64_t pass_ = 0;
  const Job* reserved_ = nullptr;
  std::optional<Reservation> reservation_;  // worked out only once some other job could start
  Placement placement_;
};

}  // namespace

void place_tasks(Books& books, Drafts& drafts) {
  TaskPlacer placer(books, drafts);
  placer.start_overdue_jobs();
  if (!books.quota.needed().empty()) {
    placer.run_stage(Stage::guarantee);
  }
  placer.run_stage(Stage::fair_share);
}

}  // namespace fairledger::internal
