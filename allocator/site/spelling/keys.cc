#include "allocator/site/spelling/keys.h"

#include <fmt/format.h>

#include <array>

#include "allocator/site/spelling/values.h"
#include "allocator/text.h"

namespace fairledger::slurm {
namespace {

using enum Key::Type;

constexpr auto cluster_keys = std::to_array<Key>({
    {"AccountingStorageEnforce", words},
    {"AuthInfo", words},
    {"EnforcePartLimits", words, "no"},
    {"FairShareDampeningFactor", count, "1"},
    {"JobRequeue", flag, "yes"},
    {"JobSubmitPlugins", words},
    {"Licenses", words},
    {"OverTimeLimit", time, "00:00:00"},
    {"PreemptExemptTime", time, "00:00:00"},
    {"PreemptMode", words, "off"},
    {"PreemptParameters", words},
    {"PreemptType", words, "preempt/none"},
    {"PriorityCalcPeriod", time, "00:05:00"},
    {"PriorityDecayHalfLife", time, "7-00:00:00"},
    {"PriorityFavorSmall", flag, "no"},
    {"PriorityFlags", words},
    {"PriorityMaxAge", time, "7-00:00:00"},
    {"PrioritySiteFactorPlugin", words, "site_factor/none"},
    {"PriorityType", words, "priority/multifactor"},
    {"PriorityUsageResetPeriod", words},
    {"PriorityWeightAge", count, "0"},
    {"PriorityWeightAssoc", count, "0"},
    {"PriorityWeightFairshare", count, "0"},
    {"PriorityWeightJobSize", count, "0"},
    {"PriorityWeightPartition", count, "0"},
    {"PriorityWeightQOS", count, "0"},
    {"PriorityWeightTRES", words},
    {"SchedulerParameters", words},
    {"SchedulerType", words, "sched/backfill"},
    {"SelectType", words, "select/cons_tres"},
    {"SelectTypeParameters", words},
    {"TopologyPlugin", words, "topology/none"},
});

constexpr auto node_keys = std::to_array<Key>(
    {{"Features", words}, {"Sockets", count, "1"}, {"ThreadsPerCore", count, "1"}, {"Weight", count, "1"}});

constexpr auto partition_keys = std::to_array<Key>({
    {"AllowAccounts", words, "all"},
    {"AllowGroups", words, "all"},
    {"AllowQos", words, "all"},
    {"Default", flag, "no"},
    {"DefaultTime", time},
    {"DenyAccounts", words},
    {"DenyQos", words},
    {"ExclusiveUser", flag, "no"},
    {"GraceTime", count, "0"},
    {"LLN", flag, "no"},
    {"MaxCPUsPerNode", count},
    {"MaxNodes", count},
    {"MaxTime", time},
    {"MinNodes", count, "0"},
    {"Nodes", hosts},
    {"OverSubscribe", words, "no", "Shared"},
    {"PreemptMode", words},
    {"PriorityJobFactor", count, "1"},
    {"PriorityTier", count, "1"},
    {"QOS", words},
    {"ReqResv", flag, "no"},
    {"State", words, "up"},
    {"TRESBillingWeights", words},
});

constexpr auto qos_keys = std::to_array<Key>({
    {"Flags", words},
    {"GraceTime", time, "00:00:00"},
    {"GrpJobs", count},
    {"GrpJobsAccrue", count},
    {"GrpSubmitJobs", count, "", "GrpSubmit"},
    {"GrpTRES", tres},
    {"GrpTRESMins", tres},
    {"GrpTRESRunMins", tres},
    {"GrpWall", time},
    {"LimitFactor", real},
    {"MaxJobsAccruePerAccount", count, "", "MaxJobsAccruePA"},
    {"MaxJobsAccruePerUser", count, "", "MaxJobsAccruePU"},
    {"MaxJobsPerAccount", count, "", "MaxJobsPA"},
    {"MaxJobsPerUser", count, "", "MaxJobsPU MaxJobs"},
    {"MaxSubmitJobsPerAccount", count, "", "MaxSubmitPA MaxSubmitJobsPA"},
    {"MaxSubmitJobsPerUser", count, "", "MaxSubmitPU MaxSubmitJobsPU MaxSubmitJobs MaxSubmit"},
    {"MaxTRESMinsPerJob", tres, "", "MaxTRESMins"},
    {"MaxTRESPerAccount", tres, "", "MaxTRESPA"},
    {"MaxTRESPerJob", tres, "", "MaxTRES"},
    {"MaxTRESPerNode", tres},
    {"MaxTRESPerUser", tres, "", "MaxTRESPU"},
    {"MaxTRESRunMinsPerAccount", tres, "", "MaxTRESRunMinsPA"},
    {"MaxTRESRunMinsPerUser", tres, "", "MaxTRESRunMinsPU"},
    {"MaxWall", time, "", "MaxWallDurationPerJob"},
    {"MinPrioThreshold", count, "", "MinPrioThres"},
    {"MinTRESPerJob", tres, "", "MinTRES"},
    {"Preempt", words},
    {"PreemptExemptTime", time},
    {"PreemptMode", words, "cluster"},
    {"Priority", count, "0"},
    {"UsageFactor", real, "1"},
    {"UsageThreshold", real, "", "UsageThres"},
});

constexpr auto association_keys = std::to_array<Key>({
    {"DefaultQOS", words, "", "DefQOS"},
    {"GrpJobs", count},
    {"GrpJobsAccrue", count},
    {"GrpSubmitJobs", count, "", "GrpSubmit"},
    {"GrpTRES", tres},
    {"GrpTRESMins", tres},
    {"GrpTRESRunMins", tres},
    {"GrpWall", time},
    {"MaxJobs", count},
    {"MaxJobsAccrue", count},
    {"MaxSubmitJobs", count, "", "MaxSubmit"},
    {"MaxTRESMinsPerJob", tres, "", "MaxTRESMins"},
    {"MaxTRESPerJob", tres, "", "MaxTRES"},
    {"MaxTRESPerNode", tres},
    {"MaxWall", time, "", "MaxWallDurationPerJob"},
    {"Parent", Key::Type::name},
    {"Priority", count, "0"},
    {"QOS", words},
    {"Share", share, "1", "Fairshare Shares"},
});

// The times are Unix seconds.
constexpr auto reservation_keys = std::to_array<Key>({{"Accounts", words},
                                                      {"EndTime", count},
                                                      {"Flags", words},
                                                      {"Nodes", hosts},
                                                      {"StartTime", count},
                                                      {"Users", words}});

std::string number_text(std::string_view text, int decimals) {
  const std::optional<Int128> millionths = parse_decimal(text, 6);
  if (!millionths || *millionths < 0 || *millionths > Int128{UINT32_MAX} * 1'000'000 ||
      (decimals == 0 && *millionths % 1'000'000 != 0)) {
    refuse("expected a {}number from 0 to {}, not {}", decimals == 0 ? "whole " : "", UINT32_MAX, quote(text));
  }
  return format_decimal(*millionths, 6);
}

std::string flag_text(const std::string& word) {
  if (word == "yes" || word == "true" || word == "1") {
    return "yes";
  }
  if (word != "no" && word != "false" && word != "0") {
    refuse("expected yes or no, not {}", quote(word));
  }
  return "no";
}

std::string sorted_words(const std::string& text) {
  std::vector<std::string_view> all = split(text, ",");
  std::ranges::sort(all);
  return fmt::to_string(fmt::join(all, ","));
}

}  // namespace

std::span<const Key> keys_of(Scope scope) {
  const std::array<std::span<const Key>, 6> all{cluster_keys, node_keys,        partition_keys,
                                                qos_keys,     association_keys, reservation_keys};
  return all.at(static_cast<std::size_t>(scope));
}

std::optional<Scope> scope_below(Scope scope, std::string_view table) {
  constexpr auto tables =
      std::to_array<std::tuple<Scope, std::string_view, Scope>>({{Scope::cluster, "account", Scope::association},
                                                                 {Scope::cluster, "node", Scope::node},
                                                                 {Scope::cluster, "partition", Scope::partition},
                                                                 {Scope::cluster, "qos", Scope::qos},
                                                                 {Scope::cluster, "reservation", Scope::reservation},
                                                                 {Scope::association, "partition", Scope::association},
                                                                 {Scope::association, "user", Scope::association}});
  for (const auto& [outer, word, inner] : tables) {
    if (outer == scope && word == table) {
      return inner;
    }
  }
  return std::nullopt;
}

const Key& known_key(Scope scope, std::string_view name, std::string_view path) {
  const Key* const key = find_key(scope, name);
  if (key == nullptr) {
    std::vector<std::string_view> names;
    std::ranges::transform(keys_of(scope), std::back_inserter(names), &Key::name);
    refuse("unknown policy key {}.{}: it is misspelt, or is no setting that fairledger models; expected one of {}",
           path, quote(name), fmt::join(names, ", "));
  }
  return *key;
}

std::string_view usual_value(Scope scope, std::string_view name) {
  const std::span<const Key> keys = keys_of(scope);
  const auto found = std::ranges::find(keys, name, &Key::name);
  expect(found != keys.end(), "a key is asked for by its own name");
  return found->usual;
}

const Key* find_key(Scope scope, std::string_view name) {
  if (const auto found = std::ranges::find(keys_of(scope), name, &Key::name); found != keys_of(scope).end()) {
    return &*found;
  }
  const std::string wanted = lowercase(name);
  for (const Key& key : keys_of(scope)) {
    if (lowercase(key.name) == wanted || std::ranges::count(split(lowercase(key.aliases), " "), wanted) != 0) {
      return &key;
    }
  }
  return nullptr;
}

std::string canonical_value(const Key& key, std::string_view text) {
  text = trim(text);
  if (key.name == "AccountingStorageEnforce" && (is_unset(text) || text == "0")) {
    return "none";  // where it is not stated at all, we take the limits that are stated to be meant
  }
  if (is_unset(text)) {
    return "";
  }
  const std::string word = lowercase(text);
  switch (key.type) {
    case count:
      return number_text(text, 0);
    case real:
      return number_text(text, 6);
    case time:  // scontrol writes some times as "5 min"
      return time_text(parse_time(word.ends_with("min") ? trim(text.substr(0, text.size() - 3)) : text));
    case flag:
      return flag_text(word);
    case words:
      return key.name == "AccountingStorageEnforce" && word == "all" ? "associations,limits,qos,safe"
                                                                     : sorted_words(word);
    case tres:
      return tres_text(parse_tres_limits(text));
    case Key::Type::name:
      return std::string(text);
    case hosts:
      return compress_hosts(expand_hosts(text));
    case share:  // some versions of sacctmgr print "parent" as the largest 32-bit number
      return word == "parent" || word == "2147483647" ? "parent" : number_text(text, 0);
  }
  report_bug("every type of key has a spelling");
}

}  // namespace fairledger::slurm
