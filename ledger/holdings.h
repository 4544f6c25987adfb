#pragma once

#include <absl/container/flat_hash_map.h>

#include <functional>

#include "ledger/record.h"

namespace fairledger {

// Follows decided history, without an allocator, to say who held what and for how long.
class Holdings {
 public:
  struct Task {
    TaskGroup group;  // its user is the one who pays
    FrameworkId framework;
    RoleId role;
    AgentId agent;
    Instant started;

    Resources total() const { return group.resources * group.count; }
  };
  // An offer counts once: where frameworks compete, for the first of them.
  struct Offered {
    Resources resources;
    FrameworkId framework;
    RoleId role;
    UserId user;  // the framework's own, unless it was made out to another
    AgentId agent;
    Instant since;
  };
  // Any of these may be empty. `ended` is null for a task that was dropped with its agent or its framework.
  struct Listener {
    std::function<void(const Task&)> task_started;
    std::function<void(const Task&, Instant time, const TaskEnded* ended)> task_ended;
    std::function<void(const Offered&)> offer_opened;
    std::function<void(const Offered&, Instant time)> offer_closed;  // offers are followed only if this is set
  };

  explicit Holdings(Listener listener) : listener_(std::move(listener)) {}

  void follow(const Record& record);

  // What is held now, in no fixed order.
  const absl::flat_hash_map<TaskId, Task>& tasks() const { return tasks_; }
  const absl::flat_hash_map<OfferId, Offered>& offers() const { return offers_; }
  UserId own_user(const FrameworkId& framework) const;

 private:
  void follow(Instant time, const Event& event, const Effects& effects);
  void open(OfferId id, Offered offered);
  void close_offers(Instant time, const Effects& effects, const Answer* answer);
  void end_task(Instant time, const TaskId& id, const TaskEnded* ended);

  Listener listener_;
  absl::flat_hash_map<FrameworkId, UserId> own_users_;
  absl::flat_hash_map<TaskId, Task> tasks_;
  absl::flat_hash_map<OfferId, Offered> offers_;
};

}  // namespace fairledger
