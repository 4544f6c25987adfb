#pragma once

#include <absl/container/node_hash_map.h>

#include <map>
#include <memory>

#include "allocator/books/cluster.h"
#include "allocator/books/filters.h"
#include "allocator/books/pod_indexes.h"
#include "allocator/books/quota.h"
#include "allocator/books/scheduler.h"
#include "allocator/books/share_tree.h"

namespace fairledger::internal {

// Who holds what. Every change of holdings goes through here, so that agents, shares and quota always agree.
// It decides nothing and checks no input: its callers do.
class Books {
 public:
  // The tasks that are expected to end at one time.
  struct Ending {
    site::IndexedList<Task, &Task::place_in_ends> groups;
    Resources shape;  // that all of them have; empty if they differ
    TaskCount count = 0;
  };
  using TasksByEnd = std::map<Instant, Ending>;

  Books() = default;
  Books(const Books&) = delete;
  Books& operator=(const Books&) = delete;
  ~Books() = default;

  // Returns the policy before. The levels must not change while there are frameworks.
  Policy adopt(Policy next);
  // After an agent came or changed, or before it goes.
  void note_agent_change(const Agent& agent, const Resources& old_total, bool goes = false);

  Framework& add_framework(const FrameworkAdded& declared);
  // Finds or makes the recipient. `user` is ignored unless user is a level.
  Recipient& recipient_for(Framework& framework, const RoleId& role, const UserId& user);
  Recipient* find_recipient(Framework& framework, const RoleId& role, const UserId& user) const;
  // After anything about it has changed: updates whether it wants offers, and drops it if nothing is left of it.
  void review(Recipient& recipient);
  void review_all(Framework& framework);

  Job& add_job(const JobSubmitted& declared, Instant submitted, TaskCount waiting, bool started);
  // Takes tasks off the job's waiting ones. The job goes once nothing waits or runs. The caller reviews its recipient.
  void stop_waiting(Job& job, TaskCount count);

  // An empty offer, to be granted to. The caller reviews the recipients of one that is closed.
  OpenOffer& open_offer(OfferId id, Recipient& recipient, Agent& agent);
  static void add_competitor(OpenOffer& offer, Recipient& recipient);
  static void remove_competitor(OpenOffer& offer, Recipient& recipient);
  // Call it once the offer has its resources and jobs.
  void note_offer(const OpenOffer& offer, bool closes = false) const;
  void add_to_offer(OpenOffer& offer, const Resources& resources);
  void earmark(OpenOffer& offer, Job& job, TaskCount count);
  // Frees all that it holds but `still_held`, which the caller hands on to tasks or to another offer.
  void close_offer(OpenOffer& offer, const Resources& still_held = {});
  // Takes it away from one recipient, and closes it if no competitor is left. Reviews the recipient.
  void rescind(OpenOffer& offer, Recipient& recipient, Rescission::Reason reason, Effects& effects);
  void rescind(OpenOffer& offer, Rescission::Reason reason, Effects& effects);
  static Offer published(const OpenOffer& offer);

  static void mark_outbid(Recipient& recipient, Agent& agent);
  // Returns whether it was marked.
  static bool clear_outbid(Recipient& recipient, Agent& agent);

  // The recipient holds the task's resources already. The caller reviews the recipient of one that ends.
  void add_task(const TaskGroup& group, const UserId& payer, Recipient& recipient, Agent& agent, Job* job,
                Instant started);
  // Likewise, for all that a cycle has granted to the job.
  void add_task(const TaskId& id, Launch launch);
  void end_task(Task& task);

  // Whether some resource is gone that every waiting job needs.
  bool no_waiting_job_fits_in(const Resources& free) const;
  // It looks only at a short queue, and says no of a long one.
  bool are_all_waiting_jobs_larger_than(const Resources& free) const;

  // Recounts every total from the tasks and offers, and throws a `bug` Error if one differs.
  void check_totals() const;

  void hold(ShareLeaf& leaf, Agent& agent, const Resources& resources);
  void release(ShareLeaf& leaf, Agent& agent, const Resources& resources);

  Instant now = earliest_time;
  Instant last_cycle_time = earliest_time;
  CycleNumber last_cycle{};
  OfferId last_offer{};
  std::uint64_t config_version = 1;  // grows with every change of agents or policy
  std::uint64_t last_forecast = 0;
  // A cache of what each role may take of the empty cluster. Every change of agents or policy clears it.
  std::map<RoleId, Ceiling> empty_cluster_allowances;

  Policy policy;
  Cluster cluster;
  Quota quota;
  ShareTree tree;
  Filters filters{cluster};
  absl::node_hash_map<FrameworkId, Framework> frameworks;
  std::int64_t frameworks_wanting = 0;
  absl::node_hash_map<JobId, Job> jobs;
  IndexedQueue unstarted;
  PodIndexes pods;
  absl::node_hash_map<TaskId, Task> tasks;
  TasksByEnd tasks_by_end;
  absl::btree_map<OfferId, std::unique_ptr<OpenOffer>> offers;
  std::vector<Launch> launches;          // of the cycle that is being made
  std::unique_ptr<Scheduler> scheduler;  // null if the policy's needs no state of its own

 private:
  void place_under_policy(ShareLeaf& leaf);
  void recount_quota();
  void note_config_change();
  void drop(Recipient& recipient);
  void drop_if_done(Job& job);
  Task& new_task(const TaskId& id, const Resources& of_one, TaskCount count, Recipient& recipient, Job* job,
                 Instant started);
  void count_waiting(const Job& job, int change);

  std::vector<std::unique_ptr<OpenOffer>> spare_offers_;  // reused, since allocating them would dominate a large cycle
  bool users_are_a_level_ = false;
  std::uint64_t last_job_serial_ = 0;
  std::uint64_t last_recipient_serial_ = 0;
  std::int64_t waiting_jobs_ = 0;
  absl::btree_map<Kind, std::int64_t> waiting_jobs_needing_;
};

}  // namespace fairledger::internal
