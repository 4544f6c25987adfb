// A Mesos master's /state, /weights and /quota, and the replies and events of its v1 operator API.
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>
#include <set>
#include <sstream>

#include "ledger/import/mesos_values.h"
#include "ledger/import/readers.h"

namespace fairledger {
namespace {

using mesos::Json;
using mesos::member;
using mesos::text;

constexpr std::string_view between_documents = " \t\r\n0123456789";  // RecordIO puts a length before each

bool holds_resources(const std::string& state) {
  return state == "TASK_STAGING" || state == "TASK_STARTING" || state == "TASK_RUNNING" || state == "TASK_KILLING";
}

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
};

class MesosReader {
 public:
  explicit MesosReader(Reading& reading) : reading_(reading), user_from_(reading.options.user_from) {
    if (user_from_ != "user" && user_from_ != "principal" &&
        (!user_from_.starts_with("label:") || user_from_ == "label:")) {
      refuse("--user-from is user, principal or label:KEY, not {}", quote(user_from_));
    }
  }

  void read() {
    const std::string_view all = reading_.input.rest();
    std::istringstream stream{std::string(all)};
    for (std::size_t start = 0; (start = all.find_first_not_of(between_documents, start)) != std::string_view::npos;) {
      try {
        Json document;
        stream.seekg(static_cast<std::streamoff>(start)) >> document;
        read_document(document);
      } catch (const std::exception& error) {
        const auto line = std::count(all.begin(), all.begin() + static_cast<std::ptrdiff_t>(start), '\n') + 1;
        refuse("{}:{}: in the Mesos message that starts here: {}", reading_.input.path(), line, error.what());
      }
      start = static_cast<std::size_t>(stream.tellg());
    }
    for (const auto& [key, task] : live_) {
      deliver(task);
    }
    add_notes();
  }

 private:
  using TaskKey = std::pair<std::string, std::string>;  // framework and task

  void read_document(const Json& document) {
    const std::string type = document.is_object() ? text(member(document, "type")) : "";
    if (std::optional<PolicyDocument> patch = mesos::policy_in(document)) {
      reading_.findings.setting.push_back({Instant(), PolicyChanged{*std::move(patch)}});
    } else if (type == "SUBSCRIBED" || type == "GET_STATE") {
      read_v1_state(member(type == "SUBSCRIBED" ? document.at("subscribed") : document, "get_state"));
    } else if (document.contains("frameworks") || document.contains("slaves")) {
      read_state(document);
    } else if (type == "TASK_ADDED") {
      add_task(document.at("task_added").at("task"));
    } else if (type == "TASK_UPDATED") {
      update_task(document.at("task_updated"));
    } else if (type == "FRAMEWORK_ADDED" || type == "FRAMEWORK_UPDATED") {
      add_framework(document.at(type == "FRAMEWORK_ADDED" ? "framework_added" : "framework_updated").at("framework"));
    } else if (type == "FRAMEWORK_REMOVED") {
      const FrameworkId id(text(document.at("framework_removed").at("framework_info").at("id")));
      end_tasks([&](const ObservedJob& job) { return job.framework == id; });
    } else if (type == "AGENT_ADDED") {
      const Json& agent = document.at("agent_added").at("agent");
      add_agent(agent, advance(mesos::time(member(agent, "registered_time"))));
    } else if (type == "AGENT_REMOVED") {
      const AgentId id(text(document.at("agent_removed").at("agent_id")));
      end_tasks([&](const ObservedJob& job) { return job.agent == id; });
      reading_.findings.setting.push_back({now_, AgentRemoved{id}});
    } else if (type != "HEARTBEAT") {
      refuse("it is not a state, weights, quota or an event of the operator API");
    }
  }

  void read_state(const Json& state) {
    for (const Json& agent : member(state, "slaves")) {
      add_agent(agent, Instant());
    }
    for (const char* list : {"completed_frameworks", "frameworks"}) {
      for (const Json& framework : member(state, list)) {
        add_framework(framework);
        lists_cut_ += member(framework, "completed_tasks").size() == 1000 ? 1U : 0U;
        add_tasks(framework);
      }
    }
    add_tasks(state);
  }

  void read_v1_state(const Json& state) {
    for (const Json& agent : member(member(state, "get_agents"), "agents")) {
      add_agent(agent, Instant());
    }
    for (const char* list : {"completed_frameworks", "frameworks"}) {
      for (const Json& framework : member(member(state, "get_frameworks"), list)) {
        add_framework(framework);
      }
    }
    add_tasks(member(state, "get_tasks"));
  }

  // Mesos stamps only some messages, so the others happen at the latest time that was seen.
  Instant advance(std::optional<Instant> time) {
    if (time) {
      now_ = std::max(now_, *time);
    }
    return now_;
  }

  void add_agent(const Json& agent, Instant since) {
    const auto id =
        imported<AgentId>("agent", text((agent.contains("agent_info") ? agent["agent_info"] : agent).at("id")));
    agents_.insert(id);
    advance(mesos::time(member(agent, "registered_time")));
    reading_.findings.setting.push_back({since, AgentAdded{id, mesos::agent_total(agent)}});
  }

  void add_framework(const Json& framework) {
    const Json& info = framework.contains("framework_info") ? framework["framework_info"] : framework;
    const Json& roles = member(info, "roles");
    const std::string role = text(roles.empty() ? member(info, "role") : roles.front());
    const std::optional<Instant> removed = mesos::time(member(framework, "unregistered_time"));
    frameworks_[text(info.at("id"))] = {text(member(info, "name")), text(member(info, "user")),
                                        text(member(info, "principal")), role.empty() ? "*" : role, removed};
    advance(removed);
    advance(mesos::time(member(framework, "reregistered_time")));
  }

  void add_tasks(const Json& holder) {
    for (const char* list : {"completed_tasks", "unreachable_tasks", "orphan_tasks", "tasks"}) {
      for (const Json& task : member(holder, list)) {
        add_task(task);
      }
    }
  }

  std::string payer_of(const Json& task, const Framework& framework) const {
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

  static std::string role_of(const Json& task, const Framework& framework) {
    const Json& resources = member(task, "resources");
    const Json& allocation =
        resources.is_array() && !resources.empty() ? member(resources.front(), "allocation_info") : task;
    return allocation.contains("role") ? text(allocation["role"]) : framework.role;
  }

  void add_task(const Json& json) {
    const TaskKey key{text(json.at("framework_id")), text(json.at(json.contains("task_id") ? "task_id" : "id"))};
    const Framework& framework = frameworks_[key.first];
    Task task{{.job = imported<JobId>("task", key.second),
               .user = Reading::user(payer_of(json, framework)),
               .role = Reading::role(role_of(json, framework)),
               .framework = imported<FrameworkId>("framework", key.first),
               .agent = imported<AgentId>("agent", text(json.at(json.contains("agent_id") ? "agent_id" : "slave_id"))),
               .resources = mesos::resources(member(json, "resources")).by_name(),
               .tasks = 1,
               .wait_known = false,
               .queued = false}};
    const auto same = live_.find(key);
    if (same != live_.end() && holds_resources(text(json.at("state")))) {  // a second snapshot in one stream
      task = same->second;
    }
    for (const Json& status : member(json, "statuses")) {
      apply_status(task, text(status.at("state")), mesos::time(member(status, "timestamp")));
    }
    if (!task.job.end && !holds_resources(text(json.at("state")))) {
      ends_guessed_ += task.job.start ? 1U : 0U;
      end(task, framework.removed.value_or(task.last_status.value_or(now_)));
    }
    if (!task.job.end) {
      live_.insert_or_assign(key, std::move(task));
      return;
    }
    if (same != live_.end() && same->second.job.start <= task.job.end && same->second.job.agent == task.job.agent) {
      live_.erase(same);
    }
    deliver(task);
  }

  void update_task(const Json& update) {
    const Json& status = update.at("status");
    const auto found = live_.find({text(update.at("framework_id")), text(status.at("task_id"))});
    const std::optional<Instant> time = mesos::time(member(status, "timestamp"));
    advance(time);
    if (found != live_.end()) {
      apply_status(found->second, text(status.at("state")), time);
      if (found->second.job.end) {
        deliver(live_.extract(found).mapped());
      }
    }
  }

  // A task holds its resources from its first status to its first final one.
  void apply_status(Task& task, const std::string& state, std::optional<Instant> time) {
    advance(time);
    if (!time || task.job.end) {
      return;
    }
    if (!std::exchange(task.last_status, time)) {
      task.job.submit = *time;
      task.job.start = holds_resources(state) ? time : std::nullopt;
    }
    if (!holds_resources(state)) {
      end(task, *time);
    }
  }

  // The agent's clock stamps some statuses and the master's others, so they can be out of order.
  static void end(Task& task, Instant time) { task.job.end = std::max(time, task.job.submit); }

  template <class Matches>
  void end_tasks(Matches matches) {
    for (auto next = live_.begin(); next != live_.end();) {
      const auto entry = next++;
      if (matches(entry->second.job)) {
        ++ends_guessed_;
        end(entry->second, now_);
        deliver(live_.extract(entry).mapped());
      }
    }
  }

  void deliver(const Task& task) {
    reading_.row([&] { return task.last_status ? std::optional(task.job) : reading_.leave_out(); });
    if (task.last_status) {
      reading_.findings.span.extend_to(now_);
      never_seen_running_ += task.job.start ? 0U : 1U;
      on_unlisted_agents_ += agents_.contains(task.job.agent) ? 0U : 1U;
      with_tasks_.insert(std::string(task.job.framework.text()));
    }
  }

  void add_notes() {
    const auto note = [&](std::uint64_t count, std::string_view what) {
      if (count > 0) {
        reading_.findings.note(fmt::format("{}: {}.", what, count));
      }
    };
    note(lists_cut_, "Frameworks whose finished tasks Mesos has cut to the last 1,000, so that earlier use is missing");
    note(never_seen_running_, "Tasks that were never seen running, and are charged nothing");
    note(ends_guessed_, "Tasks with no final status, which end with their framework or agent, or at their last status");
    note(on_unlisted_agents_, "Tasks on agents that are gone, which the cluster's size leaves out");
    std::vector<std::string> names;
    for (const std::string& id : with_tasks_) {
      if (!frameworks_[id].name.empty() && names.size() < 20) {
        names.push_back(fmt::format("{} is {}", id, quote(frameworks_[id].name)));
      }
    }
    if (!names.empty()) {
      reading_.findings.note(
          fmt::format("Frameworks go by their ids, since names repeat: {}.", fmt::join(names, ", ")));
    }
  }

  Reading& reading_;
  std::string user_from_;
  Instant now_;
  std::map<std::string, Framework> frameworks_;
  std::set<AgentId> agents_;
  std::map<TaskKey, Task> live_;
  std::set<std::string> with_tasks_;
  std::uint64_t lists_cut_ = 0;
  std::uint64_t never_seen_running_ = 0;
  std::uint64_t ends_guessed_ = 0;
  std::uint64_t on_unlisted_agents_ = 0;
};

}  // namespace

bool looks_like_mesos(std::string_view start) {
  start.remove_prefix(std::min(start.find_first_not_of(between_documents), start.size()));
  const std::string_view first_line = start.substr(0, start.find('\n'));
  const auto mentions = [&](std::string_view word) { return start.find(word) != std::string_view::npos; };
  constexpr std::array marks{
      "\"SUBSCRIBED\"",           "\"GET_",     "\"TASK_ADDED\"", "\"TASK_UPDATED\"", "\"HEARTBEAT\"", "\"frameworks\"",
      "\"completed_frameworks\"", "\"slaves\"", "\"build_user\"", "\"infos\"",        "\"configs\""};
  if (start.starts_with('[')) {
    return mentions("\"weight\"") || start == "[]";
  }
  return start == "{}" || (start.starts_with('{') && first_line.find("\"t\"") == std::string_view::npos &&
                           std::ranges::any_of(marks, mentions));
}

void read_mesos(Reading& reading) { MesosReader(reading).read(); }

}  // namespace fairledger
