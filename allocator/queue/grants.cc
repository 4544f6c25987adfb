#include "allocator/queue/grants.h"

#include <algorithm>

namespace fairledger::internal {

void Grants::give(Job& job, Agent& agent, TaskCount tasks, const Resources& given, Stage stage) {
  if (!launcher_) {
    OpenOffer& offer = drafts_.add(nullptr, *job.recipient, agent, {given, Bound::task}, stage);
    books_.earmark(offer, job, tasks);
    books_.note_offer(offer);
    return;
  }
  Accept accept;
  (*launcher_)({job.declared.job, tasks, job.partition}, given, accept);
  books_.hold(*job.recipient->leaf, agent, given);
  for (const TaskGroup& group : accept.tasks) {
    books_.add_task(group, job.user, *job.recipient, agent, &job, books_.now);
  }
  job.offered += tasks;
  books_.pods.note_part_taken(job);
  if (launched_.empty() || launched_.back().first != &job) {
    launched_.emplace_back(&job, 0);
  }
  launched_.back().second += tasks;
}

void Grants::finish() {
  for (const auto& [job, tasks] : std::exchange(launched_, {})) {
    Recipient& recipient = *job->recipient;
    job->offered -= tasks;
    books_.stop_waiting(*job, tasks);
    books_.review(recipient);
  }
}

void drop_tasks_of(Books& books, const Job& job, Recipient& recipient, Effects& effects) {
  std::vector<Task*> tasks;
  std::ranges::copy_if(recipient.tasks, std::back_inserter(tasks), [&](const Task* task) { return task->job == &job; });
  std::ranges::sort(tasks, {}, &Task::id);
  for (Task* task : tasks) {
    effects.dropped.push_back(task->id);
    books.end_task(*task);
  }
  books.review(recipient);
}

}  // namespace fairledger::internal
