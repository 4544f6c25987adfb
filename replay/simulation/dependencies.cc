#include "replay/simulation/dependencies.h"

#include <algorithm>

namespace fairledger::model {
namespace {

struct Array {
  TaskCount limit = 0;
  std::vector<std::pair<Instant, int>> changes;  // of the number that run
  std::vector<JobIndex> started;

  void add_run(const Period& run) { changes.insert(changes.end(), {{run.from, +1}, {run.to, -1}}); }

  std::vector<Instant> falls_below_limit() {
    std::ranges::sort(changes);
    std::vector<Instant> falls;
    for (TaskCount running = 0; const auto& [time, change] : changes) {
      if (change < 0 && running == limit) {
        falls.push_back(time);
      }
      running += change;
    }
    return falls;
  }
};

}  // namespace

Dependencies::Dependencies(const Demand& demand) : demand_(demand) {
  absl::flat_hash_map<JobId, JobIndex> indexes;
  for (JobIndex index = 0; !demand.chains.empty() && index < demand.jobs.size(); ++index) {
    if (!demand.jobs[index].is_absent) {
      indexes[demand.jobs[index].id] = index;
    }
  }
  const auto present = [&](const std::vector<JobId>& jobs) {
    std::vector<JobIndex> found;
    for (const JobId& job : jobs) {
      if (const auto index = indexes.find(job); index != indexes.end()) {
        found.push_back(index->second);
      }
    }
    return found;
  };
  for (const Chain& chain : demand.chains) {
    const std::vector<JobIndex> before = present(chain.before);
    std::ranges::for_each(before, [&](JobIndex job) { links_after_[job].push_back(links_.size()); });
    links_.push_back({before.size(), present(chain.after), chain.delay});
    if (before.empty()) {
      release(links_.back(), demand.resumes_at.value_or(earliest_time));
    }
  }
}

void Dependencies::release(const Link& link, Instant time) {
  for (const JobIndex job : link.after) {
    due_.emplace(std::max(time, demand_.jobs[job].release()), job);
  }
}

void Dependencies::job_is_over(JobIndex job, Instant now) {
  if (const auto links = links_after_.extract(job)) {
    for (const std::size_t index : links.mapped()) {
      if (Link& link = links_[index]; --link.unfinished == 0) {
        release(link, now + link.delay);
      }
    }
  }
}

void set_eligible_in_arrays(const Demand& demand, std::vector<JobResult>& results) {
  absl::flat_hash_map<JobId, Array> arrays;
  for (JobIndex index = 0; index < results.size(); ++index) {
    const JobOptions& options = demand.jobs[index].spec->declared.options;
    if (options.array_limit == 0 || !results[index].started()) {
      continue;
    }
    Array& array = arrays[options.array];
    array.limit = options.array_limit;
    array.started.push_back(index);
    for (Instant last = Instant::min(); const Span& span : results[index].spans) {
      if (span.period.from > std::exchange(last, span.period.from)) {
        array.add_run(span.period);
      }
    }
  }
  std::set<JobId> counted;
  for (const auto& [task, job, end] : demand.ongoing) {
    if (job && arrays.contains(job->options.array) && counted.insert(job->job).second) {
      arrays.at(job->options.array).add_run({task.started, end});
    }
  }
  for (auto& [id, array] : arrays) {
    const std::vector<Instant> falls = array.falls_below_limit();
    for (const JobIndex index : array.started) {
      if (const auto next = std::ranges::upper_bound(falls, results[index].start()); next != falls.begin()) {
        results[index].eligible = std::max(results[index].eligible, *std::prev(next));
      }
    }
  }
}

}  // namespace fairledger::model
