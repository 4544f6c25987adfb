#include "allocator/queue/task_fit.h"

#include <algorithm>

#include "allocator/queue/groups.h"
#include "allocator/queue/suitability.h"

namespace fairledger::internal {
namespace {

Ceiling allowance_on_empty_cluster(Books& books, const RoleId& role) {
  if (!books.quota.in_force() || books.empty_cluster_allowances.contains(role)) {
    return books.empty_cluster_allowances[role];
  }
  Quota quota(books.policy);
  Resources pool;
  for (const auto& [id, agent] : books.cluster.agents()) {
    quota.add_reservations(agent->total);
    pool += agent->draining ? Resources() : agent->total.plain_part();
  }
  return books.empty_cluster_allowances[role] = quota.allowance(quota.account_of(role), pool);
}

// What one offer of an empty agent could hold, where offers are not cut for tasks.
Resources largest_offer(const Resources& room, const Resources& unit) {
  const Resources names = room.by_name();
  const std::int64_t units = unit.empty() ? 1 : names.count_of(unit);
  Resources offer = room.pick(with_units(names, unit, units));
  return units > 0 && is_worth_offering(offer) ? offer : Resources();
}

bool fits_empty_cluster(Books& books, const Job& job) {
  const OfferPolicy& policy = books.policy.offers;
  const bool task_mode = policy.chunk.mode == Chunk::Mode::task;
  const TaskFit fit(job, task_mode);
  const Suitability suitability(books, job);
  Ceiling allowance = allowance_on_empty_cluster(books, job.declared.role);
  std::vector<std::pair<Resources, std::int64_t>> shapes(suitability.shapes().begin(), suitability.shapes().end());
  std::ranges::stable_sort(shapes, std::greater(), [&](const auto& shape) { return fit.slots(shape.first); });

  // In task mode a gang gets all its agents in one cycle.
  std::int64_t agents_left = task_mode ? policy.max_per_cycle.value_or(max_tasks_of_a_job) : max_tasks_of_a_job;
  TaskCount missing = job.declared.gang ? job.waiting : 1;
  missing = task_mode ? std::max(missing, like_tasks_together(books, job)) : missing;
  for (const auto& [total, agents] : shapes) {
    for (std::int64_t left = std::min(agents, agents_left); left > 0 && missing > 0;) {
      const Resources offer = task_mode ? total : largest_offer(fit.room(total, allowance), job.recipient->leaf->unit);
      const TaskCount each = std::min({missing, fit.slots(offer, allowance), suitability.most_on_each()});
      if (each == 0) {
        break;
      }
      const std::int64_t alike = allowance.empty() ? left : 1;  // quota has to be spent agent by agent
      allowance.spend(fit.room(offer, allowance).pick(in_whole_units(fit.shape() * each, job.recipient->leaf->unit)));
      missing -= each * alike;
      left -= alike;
      agents_left -= alike;
    }
  }
  return missing <= 0;
}

}  // namespace

TaskFit::TaskFit(const Job& job, bool in_units) : job_(job) {
  if (const Resources& unit = job.recipient->leaf->unit; in_units && !unit.empty()) {
    rounded_ = in_whole_units(job.shape, unit);
  }
}

Resources TaskFit::next_need() const { return with_units({}, shape(), job_.next_tasks()); }

Resources TaskFit::room(const Resources& free, const Ceiling& allowance) const {
  return allowance.cut(free.usable_by(job_.declared.role, job_.recipient->framework->declared.revocable));
}

TaskCount TaskFit::slots_within(const Resources& free, const Ceiling& allowance) const {
  return std::min(room(free, allowance).by_name().count_of(shape()), max_tasks_of_a_job);
}

Resources TaskFit::take(const Resources& free, const Ceiling& allowance, TaskCount count) const {
  return free.is_plain() ? shape() * count : room(free, allowance).pick(shape() * count);
}

bool can_ever_start(Books& books, Job& job) {
  if (job.startable_version != books.config_version || books.pods.group_of(job) != nullptr) {
    job.startable_version = books.config_version;
    job.startable = fits_empty_cluster(books, job);
  }
  return job.startable;
}

}  // namespace fairledger::internal
