#include "allocator/queue/task/task_scheduler.h"

#include "allocator/queue/groups.h"
#include "allocator/queue/suitability.h"

namespace fairledger::internal {
namespace {

Obstacle lack_of_room(const Books& books, const Job& job) {
  const Suitability suitability(books, job);
  TaskCount when_empty = 0;
  TaskCount on_any = 0;
  TaskCount on_open = 0;
  for (const auto& [id, agent] : books.cluster.agents()) {
    const TaskCount most = std::min(suitability.most_on(*agent), agent->size.count_of(job.shape));
    const TaskCount now =
        most > 0 && suitability.has_free_ports(*agent) ? (agent->total - agent->held).by_name().count_of(job.shape) : 0;
    when_empty += most;
    on_any += std::min(most, now);
    on_open += agent->draining ? 0 : std::min(most, now);
  }
  const TaskCount needed = like_tasks_together(books, job);
  if (when_empty < needed) {
    return Obstacle::no_agent;
  }
  if (on_any < needed) {
    return Obstacle::no_room;
  }
  return on_open < needed ? Obstacle::outage : Obstacle::kept_for_others;
}

}  // namespace

Obstacle obstacle_of(Books& books, Job& job) {
  books.cluster.begin_cycle(std::nullopt);
  Obstacle gravest = Obstacle::kept_for_others;
  Resources need;
  const std::vector<Job*> members = members_with(books, job);
  for (const Job* member : members) {
    need += member->shape * member->next_tasks();
  }
  for (const Job* member : one_of_each_kind(members)) {
    gravest = std::min(gravest, lack_of_room(books, *member));
  }
  if (!Quota::room_under_limits(job.recipient->leaf->quota).admits(need) ||
      (books.scheduler != nullptr && books.scheduler->is_at_a_limit(job))) {
    return std::min(gravest, Obstacle::limit);
  }
  // Members that differ may each fit, and yet not all together.
  const bool is_mixed = like_tasks_together(books, job) < std::ssize(members);
  return is_mixed ? std::min(gravest, Obstacle::no_room) : gravest;
}

}  // namespace fairledger::internal
