#include "daemon/follow/slurm/site_dump.h"

#include <fmt/format.h>
#include <pwd.h>
#include <unistd.h>

#include <set>
#include <thread>

#include "allocator/site/spelling/values.h"
#include "allocator/text.h"
#include "ledger/import/input/input.h"
#include "ledger/text/time_text.h"

namespace fairledger::slurm {
namespace {

constexpr const char* association_columns =
    "format=Cluster,Account,User,ParentName,Partition,Share,Priority,GrpJobs,GrpJobsAccrue,GrpSubmit,"
    "GrpTRES,GrpTRESMins,GrpTRESRunMins,GrpWall,MaxJobs,MaxJobsAccrue,MaxSubmit,MaxTRES,MaxTRESMins,"
    "MaxTRESPerNode,MaxWall,QOS,DefaultQOS";
constexpr const char* qos_columns =
    "format=Name,Priority,GraceTime,Preempt,PreemptExemptTime,PreemptMode,Flags,UsageThres,UsageFactor,"
    "GrpTRES,GrpTRESMins,GrpTRESRunMins,GrpJobs,GrpJobsAccrue,GrpSubmit,GrpWall,MaxTRES,MaxTRESPerNode,"
    "MaxTRESMins,MaxWall,MaxTRESPU,MaxJobsPU,MaxJobsAccruePU,MaxSubmitPU,MaxTRESPA,MaxJobsPA,"
    "MaxJobsAccruePA,MaxSubmitPA,MinTRES,MinPrioThreshold,LimitFactor,MaxTRESRunMinsPU,MaxTRESRunMinsPA";

// The value in a line "Key = value". Empty if there is none.
std::string_view setting_in(std::string_view config, std::string_view key) {
  for (const std::string_view line : split(config, "\n")) {
    if (const std::size_t equals = line.find('=');
        equals != std::string_view::npos && trim(line.substr(0, equals)) == key) {
      return trim(line.substr(equals + 1));
    }
  }
  return {};
}

std::string own_user_name() {
  passwd entry{};
  passwd* found = nullptr;
  std::array<char, 16384> texts{};
  ::getpwuid_r(::geteuid(), &entry, texts.data(), texts.size(), &found);
  return found == nullptr ? std::to_string(::geteuid()) : found->pw_name;
}

// What PrivateData keeps from ordinary users, as far as a collection needs it.
std::set<std::string> private_parts(std::string_view config) {
  constexpr std::array<std::string_view, 7> needed{"jobs",  "accounts",   "users",       "events",
                                                   "nodes", "partitions", "reservations"};
  const std::string hidden = lowercase(setting_in(config, "PrivateData"));
  std::set<std::string> parts;
  for (const std::string_view part : split(hidden, ",")) {
    if (std::ranges::count(needed, part) != 0) {
      parts.emplace(part);
    }
  }
  return parts;
}

// sacctmgr prints some keys twice: as the local slurm.conf has them, and then as slurmdbd does.
std::string_view slurmdbds_part(std::string_view config) {
  const std::size_t title = config.find("SlurmDBD configuration");
  return title == std::string_view::npos ? config : config.substr(title);
}

// On a busy cluster the queue is seldom empty at one instant, so it is asked a few times.
Backlog backlog_of(const SlurmCommands& commands) {
  constexpr std::string_view label = "DBD Agent queue size:";
  for (int tries = 0; tries < 3; ++tries) {
    std::this_thread::sleep_for(tries * std::chrono::milliseconds(100));
    std::string figures;
    try {
      figures = commands.output_of({"sdiag"});
    } catch (const Error&) {
      return Backlog::unknown;
    }
    const std::size_t at = figures.find(label);
    if (at == std::string::npos) {
      return Backlog::unknown;
    }
    if (trim(std::string_view(figures).substr(at + label.size())).starts_with('0')) {
      return Backlog::none;
    }
  }
  return Backlog::some;
}

Duration widest_query_in(std::string_view slurmdbd_config) {
  const std::string_view range = setting_in(slurmdbd_config, "MaxQueryTimeRange");
  const Duration widest = !range.empty() && range.find_first_not_of("0123456789-:") == std::string_view::npos
                              ? parse_time(range)
                              : Duration();
  return widest > Duration() ? widest : Duration::max();
}

void check_sees_all(const SlurmCommands& commands, std::string_view config, std::string_view slurmdbd_config) {
  const std::string user = own_user_name();
  if (::geteuid() == 0 || setting_in(config, "SlurmUser").starts_with(user + "(")) {
    return;
  }
  std::set<std::string> hidden = private_parts(config);
  hidden.merge(private_parts(slurmdbd_config));
  if (hidden.empty()) {
    return;
  }
  const std::string level =
      lowercase(commands.output_of({"sacctmgr", "-n", "-P", "show", "user", user, "format=AdminLevel"}));
  if (!level.starts_with("operator") && !level.starts_with("admin")) {
    refuse(
        "user {} may see only their own {} (Slurm's PrivateData), so the ledger would miss everyone else's. Collect as "
        "Slurm's user, or ask for: sacctmgr modify user {} set AdminLevel=Operator",
        quote(user), fmt::join(hidden, ", "), user);
  }
}

}  // namespace

Controller dump_controller(const SlurmCommands& commands, const std::filesystem::path& folder) {
  constexpr std::string_view title = "Configuration data as of";
  commands.run_into(folder / "config.txt", {"scontrol", "show", "config"});
  const std::string config(Input(folder / "config.txt").rest());
  const std::string_view first_line = trim(std::string_view(config).substr(0, config.find('\n')));
  const std::string_view cluster = setting_in(config, "ClusterName");
  if (!first_line.starts_with(title) || cluster.empty()) {
    refuse("`scontrol show config` gave no date or no ClusterName; it begins with {}", quote(first_line));
  }
  if (const std::string_view storage = setting_in(config, "AccountingStorageType");
      storage.ends_with("none") || storage == "(null)") {
    refuse("this Slurm keeps no accounts: its AccountingStorageType is not accounting_storage/slurmdbd");
  }
  const std::string accounting = commands.output_of({"sacctmgr", "show", "config"});
  check_sees_all(commands, config, slurmdbds_part(accounting));
  return {lowercase(cluster), TimeParser().parse(trim(first_line.substr(title.size()))), backlog_of(commands),
          widest_query_in(slurmdbds_part(accounting))};
}

void dump_site(const SlurmCommands& commands, const std::string& cluster, const Period& period,
               const std::filesystem::path& folder) {
  const std::string of_cluster = "cluster=" + cluster;
  const std::string start = "start=" + command_time(period.from);
  const std::string end = "end=" + command_time(period.to);
  commands.run_into(folder / "partitions.txt", {"scontrol", "-a", "-o", "show", "partition"});
  commands.run_into(folder / "nodes.txt", {"scontrol", "-a", "-o", "show", "node"});
  commands.run_into(folder / "assoc.psv", {"sacctmgr", "-P", "show", "assoc", of_cluster, association_columns});
  commands.run_into(folder / "qos.psv", {"sacctmgr", "-P", "show", "qos", qos_columns});
  commands.run_into(folder / "events.psv", {"sacctmgr", "-P", "show", "event", of_cluster, start, end,
                                            "format=NodeName,Start,End,State,TRES,ClusterNodes,Reason"});
  commands.run_into(folder / "reservations.psv", {"sacctmgr", "-P", "show", "reservation", of_cluster, start, end,
                                                  "format=Name,NodeName,Start,End,Flags,TRES"});
}

}  // namespace fairledger::slurm
