#include "tests/support/slurm_site.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

namespace fairledger::test {
namespace {

Resources resources_of(const Amounts& amounts) {
  return {{Kind::cpus(), Amount::units(amounts.cpus)},
          {Kind::gpus(), Amount::units(amounts.gpus)},
          {Kind::mem(), Amount::units(amounts.mem)}};
}

std::string node_list(const std::set<int>& nodes) {
  std::vector<std::string> names;
  std::ranges::transform(nodes, std::back_inserter(names),
                         [](int node) { return std::string(PlainSite::node_name(node).text()); });
  return fmt::to_string(fmt::join(names, ","));
}

void add_tables(const PlainSite& site, nlohmann::json& slurm) {
  for (std::size_t index = 0; const PlainSite::Partition& each : site.partitions) {
    slurm["partition"][fmt::format("p{}", index++)] = {
        {"Nodes", node_list(each.nodes)},
        {"PriorityTier", each.tier},
        {"PriorityJobFactor", each.factor},
        {"MaxTime", each.max_time / 60},
        {"LLN", each.prefers_least_loaded},
        {"TRESBillingWeights", fmt::format("CPU={},GRES/gpu={}", each.cpu_price, each.gpu_price)}};
  }
  const auto limit = [](std::string_view lead, const std::optional<int>& bound) {
    return bound ? fmt::format("{}{}", lead, *bound) : "";
  };
  for (std::size_t index = 0; const PlainSite::Qos& each : site.all_qos) {
    slurm["qos"][fmt::format("q{}", index++)] = {{"Priority", each.priority},
                                                 {"MaxJobsPerUser", limit("", each.jobs_per_user)},
                                                 {"MaxTRESPerUser", limit("cpu=", each.cpus_per_user)},
                                                 {"GrpTRES", limit("gres/gpu=", each.group_gpus)}};
  }
  slurm["qos"][fmt::format("q{}", site.all_qos.size() - 1)]["Preempt"] = "q0";
  for (std::size_t index = 0; const PlainSite::Account& each : site.accounts) {
    slurm["account"][fmt::format("a{}", index++)] = {
        {"Parent", each.parent ? fmt::format("a{}", *each.parent) : "root"},
        {"Share", each.share},
        {"GrpTRES", limit("cpu=", each.group_cpus)}};
  }
  for (std::size_t index = 0; const PlainSite::User& each : site.users) {
    slurm["account"][fmt::format("a{}", each.account)]["user"][fmt::format("u{}", index++)]["Share"] = each.share;
  }
  for (int node = 0; const PlainSite::Node& each : site.nodes) {
    slurm["node"][std::string(PlainSite::node_name(node++).text())]["Weight"] = each.weight;
  }
  slurm["reservation"]["course"] = {{"Nodes", node_list(site.reservation.nodes)},
                                    {"StartTime", site.reservation.from},
                                    {"EndTime", site.reservation.to}};
}

}  // namespace

AgentId PlainSite::node_name(int node) { return AgentId(fmt::format("n{:02}", node)); }

PlainSite PlainSite::random(Dice& dice) {
  const auto perhaps = [&](int least, int most) {
    return dice.one_in(3) ? std::optional(dice.roll(least, most)) : std::nullopt;
  };
  const auto weight = [&] { return dice.one_in(4) ? 0 : dice.roll(1, 9999); };
  PlainSite site;
  const int count = dice.roll(3, 9);
  const auto some_nodes = [&] {
    std::set<int> chosen{dice.roll(0, count - 1)};
    for (int more = dice.roll(0, 2 * count); more > 0; --more) {
      chosen.insert(dice.roll(0, count - 1));
    }
    return chosen;
  };
  for (int node = 0; node < count; ++node) {
    site.nodes.push_back({{dice.one_in(4) ? 16 : 8, 32, dice.one_in(3) ? 4 : 0}, dice.one_in(5) ? 2 : 1});
  }
  for (int left = dice.roll(1, 3); left > 0; --left) {
    site.partitions.push_back({some_nodes(), dice.roll(1, 2), dice.roll(1, 4), 60 * dice.roll(50, 70), dice.one_in(5),
                               dice.roll(1, 2), dice.roll(0, 9)});
  }
  for (int left = dice.roll(2, 3); left > 0; --left) {
    site.all_qos.push_back({dice.roll(0, 9), perhaps(1, 4), perhaps(8, 30), perhaps(2, 6)});
  }
  for (int account = 0, last = dice.roll(1, 5); account <= last; ++account) {
    const bool is_nested = account > 0 && dice.one_in(2);
    site.accounts.push_back({is_nested ? std::optional<std::size_t>(dice.roll(0, account - 1)) : std::nullopt,
                             dice.roll(1, 5), perhaps(10, 40)});
  }
  for (int left = dice.roll(2, 7); left > 0; --left) {
    site.users.push_back(
        {static_cast<std::size_t>(dice.roll(0, static_cast<int>(site.accounts.size()) - 1)), dice.roll(1, 3)});
  }
  const int from = dice.roll(0, 9000);
  site.reservation = {some_nodes(), from, from + dice.roll(1, 2000)};
  site.preemption = dice.one_in(2) ? Preemption::none : static_cast<Preemption>(dice.roll(1, 2));
  for (int* each :
       {&site.age_weight, &site.share_weight, &site.size_weight, &site.partition_weight, &site.qos_weight}) {
    *each = weight();
  }
  site.half_life = dice.one_in(5) ? 0 : 60 * dice.roll(30, 200);
  site.max_age = 60 * dice.roll(10, 100);
  site.is_classic = dice.one_in(4);
  site.backfills = !dice.one_in(8);
  site.most_tested = dice.one_in(4) ? dice.roll(2, 6) : 500;
  site.window_minutes = dice.one_in(4) ? dice.roll(20, 60) : 240;
  return site;
}

SiteJob PlainSite::random_job(Dice& dice, int id) const {
  const auto one_of = [&](const auto& items) {
    return static_cast<std::size_t>(dice.roll(0, static_cast<int>(items.size()) - 1));
  };
  SiteJob job{id,
              one_of(users),
              one_of(partitions),
              one_of(all_qos),
              dice.one_in(15),
              {dice.roll(1, 2), dice.roll(1, 4), dice.one_in(5) ? 1 : 0}};
  job.nodes = dice.one_in(3) ? dice.roll(0, 3) : 1;
  job.tasks = std::max(job.nodes, 1) * dice.roll(1, 4) + dice.roll(0, 1);
  job.limit = 60 * dice.roll(2, 55);
  return job;
}

RoleId PlainSite::role_of(std::size_t account) const {
  const std::optional<std::size_t>& parent = accounts[account].parent;
  return RoleId(parent ? fmt::format("{}/a{}", role_of(*parent).text(), account) : fmt::format("a{}", account));
}

std::vector<Event> PlainSite::events() const {
  constexpr std::array types{"preempt/none", "preempt/qos", "preempt/partition_prio"};
  nlohmann::json slurm{
      {"PriorityWeightAge", age_weight},
      {"PriorityWeightFairshare", share_weight},
      {"PriorityWeightJobSize", size_weight},
      {"PriorityWeightPartition", partition_weight},
      {"PriorityWeightQOS", qos_weight},
      {"PriorityDecayHalfLife", half_life / 60},
      {"PriorityMaxAge", max_age / 60},
      {"PriorityFlags", is_classic ? "NO_FAIR_TREE" : ""},
      {"SchedulerType", backfills ? "sched/backfill" : "sched/builtin"},
      {"SchedulerParameters", fmt::format("bf_max_job_test={},bf_window={}", most_tested, window_minutes)},
      {"PreemptType", types.at(static_cast<std::size_t>(preemption))},
      {"PreemptMode", "REQUEUE"}};
  add_tables(*this, slurm);
  const nlohmann::json policy{{"queue", {{"scheduler", "slurm"}}}, {"slurm", slurm}};
  std::vector<Event> all{PolicyChanged{PolicyDocument::parse(policy.dump())}};
  for (int node = 0; const Node& each : nodes) {
    all.emplace_back(AgentAdded{node_name(node++), resources_of(each.size)});
  }
  FrameworkAdded framework{FrameworkId("f")};
  for (std::size_t account = 0; account < accounts.size(); ++account) {
    framework.roles.push_back(role_of(account));
  }
  all.emplace_back(framework);
  return all;
}

JobSubmitted PlainSite::submission(const SiteJob& job) const {
  return {.job = JobId(std::to_string(job.id)),
          .framework = FrameworkId("f"),
          .role = role_of(users[job.user].account),
          .resources = resources_of(job.of_task),
          .user = UserId(fmt::format("u{}", job.user)),
          .tasks = job.tasks,
          .gang = true,
          .time_limit = std::chrono::seconds(job.limit),
          .partition = Name(fmt::format("p{}", job.partition)),
          .qos = Name(fmt::format("q{}", job.qos)),
          .reservation = Name(job.is_in_reservation ? "course" : ""),
          .nodes = job.nodes};
}

}  // namespace fairledger::test
