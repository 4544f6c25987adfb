#include "replay/demand/observed_demand.h"

#include "allocator/site/rules/rules.h"
#include "ledger/history/cluster_config.h"

namespace fairledger {

std::vector<std::string> missing_from(const ObservedHistory& history, const Demand& demand, bool is_from_slurm) {
  std::vector<std::string> missing;
  const auto lacks = [&](bool is_missing, std::string what) {
    if (is_missing) {
      missing.push_back(std::move(what));
    }
  };
  SiteParts parts;
  bool is_collected = false;
  for (const ObservedHistory::Import& import : history.imports()) {
    parts |= import.voided_at ? SiteParts() : import.batch.site_parts;
    is_collected |= !import.voided_at && import.batch.collected_until;
  }
  const auto has = [&](SitePart part) { return parts.test(static_cast<std::size_t>(part)); };
  const bool has_nodes = !ClusterConfig::before(history.config_changes()).capacity().agents().empty();
  if (std::ranges::any_of(demand.jobs, [](const JobRow& job) { return job.spec->declared.pod != nullptr; })) {
    lacks(!has_nodes, "the cluster's nodes (kubectl get nodes -o json)");
    return missing;
  }
  if (!is_from_slurm && !has(SitePart::settings)) {
    lacks(!has_nodes, "the cluster's nodes ");
    lacks(true, "the rules of the site's scheduler: its priorities, limits and outages");
    return missing;
  }
  const site::Rules rules = site::Rules::of(Policy::from(ClusterConfig::before(demand.config_changes).policy()));
  const std::vector<Outage> outages = history.outages();
  const auto reservations = std::ranges::count(outages, Outage::Kind::reserved, &Outage::kind);
  const auto no_job_has = [&](const auto& has_it) {
    return std::ranges::none_of(demand.jobs, [&](const JobRow& job) { return has_it(job.spec->declared); });
  };
  const auto in_unknown_partitions = std::ranges::count_if(demand.jobs, [&](const JobRow& job) {
    return !job.spec->declared.partition.empty() && !rules.partitions.contains(rules.partition_of(job.spec->declared));
  });
  lacks(!has(SitePart::settings), "the scheduler's settings (scontrol show config)");
  lacks(!has(SitePart::partitions), "the partitions (scontrol show partition)");
  lacks(!has_nodes, "the nodes (scontrol show node)");
  lacks(!has(SitePart::accounts), "the accounts' shares and limits (sacctmgr show assoc)");
  lacks(!has(SitePart::qos), "the QOS (sacctmgr show qos)");
  lacks(!is_collected && reservations == std::ssize(outages),
        "nodes that were down, if any were (sacctmgr show event)");
  lacks(!is_collected && reservations == 0, "reservations, if there were any (sacctmgr show reservation)");
  lacks(no_job_has([](const JobSubmitted& job) { return !job.partition.empty(); }),
        "the jobs' partitions (sacct's Partition)");
  lacks(no_job_has([](const JobSubmitted& job) { return !job.qos.empty(); }), "the jobs' QOS (sacct's QOS)");
  lacks(no_job_has([](const JobSubmitted& job) { return job.time_limit.has_value(); }),
        "the jobs' time limits (sacct's Timelimit)");
  lacks(has(SitePart::partitions) && in_unknown_partitions > 0,
        fmt::format("the partitions of {} jobs, which may therefore run on any node", in_unknown_partitions));
  const Instant start = demand.resumes_at.value_or(demand.span.to);
  lacks(rules.priority.fairshare > 0 && start - demand.span.from < 2 * rules.priority.half_life,
        "the usage from before the record, which fair share still remembers (an earlier sacct)");
  return missing;
}

}  // namespace fairledger
