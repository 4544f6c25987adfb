#pragma once

#include <map>
#include <set>

#include "ledger/import/input/reading.h"
#include "ledger/import/mesos/values.h"

namespace fairledger::mesos {

// Turns a master's messages into jobs and changes of agents and policy: its /state, /weights and /quota, and the
// replies and events of its v1 operator API. docs/import/mesos.md gives the mapping.
class Reader {
 public:
  // What a ledger has already, so that a new subscription carries on from there.
  struct Past {
    Instant seen_until;
    std::vector<ObservedJob> jobs;  // those that still run, and the ended ones of task_ids_in() the snapshot
    std::vector<AgentId> agents;
  };

  // Refuses what is not "user", "principal" or "label:KEY".
  static void check_user_from(const std::string& user_from);

  Reader(std::string user_from, Findings& findings, JobSink sink);

  // Throws if it is no such message. A task goes to the sink when it ends.
  void read(const Json& message);
  // The first message of a subscription that follows a gap, in place of read().
  void resume(const Json& subscribed, const Past& past);
  // Mesos stamps only some messages, so the others happen at the latest time that was seen, or is given here.
  Instant advance(std::optional<Instant> time);
  // Hands on the tasks that have started since the last call, and still run.
  void deliver_running();
  bool has_running() const { return !live_.empty(); }
  void add_notes(bool with_counts);

  static std::set<JobId> task_ids_in(const Json& subscribed);

 private:
  using TaskKey = std::pair<std::string, std::string>;  // framework and task
  struct Framework {
    std::string name;
    std::string user;
    std::string principal;
    std::string role;
    std::optional<Instant> removed;
  };
  struct Task {
    ObservedJob job;  // its times are filled in as statuses come
    std::optional<Instant> last_status;
    bool is_delivered = false;
    bool is_unconfirmed = false;  // it ran before the gap, and the snapshot has not named it yet
    bool is_lost = false;         // it ended by losing its agent, and so may come back
    bool awaits_agent = false;    // it is back, and its agent has yet to say since when
    std::string executor;         // its key among the framework's tasks, if it is listed
  };

  static TaskKey key_of(const ObservedJob& job);
  void read_state(const Json& state);
  void read_v1_state(const Json& state, Instant agents_since);
  void add_agent(const Json& agent, Instant since);
  void add_framework(const Json& framework);
  void add_tasks(const Json& holder);
  void add_executor(const Json& info, const std::string& framework, const std::string& agent);
  void end_idle_executor(const Task& ended);
  void take_back(Task& task);
  std::string payer_of(const Json& task, const Framework& framework) const;
  static std::string role_of(const Json& task, const Framework& framework);
  void add_task(const Json& json);
  void update_task(const Json& update);

  void apply_status(Task& task, const std::string& state, std::optional<Instant> time);
  static void end(Task& task, Instant time);
  void end_tasks(const std::function<bool(const Task&)>& matches, Instant time);
  void deliver(const Task& task);

  std::string user_from_;
  Findings& findings_;
  JobSink sink_;
  Instant now_;
  std::map<std::string, Framework> frameworks_;
  std::set<AgentId> agents_;
  std::map<TaskKey, Task> live_;
  std::map<TaskKey, Instant> recorded_until_;  // by an earlier subscription
  std::map<TaskKey, Instant> lost_at_;
  std::map<TaskKey, ObservedJob> first_tasks_;  // of each executor, in the snapshot in hand
  std::map<AgentId, Instant> agents_back_at_;
  std::set<std::string> with_tasks_;
  bool frameworks_cut_ = false;
  bool has_executors_ = false;
  std::uint64_t lists_cut_ = 0;
  std::uint64_t never_seen_running_ = 0;
  std::uint64_t ends_guessed_ = 0;
  std::uint64_t on_unlisted_agents_ = 0;
};

}  // namespace fairledger::mesos
