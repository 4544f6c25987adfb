#include "ledger/holdings.h"

namespace fairledger {

UserId Holdings::own_user(const FrameworkId& framework) const {
  const auto found = own_users_.find(framework);
  return found == own_users_.end() ? UserId(framework.name()) : found->second;
}

void Holdings::follow(const Record& record) {
  if (const auto* const applied = std::get_if<AppliedEvent>(&record.body)) {
    follow(record.time, applied->event, applied->effects);
  } else if (const auto* const cycle = std::get_if<Cycle>(&record.body); cycle != nullptr && listener_.offer_closed) {
    close_offers(record.time, cycle->timeouts, nullptr);
    for (const Offer& offer : cycle->offers) {
      const FrameworkId first = offer.frameworks.empty() ? FrameworkId() : offer.frameworks.front();
      open(offer.id, {offer.resources, first, offer.role, offer.user.empty() ? own_user(first) : offer.user,
                      offer.agent, record.time});
    }
  }
}

void Holdings::follow(Instant time, const Event& event, const Effects& effects) {
  const auto* const accept = std::get_if<Accept>(&event);
  const auto* const decline = std::get_if<Decline>(&event);
  if (listener_.offer_closed) {
    close_offers(time, effects, accept != nullptr ? &accept->answer : decline != nullptr ? &decline->answer : nullptr);
  }
  for (const TaskId& id : effects.dropped) {
    end_task(time, id, nullptr);
  }
  if (accept != nullptr && !effects.lost) {
    if (effects.payers.size() != accept->tasks.size()) {
      report_damage("an accept lacks the payers of its tasks");
    }
    for (std::size_t i = 0; i < accept->tasks.size(); ++i) {
      const Answer& answer = accept->answer;
      Task& task =
          tasks_[accept->tasks[i].task] = {accept->tasks[i], answer.framework, answer.role, answer.agent, time};
      task.group.user = effects.payers[i];
      if (listener_.task_started) {
        listener_.task_started(task);
      }
    }
  } else if (const auto* const ended = std::get_if<TaskEnded>(&event)) {
    end_task(time, ended->task, ended);
  } else if (const auto* const added = std::get_if<FrameworkAdded>(&event)) {
    own_users_[added->framework] = added->own_user();
  } else if (const auto* const removed = std::get_if<FrameworkRemoved>(&event)) {
    own_users_.erase(removed->framework);
  }
}

void Holdings::open(OfferId id, Offered offered) {
  if (listener_.offer_opened) {
    listener_.offer_opened(offered);
  }
  offers_.insert_or_assign(id, std::move(offered));
}

void Holdings::close_offers(Instant time, const Effects& effects, const Answer* answer) {
  for (const OfferId id : effects.closed) {
    const auto found = offers_.find(id);
    if (found == offers_.end()) {
      report_damage("offer {} is closed, but was not open", number(id));
    }
    Offered offered = std::move(found->second);
    offers_.erase(found);
    listener_.offer_closed(offered, time);
    if (id == effects.kept && answer != nullptr) {
      const bool changes_hands = offered.framework != answer->framework && offered.user == own_user(offered.framework);
      open(id, {answer->keep, answer->framework, offered.role,
                !answer->user.empty() ? answer->user
                : changes_hands       ? own_user(answer->framework)
                                      : offered.user,
                offered.agent, time});
    }
  }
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

}  // namespace fairledger
