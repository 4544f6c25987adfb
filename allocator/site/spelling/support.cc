#include "allocator/site/spelling/support.h"

#include <nlohmann/json.hpp>

#include "allocator/site/spelling/keys.h"
#include "allocator/text.h"

namespace fairledger::slurm {
namespace {

// The keys that are not modelled in full, each with the words of it that are, or that bear only on the controller's
// load. docs/slurm-scheduler.md has the same table.
constexpr auto partly_modelled = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"AllowGroups", ""},
    {"ExclusiveUser", ""},
    {"Flags",
     "denyonlimit flex magnetic nodecay noreserve overpartqos partitionmaxnodes partitionminnodes partitiontimelimit "
     "usagefactorsafe"},
    {"GrpSubmitJobs", ""},
    {"GrpWall", ""},
    {"JobSubmitPlugins", ""},
    {"MaxCPUsPerNode", ""},
    {"MaxSubmitJobs", ""},
    {"MaxSubmitJobsPerAccount", ""},
    {"MaxSubmitJobsPerUser", ""},
    {"MinPrioThreshold", ""},
    {"OverSubscribe", "exclusive no"},
    {"OverTimeLimit", ""},
    {"PreemptMode", "cancel cluster off requeue"},
    {"PreemptParameters", ""},
    {"PreemptType", "preempt/none preempt/partition_prio preempt/qos"},
    {"PriorityFlags",
     "calculate_running fair_tree max_tres no_fair_tree no_normal_all no_normal_assoc no_normal_part no_normal_qos "
     "no_normal_tres small_relative_to_time"},
    {"PrioritySiteFactorPlugin", ""},
    {"PriorityType", "priority/basic priority/multifactor"},
    {"PriorityUsageResetPeriod", "daily monthly quarterly weekly yearly"},
    {"ReqResv", ""},
    {"SchedulerParameters",
     "bf_continue bf_interval bf_job_part_count_reserve bf_max_job_array_resv bf_max_job_part bf_max_job_start "
     "bf_max_job_test "
     "bf_max_job_user bf_max_time bf_min_age_reserve bf_min_prio_reserve bf_resolution bf_window bf_yield_interval "
     "bf_yield_sleep max_rpc_cnt max_sched_time"},
    {"SchedulerType", "sched/backfill sched/builtin"},
    {"SelectType", "select/cons_res select/cons_tres select/linear"},
    {"SelectTypeParameters",
     "cr_core cr_core_default_dist_block cr_core_memory cr_cpu cr_cpu_memory cr_lln cr_memory cr_one_task_per_core "
     "cr_socket cr_socket_memory"},
    {"State", "down inactive up"},
    {"TopologyPlugin", "topology/default topology/flat topology/none"},
    {"UsageThreshold", ""},
});

void gather_from_value(const Key& key, const std::string& value, const std::string& path, std::set<Unmodelled>& found) {
  const auto* const entry = std::ranges::find(partly_modelled, key.name, &decltype(partly_modelled)::value_type::first);
  if (entry == partly_modelled.end() || value.empty() || value == key.usual) {
    return;
  }
  if (entry->second.empty()) {
    found.insert({std::string(key.name), fmt::format("{}.{}={}", path, key.name, value)});
    return;
  }
  for (const std::string_view word : split(value, ",")) {
    if (std::ranges::count(split(entry->second, " "), word.substr(0, word.find('='))) == 0) {
      found.insert({fmt::format("{}={}", key.name, word), fmt::format("{}.{}={}", path, key.name, word)});
    }
  }
}

void gather_unmodelled(const nlohmann::json& table, Scope scope, const std::string& path, std::set<Unmodelled>& found) {
  for (const auto& [name, value] : table.items()) {
    if (const std::optional<Scope> below = scope_below(scope, name)) {
      for (const auto& [entry, settings] : value.items()) {
        gather_unmodelled(settings, *below, fmt::format("{}.{}.{}", path, name, entry), found);
      }
    } else if (const Key* const key = find_key(scope, name)) {
      const std::string text = value.is_string() ? value.get<std::string>() : value.dump();
      gather_from_value(*key, canonical_value(*key, text), path, found);
    }
  }
}

}  // namespace

std::set<Unmodelled> unmodelled_settings(const PolicyDocument& policy) {
  std::set<Unmodelled> found;
  const nlohmann::json table = nlohmann::json::parse(policy.json()).value("slurm", nlohmann::json::object());
  gather_unmodelled(table, Scope::cluster, "slurm", found);
  return found;
}

}  // namespace fairledger::slurm
