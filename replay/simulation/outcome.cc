#include "replay/simulation/outcome.h"

#include <algorithm>

#include "allocator/role_path.h"
#include "ledger/history/capacity.h"
#include "ledger/history/cluster_config.h"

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
  visit(result.start() - job.arrival);
  for (const Period& wait : result.later_waits) {
    if (wait.to != never) {
      visit(wait.length());
    }
  }
}

class Tally {
 public:
  void add(const JobRow& job, const JobResult& result, bool wait_known) {
    if (job.spec->origin == JobSpec::Origin::resize) {
      add_use(job, result);
      return;
    }
    ++outcome_.jobs;
    outcome_.refused += result.is_refused ? 1 : 0;
    if (!result.started()) {
      return;
    }
    ++outcome_.started;
    add_use(job, result);
    if (wait_known && job.spec->has_wait()) {
      for_each_wait(job, result, [&](Duration wait) { waits_.push_back(wait); });
    }
    if (result.finished) {
      ++outcome_.finished;
      turnaround_ += (result.end() - job.arrival).count();
      Duration run = result.end() - result.start();
      std::ranges::for_each(result.later_waits, [&](const Period& wait) { run -= wait.length(); });
      slowdown_ += Int128{(result.end() - job.arrival).count()} * 1'000'000 /
                   std::max<Duration>(run, std::chrono::minutes(1)).count();
    }
  }

  void add_stranded(std::optional<Duration> wait) {
    ++outcome_.stranded;
    if (wait) {
      waits_.push_back(*wait);
    }
  }

  Outcome finish(const ResourceTime& available) {
    outcome_.waits = waits_.size();
    outcome_.available = available;
    if (!waits_.empty()) {
      Int128 sum = 0;
      for (const Duration wait : waits_) {
        sum += wait.count();
      }
      const auto p95 = percentile_in(waits_, 95);
      std::ranges::nth_element(waits_, p95);
      outcome_.wait_mean = mean(sum, waits_.size());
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
  void add_use(const JobRow& job, const JobResult& result) {
    outcome_.used += job.used_in(result);
    const TaskCount tasks = job.spec->declared.tasks;
    for (const auto& [name, amount] : job.spec->counted) {
      for (const auto& [count, period, holding, place] : result.spans) {
        const Int128 whole = AmountTime::of(amount, period.length()).count;
        outcome_.used.add(name, {whole / tasks * count + whole % tasks * count / tasks});
      }
    }
  }

  Outcome outcome_;
  std::vector<Duration> waits_;
  Int128 turnaround_ = 0;
  Int128 slowdown_ = 0;
};

ResourceTime available_in(const std::vector<TimedEvent>& config_changes, const Period& period) {
  ResourceTime available;
  Capacity capacity;
  for (std::size_t i = 0; i < config_changes.size(); ++i) {
    capacity.follow(config_changes[i].event);
    const Period until_next{config_changes[i].time, i + 1 < config_changes.size() ? config_changes[i + 1].time : never};
    available.add(capacity.total(), until_next.clipped_to(period).length());
  }
  return available;
}

Instant last_end_in(const std::vector<JobResult>& results) {
  Instant last = Instant::min();
  for (const JobResult& result : results) {
    last = result.started() ? std::max(last, result.end()) : last;
  }
  return last;
}

// `results` is null for the record's own.
Outcomes tallied(const Demand& demand, const std::vector<JobResult>* results,
                 const std::vector<TimedEvent>& config_changes, const std::vector<JobResult>* baseline) {
  Tally all;
  absl::flat_hash_map<RoleId, Tally> roles;
  absl::flat_hash_map<UserId, Tally> users;
  absl::flat_hash_map<Name, Tally> partitions;
  absl::flat_hash_map<Name, Tally> qos;
  const bool strands_for_good =
      baseline != nullptr && Policy::from(ClusterConfig::before(config_changes).policy()).slurm != nullptr;
  const Instant horizon = strands_for_good ? std::max(last_end_in(*results), last_end_in(*baseline)) : never;
  Period busy = Period::nothing();
  for (std::size_t index = 0; index < demand.jobs.size(); ++index) {
    const JobRow& job = demand.jobs[index];
    const JobResult& result = results == nullptr ? job.recorded : (*results)[index];
    const bool is_stranded =
        baseline != nullptr && (*baseline)[index].started() && !result.started() && job.withdrawn == never;
    const JobSubmitted& declared = job.spec->declared;
    for (Tally* tally : {&all, &roles[declared.role], &users[job.spec->user],
                         declared.partition.empty() ? nullptr : &partitions[declared.partition],
                         declared.qos.empty() ? nullptr : &qos[declared.qos]}) {
      if (tally != nullptr) {
        tally->add(job, result, results != nullptr || job.spec->wait_known);
      }
      if (tally != nullptr && is_stranded) {
        tally->add_stranded(strands_for_good ? std::optional(horizon - job.arrival) : std::nullopt);
      }
    }
    busy.extend_to(Period{job.arrival, result.started() ? result.end() : Instant::min()});
  }
  const ResourceTime available =
      available_in(config_changes, busy.clipped_to({.from = demand.resumes_at.value_or(Instant::min())}));
  Outcomes outcomes{all.finish(available)};
  const auto finish_each = [&](auto& tallies, auto& finished) {
    for (auto& [key, tally] : tallies) {
      finished[key] = tally.finish(available);
    }
  };
  finish_each(roles, outcomes.roles);
  finish_each(users, outcomes.users);
  finish_each(partitions, outcomes.partitions);
  finish_each(qos, outcomes.qos);
  return outcomes;
}

}  // namespace

Outcomes outcomes_of(const Demand& demand, const std::vector<JobResult>& results,
                     const std::vector<TimedEvent>& config_changes, const std::vector<JobResult>* baseline) {
  return tallied(demand, &results, config_changes, baseline);
}

std::vector<Duration> wait_percentiles(const Demand& demand, const std::vector<JobResult>* results) {
  std::vector<Duration> waits;
  for (std::size_t index = 0; index < demand.jobs.size(); ++index) {
    const JobRow& job = demand.jobs[index];
    if (const JobResult& result = results == nullptr ? job.recorded : (*results)[index];
        result.started() && job.spec->has_wait() && (results != nullptr || job.spec->wait_known)) {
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

Outcome outcome_within(const RoleId& role, const Demand& demand, const std::vector<JobResult>& results) {
  Tally tally;
  for (std::size_t index = 0; index < results.size(); ++index) {
    if (is_within(demand.jobs[index].spec->declared.role.text(), role.text())) {
      tally.add(demand.jobs[index], results[index], /*wait_known=*/true);
    }
  }
  return tally.finish({});
}

Outcomes recorded_outcomes(const Demand& demand) { return tallied(demand, nullptr, demand.config_changes, nullptr); }

}  // namespace fairledger
