#pragma once

#include <absl/container/flat_hash_set.h>

#include <map>
#include <set>

#include "replay/simulation/recipient.h"

namespace fairledger::model {

// The modelled frameworks: they submit the jobs, answer the offers, and suppress and revive.
class Frameworks {
 public:
  Frameworks(Engine& engine, const Demand& demand, std::uint64_t nudge);

  Workload& workload() { return workload_; }

  // A recorded change of policy, agents or frameworks. A framework leaves, or gives up a role, once its work there is
  // done, since ends move with starts.
  void apply_config_change(const Event& event);
  // A framework, a waiting job or the open offers that the allocator has from its starting state.
  void adopt(const FrameworkAdded& framework);
  void adopt_job(std::size_t index, bool gang);
  void adopt_offers(const std::vector<AllocatorState::OpenOffer>& offers);
  void submit(std::size_t index, bool gang);
  // Those that were preempted.
  Instant next_resubmission() const { return resubmissions_.empty() ? never : resubmissions_.begin()->first; }
  void resubmit_due_jobs();
  // A task that was running in the starting state, unless it has gone with its agent.
  void end_ongoing(const AllocatorState::Task& task);
  void answer(const Cycle& cycle);
  // Instead of a cycle and its answers, where DirectLaunch suits.
  void launch_directly();
  void launch_by_node();
  // Once all that happens at an instant has happened.
  void settle();

  bool has_queued_jobs() const { return queued_jobs_ > 0; }
  // What is kept on offer now, by name.
  const Resources& kept(bool by_greedy) const { return by_greedy ? kept_by_greedy_ : hoarded_; }
  const std::vector<std::size_t>& lost_jobs() const { return lost_jobs_; }
  const std::map<JobId, Instant>& preempted_ongoing() const { return preempted_ongoing_; }

 private:
  struct Framework {
    FrameworkAdded recorded;  // with the roles that the record gives it now
    bool is_present = false;
    bool is_leaving = false;
    std::map<RoleId, Subscription> subscriptions;
  };

  Effects apply(const Event& event);
  void forget(const Effects& effects);
  void forget_kept(Recipient& recipient, const AgentId& agent);

  void join(Framework& member);
  void add_subscription(Framework& member, const RoleId& role);
  void update_roles(Framework& member, const RoleId& needed);
  void follow_config_change();
  void mark_for_review(Subscription& subscription);

  Recipient& recipient_of(Subscription& subscription, const UserId& user) const;
  void enqueue(LiveJob& job);
  void dequeue(LiveJob& job);
  void on_job_changed(LiveJob& job);
  void choose_hoarder();
  void review(Subscription& subscription);

  void follow_preemptions(const Effects& effects);
  void launch_as_cut(const Offer& offer);
  void answer(Recipient& recipient, std::vector<const Offer*> offers);
  void send(Recipient& recipient, Reply reply);
  void release(Recipient& recipient);
  void advance_size_probe(bool offers_stopped);

  Engine& engine_;
  const Demand& demand_;
  Workload workload_;
  std::map<FrameworkId, Framework> members_;
  std::set<FrameworkId> changing_;  // whose roles or presence differ from the record's
  std::vector<Subscription*> to_review_;
  bool config_changed_ = true;
  bool policy_changed_ = false;
  bool by_user_ = false;
  bool task_mode_ = false;

  std::size_t queued_jobs_ = 0;
  // By age, whether or not they can start. It is kept from the first change of the cluster that finds any job.
  std::optional<absl::btree_map<std::size_t, LiveJob*>> waiting_;
  absl::btree_map<std::size_t, LiveJob*> gangs_;  // that wait and can start, by age
  const LiveJob* hoarder_ = nullptr;

  absl::flat_hash_map<OfferId, std::pair<Recipient*, AgentId>> kept_offers_;
  absl::flat_hash_set<OfferId> taken_;  // by a competitor, in this cycle
  absl::flat_hash_set<TaskId> dropped_;
  Resources hoarded_;
  Resources kept_by_greedy_;
  std::vector<std::size_t> lost_jobs_;
  std::map<JobId, Instant> preempted_ongoing_;
  std::multimap<Instant, JobId> resubmissions_;
};

}  // namespace fairledger::model
