#include "replay/simulation/outcome.h"

#include <algorithm>

#include "allocator/role_path.h"
#include "ledger/history/cluster_config.h"
#include "replay/simulation/utilization.h"

namespace fairledger {
namespace {

Duration mean(Int128 sum, std::uint64_t count) {
  return Duration(static_cast<Duration::rep>((sum + count / 2) / count));
}

// By nearest rank.
auto percentile_in(std::vector<Duration>& waits, std::ptrdiff_t percent) {
  return waits.begin() + (std::ssize(waits) * percent + 99) / 100 - 1;
}

// Of a job that started. Each run has a wait, as it has a row in Slurm's accounts.
template <class Visit>
void for_each_wait(const JobRow& job, const JobResult& result, Visit visit) {
  visit(result.start() - job.eligible_in(result));
  for (const Period& wait : result.later_waits) {
    if (wait.to != never) {
      visit(wait.length());
    }
  }
}

class Tally {
 public:
  // Without `joins_runs`, a run that was preempted is a job like any other.
  void add(const JobRow& job, const JobResult& result, bool wait_known, bool joins_runs = true) {
    if (job.spec->origin == JobSpec::Origin::resize) {
      add_use(job, result, joins_runs);
      return;
    }
    ++outcome_.jobs;
    outcome_.refused += result.is_refused ? 1 : 0;
    if (!result.started()) {
      return;
    }
    ++outcome_.started;
    const Duration lost = add_use(job, result, joins_runs);
    outcome_.killed += joins_runs && result.was_killed() ? 1U : 0U;
    outcome_.in_circles += result.was_in_circle ? 1 : 0;
    if (wait_known && job.spec->has_wait()) {
      for_each_wait(job, result, [&](Duration wait) { waits_.push_back(wait); });
      lost_time_ += lost.count();
      ++waiting_jobs_;
    }
    if (result.finished) {
      ++outcome_.finished;
      const Duration turnaround = result.end() - job.eligible_in(result);
      turnaround_ += turnaround.count();
      Duration run = result.end() - result.start();
      std::ranges::for_each(result.later_waits, [&](const Period& wait) { run -= wait.length(); });
      slowdown_ += Int128{turnaround.count()} * 1'000'000 / std::max<Duration>(run, std::chrono::minutes(1)).count();
    }
  }

  void add_stranded(std::optional<Duration> wait) {
    ++outcome_.stranded;
    if (wait) {
      waits_.push_back(*wait);
      ++waiting_jobs_;
    }
  }

  void add_preempted(const AllocatorState::Task& task, Instant time, bool is_first_of_job) {
    outcome_.preemptions += is_first_of_job ? 1U : 0U;
    outcome_.lost.add(task.total().by_name(), time - task.started);
  }

  Outcome finish() {
    outcome_.waits = waits_.size();

    if (!waits_.empty()) {
      Int128 sum = 0;
      for (const Duration wait : waits_) {
        sum += wait.count();
      }
      const auto p95 = percentile_in(waits_, 95);
      std::ranges::nth_element(waits_, p95);
      outcome_.wait_mean = mean(sum, waits_.size());
      outcome_.delay_mean = mean(sum + lost_time_, waiting_jobs_);
      outcome_.wait_p95 = *p95;
      outcome_.wait_max = *std::max_element(p95, waits_.end());
    }
    if (outcome_.finished > 0) {
      outcome_.turnaround_mean = mean(turnaround_, outcome_.finished);
      outcome_.slowdown_mean = static_cast<std::int64_t>(slowdown_ / outcome_.finished);
    }
    return outcome_;
  }

 private:
  // Returns how long the runs that were preempted took.
  Duration add_use(const JobRow& job, const JobResult& result, bool joins_runs) {
    const TaskCount tasks = job.spec->declared.tasks;
    Duration lost_time{};
    Instant last_preempted = Instant::min();
    for (const Span& span : result.spans) {
      const bool is_lost = joins_runs && span.was_preempted();
      ResourceTime& total = is_lost ? outcome_.lost : outcome_.used;
      total += job.used_in(span, {});
      for (const auto& [name, amount] : job.spec->counted) {
        const Int128 whole = AmountTime::of(amount, span.period.length()).count;
        total.add(name, {whole / tasks * span.count + whole % tasks * span.count / tasks});
      }
      if (is_lost && std::exchange(last_preempted, span.period.to) != span.period.to) {
        ++outcome_.preemptions;
        lost_time += span.period.length();
      }
    }
    return lost_time;
  }

  Outcome outcome_;
  std::uint64_t waiting_jobs_ = 0;
  Int128 lost_time_ = 0;
  std::vector<Duration> waits_;
  Int128 turnaround_ = 0;
  Int128 slowdown_ = 0;
};

struct Tallies {
  Tally all;
  absl::flat_hash_map<RoleId, Tally> roles;
  absl::flat_hash_map<UserId, Tally> users;
  absl::flat_hash_map<Name, Tally> partitions;
  absl::flat_hash_map<Name, Tally> qos;
};

Instant last_end_in(const std::vector<JobResult>& results) {
  Instant last = Instant::min();
  for (const JobResult& result : results) {
    last = result.started() ? std::max(last, result.end()) : last;
  }
  return last;
}

Outcomes tallied(const Side& side, const Simulation* baseline) {
  const Demand& demand = side.demand;
  Tallies tallies;
  const Policy policy = Policy::from(ClusterConfig::before(side.config_changes).policy());
  const bool joins_runs = side.simulation != nullptr || policy.slurm != nullptr || !demand.from_import;
  const bool strands_for_good = baseline != nullptr && policy.models_a_scheduler();
  const Instant horizon =
      strands_for_good ? std::max(last_end_in(side.simulation->results), last_end_in(baseline->results)) : never;
  for (JobIndex index = 0; index < demand.jobs.size(); ++index) {
    const JobRow& job = demand.jobs[index];
    const JobResult& result = side.result(index);
    if (result.is_absent) {
      continue;
    }
    const bool is_stranded =
        baseline != nullptr && baseline->results[index].started() && !result.started() && job.withdrawn == never;
    const Name& partition = result.started() ? job.partition_in(result.spans.back()) : job.spec->declared.partition;
    for_each_row(tallies, job.spec->tenant(), job.spec->is_kueues() ? Name() : partition, job.spec->declared.qos,
                 [&](Tally& tally) {
                   tally.add(job, result, side.simulation != nullptr || job.spec->wait_known,
                             joins_runs || job.spec->is_kueues());
                   if (is_stranded) {
                     tally.add_stranded(strands_for_good
                                            ? std::optional(horizon - job.eligible_in(baseline->results[index]))
                                            : std::nullopt);
                   }
                 });
  }
  std::set<JobId> preempted;
  for (const OngoingTask& ongoing : demand.ongoing) {
    if (const Instant time = side.preemption_of(ongoing); time != never && ongoing.job) {
      const bool is_first = preempted.insert(ongoing.job->job).second;
      for_each_row(tallies, {ongoing.task.group.user, ongoing.task.role}, ongoing.job->partition, ongoing.job->qos,
                   [&](Tally& tally) { tally.add_preempted(ongoing.task, time, is_first); });
    }
  }
  Outcomes outcomes{tallies.all.finish()};
  const auto finish_each = [](auto& group, auto& finished) {
    for (auto& [key, tally] : group) {
      finished[key] = tally.finish();
    }
  };
  finish_each(tallies.roles, outcomes.roles);
  finish_each(tallies.users, outcomes.users);
  finish_each(tallies.partitions, outcomes.partitions);
  finish_each(tallies.qos, outcomes.qos);
  add_utilization(outcomes, side, baseline);
  return outcomes;
}

}  // namespace

Outcomes outcomes_of(const Simulation& simulation, const Simulation* baseline) {
  return tallied(Side(simulation), baseline);
}

std::vector<Duration> wait_percentiles(const Demand& demand, const std::vector<JobResult>* results) {
  std::vector<Duration> waits;
  for (std::size_t index = 0; index < demand.jobs.size(); ++index) {
    const JobRow& job = demand.jobs[index];
    if (const JobResult& result = results == nullptr ? job.recorded : (*results)[index];
        result.started() && !result.is_absent && job.spec->has_wait() && (results != nullptr || job.spec->wait_known)) {
      for_each_wait(job, result, [&](Duration wait) { waits.push_back(wait); });
    }
  }
  std::ranges::sort(waits);
  std::vector<Duration> percentiles;
  for (std::ptrdiff_t percent = 1; percent <= 100 && !waits.empty(); ++percent) {
    percentiles.push_back(*percentile_in(waits, percent));
  }
  return percentiles;
}

Outcome outcome_within(const RoleId& role, const Simulation& simulation) {
  Tally tally;
  for (JobIndex index = 0; index < simulation.results.size(); ++index) {
    if (const JobRow& job = simulation.demand->jobs[index];
        !job.is_absent && is_within(job.spec->declared.role.text(), role.text())) {
      tally.add(job, simulation.results[index], /*wait_known=*/true);
    }
  }
  return tally.finish();
}

Outcomes recorded_outcomes(const Demand& demand) { return tallied(Side(demand), nullptr); }

}  // namespace fairledger
