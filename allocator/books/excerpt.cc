
#include "allocator/books/snapshot.h"

namespace fairledger::internal {
namespace {

// The ids that the events name.
struct Named {
  void operator()(const PolicyChanged& /*event*/) { has_policy = true; }
  void operator()(const AgentAdded& event) { agents.insert(event.agent); }
  void operator()(const AgentUpdated& event) { changed_agents.insert(event.agent); }
  void operator()(const AgentRemoved& event) { changed_agents.insert(event.agent); }
  void operator()(const FrameworkAdded& event) { frameworks.insert(event.framework); }
  void operator()(const FrameworkUpdated& event) { frameworks.insert(event.framework); }
  void operator()(const FrameworkRemoved& event) { frameworks.insert(event.framework); }
  void operator()(const JobCancelled& event) { jobs.insert(event.job); }
  void operator()(const TaskEnded& event) { tasks.insert(event.task); }
  void operator()(const Suppress& event) { add_role(event); }
  void operator()(const Revive& event) { add_role(event); }
  void operator()(const JobSubmitted& event) {
    add_role(event);
    jobs.insert(event.job);
  }
  void operator()(const Decline& event) { add_answer(event.answer); }
  void operator()(const Accept& event) {
    add_answer(event.answer);
    for (const TaskGroup& group : event.tasks) {
      tasks.insert(group.task);
      jobs.insert(group.job);
    }
  }

  void add_role(const auto& event) {
    frameworks.insert(event.framework);
    roles[event.framework].insert(event.role);
  }
  void add_answer(const Answer& answer) {
    add_role(answer);
    agents.insert(answer.agent);
    answered_agents.insert(answer.agent);
  }

  bool has_policy = false;
  absl::flat_hash_set<AgentId> agents;
  absl::flat_hash_set<AgentId> answered_agents;  // whose offers matter
  absl::flat_hash_set<AgentId> changed_agents;   // whose tasks do
  absl::flat_hash_set<FrameworkId> frameworks;
  absl::flat_hash_map<FrameworkId, absl::flat_hash_set<RoleId>> roles;
  absl::flat_hash_set<JobId> jobs;
  absl::flat_hash_set<TaskId> tasks;
};

PolicyDocument levels_alone(const Policy& policy) {
  if (policy.levels == Policy().levels) {
    return {};
  }
  std::string list;
  for (const Level level : policy.levels) {
    list += fmt::format("{}\"{}\"", list.empty() ? "" : ",", to_text(level));
  }
  return PolicyDocument::parse(R"({"fairness":{"levels":[)" + list + "]}}");
}

// Each step adds the ids that the later ones need. Hash order does no harm, since no refusal depends on it.
class Excerpt {
 public:
  Excerpt(const Books& books, Named named) : books_(books), named_(std::move(named)) {}

  AllocatorState take() && {
    state_.now = books_.now;
    state_.policy = named_.has_policy ? books_.policy.document : levels_alone(books_.policy);
    rest_ = unused_id(named_.agents, named_.changed_agents);
    for_each_agent(named_.changed_agents, [&](const Agent& agent) {
      named_.agents.insert(agent.id);
      std::ranges::for_each(agent.tasks, [&](const Task* task) { named_.tasks.insert(task->id); });
    });
    for_each_agent(named_.answered_agents, [&](const Agent& agent) { add_offers(agent); });
    add_tasks();
    add_jobs();
    add_agents();
    add_frameworks();
    return std::move(state_);
  }

 private:
  template <class Id>
  static Id unused_id(const absl::flat_hash_set<Id>& some, const absl::flat_hash_set<Id>& others, Id id = Id("\n")) {
    while (some.contains(id) || others.contains(id)) {
      id = Id(std::string(id.text()) + "\n");
    }
    return id;
  }

  void for_each_agent(const absl::flat_hash_set<AgentId>& ids, auto visit) const {
    for (const AgentId& id : ids) {
      if (const Agent* const agent = books_.cluster.find(id)) {
        visit(*agent);
      }
    }
  }

  void add_offers(const Agent& agent) {
    for (const OpenOffer* open : agent.offers) {
      Offer& offer = state_.offers.emplace_back(saved(*open)).offer;
      offer.jobs.clear();
      named_.frameworks.insert(offer.frameworks.begin(), offer.frameworks.end());
    }
    for (const Recipient* recipient : agent.outbid) {
      state_.outbid.push_back({{recipient->framework->id(), recipient->role, recipient->user}, agent.id});
      named_.frameworks.insert(recipient->framework->id());
    }
  }

  void add_tasks() {
    for (const TaskId& id : named_.tasks) {
      if (const auto found = books_.tasks.find(id); found != books_.tasks.end()) {
        AllocatorState::Task& task = state_.tasks.emplace_back(saved(found->second));
        named_.agents.insert(task.agent);
        named_.frameworks.insert(task.framework);
        task.group.job = named_.jobs.contains(task.group.job) ? task.group.job : JobId();
        running_here_[task.group.job] += task.group.count;
      }
    }
  }

  // A job lasts while any task of it runs, so one task stands for all that are left out.
  void add_jobs() {
    for (const JobId& id : named_.jobs) {
      const auto found = books_.jobs.find(id);
      if (found == books_.jobs.end()) {
        continue;
      }
      const Job& job = found->second;
      state_.jobs.push_back({job.declared, job.place.submitted, job.waiting, job.started});
      named_.frameworks.insert(job.declared.framework);
      if (job.running > running_here_[id]) {
        const TaskId rest = unused_id(named_.tasks, {}, TaskId(fmt::format("\n{}.", state_.jobs.size())));
        state_.tasks.push_back(
            {{rest, {}, id, job.user}, job.declared.framework, job.declared.role, rest_, books_.now});
      }
    }
    std::ranges::sort(state_.jobs, {}, &AllocatorState::Job::submitted);
  }

  // One agent stands for all that are left out, since the cluster's total has a limit.
  void add_agents() {
    Resources rest = books_.cluster.size();
    for_each_agent(named_.agents, [&](const Agent& agent) {
      state_.agents.push_back({agent.id, agent.total, agent.draining});
      rest -= agent.size;
    });
    state_.agents.push_back({rest_, rest});
  }

  void add_frameworks() {
    for (const FrameworkId& id : named_.frameworks) {
      if (const auto found = books_.frameworks.find(id); found != books_.frameworks.end()) {
        const Framework& framework = found->second;
        FrameworkAdded declared{id, {}, framework.declared.user, framework.declared.revocable};
        std::ranges::copy_if(named_.roles[id], std::back_inserter(declared.roles),
                             [&](const RoleId& role) { return framework.has_role(role); });
        state_.frameworks.push_back({std::move(declared)});
      }
    }
  }

  const Books& books_;
  Named named_;
  AgentId rest_;
  absl::flat_hash_map<JobId, TaskCount> running_here_;
  AllocatorState state_;
};

}  // namespace

AllocatorState excerpt_of(const Books& books, const std::vector<Event>& events) {
  Named named;
  std::ranges::for_each(events, [&](const Event& event) { std::visit(named, event); });
  return Excerpt(books, std::move(named)).take();
}

}  // namespace fairledger::internal
