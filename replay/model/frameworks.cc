// Who the modelled frameworks are, and what work they have. How they answer offers is in answering.cc.
#include "replay/model/frameworks.h"

#include <algorithm>

namespace fairledger::model {

Frameworks::Frameworks(Engine& engine, const Demand& demand)
    : engine_(engine), demand_(demand), workload_(engine, demand, [this](LiveJob& job) { on_job_changed(job); }) {}

void Frameworks::apply_setting(const Event& event) {
  if (const auto* const added = std::get_if<FrameworkAdded>(&event)) {
    Member& member = members_[added->framework];
    member.recorded = *added;
    member.is_leaving = false;
    member.is_present ? update_roles(member, {}) : join(member);
  } else if (const auto* const updated = std::get_if<FrameworkUpdated>(&event)) {
    members_.at(updated->framework).recorded.roles = updated->roles;
    changing_.insert(updated->framework);
  } else if (const auto* const removed = std::get_if<FrameworkRemoved>(&event)) {
    members_.at(removed->framework).is_leaving = true;
    changing_.insert(removed->framework);
  } else {
    setting_changed_ = true;
    policy_changed_ |= std::holds_alternative<PolicyChanged>(event);
    const std::vector<TaskId> dropped = apply(event).dropped;
    dropped_.insert(dropped.begin(), dropped.end());
    std::ranges::copy(workload_.lose(dropped), std::back_inserter(lost_jobs_));
  }
}

void Frameworks::end_ongoing(const AllocatorState::Task& task) {
  if (!dropped_.contains(task.group.task)) {
    apply(TaskEnded{task.group.task});
  }
  std::map<RoleId, Team>& teams = members_.at(task.framework).teams;
  if (const auto team = teams.find(task.role); team != teams.end()) {
    flag(team->second);
  }
}

void Frameworks::adopt(const FrameworkAdded& framework) {
  Member& member = members_[framework.framework];
  member.recorded = framework;
  member.is_present = true;
  for (const RoleId& role : framework.roles) {
    add_team(member, role);
  }
}

void Frameworks::join(Member& member) {
  apply(member.recorded);
  adopt(member.recorded);
}

void Frameworks::add_team(Member& member, const RoleId& role) {
  const bool greedy = member.recorded.behavior == Behavior::greedy;
  flag(member.teams.try_emplace(role, Team{member.recorded.framework, role, greedy}).first->second);
}

// It has the roles of the record, those in which it still has work, and `needed`.
void Frameworks::update_roles(Member& member, const RoleId& needed) {
  std::set<RoleId> roles(member.recorded.roles.begin(), member.recorded.roles.end());
  const std::size_t recorded = roles.size();
  for (const auto& [role, team] : member.teams) {
    if (team.live_jobs > 0 || team.to_review) {
      roles.insert(role);
    }
  }
  if (!needed.empty()) {
    roles.insert(needed);
  }
  if (!std::ranges::equal(roles, member.teams, {}, {}, [](const auto& entry) { return entry.first; })) {
    apply(FrameworkUpdated{member.recorded.framework, {roles.begin(), roles.end()}});
    std::erase_if(member.teams, [&](const auto& entry) { return !roles.contains(entry.first); });
    for (const RoleId& role : roles) {
      if (!member.teams.contains(role)) {
        add_team(member, role);
      }
    }
  }
  if (roles.size() != recorded) {
    changing_.insert(member.recorded.framework);
  }
}

void Frameworks::flag(Team& team) {
  if (!std::exchange(team.to_review, true)) {
    to_review_.push_back(&team);
  }
}

void Frameworks::submit(std::size_t index, bool gang) {
  JobSubmitted declared = demand_.jobs[index].declared;
  declared.gang = gang;
  Member& member = members_.at(declared.framework);
  if (!member.is_present) {  // a nudge has put the job off until after its framework left
    join(member);
    changing_.insert(declared.framework);
  }
  if (!member.teams.contains(declared.role)) {
    update_roles(member, declared.role);
  }
  apply(declared);
  adopt_job(index, gang);
}

void Frameworks::adopt_job(std::size_t index, bool gang) {
  LiveJob& job = workload_.arrive(index, gang);
  Member& member = members_.at(job.wanted->declared.framework);
  if (!member.teams.contains(job.wanted->declared.role)) {
    update_roles(member, job.wanted->declared.role);
  }
  Team& team = member.teams.at(job.wanted->declared.role);
  ++team.live_jobs;
  job.desk = &desk_of(team, job.wanted->user);
  seat(job);
}

void Frameworks::adopt_offers(const std::vector<AllocatorState::OpenOffer>& offers) {
  Cycle cycle;
  std::ranges::transform(offers, std::back_inserter(cycle.offers), &AllocatorState::OpenOffer::offer);
  reorganise();
  choose_hoarder();
  answer(cycle);
}

Desk& Frameworks::desk_of(Team& team, const UserId& user) const {
  const UserId key = by_user_ ? user : UserId();
  return team.desks.try_emplace(key, Desk{&team, key}).first->second;
}

// Puts a waiting job in its desk's queue, unless it can never start.
void Frameworks::seat(LiveJob& job) {
  Team& team = *job.desk->team;
  job.startable = engine_.allocator().can_ever_start(job.id());
  if (job.startable && job.desk->queue.emplace(job.age, &job).second) {
    ++team.queued_jobs;
    ++queued_jobs_;
    team.has_news = true;
    flag(team);
    if (job.gang) {
      gangs_.emplace(job.age, &job);
    }
  } else if (!job.startable) {
    unseat(job);
  }
}

void Frameworks::unseat(LiveJob& job) {
  if (job.desk->queue.erase(job.age) != 0) {
    --job.desk->team->queued_jobs;
    --queued_jobs_;
    gangs_.erase(job.age);
    flag(*job.desk->team);
  }
  if (&job == hoarder_) {
    hoarder_ = nullptr;
    if (!job.desk->team->greedy) {
      release(*job.desk);
    }
  }
}

void Frameworks::on_job_changed(LiveJob& job) {
  if (job.waiting == 0) {
    unseat(job);
    Team& team = *job.desk->team;
    if (job.running == 0) {
      --team.live_jobs;
      if (team.greedy) {
        flag(team);
      }
    }
  }
}

// After a change of agents or policy, other jobs may be able to start, and offers may be made out otherwise.
void Frameworks::reorganise() {
  const Policy& policy = engine_.allocator().policy();
  task_mode_ = policy.offers.chunk.mode == Chunk::Mode::task;
  by_user_ = policy.has_level(Level::user);
  if (std::exchange(policy_changed_, false)) {
    for (auto& [id, member] : members_) {
      for (auto& [role, team] : member.teams) {
        team.has_news = true;
        flag(team);
        for (auto& [user, desk] : team.desks) {
          if (task_mode_) {
            release(desk);
          }
        }
      }
    }
  }
  workload_.for_each([&](LiveJob& job) {
    if (Desk& desk = desk_of(*job.desk->team, job.wanted->user); &desk != job.desk) {
      unseat(job);
      job.desk = &desk;
    }
    if (job.waiting > 0) {
      seat(job);
    }
  });
}

// Only the oldest waiting gang hoards, so that no two hold part of what the other needs.
void Frameworks::choose_hoarder() {
  const LiveJob* const oldest = gangs_.empty() || task_mode_ ? nullptr : gangs_.begin()->second;
  if (oldest == hoarder_) {
    return;
  }
  if (hoarder_ != nullptr && !hoarder_->desk->team->greedy) {
    release(*hoarder_->desk);
  }
  hoarder_ = oldest;

  if (oldest != nullptr) {
    oldest->desk->team->has_news = true;
    flag(*oldest->desk->team);
  }
}

void Frameworks::review(Team& team) {
  team.to_review = false;
  const bool has_news = std::exchange(team.has_news, false);
  if (team.queued_jobs > 0) {
    if (team.suppressed || (has_news && team.has_filters)) {
      apply(Revive{team.framework, team.role});
      team.suppressed = team.has_filters = false;
    }
    return;
  }
  const auto goes_on = [&](const OngoingTask& ongoing) {
    return ongoing.end > engine_.now && ongoing.task.framework == team.framework && ongoing.task.role == team.role;
  };
  bool is_running = team.greedy && std::ranges::any_of(demand_.ongoing, goes_on);
  if (team.greedy && team.live_jobs > 0) {
    workload_.for_each([&](const LiveJob& job) { is_running |= job.desk->team == &team && job.running > 0; });
  }
  if (!is_running && !std::exchange(team.suppressed, true)) {
    for (auto& [user, desk] : team.desks) {
      release(desk);
    }
    apply(Suppress{team.framework, team.role});
  }
}

void Frameworks::settle() {
  if (std::exchange(setting_changed_, false)) {
    reorganise();
  }
  choose_hoarder();
  const auto review_flagged = [&] {
    for (Team* team : std::exchange(to_review_, {})) {
      review(*team);
    }
  };
  review_flagged();
  for (const FrameworkId& id : std::exchange(changing_, {})) {
    Member& member = members_.at(id);
    const bool is_done =
        std::ranges::all_of(member.teams, [](const auto& entry) { return entry.second.live_jobs == 0; });
    const auto still_runs = [&](const OngoingTask& task) {
      return task.task.framework == id && task.end > engine_.now;
    };
    if (member.is_leaving && is_done && std::ranges::none_of(demand_.ongoing, still_runs)) {
      apply(FrameworkRemoved{id});
      member.teams.clear();
      member.is_present = false;
      continue;
    }
    update_roles(member, {});
    if (member.is_leaving) {
      changing_.insert(id);
    }
  }
  review_flagged();
}

}  // namespace fairledger::model
