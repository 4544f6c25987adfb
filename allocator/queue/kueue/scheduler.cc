#include "allocator/queue/kueue/scheduler.h"

#include <algorithm>
#include "allocator/queue/kueue/admission.h"
#include "allocator/queue/kueue/pod_placement.h"

namespace fairledger::kueue {
namespace {

using internal::Job;

// A job that names a queue waits for its quota, and then for nodes. Any other waits only for nodes.
class KueueScheduler : public internal::Scheduler {
 public:
  KueueScheduler(internal::Books& books, const AllocatorState& saved)
      : books_(books), admission_(std::make_unique<Admission>(books.policy.kueue)) {
    std::ranges::for_each(books.cluster.agents(), [&](const auto& entry) { note_agent(*entry.second, false); });
    absl::flat_hash_map<JobId, const AllocatorState::Job*> known;
    std::ranges::for_each(saved.jobs, [&](const AllocatorState::Job& job) { known[job.declared.job] = &job; });
    for (auto& [id, job] : books.jobs) {
      const AllocatorState::Job* const state = known[id];
      std::optional<Instant> admitted = state == nullptr ? std::nullopt : state->admitted;
      if (!admitted && job.running + job.offered > 0) {
        admitted = job.place.submitted;
      }
      add(job, admitted, state != nullptr && state->is_inadmissible);
    }
    std::ranges::for_each(books.tasks, [&](const auto& entry) { note_task(entry.second, false); });
    std::ranges::for_each(books.offers, [&](const auto& entry) { note_offer(*entry.second, false); });
  }

  void note_policy_change() final {
    admission_ = std::make_unique<Admission>(books_.policy.kueue);
    for (auto& [job, workload] : workloads_) {
      workload.admitted ? admission_->add_admitted(workload) : admission_->add_pending(workload);
    }
  }

  void note_agent(const internal::Agent& agent, bool goes) final { placement_.note_agent(agent, goes); }
  void note_job(Job& job) final { add(job, std::nullopt, /*is_inadmissible=*/false); }

  void note_less_waiting(Job& job) final {
    if (job.waiting == 0) {
      placement_.remove(job);
    }
    if (job.waiting == 0 && job.running == 0) {
      forget(job);
    }
  }

  void note_task(const internal::Task& task, bool ends) final {
    ends ? placement_.release(&task) : placement_.hold(&task, *task.agent, task.held);
    const auto found = workloads_.find(task.job);
    if (found == workloads_.end()) {
      return;
    }
    Workload& workload = found->second;
    workload.recipient = task.recipient;
    if (ends && task.job->waiting == 0 && task.job->running == task.count) {
      forget(*task.job);
    } else if (!ends && !workload.admitted) {  // another has placed it
      admission_->remove(workload);
      workload.admitted = books_.now;
      admission_->add_admitted(workload);
      wait_for_nodes(workload);
    }
  }

  void note_offer(const internal::OpenOffer& offer, bool closes) final {
    placement_.release(&offer);
    if (!closes) {
      placement_.hold(&offer, *offer.agent, offer.offer.resources);
    }
  }

  void save(AllocatorState& state) final {
    for (AllocatorState::Job& job : state.jobs) {
      if (const auto found = workloads_.find(&books_.jobs.at(job.declared.job)); found != workloads_.end()) {
        job.admitted = found->second.admitted;
        job.is_inadmissible = admission_->is_inadmissible(found->second);
      }
    }
  }

  void schedule(internal::Drafts& drafts, Cycle& cycle, std::optional<internal::Launcher> launcher) final {
    std::vector<Workload*> unplaced_victims;
    const auto evict = [&](Workload& victim, const Workload& by) {
      Job& job = *victim.job;
      placement_.remove(job);
      if (job.running == 0) {  // it has lost nothing but its quota
        job.partition = {};
        unplaced_victims.push_back(&victim);
        return;
      }
      cycle.timeouts.preempted.push_back({job.declared.job, job.declared.framework, by.job->declared.job, books_.now});
      internal::Recipient& recipient = *victim.recipient;
      books_.stop_waiting(job, job.waiting);
      drop_tasks_of(books_, job, recipient, cycle.timeouts);
    };
    admission_->admit(books_.now, evict, [&](Workload& workload) { wait_for_nodes(workload); });
    std::ranges::for_each(unplaced_victims, [&](Workload* victim) { admission_->add_pending(*victim); });
    if (drafts.is_traced()) {
      trace_pending(drafts);
    }
    if (!placement_.is_idle()) {
      books_.cluster.begin_cycle(std::nullopt);
      internal::Grants grants(books_, drafts, launcher);
      placement_.place(grants, drafts);
      grants.finish();
    }
  }

  Instant next_deadline() final { return admission_->is_due() ? books_.now : never; }

  bool can_ever_start(Job& job) final { return why_never_starts(job).empty(); }

  std::string why_never_starts(Job& job) final {
    const auto found = workloads_.find(&job);
    const Quotas& quotas = admission_->quotas();
    constexpr const char* no_nodes = "its pods fit no nodes";
    if (found == workloads_.end() || found->second.like == nullptr) {
      return placement_.fits_empty_nodes(job, constraints_in(job.declared, job.partition, quotas.rules())) ? ""
                                                                                                           : no_nodes;
    }
    const Request& request = found->second.like->request;
    return to_text(request.why_never(), request, quotas);
  }

  Priority priority_of(const JobSubmitted& job, const UserId& /*user*/, Instant /*submitted*/) final {
    return {.total = books_.policy.kueue->priority_of(job.pod_terms())};
  }

  bool is_at_a_limit(Job& job) final {
    const auto found = workloads_.find(&job);
    return found != workloads_.end() && !found->second.admitted;
  }

 private:
  void add(Job& job, std::optional<Instant> admitted, bool is_inadmissible) {
    const PodTerms& pod = job.declared.pod_terms();
    if (pod.queue.empty()) {
      if (job.waiting > 0) {
        placement_.add(job, pod.constraints, job.place.submitted);
      }
      return;
    }
    Workload& workload = workloads_[&job] = {.job = &job, .admitted = admitted};
    if (admitted) {
      admission_->add_admitted(workload);
      wait_for_nodes(workload);
    } else {
      admission_->add_pending(workload, is_inadmissible);
    }
  }

  void wait_for_nodes(const Workload& workload) {
    if (Job& job = *workload.job; job.waiting > 0) {
      placement_.add(job, constraints_in(job.declared, job.partition, *books_.policy.kueue), workload.admitted.value());
    }
  }

  void forget(const Job& job) {
    if (const auto found = workloads_.find(&job); found != workloads_.end()) {
      admission_->remove(found->second);
      workloads_.erase(found);
    }
  }

  void trace_pending(internal::Drafts& drafts) {
    std::map<Rank, const Workload*> pending;
    for (const auto& [job, workload] : workloads_) {
      if (workload.like != nullptr) {
        pending[workload.rank] = &workload;
      }
    }
    for (auto next = pending.begin(); next != pending.end() && drafts.is_traced(); ++next) {
      const Workload& workload = *next->second;
      const Request& request = workload.like->request;
      const Reason reason = request.why_not();
      const Job& job = *workload.job;
      drafts.trace(*job.recipient, {.stage = Stage::priority,
                                    .verdict = reason ? Verdict::limit : Verdict::behind,
                                    .resources = job.shape * job.waiting,
                                    .job = job.declared.job,
                                    .priority = workload.priority(),
                                    .limit = to_text(reason, request, admission_->quotas())});
    }
  }

  internal::Books& books_;
  std::unique_ptr<Admission> admission_;
  PodPlacement placement_{books_};
  absl::node_hash_map<const Job*, Workload> workloads_;
};

}  // namespace

std::unique_ptr<internal::Scheduler> make_scheduler(internal::Books& books, const AllocatorState& saved) {
  return std::make_unique<KueueScheduler>(books, saved);
}

}  // namespace fairledger::kueue
