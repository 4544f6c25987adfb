#pragma once

#include "allocator/site/nodes.h"
#include "allocator/site/order/priority.h"

namespace fairledger::site {

// What can keep a job from starting. filters.cc has the filter of each.
enum class Rule : std::uint8_t {
  none,
  partition_nodes,
  labels,
  features,
  memory,
  partition_state,
  partition_accounts,
  partition_qos,
  account_qos,
  reservation_access,
  max_time,
  max_nodes,
  min_nodes,
  job_limit,
  all_licences,
  size,
  array_limit,
  running_limit,
  budget,
  licences,
  node_limit,
  room,
  ports,
  own_reservation,
  drained,
  reserved,
};

struct Reason {
  explicit operator bool() const { return rule != Rule::none; }

  Rule rule = Rule::none;
  const AppliedLimit* limit = nullptr;       // that would be exceeded
  const Reservation* reservation = nullptr;  // that is in the way
};

// The tasks that start together.
struct Shape {
  // Of a gang, all that wait. Of another job, one.
  static Shape of(const JobSubmitted& job, TaskCount waiting) {
    const TaskCount tasks = job.gang ? waiting : 1;
    const TaskCount nodes = waiting == job.tasks ? std::min(job.nodes, tasks) : 0;
    return {job.resources.by_name(), tasks, tasks == 1 ? 1 : nodes};
  }

  // That each of its nodes must have room for.
  TaskCount tasks_on_node() const { return nodes == 0 ? 1 : (tasks + nodes - 1) / nodes; }

  Resources of_task;
  TaskCount tasks = 1;
  TaskCount nodes = 0;  // over which the tasks are spread evenly; 0 is as many as they need
};

// All that the filters and the order read of a job. Jobs with equal keys are of one class.
inline auto class_key_of(const JobSubmitted& job, const UserId& user, const Name& partition, TaskCount waiting) {
  Shape shape = Shape::of(job, waiting);
  const PodTerms& pod = job.pod_terms();
  return std::tuple(job.role, user, job.framework, partition, job.qos, job.reservation, std::move(shape.of_task),
                    shape.tasks, shape.nodes, shape.tasks == job.tasks, job.time_limit.value_or(Duration()).count(),
                    pod.constraints, pod.group, pod.queue, pod.has_first_claim, job.options);
}
using ClassKey = decltype(class_key_of({}, {}, {}, 0));

// Jobs that wait in one partition, and that the site cannot tell apart but by their age.
struct JobClass {
  // Whether anything but room can hold them back for a while.
  bool has_limits() const {
    return !terms->on_running_work.empty() || !terms->budgets.empty() || !job.options.licences.empty() ||
           job.options.array_limit > 0;
  }

  JobSubmitted job;  // one of them
  UserId user;
  Name partition;  // empty for the default one
  TaskCount waiting = 0;

  // State::evaluate() fills these in.
  std::uint64_t site_version = 0;
  const Terms* terms = nullptr;
  Shape shape;
  bool is_exclusive = false;
  Request request;  // with the least that they would be given
  std::shared_ptr<Need> need;
  NodeSet nodes;   // that they may use, whatever their size
  Reason refusal;  // why they can never start
  bool can_ever_fit = false;
  FixedPoints fixed;
  std::size_t usage_place = 0;
};

// Whether the shape fits on these nodes, each of which has room for its need. `free_on(node)` says how much.
template <class FreeOn>
bool suffices(const JobClass& jobs, const NodeSet& with_room, FreeOn free_on) {
  if (jobs.shape.nodes > 0) {
    return jobs.shape.nodes == 1 ? !with_room.empty() : with_room.size() >= jobs.shape.nodes;
  }
  TaskCount missing = jobs.shape.tasks;
  return with_room.any_of([&](NodeIndex node) {
    missing -= std::min(missing, jobs.need->tasks_in(free_on(node)));
    return missing == 0;
  });
}

}  // namespace fairledger::site
