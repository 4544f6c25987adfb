#include "ledger/import/mesos/reader.h"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

namespace fairledger::mesos {
namespace {

// An agent's own /state lists frameworks too, with the tasks inside their executors.
bool is_agents_state(const Json& state) {
  return !state.contains("slaves") && (state.contains("resources") || state.contains("master_hostname"));
}

// /state-summary counts the tasks of each framework and agent, and lists none.
bool is_summary(const Json& state) {
  const auto counts_tasks = [](const Json& holder) { return holder.is_object() && holder.contains("TASK_RUNNING"); };
  return std::ranges::any_of(member(state, "frameworks"), counts_tasks) ||
         std::ranges::any_of(member(state, "slaves"), counts_tasks);
}

}  // namespace

Reader::Reader(std::string user_from, Findings& findings, JobSink sink)
    : user_from_(std::move(user_from)), findings_(findings), sink_(std::move(sink)) {
  check_user_from(user_from_);
}

void Reader::check_user_from(const std::string& user_from) {
  if (user_from != "user" && user_from != "principal" && (!user_from.starts_with("label:") || user_from == "label:")) {
    refuse("--user-from is user, principal or label:KEY, not {}", quote(user_from));
  }
}

std::set<JobId> Reader::task_ids_in(const Json& subscribed) {
  std::set<JobId> ids;
  for (const Json& list : member(member(member(subscribed, "subscribed"), "get_state"), "get_tasks")) {
    for (const Json& task : list) {
      ids.emplace(text(member(task, "task_id")));
    }
  }
  return ids;
}

void Reader::resume(const Json& subscribed, const Past& past) {
  const auto remember = [&](const ObservedJob& job, Instant end) {
    Instant& until = recorded_until_[key_of(job)];
    until = std::max({until, end, job.submit});
  };
  for (const ObservedJob& job : past.jobs) {
    if (job.end) {
      remember(job, *job.end);
    } else {
      live_[key_of(job)] = {job, job.submit, /*is_delivered=*/true, /*is_unconfirmed=*/true};
    }
  }
  const Instant resumed = now_;
  read_v1_state(member(subscribed.at("subscribed"), "get_state"), resumed);
  for (const auto& [key, task] : live_) {
    if (task.is_unconfirmed) {  // after a failover, it comes back with its agent
      remember(task.job, past.seen_until);
    }
  }
  end_tasks([](const Task& task) { return task.is_unconfirmed; }, past.seen_until);
  for (const AgentId& agent : past.agents) {
    if (!agents_.contains(agent)) {
      findings_.config_changes.push_back({resumed, AgentRemoved{agent}});
    }
  }
}

void Reader::deliver_running() {
  for (auto& [key, task] : live_) {
    if (!task.is_delivered && !task.awaits_agent) {
      task.is_delivered = task.last_status.has_value();
      deliver(task);
    }
  }
}

void Reader::read(const Json& document) {
  const std::string type = document.is_object() ? text(member(document, "type")) : "";
  if (std::optional<PolicyDocument> patch = policy_in(document)) {
    findings_.config_changes.push_back({Instant(), PolicyChanged{*std::move(patch)}});
  } else if (type == "SUBSCRIBED" || type == "GET_STATE") {
    read_v1_state(member(type == "SUBSCRIBED" ? document.at("subscribed") : document, "get_state"), Instant());
  } else if (document.contains("frameworks") || document.contains("slaves")) {
    read_state(document);
  } else if (type == "TASK_ADDED") {
    add_task(document.at("task_added").at("task"));
    first_tasks_.clear();
  } else if (type == "TASK_UPDATED") {
    update_task(document.at("task_updated"));
  } else if (type == "FRAMEWORK_ADDED" || type == "FRAMEWORK_UPDATED") {
    add_framework(document.at(type == "FRAMEWORK_ADDED" ? "framework_added" : "framework_updated").at("framework"));
  } else if (type == "FRAMEWORK_REMOVED") {
    const FrameworkId id(text(document.at("framework_removed").at("framework_info").at("id")));
    end_tasks([&](const Task& task) { return task.job.framework == id; }, now_);
  } else if (type == "AGENT_ADDED") {
    const Json& agent = document.at("agent_added").at("agent");
    const std::optional<Instant> registered =
        std::max(mesos::time(member(agent, "registered_time")), mesos::time(member(agent, "reregistered_time")));
    add_agent(agent, advance(registered));
    const AgentId id(text((agent.contains("agent_info") ? agent["agent_info"] : agent).at("id")));
    agents_back_at_[id] = registered.value_or(now_);
    for (auto& [key, task] : live_) {
      if (task.awaits_agent && task.job.agent == id) {
        task.awaits_agent = false;
        task.job.submit = registered > task.job.submit ? *registered : std::max(now_, task.job.submit);
        task.job.start = task.job.submit;
      }
    }
  } else if (type == "AGENT_REMOVED") {
    const AgentId id(text(document.at("agent_removed").at("agent_id")));
    end_tasks([&](const Task& task) { return task.job.agent == id; }, now_);
    findings_.config_changes.push_back({now_, AgentRemoved{id}});
  } else if (type != "HEARTBEAT") {
    refuse("it is not a state, weights, quota or an event of the operator API");
  }
}

void Reader::read_state(const Json& state) {
  if (is_agents_state(state)) {
    refuse(
        "it is an agent's /state, which has only that agent's part; fetch /state from the leading master, on port "
        "5050");
  }
  if (is_summary(state)) {
    refuse("it is /state-summary, which only counts the tasks and lists none; fetch /state");
  }
  const Json& most_kept = member(member(state, "flags"), "max_completed_frameworks");
  frameworks_cut_ |=
      std::to_string(member(state, "completed_frameworks").size()) == (most_kept.is_string() ? text(most_kept) : "50");
  for (const Json& agent : member(state, "slaves")) {
    add_agent(agent, Instant());
  }
  for (const char* list : {"completed_frameworks", "frameworks"}) {
    for (const Json& framework : member(state, list)) {
      add_framework(framework);
      lists_cut_ += member(framework, "completed_tasks").size() == 1000 ? 1U : 0U;
      add_tasks(framework);
      for (const Json& executor : member(framework, "executors")) {
        add_executor(executor, text(framework.at("id")), text(executor.at("slave_id")));
      }
    }
  }
  add_tasks(state);
  first_tasks_.clear();
}

void Reader::read_v1_state(const Json& state, Instant agents_since) {
  for (const Json& agent : member(member(state, "get_agents"), "agents")) {
    add_agent(agent, agents_since);
  }
  for (const char* list : {"completed_frameworks", "frameworks"}) {
    for (const Json& framework : member(member(state, "get_frameworks"), list)) {
      add_framework(framework);
    }
  }
  add_tasks(member(state, "get_tasks"));
  frameworks_cut_ |= member(member(state, "get_frameworks"), "completed_frameworks").size() == 50;
  for (const Json& executor : member(member(state, "get_executors"), "executors")) {
    const Json& info = executor.at("executor_info");
    add_executor(info, text(info.at("framework_id")), text(executor.at("agent_id")));
  }
  first_tasks_.clear();
}

Instant Reader::advance(std::optional<Instant> time) {
  if (time) {
    now_ = std::max(now_, *time);
  }
  return now_;
}

void Reader::add_agent(const Json& agent, Instant since) {
  const auto id =
      imported<AgentId>("agent", text((agent.contains("agent_info") ? agent["agent_info"] : agent).at("id")));
  agents_.insert(id);
  advance(mesos::time(member(agent, "registered_time")));
  findings_.config_changes.push_back({since, AgentAdded{id, agent_total(agent)}});
}

void Reader::add_framework(const Json& framework) {
  const Json& info = framework.contains("framework_info") ? framework["framework_info"] : framework;
  const Json& roles = member(info, "roles");
  const std::string role = text(roles.empty() ? member(info, "role") : roles.front());
  const std::optional<Instant> removed = mesos::time(member(framework, "unregistered_time"));
  frameworks_[text(info.at("id"))] = {text(member(info, "name")), text(member(info, "user")),
                                      text(member(info, "principal")), role.empty() ? "*" : role, removed};
  advance(removed);
  advance(mesos::time(member(framework, "reregistered_time")));
}

void Reader::add_notes(bool with_counts) {
  const auto note = [&](std::uint64_t count, std::string_view what) {
    if (count > 0) {
      findings_.note(with_counts ? counted_note("incomplete_source", fmt::format("{}: {{count}}.", what), count)
                                 : general_note("incomplete_source", "{}: some.", what));
    }
  };
  note(lists_cut_, "Frameworks whose finished tasks Mesos has cut to the last 1,000, so that earlier use is missing");
  note(never_seen_running_, "Tasks that were never seen running, and are charged nothing");
  note(ends_guessed_, "Tasks with no final status, which end with their framework or agent, or at their last status");
  note(on_unlisted_agents_, "Tasks on agents that are gone, which the cluster's size leaves out");
  if (frameworks_cut_) {
    findings_.note(general_note(
        "incomplete_source",
        "Mesos keeps only its last 50 finished frameworks, or --max_completed_frameworks, and that list is full. The "
        "use of earlier ones is missing."));
  }
  if (has_executors_) {
    findings_.note(general_note(
        "incomplete_source",
        "Executors are charged from their first task on, as long as a snapshot lists them or they have tasks. Those "
        "that no snapshot lists are missing."));
  }
  std::vector<std::string> names;
  for (const std::string& id : with_tasks_) {
    if (!frameworks_[id].name.empty() && names.size() < 20) {
      names.push_back(fmt::format("{} is {}", id, quote(frameworks_[id].name)));
    }
  }
  if (with_counts && !names.empty()) {
    findings_.note(
        private_note("framework_ids", "Frameworks go by their ids, since names repeat: {}.", fmt::join(names, ", ")));
  }
}

}  // namespace fairledger::mesos
