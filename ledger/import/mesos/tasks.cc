// The reader's part that follows each task from its first status to its row. reader.cc takes the messages apart.
#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "ledger/import/mesos/reader.h"

namespace fairledger::mesos {
namespace {

bool holds_resources(const std::string& state) {
  return state == "TASK_STAGING" || state == "TASK_STARTING" || state == "TASK_RUNNING" || state == "TASK_KILLING";
}

bool may_come_back(const std::string& state) {
  return state == "TASK_UNREACHABLE" || state == "TASK_LOST" || state == "TASK_UNKNOWN" ||
         state == "TASK_GONE_BY_OPERATOR";
}

// An executor is charged as a task of this id.
std::string executor_key(const std::string& executor, std::string_view agent) {
  return fmt::format("executor {} on {}", executor, agent);
}

bool ends_after(const Json& task, Instant time) {
  return std::ranges::any_of(member(task, "statuses"),
                             [&](const Json& status) { return mesos::time(member(status, "timestamp")) >= time; });
}

}  // namespace

Reader::TaskKey Reader::key_of(const ObservedJob& job) { return TaskKey(job.framework.text(), job.job.text()); }

// Mesos stamps no executor, so one counts from the first status of its tasks.
void Reader::add_executor(const Json& info, const std::string& framework, const std::string& agent) {
  const TaskKey key{framework, executor_key(text(info.at("executor_id")), agent)};
  has_executors_ = true;
  if (const auto known = live_.find(key); known != live_.end()) {
    known->second.is_unconfirmed = false;
    return;
  }
  const auto first = first_tasks_.find(key);
  const Resources held = resources(member(info, "resources")).by_name();
  if (held.empty()) {
    return;
  }
  const Framework& owner = frameworks_[framework];
  ObservedJob job = first != first_tasks_.end()
                        ? first->second
                        : ObservedJob{.user = Reading::user(payer_of(info, owner)),
                                      .role = Reading::role(role_of(info, owner)),
                                      .framework = imported<FrameworkId>("framework", framework),
                                      .agent = imported<AgentId>("agent", agent),
                                      .submit = now_,
                                      .tasks = 1,
                                      .wait_known = false,
                                      .queued = false};
  job.job = imported<JobId>("executor", key.second);
  job.start = job.submit;
  job.end.reset();
  job.resources = held;
  live_[key] = {job, job.submit};
}

// The stream does not say when an executor exits, so it ends with its last task.
void Reader::end_idle_executor(const Task& ended) {
  const auto executor = live_.find({std::string(ended.job.framework.text()), ended.executor});
  const auto runs_on_it = [&](const auto& entry) {
    return entry.second.executor == ended.executor && entry.second.job.framework == ended.job.framework;
  };
  if (executor != live_.end() && std::ranges::none_of(live_, runs_on_it)) {
    end(executor->second, ended.job.end.value_or(now_));
    deliver(live_.extract(executor).mapped());
  }
}

// A task that was lost with its agent comes back with its old statuses. The time between is not charged.
void Reader::take_back(Task& task) {
  const auto lost = lost_at_.find(key_of(task.job));
  if (lost == lost_at_.end() || !task.last_status || task.job.submit > lost->second ||
      task.job.end.value_or(never) <= lost->second) {
    return;
  }
  const auto back = agents_back_at_.find(task.job.agent);
  task.awaits_agent = back == agents_back_at_.end() || back->second < lost->second;
  task.job.submit = std::min(task.awaits_agent ? lost->second : back->second, task.job.end.value_or(never));
  task.job.start = task.job.submit;
  lost_at_.erase(lost);
}

void Reader::add_tasks(const Json& holder) {
  for (const char* list : {"completed_tasks", "unreachable_tasks", "orphan_tasks", "tasks"}) {
    for (const Json& task : member(holder, list)) {
      add_task(task);
    }
  }
}

std::string Reader::payer_of(const Json& task, const Framework& framework) const {
  if (user_from_ == "user") {
    return task.contains("user") ? text(task["user"]) : framework.user;
  }
  if (user_from_ == "principal") {
    return framework.principal;
  }
  const Json& labels = member(task, "labels");
  for (const Json& label : labels.is_object() ? member(labels, "labels") : labels) {
    if ("label:" + text(member(label, "key")) == user_from_) {
      return text(member(label, "value"));
    }
  }
  return "";
}

std::string Reader::role_of(const Json& task, const Framework& framework) {
  const Json& resources = member(task, "resources");
  const Json& allocation =
      resources.is_array() && !resources.empty() ? member(resources.front(), "allocation_info") : task;
  return allocation.contains("role") ? text(allocation["role"]) : framework.role;
}

void Reader::add_task(const Json& json) {
  const TaskKey key{text(json.at("framework_id")), text(json.at(json.contains("task_id") ? "task_id" : "id"))};
  const Framework& framework = frameworks_[key.first];
  Task task{{.job = imported<JobId>("task", key.second),
             .user = Reading::user(payer_of(json, framework)),
             .role = Reading::role(role_of(json, framework)),
             .framework = imported<FrameworkId>("framework", key.first),
             .agent = imported<AgentId>("agent", text(json.at(json.contains("agent_id") ? "agent_id" : "slave_id"))),
             .resources = resources(member(json, "resources")).by_name(),
             .tasks = 1,
             .wait_known = false,
             .queued = false}};
  const std::string executor = text(member(json, "executor_id"));
  const auto same = live_.find(key);
  // A later snapshot may have refreshed a task's first status, so the start that is known stands.
  if (same != live_.end() && same->second.job.agent == task.job.agent &&
      (holds_resources(text(json.at("state"))) ||
       (same->second.is_unconfirmed && ends_after(json, same->second.job.submit)))) {
    task = same->second;
    task.is_unconfirmed = false;
  } else if (same != live_.end() && holds_resources(text(json.at("state")))) {  // its id now runs elsewhere
    end_tasks([&](const Task& other) { return key_of(other.job) == key; }, now_);
  }
  for (const Json& status : member(json, "statuses")) {
    const std::string state = text(status.at("state"));
    const std::optional<Instant> time = mesos::time(member(status, "timestamp"));
    if (task.is_lost && holds_resources(state) && time >= task.job.end) {  // it came back, and runs a second time
      deliver(task);
      lost_at_.erase(key);
      task = {task.job};
      task.job.end.reset();
    }
    apply_status(task, state, time);
  }
  if (same == live_.end()) {
    take_back(task);
  }
  if (!executor.empty() && task.job.start) {
    task.executor = executor_key(executor, task.job.agent.text());
    ObservedJob& first = first_tasks_.try_emplace({key.first, task.executor}, task.job).first->second;
    first.submit = std::min(first.submit, task.job.submit);
  }
  if (!task.job.end && !holds_resources(text(json.at("state")))) {
    ends_guessed_ += task.job.start ? 1U : 0U;
    end(task, framework.removed.value_or(task.last_status.value_or(now_)));
  }
  if (!task.job.end) {
    live_.insert_or_assign(key, std::move(task));
    return;
  }
  if (const auto ran = live_.find(key);
      ran != live_.end() && ran->second.job.start <= task.job.end && ran->second.job.agent == task.job.agent) {
    live_.erase(ran);
  }
  deliver(task);
}

void Reader::update_task(const Json& update) {
  const Json& status = update.at("status");
  const auto found = live_.find({text(update.at("framework_id")), text(status.at("task_id"))});
  const std::optional<Instant> time = mesos::time(member(status, "timestamp"));
  advance(time);
  if (found != live_.end()) {
    apply_status(found->second, text(status.at("state")), time);
    if (found->second.job.end) {
      const Task ended = std::move(live_.extract(found).mapped());
      deliver(ended);
      end_idle_executor(ended);
    }
  }
}

// A task holds its resources from its first status to its first final one.
void Reader::apply_status(Task& task, const std::string& state, std::optional<Instant> time) {
  advance(time);
  if (!time || task.job.end) {
    return;
  }
  if (!task.last_status) {
    task.job.submit = *time;
    task.job.start = holds_resources(state) ? time : std::nullopt;
  }
  task.last_status = time;
  if (!holds_resources(state)) {
    end(task, *time);
    task.is_lost = may_come_back(state);
  }
}

// The agent's clock stamps some statuses and the master's others, so they can be out of order.
void Reader::end(Task& task, Instant time) { task.job.end = std::max(time, task.job.submit); }

void Reader::end_tasks(const std::function<bool(const Task&)>& matches, Instant time) {
  for (auto next = live_.begin(); next != live_.end();) {
    const auto entry = next++;
    if (matches(entry->second)) {
      ++ends_guessed_;
      end(entry->second, time);
      entry->second.is_lost = !entry->second.is_unconfirmed;
      deliver(live_.extract(entry).mapped());
    }
  }
}

void Reader::deliver(const Task& task) {
  if (!task.last_status) {
    ++findings_.left_out;
    return;
  }
  ObservedJob job = task.job;
  if (task.is_lost && job.start) {
    lost_at_[key_of(job)] = job.end.value_or(now_);
  }
  // What an earlier subscription has charged is not charged again.
  if (const auto recorded = recorded_until_.find(key_of(job));
      recorded != recorded_until_.end() && !task.is_unconfirmed && recorded->second >= job.submit) {
    if (job.end.value_or(never) <= recorded->second) {
      return;
    }
    if (recorded->second > job.submit) {
      job.submit = recorded->second;
      job.start = job.start ? std::optional(job.submit) : std::nullopt;
    }
  }
  sink_(job);
  findings_.span.extend_to(now_);
  never_seen_running_ += job.start ? 0U : 1U;
  on_unlisted_agents_ += agents_.contains(job.agent) ? 0U : 1U;
  with_tasks_.insert(std::string(job.framework.text()));
}

}  // namespace fairledger::mesos
