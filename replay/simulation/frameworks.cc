// Who the modelled frameworks are, and what work they have. How they answer offers is in answering.cc.
#include "replay/simulation/frameworks.h"

#include <algorithm>

namespace fairledger::model {

Frameworks::Frameworks(Engine& engine, const Demand& demand, std::uint64_t nudge)
    : engine_(engine),
      demand_(demand),
      workload_(engine, demand, nudge, [this](LiveJob& job) { on_job_changed(job); }) {}

void Frameworks::apply_config_change(const Event& event) {
  if (const auto* const added = std::get_if<FrameworkAdded>(&event)) {
    Framework& member = members_[added->framework];
    member.recorded = *added;
    member.is_leaving = false;
    if (member.is_present) {
      update_roles(member, {});
    } else {
      join(member);
    }
  } else if (const auto* const updated = std::get_if<FrameworkUpdated>(&event)) {
    members_.at(updated->framework).recorded.roles = updated->roles;
    changing_.insert(updated->framework);
  } else if (const auto* const removed = std::get_if<FrameworkRemoved>(&event)) {
    members_.at(removed->framework).is_leaving = true;
    changing_.insert(removed->framework);
  } else {
    config_changed_ = true;
    policy_changed_ |= std::holds_alternative<PolicyChanged>(event);
    const std::vector<TaskId> dropped = apply(event).dropped;
    dropped_.insert(dropped.begin(), dropped.end());
    std::ranges::copy(workload_.lose(dropped), std::back_inserter(lost_jobs_));
  }
}

void Frameworks::end_ongoing(const AllocatorState::Task& task) {
  if (!dropped_.contains(task.group.task)) {
    apply(TaskEnded{task.group.task});
  }
  std::map<RoleId, Subscription>& subscriptions = members_.at(task.framework).subscriptions;
  if (const auto subscription = subscriptions.find(task.role); subscription != subscriptions.end()) {
    mark_for_review(subscription->second);
  }
}

void Frameworks::adopt(const FrameworkAdded& framework) {
  Framework& member = members_[framework.framework];
  member.recorded = framework;
  member.is_present = true;
  for (const RoleId& role : framework.roles) {
    add_subscription(member, role);
  }
}

void Frameworks::join(Framework& member) {
  apply(member.recorded);
  adopt(member.recorded);
}

void Frameworks::add_subscription(Framework& member, const RoleId& role) {
  const bool greedy = member.recorded.behavior == Behavior::greedy;
  mark_for_review(
      member.subscriptions.try_emplace(role, Subscription{member.recorded.framework, role, greedy}).first->second);
}

// It has the roles of the record, those in which it still has work, and `needed`.
void Frameworks::update_roles(Framework& member, const RoleId& needed) {
  std::set<RoleId> roles(member.recorded.roles.begin(), member.recorded.roles.end());
  const std::size_t recorded = roles.size();
  for (const auto& [role, subscription] : member.subscriptions) {
    if (subscription.live_jobs > 0 || subscription.to_review) {
      roles.insert(role);
    }
  }
  if (!needed.empty()) {
    roles.insert(needed);
  }
  if (!std::ranges::equal(roles, member.subscriptions, {}, {}, [](const auto& entry) { return entry.first; })) {
    apply(FrameworkUpdated{member.recorded.framework, {roles.begin(), roles.end()}});
    std::erase_if(member.subscriptions, [&](const auto& entry) { return !roles.contains(entry.first); });
    for (const RoleId& role : roles) {
      if (!member.subscriptions.contains(role)) {
        add_subscription(member, role);
      }
    }
  }
  if (roles.size() != recorded) {
    changing_.insert(member.recorded.framework);
  }
}

void Frameworks::mark_for_review(Subscription& subscription) {
  if (!subscription.to_review) {
    subscription.to_review = true;
    to_review_.push_back(&subscription);
  }
}

void Frameworks::submit(std::size_t index, bool gang) {
  JobSubmitted declared = demand_.jobs[index].as_submitted();
  declared.gang = gang;
  Framework& member = members_.at(declared.framework);
  if (!member.is_present) {  // a nudge has put the job off until after its framework left
    join(member);
    changing_.insert(declared.framework);
  }
  if (!member.subscriptions.contains(declared.role)) {
    update_roles(member, declared.role);
  }
  apply(declared);
  adopt_job(index, gang);
}

void Frameworks::follow_preemptions(const Effects& effects) {
  dropped_.insert(effects.dropped.begin(), effects.dropped.end());
  for (const Preemption& preemption : effects.preempted) {
    LiveJob* const job = workload_.find(preemption.job);
    if (job == nullptr) {
      preempted_ongoing_.emplace(preemption.job, engine_.now);
      continue;
    }
    if (preemption.resubmit_at) {
      resubmissions_.emplace(*preemption.resubmit_at + workload_.pause_after_eviction(*job, preemption.by),
                             preemption.job);
    }
    workload_.preempt(*job, preemption.resubmit_at);
  }
}

void Frameworks::resubmit_due_jobs() {
  while (next_resubmission() <= engine_.now) {
    if (LiveJob* const job = workload_.find(resubmissions_.extract(resubmissions_.begin()).mapped())) {
      JobSubmitted declared = job->row->as_submitted();
      declared.gang = job->gang;
      if (job->row->spec->is_kueues()) {
        PodTerms terms = *declared.pod;
        terms.first_queued = terms.first_queued.value_or(job->row->release());
        declared.pod = std::make_shared<const PodTerms>(std::move(terms));
      }
      apply(declared);
      job->is_submitted = true;
      enqueue(*job);
    }
  }
}

void Frameworks::adopt_job(std::size_t index, bool gang) {
  LiveJob& job = workload_.arrive(index, gang);
  Framework& member = members_.at(job.row->spec->declared.framework);
  if (!member.subscriptions.contains(job.row->spec->declared.role)) {
    update_roles(member, job.row->spec->declared.role);
  }
  Subscription& subscription = member.subscriptions.at(job.row->spec->declared.role);
  ++subscription.live_jobs;
  job.recipient = &recipient_of(subscription, job.row->spec->user);
  enqueue(job);
}

void Frameworks::adopt_offers(const std::vector<AllocatorState::OpenOffer>& offers) {
  Cycle cycle;
  std::ranges::transform(offers, std::back_inserter(cycle.offers), &AllocatorState::OpenOffer::offer);
  follow_config_change();
  choose_hoarder();
  answer(cycle);
}

Recipient& Frameworks::recipient_of(Subscription& subscription, const UserId& user) const {
  const UserId key = by_user_ ? user : UserId();
  return subscription.recipients.try_emplace(key, Recipient{&subscription, key}).first->second;
}

// Puts a waiting job in its recipient's queue, unless it can never start.
void Frameworks::enqueue(LiveJob& job) {
  if (waiting_) {
    waiting_->emplace_hint(waiting_->end(), job.age, &job);
  }
  Subscription& subscription = *job.recipient->subscription;
  job.startable = engine_.allocator().can_ever_start(job.id());
  if (job.startable && job.recipient->queue.emplace(job.age, &job).second) {
    ++subscription.queued_jobs;
    ++queued_jobs_;
    subscription.has_new_work = true;
    mark_for_review(subscription);
    if (job.gang) {
      gangs_.emplace(job.age, &job);
    }
  } else if (!job.startable) {
    dequeue(job);
  }
}

void Frameworks::dequeue(LiveJob& job) {
  if (waiting_ && job.waiting == 0) {
    waiting_->erase(job.age);
  }
  if (job.recipient->queue.erase(job.age) != 0) {
    --job.recipient->subscription->queued_jobs;
    --queued_jobs_;
    gangs_.erase(job.age);
    mark_for_review(*job.recipient->subscription);
  }
  if (&job == hoarder_) {
    hoarder_ = nullptr;
    if (!job.recipient->subscription->greedy) {
      release(*job.recipient);
    }
  }
}

void Frameworks::on_job_changed(LiveJob& job) {
  if (job.waiting == 0) {
    dequeue(job);
    Subscription& subscription = *job.recipient->subscription;
    if (job.running == 0) {
      --subscription.live_jobs;
      if (subscription.greedy) {
        mark_for_review(subscription);
      }
    }
  }
}

// After a change of agents or policy, other jobs may be able to start, and offers may be made out otherwise.
void Frameworks::follow_config_change() {
  const Policy& policy = engine_.allocator().policy();
  task_mode_ = policy.offers.chunk.mode == Chunk::Mode::task;
  const bool has_other_recipients =
      std::exchange(by_user_, policy.has_level(Level::user)) != policy.has_level(Level::user);
  if (std::exchange(policy_changed_, false)) {
    for (auto& [id, member] : members_) {
      for (auto& [role, subscription] : member.subscriptions) {
        subscription.has_new_work = true;
        mark_for_review(subscription);
        for (auto& [user, recipient] : subscription.recipients) {
          if (task_mode_) {
            release(recipient);
          }
        }
      }
    }
  }
  const auto follow = [&](LiveJob& job) {
    if (!waiting_) {
      waiting_.emplace();
    }
    if (Recipient& recipient = recipient_of(*job.recipient->subscription, job.row->spec->user);
        &recipient != job.recipient) {
      dequeue(job);
      job.recipient = &recipient;
    }
    if (job.waiting > 0 && job.is_submitted) {
      enqueue(job);
    }
  };
  if (has_other_recipients || !waiting_) {
    workload_.for_each(follow);
  } else {
    std::vector<LiveJob*> jobs;
    std::ranges::transform(*waiting_, std::back_inserter(jobs), [](const auto& entry) { return entry.second; });
    std::ranges::for_each(jobs, [&](LiveJob* job) { follow(*job); });
  }
}

// Only the oldest waiting gang hoards, so that no two hold part of what the other needs.
void Frameworks::choose_hoarder() {
  const LiveJob* const oldest = gangs_.empty() || task_mode_ ? nullptr : gangs_.begin()->second;
  if (oldest == hoarder_) {
    return;
  }
  if (hoarder_ != nullptr && !hoarder_->recipient->subscription->greedy) {
    release(*hoarder_->recipient);
  }
  hoarder_ = oldest;

  if (oldest != nullptr) {
    oldest->recipient->subscription->has_new_work = true;
    mark_for_review(*oldest->recipient->subscription);
  }
}

void Frameworks::review(Subscription& subscription) {
  subscription.to_review = false;
  const bool has_new_work = std::exchange(subscription.has_new_work, false);
  if (subscription.queued_jobs > 0) {
    if (subscription.suppressed || (has_new_work && subscription.has_filters)) {
      apply(Revive{subscription.framework, subscription.role});
      subscription.suppressed = subscription.has_filters = false;
    }
    return;
  }
  const auto goes_on = [&](const OngoingTask& ongoing) {
    return ongoing.end > engine_.now && ongoing.task.framework == subscription.framework &&
           ongoing.task.role == subscription.role;
  };
  bool is_running = subscription.greedy && std::ranges::any_of(demand_.ongoing, goes_on);
  if (subscription.greedy && subscription.live_jobs > 0) {
    workload_.for_each(
        [&](const LiveJob& job) { is_running |= job.recipient->subscription == &subscription && job.running > 0; });
  }
  if (!is_running && !subscription.suppressed) {
    subscription.suppressed = true;
    for (auto& [user, recipient] : subscription.recipients) {
      release(recipient);
    }
    apply(Suppress{subscription.framework, subscription.role});
  }
}

void Frameworks::settle() {
  if (std::exchange(config_changed_, false)) {
    follow_config_change();
  }
  choose_hoarder();
  const auto review_marked = [&] {
    for (Subscription* subscription : std::exchange(to_review_, {})) {
      review(*subscription);
    }
  };
  review_marked();
  for (const FrameworkId& id : std::exchange(changing_, {})) {
    Framework& member = members_.at(id);
    const bool is_done =
        std::ranges::all_of(member.subscriptions, [](const auto& entry) { return entry.second.live_jobs == 0; });
    const auto still_runs = [&](const OngoingTask& task) {
      return task.task.framework == id && task.end > engine_.now;
    };
    if (member.is_leaving && is_done && std::ranges::none_of(demand_.ongoing, still_runs)) {
      apply(FrameworkRemoved{id});
      member.subscriptions.clear();
      member.is_present = false;
      continue;
    }
    update_roles(member, {});
    if (member.is_leaving) {
      changing_.insert(id);
    }
  }
  review_marked();
}

}  // namespace fairledger::model
