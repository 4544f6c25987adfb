// How the modelled frameworks answer offers, and keep track of those that they keep.
#include <algorithm>

#include "replay/simulation/frameworks.h"

namespace fairledger::model {
namespace {

// A polite framework declines until it has new work, when it revives.
constexpr Duration until_revived = std::chrono::days(365);

}  // namespace

Effects Frameworks::apply(const Event& event) {
  Effects effects = engine_.apply(event);
  forget(effects);
  return effects;
}

void Frameworks::forget(const Effects& effects) {
  for (const Rescission& rescission : effects.rescinded) {
    if (rescission.reason == Rescission::Reason::taken) {
      taken_.insert(rescission.offer);
    } else if (const auto kept = kept_offers_.find(rescission.offer); kept != kept_offers_.end()) {
      const auto [recipient, agent] = kept->second;
      if (hoarder_ != nullptr && hoarder_->recipient == recipient && !recipient->subscription->greedy) {
        recipient->hoarded -= recipient->kept.at(agent).resources.by_name().count_of(hoarder_->shape);
      }
      forget_kept(*recipient, agent);
    }
  }
}

void Frameworks::forget_kept(Recipient& recipient, const AgentId& agent) {
  if (const auto kept = recipient.kept.extract(agent)) {
    kept_offers_.erase(kept.mapped().offer);
    Resources& total = recipient.subscription->greedy ? kept_by_greedy_ : hoarded_;
    total -= kept.mapped().resources.by_name();
  }
}

void Frameworks::release(Recipient& recipient) {
  recipient.hoarded = 0;
  recipient.size_probe.reset();
  while (!recipient.kept.empty()) {
    send(recipient, {{{recipient.subscription->framework, recipient.subscription->role, recipient.kept.begin()->first,
                       recipient.user}}});
  }
}

// A probe runs only on an idle cluster. It goes to its next phase after each cycle that makes no offer.
void Frameworks::advance_size_probe(bool offers_stopped) {
  if (hoarder_ == nullptr || hoarder_->recipient->subscription->greedy) {
    return;
  }
  Recipient& recipient = *hoarder_->recipient;
  const bool is_idle = workload_.next_end() == never;
  const bool has_stalled = is_idle && offers_stopped;
  if (recipient.size_probe && !is_idle) {
    recipient.size_probe.reset();
  } else if (has_stalled && !recipient.size_probe && recipient.hoarded > 0) {
    release(recipient);
    recipient.size_probe.emplace();
  } else if (has_stalled && recipient.size_probe && !recipient.size_probe->hoarded_before &&
             recipient.size_probe->most > 0) {
    recipient.size_probe->hoarded_before = recipient.hoarded;
  } else if (has_stalled && recipient.size_probe &&
             recipient.size_probe->hoarded_before.value_or(recipient.hoarded) < recipient.hoarded) {
    recipient.size_probe.emplace();
  } else {
    return;
  }
  recipient.subscription->has_new_work = true;
  mark_for_review(*recipient.subscription);
}

void Frameworks::send(Recipient& recipient, Reply reply) {
  Subscription& subscription = *recipient.subscription;
  Answer& answer = reply.accept.answer;
  // A framework that is about to suppress needs no filter.
  const bool refuses = !reply.left.empty() && subscription.queued_jobs > 0;
  answer.refuse_for = refuses ? until_revived : Duration::zero();
  subscription.has_filters |= refuses;
  const AgentId agent = answer.agent;
  const Resources keep = answer.keep;
  forget_kept(recipient, agent);
  const Effects effects =
      reply.accept.tasks.empty() ? apply(Decline{std::move(answer)}) : apply(std::move(reply.accept));
  if (effects.kept) {
    recipient.kept[agent] = {*effects.kept, keep};
    kept_offers_[*effects.kept] = {&recipient, agent};
    Resources& total = subscription.greedy ? kept_by_greedy_ : hoarded_;
    total += keep.by_name();
  }
}

// In task mode an offer is cut for certain jobs. Launching older ones instead would undo the backfill.
void Frameworks::launch_as_cut(const Offer& offer) {
  Event event = Accept{{offer.frameworks.front(), offer.role, offer.agent, offer.user, Duration::zero()}};
  // Slurm's and Kueue's schedulers make an offer for each job, so a framework may have several on one agent.
  const bool is_for_one_job = engine_.allocator().policy().models_a_scheduler();
  if (is_for_one_job) {
    std::get<Accept>(event).answer.offers = {offer.id};
  }
  Resources pool = offer.resources;
  for (const JobTasks& tasks : offer.jobs) {
    LiveJob& job = *workload_.find(tasks.job);
    if (is_for_one_job) {
      workload_.launch_on_all(job, tasks, pool, std::get<Accept>(event));
    } else {
      workload_.launch(job, tasks.count, pool, std::get<Accept>(event));
    }
    if (job.waiting == 0) {
      dequeue(job);
    }
  }
  engine_.apply(event);
}

void Frameworks::launch_by_node() {
  follow_preemptions(engine_.launch_by_node([&](const JobTasks& tasks, const Resources& given, Accept& accept) {
    LiveJob& job = *workload_.find(tasks.job);
    workload_.launch_on_all(job, tasks, given, accept);
    if (job.waiting == 0) {
      dequeue(job);
    }
  }));
}

void Frameworks::launch_directly() {
  engine_.launch([&](const JobId& id, TaskCount count) {
    LiveJob& job = *workload_.find(id);
    TaskId task = workload_.start_group(job, count);
    if (job.waiting == 0) {
      dequeue(job);
    }
    return task;
  });
}

void Frameworks::answer(Recipient& recipient, std::vector<const Offer*> offers) {
  std::erase_if(offers, [&](const Offer* offer) { return taken_.contains(offer->id); });
  const Resources unit = engine_.allocator().policy().unit_of(recipient.subscription->role);
  const TaskCount hoarded = recipient.hoarded;
  std::vector<Reply> replies = plan_replies(recipient, offers, hoarder_, engine_.allocator(), workload_);
  // With the spare part of a unit, a piece that it refused may now do.
  if (!unit.empty() && recipient.hoarded > hoarded && !recipient.size_probe) {
    recipient.subscription->has_new_work = true;
    mark_for_review(*recipient.subscription);
  }
  std::vector<LiveJob*> launched;
  for (const Reply& reply : replies) {
    for (const TaskGroup& group : reply.accept.tasks) {
      if (LiveJob* const job = workload_.find(group.job);
          job->waiting == 0 && (launched.empty() || launched.back() != job)) {
        launched.push_back(job);
      }
    }
  }
  for (LiveJob* job : launched) {
    hoarder_ = job == hoarder_ ? nullptr : hoarder_;  // its hoard is in the replies
    dequeue(*job);
  }
  for (Reply& reply : replies) {
    send(recipient, std::move(reply));
  }
}

void Frameworks::answer(const Cycle& cycle) {
  forget(cycle.timeouts);
  follow_preemptions(cycle.timeouts);
  if (task_mode_) {
    for (const Offer& offer : cycle.offers) {
      launch_as_cut(offer);
    }
    return;
  }
  advance_size_probe(/*offers_stopped=*/cycle.offers.empty());
  absl::flat_hash_map<Recipient*, std::vector<const Offer*>> offers;
  for (const Offer& offer : cycle.offers) {
    for (const FrameworkId& framework : offer.frameworks) {
      offers[&recipient_of(members_.at(framework).subscriptions.at(offer.role), offer.user)].push_back(&offer);
    }
  }
  for (const auto& [id, kept] : kept_offers_) {  // a greedy recipient may have new work for what it keeps
    if (kept.first->subscription->greedy && !kept.first->queue.empty()) {
      offers.try_emplace(kept.first);
    }
  }
  // Where frameworks compete, the one with the oldest job answers first.
  std::vector<Recipient*> recipients;
  recipients.reserve(offers.size());
  std::ranges::transform(offers, std::back_inserter(recipients), [](const auto& entry) { return entry.first; });
  std::ranges::sort(recipients, {}, [](const Recipient* recipient) {
    return std::tuple(recipient->queue.empty() ? SIZE_MAX : recipient->queue.begin()->first,
                      recipient->subscription->framework, recipient->subscription->role, recipient->user);
  });
  for (Recipient* recipient : recipients) {
    answer(*recipient, std::move(offers.at(recipient)));
  }
  taken_.clear();
}

}  // namespace fairledger::model
