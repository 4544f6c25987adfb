#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <vector>

#include "allocator/decision.h"
#include "allocator/state.h"

namespace fairledger::test {

// A slow and obvious allocator. It keeps plain lists, and works every figure out from them each time that it needs it.
// It takes valid events only, and of an offer it fills in only who gets what.
class Twin {
 public:
  void apply(Instant time, const Event& event);
  std::vector<Offer> cycle(Instant time);
  // Of a job that waits.
  bool can_ever_start(const JobId& job) const {
    return can_ever_start(*std::ranges::find(jobs_, job, [](const State::Job& each) { return each.declared.job; }));
  }

 private:
  using State = AllocatorState;
  using Path = std::vector<std::string>;
  struct Who {
    FrameworkId framework;
    RoleId role;
    UserId user;

    friend auto operator<=>(const Who&, const Who&) = default;
  };
  struct Filter {
    Who who;
    AgentId agent;
    Resources refused;
    Instant expires;
  };
  struct Held {
    Who who;
    AgentId agent;
    Resources resources;
    Instant expected_end;
  };
  using Competitors = std::vector<Who>;
  // The reserved job must have room for `slots` tasks beside what is `lasting` past `time`.
  struct Promise {
    const State::Job* job;
    Instant time;
    std::vector<Held> lasting;
    TaskCount slots = 0;
  };

  // twin_books.cc: events, and what follows from the lists.
  void change_roles(const FrameworkId& id, const std::vector<RoleId>& roles);
  void answer(const Answer& answer, const std::vector<TaskGroup>& tasks, bool is_accept);
  void rescind_where(const std::function<bool(const Offer&, const FrameworkId&)>& matches);
  void tidy_up();
  Who who(const FrameworkId& framework, const RoleId& role, const UserId& user) const;
  Who who(const State::Job& job) const;
  std::set<Who> recipients() const;
  bool wants_offers(const Who& who) const;
  std::vector<Held> holdings() const;
  Instant expected_end(const JobId& job, Instant start) const;
  Resources free_on(const AgentId& agent, const std::vector<Held>& held) const;
  Resources cluster() const;
  bool is_filtered(const Who& who, const AgentId& agent, const Resources& candidate) const;

  // twin_shares.cc: the order, and quota.
  Path path_of(const Who& who) const;
  Weight weight_of(const Path& node) const;
  Resources held_under(const Path& node) const;
  std::vector<Competitors> order() const;
  Fraction fair_share(const Who& who) const;
  Amount consumed(const RoleId& role, const Kind& name, const std::vector<Held>& held) const;
  Amount needed(const RoleId& role, const Kind& name, const std::vector<Held>& held) const;
  Amount needed_below(const RoleId& role, const Kind& name, const std::vector<Held>& held) const;
  Amount claim(const RoleId& role, const Kind& name, const std::vector<Held>& held) const;
  Amount under_limits(const RoleId& role, const Kind& name, const std::vector<Held>& held) const;
  Amount pool(const Kind& name, const std::vector<Held>& held) const;
  bool is_guaranteed(const RoleId& role, const Kind& name) const;
  Resources room(const Who& who, const Resources& free, const std::vector<Held>& held,
                 const Resources* frozen_needed = nullptr) const;

  // twin_offers.cc
  static Resources in_units(const Resources& room, Resources wanted, const Resources& unit, const Ceiling& cap);
  std::vector<AgentId> agent_order() const;
  State::OpenOffer* draft_of(const Who& who, const AgentId& agent);
  bool may_have(const FrameworkId& framework, const AgentId& agent) const;
  Offer& grant(const Who& who, const AgentId& agent, const Resources& resources);
  void count_grant(const Who& who);
  Resources rounded(const Resources& sizes, const Resources& names) const;
  Resources part_of(const Resources& whole, Fraction part) const;
  Resources chunk(const Who& who, const AgentId& agent, bool catching_up) const;
  Resources candidate(const Who& who, const AgentId& agent, bool guarantee_stage, bool catching_up);
  bool offer_to(const Competitors& competitors, const AgentId& agent, bool guarantee_stage, bool catching_up);
  void offer_agent(const AgentId& agent, bool guarantee_stage, bool catching_up);
  void offer_agents();

  // twin_tasks.cc
  Resources shape_of(const State::Job& job) const;
  TaskCount next_tasks(const State::Job& job) const;
  TaskCount slots(const State::Job& job, const Resources& room) const;
  bool can_ever_start(const State::Job& job) const;
  TaskCount slots_by(const State::Job& job, Instant time, const std::vector<Held>& held) const;
  bool try_job(const State::Job& job, Promise* promise);
  bool is_offered(const State::Job& job) const;
  bool is_within_guarantee(const State::Job& job) const;
  Promise promise_to(const State::Job& job) const;
  const State::Job* start_overdue();
  void place_tasks();

  Instant now_;
  std::uint64_t cycles_ = 0;
  OfferId last_offer_{};
  OfferId first_draft_{};
  Policy policy_;
  std::map<AgentId, State::Agent> agents_;
  std::map<FrameworkId, State::Framework> frameworks_;
  std::vector<State::Job> jobs_;
  std::vector<State::Task> tasks_;
  std::vector<State::OpenOffer> offers_;
  std::vector<Filter> filters_;
  std::set<std::pair<Who, AgentId>> outbid_;
  std::map<Path, std::uint64_t> grants_;  // has every node of the tree
  Resources needed_at_stage_start_;
};

}  // namespace fairledger::test
