#include "allocator/queue/slurm/scheduler.h"

#include "allocator/queue/slurm/passes.h"
#include "allocator/site/spelling/reason_text.h"

namespace fairledger::slurm {
namespace {

// Keeps the site in step with the books. An open offer is work there, as if it had been taken.
class SlurmScheduler : public internal::Scheduler {
 public:
  SlurmScheduler(internal::Books& books, const AllocatorState& saved)
      : books_(books), last_backfill_(saved.last_backfill) {
    std::ranges::for_each(books.cluster.agents(), [&](const auto& entry) { note_agent(*entry.second, false); });
    site_.set_policy(books.policy, books.now);
    for (const AllocatorState::Job& job : saved.jobs) {
      if (job.ages_from) {
        site_.accrual().restore(books.jobs.at(job.declared.job).place.serial, *job.ages_from);
      }
    }
    std::ranges::for_each(oldest_first(), [&](internal::Job* job) { note_job(*job); });
    std::ranges::for_each(books.tasks, [&](const auto& entry) { note_task(entry.second, false); });
    std::ranges::for_each(books.offers, [&](const auto& entry) { note_offer(*entry.second, false); });
    std::ranges::for_each(saved.usage, [&](const AllocatorState::Usage& usage) { site_.usage().restore(usage); });
    std::ranges::for_each(saved.spent,
                          [&](const AllocatorState::Usage& spent) { site_.spending().usage.restore(spent); });
  }

  void note_policy_change() final {
    site_.set_policy(books_.policy, books_.now);
    std::ranges::for_each(oldest_first(), [&](const internal::Job* job) { enrol(*job); });
  }

  void note_agent(const internal::Agent& agent, bool goes) final {
    goes ? site_.remove_node(agent.index)
         : site_.set_node(agent.index, agent.id, agent.total, agent.labels, agent.draining);
  }

  void note_job(internal::Job& job) final {
    enrol(job);
    if (job.waiting > 0) {
      waiting_.add(job);
    }
  }

  void note_less_waiting(internal::Job& job) final {
    site_.remove_waiting(job.place.serial, books_.now);
    waiting_.review(job);
  }

  void note_task(const internal::Task& task, bool ends) final {
    end_run_of(&task);
    if (!ends) {
      start_run_of(&task, task.job, *task.agent,
                   {.role = task.recipient->role,
                    .user = task.user,
                    .payer = task.user,
                    .started = task.started,
                    .held = task.held});
    }
  }

  void note_offer(const internal::OpenOffer& offer, bool closes) final {
    end_run_of(&offer);
    if (!closes) {
      start_run_of(&offer, offer.jobs.empty() ? nullptr : offer.jobs.front(), *offer.agent,
                   {.role = offer.offer.role, .started = offer.made, .held = offer.offer.resources});
    }
  }

  void save(AllocatorState& state) final {
    state.usage = site_.usage().saved();
    state.last_backfill = last_backfill_;
    state.spent = site_.spending().usage.saved();
    for (AllocatorState::Job& job : state.jobs) {
      job.ages_from = site_.accrual().ages_from(books_.jobs.at(job.declared.job).place.serial);
    }
  }

  void schedule(internal::Drafts& drafts, Cycle& cycle, std::optional<internal::Launcher> launcher) final {
    const site::BackfillSettings& backfill = site_.rules().backfill;
    const bool backfills =
        backfill.is_on && (books_.now >= last_backfill_ + backfill.interval || books_.now < last_backfill_);
    last_backfill_ = backfills ? books_.now : last_backfill_;
    if (!waiting_.any_can_start() && !drafts.is_traced()) {
      return;
    }
    books_.cluster.begin_cycle(std::nullopt);  // which ranks the nodes
    site_.forget_reservations_over_by(books_.now);
    waiting_.bring_up_to_date();
    Starter starter(books_, site_, waiting_, drafts, cycle, launcher);
    PodGroups groups(starter);
    groups.start_first_claims();
    run_main_pass(starter, groups);
    if (backfills) {
      run_backfill(starter, groups, cycle.planned);
    }
    starter.grants.finish();
  }

  Instant next_deadline() final {
    if (!waiting_.any_can_start()) {
      return never;
    }
    const site::Rules& rules = site_.rules();
    const Instant last = books_.last_cycle_time;
    Instant next = rules.backfill.is_on && last > last_backfill_ ? last_backfill_ + rules.backfill.interval : never;
    next = std::min(next, next_end_of_grace(last));
    // On an empty cluster, a new order lets no more jobs start, but usage that decays may.
    if (!books_.tasks.empty() || rules.has_budgets) {
      next = std::min(next, rules.priority.tick_at(last) + rules.priority.calc_period);
    }
    site_.forget_reservations_over_by(books_.now);
    for (const auto& [reservation, nodes] : site_.reservations()) {
      if (reservation->from >= next) {
        break;
      }
      next = std::min(next, reservation->from > last ? reservation->from : reservation->to);
    }
    return next;
  }

  bool can_ever_start(internal::Job& job) final {
    return std::ranges::any_of(waiting_.classes_of(job), [](const ClassQueue* jobs) { return !jobs->refusal; });
  }

  std::string why_never_starts(internal::Job& job) final {
    const ClassQueue& first = *waiting_.classes_of(job).front();
    return can_ever_start(job) ? "" : to_text(first.refusal, first, site_);
  }

  Priority priority_of(const JobSubmitted& job, const UserId& user, Instant submitted) final {
    JobClass jobs{job, user, site_.rules().partitions_of(job).front(), job.tasks};
    site_.evaluate(jobs, books_.now);
    site_.update_order(books_.now);
    const auto known = books_.jobs.find(job.job);
    const std::optional<Instant> put_off =
        known == books_.jobs.end() ? std::nullopt : site_.accrual().ages_from(known->second.place.serial);
    return site_.priority_of(jobs, put_off.value_or(submitted), books_.now);
  }

  bool is_at_a_limit(internal::Job& job) final {
    return std::ranges::all_of(waiting_.classes_of(job), [&](const ClassQueue* jobs) {
      return jobs->refusal || limit_on(site_, *jobs, books_.now, /*is_new_job=*/true);
    });
  }

 private:
  std::vector<internal::Job*> oldest_first() {
    std::vector<internal::Job*> jobs;
    std::ranges::transform(books_.jobs, std::back_inserter(jobs), [](auto& entry) { return &entry.second; });
    std::ranges::sort(jobs, {}, &internal::Job::place);
    return jobs;
  }

  void enrol(const internal::Job& job) {
    site_.enrol(job.declared, job.user, books_.now);
    if (job.waiting > 0 && !job.started) {
      site_.add_waiting(job.declared, job.user, job.place.serial, books_.now);
    }
  }

  Instant next_end_of_grace(Instant after) {
    Instant next = never;
    for (const Duration grace : site_.rules().graces) {
      for (const auto& [key, jobs] : waiting_.classes()) {
        const auto first = jobs.by_age.lower_bound({after - grace + Duration(1)});
        if (first != jobs.by_age.end() && jobs.terms->may_preempt) {
          next = std::min(next, first->first.submitted + grace);
        }
      }
    }
    return next;
  }

  void start_run_of(const void* holder, const internal::Job* job, const internal::Agent& agent, site::Run run) {
    if (job != nullptr) {
      std::tie(run.job, run.id, run.user) = std::tuple(&job->declared, job->declared.job, job->user);
      run.partition = job->partition.empty() ? job->declared.partition : job->partition;
    }
    run.parts.push_back({agent.index, run.held});
    run.held = run.held.by_name();
    site_.start(runs_.emplace(holder, std::move(run)).first->second, books_.now);
  }

  void end_run_of(const void* holder) {
    if (const auto found = runs_.find(holder); found != runs_.end()) {
      site_.end(found->second, books_.now);
      runs_.erase(found);
    }
  }

  internal::Books& books_;
  site::State site_;
  WaitingJobs waiting_{books_, site_};
  absl::node_hash_map<const void*, site::Run> runs_;  // by their tasks and offers
  Instant last_backfill_;
};

}  // namespace

std::unique_ptr<internal::Scheduler> make_scheduler(internal::Books& books, const AllocatorState& saved) {
  return std::make_unique<SlurmScheduler>(books, saved);
}

}  // namespace fairledger::slurm
