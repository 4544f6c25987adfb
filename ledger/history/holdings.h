#pragma once

#include <absl/container/flat_hash_map.h>

#include <functional>

#include "ledger/history/tenant.h"
#include "ledger/record.h"

namespace fairledger {

// Follows decided history, without an allocator, to say who held what and for how long. Usage, audits and replays all
// get that from here. A record that contradicts the earlier ones throws a `damaged` Error.
class Holdings {
 public:
  using Task = AllocatorState::Task;
  // An offer counts once. Where frameworks compete, it counts for the first of them, until another keeps it.
  struct Offered {
    Resources resources;
    FrameworkId framework;
    RoleId role;
    UserId user;  // `made_out_to`, or else the framework's own
    AgentId agent;
    Instant since;
    OfferId id{};
    UserId made_out_to;  // only where user is a level
  };
  // Any of these may be empty. `ended` is null for a task that was dropped with its agent or its framework, or
  // preempted.
  struct Listener {
    std::function<void(const Task&)> task_started;
    std::function<void(const Task&, Instant time, const TaskEnded* ended)> task_ended;
    std::function<void(const Offered&)> offer_opened;
    std::function<void(const Offered&, Instant time)> offer_closed;  // offers are followed only if this is set
  };

  explicit Holdings(Listener listener) : listener_(std::move(listener)) {}

  // For a reader that begins at a snapshot. The listener hears of all that is held in it.
  void start_from(const AllocatorState& state);
  void follow(const Record& record);
  // The parts of a record, for a caller that looks in between.
  void follow(Instant time, const Event& event, const Effects& effects);
  void follow_timeouts(Instant time, const Effects& timeouts);
  void open(Instant time, const Offer& offer);

  // What is held now, in no fixed order.
  const absl::flat_hash_map<TaskId, Task>& tasks() const { return tasks_; }
  const absl::flat_hash_map<OfferId, Offered>& offers() const { return offers_; }
  UserId own_user(const FrameworkId& framework) const;
  // For whom the offer counts.
  Tenant tenant_of(const Offer& offer) const;

 private:
  void start_tasks(Instant time, const Accept& accept, const Effects& effects);
  void start(Task task);
  void end_task(Instant time, const TaskId& id, const TaskEnded* ended);
  // Returns the user that the kept one of them was made out to.
  UserId close_offers(Instant time, const Effects& effects);

  Listener listener_;
  absl::flat_hash_map<FrameworkId, UserId> own_users_;
  absl::flat_hash_map<TaskId, Task> tasks_;
  absl::flat_hash_map<OfferId, Offered> offers_;
};

inline Tenant tenant_of(const Holdings::Task& task) { return {task.group.user, task.role, task.framework}; }
inline Tenant tenant_of(const Holdings::Offered& offer) { return {offer.user, offer.role, offer.framework}; }

}  // namespace fairledger
