#include "tests/support/random_history.h"

#include <fmt/format.h>

#include <array>
#include <nlohmann/json.hpp>

#include "allocator/resource_text.h"

namespace fairledger::test {
namespace {

using Json = nlohmann::json;
using State = AllocatorState;

Json random_roles(Dice& dice) {
  Json roles = Json::object();
  for (const char* role : {"a", "a/x", "b", "c"}) {
    roles[role]["weight"] = dice.pick({"1", "1", "2", "3", "0.5"});
  }
  if (dice.one_in(2)) {
    roles["a"]["guarantee"] = dice.pick({"cpus:6", "cpus:6;mem:4096", ""});
    roles["a"]["limit"] = dice.pick({"cpus:10", "cpus:8;mem:16384", ""});
    roles["a/x"]["guarantee"] = dice.pick({"cpus:2", "cpus:3;gpus:1", ""});
    roles["a/y"]["limit"] = dice.pick({"cpus:3", "gpus:0", ""});
    roles["b"]["guarantee"] = dice.pick({"cpus:4;mem:2048", "mem:8192", ""});
  }
  if (dice.one_in(4)) {
    roles[dice.pick({"a", "b"})]["unit"] = dice.pick({"cpus:2", "cpus:1;mem:1024"});
  }
  roles["a"]["users"]["u1"]["weight"] = dice.roll(1, 3);
  return roles;
}

std::vector<RoleId> random_role_set(Dice& dice) {
  std::vector<RoleId> roles{random_role(dice)};
  if (const RoleId second = random_role(dice); second != roles.front() && dice.one_in(3)) {
    roles.push_back(second);
  }
  return roles;
}

UserId random_user(Dice& dice) { return UserId(dice.pick({"", "u1", "u2", "u3"})); }

Event random_answer(const State& state, Dice& dice, int serial) {
  const Offer offer = dice.pick(state.offers).offer;
  Answer answer{dice.pick(offer.frameworks), offer.role, offer.agent, offer.user,
                std::chrono::seconds(dice.pick(std::array{0, -1, 2, 30, 1000}))};
  if (dice.one_in(4)) {
    answer.offers = {offer.id};
  }
  Resources part;
  for (const auto& [kind, amount] : offer.resources) {
    part.add(kind, Fraction{dice.roll(1, 4), 4}.rounded_up(amount));
  }
  if (dice.one_in(2)) {
    answer.keep = dice.one_in(4) ? part : Resources();
    return Decline{answer};
  }
  TaskGroup group{TaskId(fmt::format("t{}", serial)), part};
  for (const State::Job& job : state.jobs) {
    const JobSubmitted& declared = job.declared;
    const auto framework = std::ranges::find(state.frameworks, declared.framework,
                                             [](const State::Framework& f) { return f.declared.framework; });
    const UserId user = declared.user.empty() ? framework->declared.own_user() : declared.user;
    const TaskCount fitting = std::min(job.waiting, offer.resources.count_of(declared.resources));
    if (fitting > 0 && declared.framework == answer.framework && declared.role == offer.role &&
        (offer.user.empty() || offer.user == user)) {
      group = {group.task, declared.resources, declared.job, {}, fitting};
    }
  }
  return Accept{answer, {group}};
}

Event random_framework_event(const State& state, Dice& dice, int serial) {
  const FrameworkAdded framework = dice.pick(state.frameworks).declared;
  const RoleId role = dice.pick(framework.roles);
  const auto some_seconds = [&] {
    return dice.one_in(4) ? std::nullopt : std::optional<Duration>(std::chrono::seconds(dice.roll(1, 60)));
  };
  switch (dice.roll(1, 14)) {
    case 1:
      return FrameworkRemoved{framework.framework};
    case 2:
      return FrameworkUpdated{framework.framework, random_role_set(dice)};
    case 3:
      return Suppress{framework.framework, dice.one_in(2) ? role : RoleId()};
    case 4:
    case 5:
      return Revive{framework.framework, dice.one_in(2) ? role : RoleId()};
    default:
      return JobSubmitted{JobId(fmt::format("j{}", serial)),
                          framework.framework,
                          role,
                          random_task(dice),
                          random_user(dice),
                          dice.roll(1, 5),
                          dice.one_in(3),
                          some_seconds(),
                          some_seconds()};
  }
}

Event random_agent_event(const State& state, Dice& dice) {
  const AgentId agent = dice.pick(state.agents).id;
  if (dice.one_in(3)) {
    return AgentRemoved{agent};
  }
  return dice.one_in(2) ? AgentUpdated{agent, random_agent(dice)} : AgentUpdated{agent, std::nullopt, dice.one_in(2)};
}

}  // namespace

std::vector<std::uint64_t> sampled_seeds(std::uint64_t count) {
  // 5 has no factor in common with the numbers of modes and of levels, so a sample has some of each.
  const std::uint64_t step = std::getenv("WHOLE_SEARCH") == nullptr ? 5 : 1;  // NOLINT(concurrency-mt-unsafe)
  std::vector<std::uint64_t> seeds;
  for (std::uint64_t seed = 0; seed < count; seed += step) {
    seeds.push_back(seed);
  }
  return seeds;
}

PolicyDocument random_policy(std::uint64_t seed, Dice& dice, RandomPolicyOptions options) {
  constexpr std::array chunks{"agent", "cpus:1", "cpus:2;mem:1024", "20%", "per-framework", "fair-share", "task"};
  constexpr std::array levels{"role,framework", "user,framework", "role,user,framework", "role,user", "role", "user"};
  static_assert(chunks.size() * levels.size() == modes_and_levels);
  Json offers{{"chunk", chunks.at(seed % chunks.size())},
              {"reserve_after_s", dice.roll(0, 20)},
              {"min_chunk", "cpus:0.5;mem:512"}};
  offers["agent_order"] = dice.one_in(4) ? "shuffle" : "id";
  offers["seed"] = dice.roll(0, 9);
  offers["max_per_cycle"] = dice.one_in(5) ? Json(dice.roll(1, 2)) : Json();
  offers["timeout_s"] = dice.one_in(4) ? Json(dice.roll(5, 20)) : Json();
  if (options.may_strand_jobs) {
    offers["grow_after_decline"] = !dice.one_in(6);
    offers["max_chunk"] = dice.one_in(5) ? Json("cpus:3") : Json();
  }
  return PolicyDocument::parse(Json{{"offers", offers},
                                    {"fairness", {{"levels", levels.at(seed / chunks.size() % levels.size())}}},
                                    {"roles", random_roles(dice)},
                                    {"users", {{"u2", {{"weight", dice.roll(1, 2)}}}}}}
                                   .dump());
}

RoleId random_role(Dice& dice) { return RoleId(dice.pick({"a", "a/x", "a/y", "a/x/deep", "b", "c"})); }

Resources random_agent(Dice& dice) {
  return parse_resources(
      fmt::format("cpus:{};mem:{};{}", dice.roll(2, 12), 1024 * dice.roll(2, 16),
                  dice.pick({"", "", "", "gpus:2", "disk:1000", "cpus(a):2;mem(a/x):1024", "cpus{REV}:3"})));
}

Resources random_task(Dice& dice) {
  return parse_resources(fmt::format("cpus:{};{}", dice.pick({"0.5", "1", "1", "2", "5"}),
                                     dice.pick({"", "mem:512", "mem:3000", "mem:512;gpus:1"})));
}

Event random_event(const State& state, Dice& dice, int serial) {
  const int kind = dice.roll(1, 40);
  if (state.agents.size() < 2 || (kind == 1 && state.agents.size() < 5)) {
    return AgentAdded{AgentId(fmt::format("n{}-{}", dice.roll(0, 9), serial)), random_agent(dice)};
  }
  if (state.frameworks.size() < 3 || (kind <= 3 && state.frameworks.size() < 7)) {
    return FrameworkAdded{FrameworkId(fmt::format("f{}-with-a-long-name-{}", dice.roll(0, 9), serial)),
                          random_role_set(dice), random_user(dice), dice.one_in(3)};
  }
  if (kind == 4) {
    return random_agent_event(state, dice);
  }
  if (kind == 5 && !state.jobs.empty()) {
    return JobCancelled{dice.pick(state.jobs).declared.job};
  }
  if (kind <= 12 && !state.tasks.empty()) {
    return TaskEnded{dice.pick(state.tasks).group.task};
  }
  return kind <= 30 && !state.offers.empty() ? random_answer(state, dice, serial)
                                             : random_framework_event(state, dice, serial);
}

}  // namespace fairledger::test
