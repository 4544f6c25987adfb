#include "replay/demand/observed_demand.h"

#include <algorithm>
#include <set>

#include <fmt/ranges.h>
#include "allocator/resource_names.h"
#include "ledger/history/cluster_config.h"
#include "ledger/history/gpu_type.h"
#include "ledger/history/named_nodes.h"
#include "ledger/history/peak_use.h"
#include "replay/demand/chains.h"
#include "replay/demand/core_reservations.h"
#include "replay/demand/demand.h"
#include "replay/demand/job_inference.h"
#include "replay/demand/outages.h"
#include "replay/demand/shared_details.h"
#include "replay/demand/workload_rows.h"

namespace fairledger {
namespace {

// The next run of a job that was preempted. A simulation preempts for itself, so the job is as long as its last run.
void add_next_run(JobRow& job, const JobRow& next) {
  job.recorded.later_waits.push_back({next.arrival, next.recorded.started() ? next.recorded.start() : never});
  std::ranges::copy(next.recorded.spans, std::back_inserter(job.recorded.spans));
  job.recorded.finished = next.recorded.finished;
  job.duration = next.duration;
  job.withdrawn = next.withdrawn;
}

// A run that was cut short, or that lacked memory, does not show what the job needs.
Resources use_of(const ObservedJob& job) {
  const MeasuredUse& measured = job.details.measured;
  const std::string_view state = job.details.state.text();
  Resources used;
  if (!job.start || !job.end || state == "PREEMPTED" || state == "OUT_OF_MEMORY") {
    return used;
  }
  if (const Duration awake = *job.end - *job.start - job.suspended; measured.cpu_seconds && awake > Duration::zero()) {
    const Fraction each_second{Duration(std::chrono::seconds(1)).count(), awake.count()};
    used.add(Kind::cpus(), std::max(each_second.rounded_up(*measured.cpu_seconds), Amount::thousandths(1)));
  }
  used.add(Kind::mem(), measured.mem_peak ? std::max(*measured.mem_peak, Amount::units(1)) : Amount());
  return used;
}

class ObservedCollector {
 public:
  ObservedCollector(Demand& demand, const ObservedHistory& history, const Period& period,
                    const std::vector<TimedEvent>& config_changes, const std::vector<Kind>& counted,
                    const std::set<Kind>& limited, bool with_use)
      : demand_(demand),
        period_(period),
        details_(config_changes),
        counted_(counted),
        with_use_(with_use),
        inference_(history, period, config_changes),
        workloads_(history, config_changes),
        is_slurms_(Policy::from(ClusterConfig::before(config_changes).policy()).slurm != nullptr) {
    std::ranges::for_each(limited, [&](const Kind& type) { details_.add(type); });
  }

  bool is_from_slurm() const { return is_from_slurm_; }
  Period rows_to_read() const { return workloads_.rows_for(period_); }

  void add(ObservedJob& observed) {
    const Instant arrival = std::min(observed.arrival(), observed.start.value_or(never));
    if ((observed.from_kubernetes && workloads_.take(observed)) || arrival >= period_.to || arrival > demand_.span.to ||
        observed.end.value_or(never) < period_.from) {
      return;
    }
    if (observed.held || arrival > observed.end.value_or(never)) {
      ++held_;
      return;
    }
    is_from_slurm_ |= observed.from_slurm;
    add_shared_details(observed);
    JobSpec spec = spec_of(observed);
    JobSubmitted& declared = spec.declared;
    if (declared.resources.empty()) {
      ++sizeless_;
      return;
    }
    note_tenant(declared);
    if (observed.start && *observed.start < period_.from) {
      running_.push_back({observed, std::move(declared)});
      return;
    }
    suspended_ += observed.start && observed.suspended != Duration::zero() ? 1U : 0U;
    spec.counted = counted_of(observed);
    spec.used = with_use_ ? use_of(observed) : Resources();
    gangs_.add(observed, demand_.jobs.size());
    demand_.jobs.push_back(demand_.jobs.row_for(std::move(spec), observed, demand_.span.to));
  }

  void finish(std::vector<TimedEvent> config_changes, const ObservedHistory& history) {
    gangs_.join(demand_.jobs);
    std::ranges::for_each(workloads_.all(), std::bind_front(&ObservedCollector::add_workload, this));
    add_notes(demand_.caveats, workloads_.caveats());
    const Instant start = std::max(demand_.span.from, period_.from);
    for (const auto& [id, roles] : frameworks_) {
      config_changes.push_back(
          {demand_.span.from, FrameworkAdded{id, {roles.all.begin(), roles.all.end()}, roles.user}});
    }
    // What holds for all of the history is stored at time 0.
    for (TimedEvent& timed : config_changes) {
      timed.time = std::max(timed.time, demand_.span.from);
    }
    std::ranges::stable_sort(config_changes, {}, &TimedEvent::time);
    demand_.config_changes = with_outages(std::move(config_changes), history, demand_.notes);
    if (start > demand_.span.from) {
      demand_.resumes_at = start;
      place_running(start);
    }
    const auto note = [&](std::uint64_t count, std::string_view what) {
      add_note(demand_.notes,
               counted_note("jobs_approximated",
                            fmt::format("{}s {}: {{count}}.", capitalised(demand_.words.run), what), count));
    };
    note(held_, "that were held or waited for another all along, which are left out");
    note(sizeless_, "of no known size, which are left out");
    note(rounded_, "whose totals do not divide evenly among their tasks, and are rounded down");
    note(suspended_, "that were suspended, and are replayed for the time that they ran");
    join_preempted_runs();
    settle_jobs(demand_);
    add_notes(demand_.notes, inference_.notes());
    if (is_slurms_) {
      link_chains(demand_);
    }
  }

 private:
  struct Roles {
    UserId user;
    std::set<RoleId> all;
  };
  struct Running {
    ObservedJob observed;
    JobSubmitted declared;
    Name flavors;
  };

  void note_tenant(const JobSubmitted& job) {
    Roles& roles = frameworks_[job.framework];
    roles.user = roles.user.empty() ? job.user : roles.user;
    roles.all.insert(job.role);
  }

  void add_workload(const WorkloadRuns::Runs& all) {
    std::span runs(std::ranges::find_if(all, [&](const WorkloadRun& run) { return run.end >= period_.from; }),
                   all.end());
    if (runs.empty() || runs.front().attempt->queued >= period_.to) {
      return;
    }
    const JobSubmitted declared = workloads_.declared(all);
    if (declared.resources.empty() || declared.tasks == 0) {
      ++sizeless_;
      return;
    }
    note_tenant(declared);
    if (const std::optional<Period> ran = runs.front().period(); ran && ran->from < period_.from) {
      std::set<std::string_view> nodes;
      std::ranges::for_each(runs.front().pods, [&](const ObservedJob& pod) { nodes.insert(pod.agent.text()); });
      const ObservedJob whole{.user = declared.user,
                              .start = ran->from,
                              .end = ran->to == never ? std::nullopt : std::optional(std::max(ran->to, period_.from)),
                              .details = {.nodes = Name(fmt::to_string(fmt::join(nodes, ",")))}};
      running_.push_back({whole, declared, runs.front().attempt->flavors});
      runs = runs.subspan(1);
    }
    if (!runs.empty() && runs.front().attempt->queued < period_.to) {
      demand_.jobs.push_back(row_of_workload(runs, declared, demand_.span.to, demand_.jobs));
    }
  }

  // Tasks are all alike, so a job with GPUs of several types asks for any.
  void add_shared_details(ObservedJob& job) const {
    for (const auto& [name, amount] : details_.of(job)) {
      if (!is_gpu_type(name) || amount == job.resources[Kind::gpus()]) {
        job.resources.add(name, amount);
      }
    }
  }

  Resources counted_of(const ObservedJob& job) const {
    Resources counted;
    for (const Kind& name : counted_) {
      counted.add(name, job.resources[name].is_zero() ? job.details.other[name] : Amount());
    }
    return counted;
  }

  JobSpec spec_of(const ObservedJob& observed) {
    JobSpec spec = inference_.spec_of(observed, /*is_running=*/observed.start.value_or(never) < period_.from);
    JobSubmitted& job = spec.declared;
    rounded_ += !spec.given.empty() || job.resources * job.tasks == observed.resources ? 0U : 1U;
    // Slurm's scheduler chooses the type anew, but for work that is running already.
    if (is_slurms_ && asked_for_any_gpu(observed) && observed.start.value_or(never) >= period_.from) {
      job.resources = without_gpu_types(job.resources);
    }
    return spec;
  }

  void join_preempted_runs() {
    JobTable& jobs = demand_.jobs;
    jobs.sort_by_arrival();
    std::map<JobId, JobRow*> interrupted;
    for (JobRow& job : jobs) {
      const bool was_preempted = is_slurms_ && job.recorded.started() && job.recorded.spans.front().was_preempted();
      const auto earlier = interrupted.extract(job.id);
      const bool goes_on = earlier && earlier.mapped()->spec->declared.tasks == job.spec->declared.tasks;
      if (was_preempted) {
        interrupted[job.id] = goes_on ? earlier.mapped() : &job;
      }
      if (goes_on) {
        add_next_run(*earlier.mapped(), job);
        job.spec = nullptr;
      }
    }
    std::erase_if(jobs, [](const JobRow& job) { return job.spec == nullptr; });
  }

  // Where the record does not say where a job ran, it goes on the first agents that have room, and the last takes the
  // rest.
  void place_running(Instant start) {
    std::map<AgentId, Resources> free = ClusterConfig::before(demand_.config_changes, start).capacity().agents();
    std::set<JobId> ids;
    const auto put = [&](const Running& job, const AgentId& agent, TaskCount count, TaskCount& left) {
      const auto& [observed, declared, flavors] = job;
      if (count > 0) {
        const TaskId id(derived_name(declared.job.text(), fmt::format("/ongoing{}", left)));
        demand_.ongoing.push_back({{{id, declared.resources, declared.job, observed.user, count},
                                    declared.framework,
                                    declared.role,
                                    agent,
                                    observed.start.value_or(start),
                                    flavors},
                                   declared,
                                   observed.end.value_or(std::max(demand_.span.to, start))});
        free[agent] -= declared.resources * count;
        left -= count;
      }
    };
    std::ranges::stable_partition(running_, [](const Running& job) { return !job.observed.details.nodes.empty(); });
    for (Running& job : running_) {
      JobSubmitted& declared = job.declared;
      while (!ids.insert(declared.job).second) {
        declared.job = JobId(derived_name(declared.job.text(), "#"));
      }
      TaskCount left = declared.tasks;
      if (job.observed.from_kubernetes && free.contains(job.observed.agent)) {
        put(job, job.observed.agent, left, left);
      }
      std::vector<AgentId> recorded = nodes_in(job.observed.details.nodes.text(), {});
      std::erase_if(recorded, [&](const AgentId& node) { return !free.contains(node); });
      for (auto node = recorded.begin(); node != recorded.end(); ++node) {
        const TaskCount even_part = (left + (recorded.end() - node) - 1) / (recorded.end() - node);
        put(job, *node, std::min(even_part, free[*node].count_of(declared.resources)), left);
      }
      for (auto agent = free.begin(); agent != free.end() && left > 0; ++agent) {
        const bool is_last = std::next(agent) == free.end();
        put(job, agent->first, is_last ? left : std::min(left, agent->second.count_of(declared.resources)), left);
      }
    }
  }

  Demand& demand_;
  Period period_;
  SharedDetails details_;
  const std::vector<Kind>& counted_;
  bool with_use_;
  JobInference inference_;
  WorkloadRuns workloads_;
  PodGangs gangs_;
  bool is_slurms_;  // the history's scheduler
  bool is_from_slurm_ = false;
  std::map<FrameworkId, Roles> frameworks_;
  std::vector<Running> running_;
  std::uint64_t held_ = 0;
  std::uint64_t sizeless_ = 0;
  std::uint64_t rounded_ = 0;
  std::uint64_t suspended_ = 0;
};

}  // namespace

Demand observed_demand(const ObservedHistory& history, const Period& period, const Zone& zone, const Progress& progress,
                       const std::vector<Kind>& counted, std::set<Kind> limited, bool with_use) {
  Demand demand{.notes = history.notes(period, zone),
                .period = period,
                .span = history.span(),
                .from_import = true,
                .words = vocabulary_of(history)};
  if (demand.span.is_nothing()) {
    return demand;
  }
  std::vector<TimedEvent> config_changes =
      config_changes_with_cluster(history, period, zone, demand.caveats, demand.notes);
  for (const TimedEvent& timed : config_changes) {
    if (const auto* const changed = std::get_if<PolicyChanged>(&timed.event)) {
      add_limited_gpu_types(changed->patch, limited);
    }
  }
  ObservedCollector collector(demand, history, period, config_changes, counted, limited, with_use);
  history.for_each_job(
      collector.rows_to_read(), [&](ObservedJob& job) { collector.add(job); }, progress);
  collector.finish(with_gpu_types(std::move(config_changes), limited), history);
  demand.outages = history.outages();
  take_core_reservations(demand.outages, demand.config_changes);
  demand.missing = missing_from(history, demand, collector.is_from_slurm());
  return demand;
}

}  // namespace fairledger
