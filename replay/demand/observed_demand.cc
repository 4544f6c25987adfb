#include "replay/demand/observed_demand.h"

#include <algorithm>
#include <set>

#include "ledger/history/cluster_config.h"
#include "ledger/history/peak_use.h"
#include "replay/demand/shared_details.h"

namespace fairledger {
namespace {

// A job that is known only by its totals is a gang with a task for each GPU, or else for each CPU.
TaskCount tasks_of(const ObservedJob& job) {
  if (job.tasks > 0) {
    return job.tasks;
  }
  const Amount gpus = job.resources[Kind::gpus()];
  return std::clamp<TaskCount>((gpus.is_zero() ? job.resources[Kind::cpus()] : gpus) / Amount::units(1), 1,
                               max_tasks_of_a_job);
}

class ObservedCollector {
 public:
  ObservedCollector(Demand& demand, const Period& period, SharedDetails details, const std::vector<Kind>& counted)
      : demand_(demand), period_(period), details_(std::move(details)), counted_(counted) {}

  void add(ObservedJob& observed) {
    const Instant arrival = std::min(observed.arrival(), observed.start.value_or(never));
    if (arrival >= period_.to || arrival > demand_.span.to || observed.end.value_or(never) < period_.from) {
      return;
    }
    if (observed.held) {
      ++held_;
      return;
    }
    add_shared_details(observed);
    WantedJob job{.declared = declared_of(observed),
                  .user = observed.user,
                  .arrival = arrival,
                  .wait_known = observed.wait_known,
                  .queued = observed.queued,
                  .counted = counted_of(observed)};
    if (job.declared.resources.empty()) {
      ++sizeless_;
      return;
    }
    Roles& roles = frameworks_[job.declared.framework];
    roles.user = roles.user.empty() ? observed.user : roles.user;
    roles.all.insert(observed.role);
    if (observed.start && *observed.start < period_.from) {
      running_.push_back({observed, std::move(job.declared)});
      return;
    }
    add_record(job, observed);
    demand_.jobs.push_back(std::move(job));
  }

  void finish(std::vector<TimedEvent> config_changes) {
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
    demand_.config_changes = std::move(config_changes);
    if (start > demand_.span.from) {
      demand_.resumes_at = start;
      place_running(start);
    }
    const auto note = [&](std::uint64_t count, std::string_view what) {
      if (count > 0) {
        demand_.notes.push_back(fmt::format("{}: {}.", what, count));
      }
    };
    note(held_, "Jobs that were held or waited for another all along, which are left out");
    note(sizeless_, "Jobs of no known size, which are left out");
    note(rounded_, "Jobs whose totals do not divide evenly among their tasks, and are rounded down");
    note(suspended_, "Jobs that were suspended, and are replayed for the time that they ran");
    settle_jobs(demand_, guesses_);
  }

 private:
  struct Roles {
    UserId user;
    std::set<RoleId> all;
  };
  struct Running {
    ObservedJob observed;
    JobSubmitted declared;
  };

  // Tasks are all alike, so a job with GPUs of several types asks for any.
  void add_shared_details(ObservedJob& job) const {
    for (const auto& [name, amount] : details_.of(job)) {
      if (!is_gpu_type(name) || amount == job.resources[Kind::gpus()]) {
        job.resources.add(name, amount);
      }
    }
  }

  std::shared_ptr<const Resources> counted_of(const ObservedJob& job) const {
    Resources counted;
    for (const Kind& name : counted_) {
      counted.add(name, job.resources[name].is_zero() ? job.details.other[name] : Amount());
    }
    return counted.empty() ? nullptr : std::make_shared<const Resources>(std::move(counted));
  }

  JobSubmitted declared_of(const ObservedJob& observed) {
    const TaskCount tasks = tasks_of(observed);
    Resources of_one;
    for (const auto& [name, amount] : observed.resources) {
      of_one.add(name, Fraction{1, tasks}.rounded_down(amount));
    }
    rounded_ += of_one * tasks == observed.resources ? 0U : 1U;
    const bool ran_to_end = observed.start && observed.end;
    return {observed.job,
            observed.framework_or_user(),
            observed.role,
            of_one,
            observed.user,
            tasks,
            /*gang=*/tasks > 1,
            ran_to_end ? std::optional(*observed.end - *observed.start - observed.suspended) : std::nullopt,
            observed.time_limit};
  }

  void add_record(WantedJob& job, const ObservedJob& observed) {
    Duration ran{};
    if (observed.start) {
      const Period run{*observed.start, observed.end.value_or(demand_.span.to)};
      ran = std::max(run.length() - observed.suspended, Duration());
      job.recorded.add({job.declared.tasks, run});
      job.recorded.finished = observed.end.has_value();
      for (const auto& [name, amount] : observed.resources) {
        job.recorded.used.add(name, AmountTime::of(amount, name == Kind::cpus() ? ran : run.length()));
      }
      suspended_ += observed.suspended == Duration::zero() ? 0U : 1U;
    } else {
      job.withdrawn = observed.end.value_or(never);
    }
    if (job.recorded.finished) {
      job.runs.push_back({job.declared.tasks, ran});
    } else {
      guesses_ += add_assumed_run(job, job.declared.tasks, demand_.span.to, ran) ? 1U : 0U;
    }
  }

  // The record seldom says where a job ran, so these go on the first agents that have room, and the last takes the
  // rest.
  void place_running(Instant start) {
    const Capacity capacity = ClusterConfig::before(demand_.config_changes, start).capacity();
    std::vector<std::pair<AgentId, Resources>> free(capacity.agents().begin(), capacity.agents().end());
    std::set<JobId> ids;
    for (auto& [observed, declared] : running_) {
      while (!ids.insert(declared.job).second) {
        declared.job = JobId(std::string(declared.job.text()) + "#");
      }
      TaskCount left = declared.tasks;
      for (auto agent = free.begin(); agent != free.end() && left > 0; ++agent) {
        const TaskCount count =
            agent + 1 == free.end() ? left : std::min(left, agent->second.count_of(declared.resources));
        if (count > 0) {
          const TaskId id(fmt::format("{}/ongoing{}", declared.job.text(), left));
          demand_.ongoing.push_back({{{id, declared.resources, declared.job, observed.user, count},
                                      declared.framework,
                                      declared.role,
                                      agent->first,
                                      observed.start.value_or(start)},
                                     declared,
                                     observed.end.value_or(std::max(demand_.span.to, start))});
          agent->second -= declared.resources * count;
          left -= count;
        }
      }
    }
  }

  Demand& demand_;
  Period period_;
  SharedDetails details_;
  const std::vector<Kind>& counted_;
  std::map<FrameworkId, Roles> frameworks_;
  std::vector<Running> running_;
  std::uint64_t held_ = 0;
  std::uint64_t sizeless_ = 0;
  std::uint64_t rounded_ = 0;
  std::uint64_t suspended_ = 0;
  std::uint64_t guesses_ = 0;
};

}  // namespace

Demand observed_demand(const ObservedHistory& history, const Period& period, const Zone& zone, const Progress& progress,
                       const std::vector<Kind>& counted) {
  Demand demand{.notes = history.notes(period, zone), .span = history.span(), .from_import = true};
  if (demand.span.is_nothing()) {
    return demand;
  }
  std::vector<TimedEvent> config_changes = config_changes_with_cluster(history, period, demand.caveats, demand.notes);
  ObservedCollector collector(demand, period, SharedDetails(config_changes), counted);
  history.for_each_job(
      period, [&](ObservedJob& job) { collector.add(job); }, progress);
  collector.finish(std::move(config_changes));
  return demand;
}

}  // namespace fairledger
