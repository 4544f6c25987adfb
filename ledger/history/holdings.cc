#include "ledger/history/holdings.h"

namespace fairledger {

UserId Holdings::own_user(const FrameworkId& framework) const {
  const auto found = own_users_.find(framework);
  return found == own_users_.end() ? UserId(framework.name()) : found->second;
}

Tenant Holdings::tenant_of(const Offer& offer) const {
  if (offer.frameworks.empty()) {
    report_damage("offer {} is made out to nobody", number(offer.id));
  }
  const FrameworkId& first = offer.frameworks.front();
  return {offer.user.empty() ? own_user(first) : offer.user, offer.role, first};
}

void Holdings::start_from(const AllocatorState& state) {
  for (const AllocatorState::Framework& framework : state.frameworks) {
    own_users_[framework.declared.framework] = framework.declared.own_user();
  }
  for (const Task& task : state.tasks) {
    start(task);
  }
  for (const AllocatorState::OpenOffer& saved : state.offers) {
    open(saved.made, saved.offer);
  }
}

void Holdings::follow(const Record& record) {
  if (const auto* const applied = std::get_if<AppliedEvent>(&record.body)) {
    follow(record.time, applied->event, applied->effects);
  } else if (const auto* const cycle = std::get_if<Cycle>(&record.body)) {
    follow_timeouts(record.time, cycle->timeouts);
    for (const Offer& offer : cycle->offers) {
      open(record.time, offer);
    }
  }
}

void Holdings::follow_timeouts(Instant time, const Effects& timeouts) {
  close_offers(time, timeouts);
  for (const TaskId& id : timeouts.dropped) {
    end_task(time, id, nullptr);
  }
}

void Holdings::follow(Instant time, const Event& event, const Effects& effects) {
  const UserId kept_for = close_offers(time, effects);
  for (const TaskId& id : effects.dropped) {
    end_task(time, id, nullptr);
  }
  // What is kept stays with the user that it was offered to, whichever user the answer names.
  const auto keep = [&](const Answer& answer) {
    if (effects.kept) {
      open(time, {*effects.kept, answer.agent, {answer.framework}, answer.role, kept_for, answer.keep});
    }
  };
  std::visit(Overloaded{[&](const Accept& accept) {
                          start_tasks(time, accept, effects);
                          keep(accept.answer);
                        },
                        [&](const Decline& decline) { keep(decline.answer); },
                        [&](const TaskEnded& ended) { end_task(time, ended.task, &ended); },
                        [&](const FrameworkAdded& added) { own_users_[added.framework] = added.own_user(); },
                        [&](const FrameworkRemoved& removed) { own_users_.erase(removed.framework); },
                        [](const auto& /*other*/) {}},
             event);
}

void Holdings::start_tasks(Instant time, const Accept& accept, const Effects& effects) {
  if (effects.lost) {
    return;
  }
  if (effects.payers.size() != accept.tasks.size()) {
    report_damage("an accept lacks the payers of its tasks");
  }
  for (std::size_t i = 0; i < accept.tasks.size(); ++i) {
    Task task{accept.tasks[i], accept.answer.framework, accept.answer.role, accept.answer.agent, time};
    task.group.user = effects.payers[i];
    task.partition = i < effects.partitions.size() ? effects.partitions[i] : Name();
    start(std::move(task));
  }
}

void Holdings::start(Task task) {
  if (listener_.task_started) {
    listener_.task_started(task);
  }
  const TaskId id = task.group.task;
  tasks_.insert_or_assign(id, std::move(task));
}

void Holdings::end_task(Instant time, const TaskId& id, const TaskEnded* ended) {
  const auto found = tasks_.find(id);
  if (found == tasks_.end()) {
    report_damage("task {} ends, but was not running", quote(id));
  }
  if (listener_.task_ended) {
    listener_.task_ended(found->second, time, ended);
  }
  tasks_.erase(found);
}

void Holdings::open(Instant time, const Offer& offer) {
  if (!listener_.offer_closed) {
    return;
  }
  auto [user, role, framework] = tenant_of(offer);
  Offered offered{offer.resources, std::move(framework), std::move(role), std::move(user), offer.agent, time, offer.id,
                  offer.user};
  if (listener_.offer_opened) {
    listener_.offer_opened(offered);
  }
  offers_.insert_or_assign(offer.id, std::move(offered));
}

UserId Holdings::close_offers(Instant time, const Effects& effects) {
  UserId kept_for;
  if (!listener_.offer_closed) {
    return kept_for;
  }
  for (const OfferId id : effects.closed) {
    const auto found = offers_.find(id);
    if (found == offers_.end()) {
      report_damage("offer {} is closed, but was not open", number(id));
    }
    listener_.offer_closed(found->second, time);
    if (id == effects.kept) {
      kept_for = found->second.made_out_to;
    }
    offers_.erase(found);
  }
  return kept_for;
}

}  // namespace fairledger
