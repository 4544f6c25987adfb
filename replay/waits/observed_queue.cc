
#include <algorithm>
#include <set>

#include "allocator/site/rules/rules.h"
#include "ledger/history/cluster_config.h"
#include "ledger/history/peak_use.h"
#include "ledger/history/vocabulary.h"
#include "replay/demand/job_inference.h"
#include "replay/demand/outages.h"
#include "replay/demand/shared_details.h"
#include "replay/demand/workload_runs.h"
#include "replay/waits/queue_record.h"

namespace fairledger::audit {
namespace {

// What the job was given is known only once it starts, and may be more.
Resources asked_by(const ObservedJob& job) {
  Resources asked;
  for (const auto& [kind, amount] : job.details.requested) {
    asked.add(kind, is_shared_out(kind) && !job.resources[kind].is_zero() ? amount : Amount());
  }
  return asked.empty() || job.from_kubernetes ? job.resources : asked;
}

JobRow row_of(const ObservedJob& job, JobSpec spec, Instant record_end, JobTable& table) {
  const Name& reason = job.details.reason;
  spec.asked = asked_by(job);
  spec.given = {};
  spec.reason = !job.from_kubernetes && names_a_limit(reason.text()) ? reason : Name();
  spec.cause =
      job.from_kubernetes && !reason.empty() ? Name(fmt::format("its scheduler said \"{}\"", reason.text())) : Name();
  spec.declared.job = job.shown_id();
  if (asked_for_any_gpu(job)) {
    spec.declared.resources = without_gpu_types(spec.declared.resources);
  }
  JobRow row = table.row_for(std::move(spec), job, record_end);
  if (job.start) {
    row.recorded.spans.front().place = table.places({job.agent, job.details.nodes});
  }
  return row;
}

void note_unknown_demand(QueueRecord& record, const std::set<FrameworkId>& unknown, const Note& without_wait) {
  const bool has_no_waits = !record.jobs.empty() && without_wait.sum().count == record.jobs.size();
  record.demand_known = unknown.empty() && !has_no_waits;
  if (!unknown.empty()) {
    record.caveats.insert(record.caveats.begin(),
                          unknown_demand_note(unknown, "this audit cannot tell whether they starved"));
  }
  if (has_no_waits) {
    record.caveats.insert(
        record.caveats.begin(),
        general_note(
            "no_waits",
            "The history records no waits, so demand is unknown, and this audit cannot tell whether anyone starved."));
  } else {
    add_note(record.notes, without_wait);
  }
}

void add_jobs(const ObservedHistory& history, const AuditQuery& query, QueueRecord& record) {
  std::set<FrameworkId> frameworks;
  std::set<FrameworkId> unknown;
  Note without_wait =
      counted_note("unknown_waits", capitalised(vocabulary_of(history).job) +
                                        "s with no recorded wait, which count as demand only while they run: {count}.");
  SharedDetails details(record.config_changes);
  details.add_limited(record.config_changes);
  std::ranges::for_each(query.resources, [&](const Kind& name) { details.add(name); });
  JobInference inference(history, record.period, record.config_changes);
  WorkloadRuns workloads(history, record.config_changes);
  const auto row_for = [&](ObservedJob& job) {
    job.resources += details.of(job);
    return row_of(job, inference.spec_of(job), history.span().to, record.jobs);
  };
  history.for_each_job(workloads.rows_for(record.period), [&](ObservedJob& job) {
    if (job.from_kubernetes && workloads.take(job)) {
      return;
    }
    const FrameworkId framework = job.framework_or_user();
    const auto assumed = query.assumptions.find(framework);
    const bool is_backlogged =
        !job.queued && assumed != query.assumptions.end() && assumed->second != Assumption::satisfied;
    JobRow row = row_for(job);
    row.arrival =
        is_backlogged && !job.held ? std::min(record.period.from, job.start.value_or(row.withdrawn)) : row.arrival;
    const Instant end =
        row.recorded.started() ? row.recorded.end() : std::min(row.withdrawn, std::max(history.span().to, row.submit));
    if (Period{std::min(row.submit, row.arrival), end}.clipped_to(record.period).empty()) {
      return;
    }
    record.jobs.push_back(std::move(row));
    frameworks.insert(framework);
    if (job.queued && !job.wait_known && !job.is_resize()) {
      without_wait.count(job.role, job.user, job.shown_id());
    }
    if (!job.queued && assumed == query.assumptions.end()) {
      unknown.insert(framework);
    }
  });
  add_workloads(workloads, history.span().to, row_for, record);
  std::ranges::move(assumption_notes(query.assumptions, frameworks), std::back_inserter(record.notes));
  note_unknown_demand(record, unknown, without_wait);
  add_notes(record.notes, inference.notes());
}

bool states_nodes(const std::vector<TimedEvent>& config_changes) {
  return std::ranges::any_of(config_changes,
                             [](const TimedEvent& timed) { return std::holds_alternative<AgentAdded>(timed.event); });
}

std::vector<TimedEvent> config_of(const ObservedHistory& history, const AuditQuery& query, QueueRecord& record) {
  std::vector<TimedEvent> changes = history.config_changes();
  if (!query.ideal.cluster.empty()) {
    return changes;
  }
  if (const std::vector<AgentAdded> nodes = states_nodes(changes) ? std::vector<AgentAdded>() : nodes_by_use(history);
      !nodes.empty()) {
    record.caveats.push_back(general_note(
        "assumed_cluster",
        "The history states no cluster size, so the cluster is assumed to be the {} nodes that were used, each "
        "as large as its peak recorded use. State them with `import --nodes FILE`.",
        nodes.size()));
    std::vector<TimedEvent> all;
    std::ranges::transform(nodes, std::back_inserter(all), [](const AgentAdded& node) { return TimedEvent{{}, node}; });
    all.insert(all.end(), changes.begin(), changes.end());
    return all;
  }
  return config_changes_with_cluster(history, record.period, query.zone, record.caveats, record.notes);
}

void add_what_the_settings_lack(const ObservedHistory& history, QueueRecord& record) {
  const site::Rules rules =
      site::Rules::of(Policy::from(ClusterConfig::before(record.config_changes, record.period.to).policy()));
  const auto has_unknown_partition = [&](const JobRow& job) {
    return !job.spec->declared.partition.empty() && !rules.partition(rules.partition_of(job.spec->declared)).nodes;
  };
  if (std::ranges::any_of(record.jobs, has_unknown_partition)) {
    record.sightings = partitions_by_use(history, record.period.to);
  }
  if (!record.sightings.empty()) {
    record.notes.push_back(general_note(
        "assumed_partitions",
        "The ledger lacks the site's partitions, so each is taken to be the nodes on which its jobs had run by then. "
        "Import `scontrol show partition` to be sure."));
  }
  const bool has_accounts =
      std::ranges::any_of(rules.accounts, [](const auto& account) { return account.second.is_slurms; });
  if (!rules.all_qos.empty() && has_accounts) {
    return;
  }
  Note named = counted_note(
      "assumed_limits",
      fmt::format("The ledger lacks some of the site's limits, so they are taken from sacct's Reason, which is only "
                  "the last that a job had. Import {} to be sure. Jobs whose Reason names a limit: {{count}}.",
                  has_accounts ? "`sacctmgr show qos`" : "`sacctmgr show qos` and `show assoc`"));
  for (const JobRow& job : record.jobs) {
    if (!job.spec->reason.empty() && (job.recorded.started() ? job.recorded.start() : job.withdrawn) > job.arrival) {
      named.count(job.spec->declared.role, job.spec->user, job.id);
    }
  }
  add_note(record.notes, std::move(named));
}

}  // namespace

bool names_a_limit(std::string_view reason) {
  return reason.starts_with("QOS") || reason.starts_with("Assoc") || reason.starts_with("Max") ||
         reason == "JobArrayTaskLimit" || reason == "Licenses" ||
         (reason.starts_with("Partition") && reason.ends_with("Limit"));
}

QueueRecord observed_queue(const Journal& journal, const AuditQuery& query) {
  const ObservedHistory history(journal);
  QueueRecord record{.period = audited_period(query, history.span(), HistoryKind::observed), .is_observed = true};
  record.notes = history.notes(record.period, query.zone);
  record.config_changes =
      with_outages(config_changes_under(config_of(history, query, record), query.ideal), history, record.notes);
  add_jobs(history, query, record);
  add_what_the_settings_lack(history, record);
  return record;
}

}  // namespace fairledger::audit
