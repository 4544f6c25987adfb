#include "replay/demand/chains.h"

#include "allocator/text.h"
#include "replay/demand/job_inference.h"

namespace fairledger {
namespace {

void move_arrival(JobRow& job, Instant earlier) {
  job.recorded.eligible = job.eligible_in(job.recorded);
  job.arrival = std::min(job.arrival, earlier);
}

void join_arrivals_of_arrays(JobTable& jobs) {
  absl::flat_hash_map<JobId, Instant> first;
  for (JobRow& job : jobs) {
    if (const JobOptions& options = job.spec->declared.options; options.array_limit > 0) {
      move_arrival(job, std::max(first.try_emplace(options.array, job.arrival).first->second, job.submit));
    }
  }
}

class ChainLinker {
 public:
  explicit ChainLinker(Demand& demand) : demand_(demand) {
    for (const JobRow& job : demand.jobs) {
      if (job.recorded.finished && job.recorded.started()) {
        ends_[job.spec->user].emplace_back(job.recorded.end(), &job);
      }
      if (const JobId& array = job.spec->declared.options.array; !array.empty()) {
        by_name_[array].push_back(&job);
      }
      for (const std::string_view id : split(job.spec->after.text(), ",")) {
        by_name_.try_emplace(JobId(id));
      }
    }
    for (const JobRow& job : demand.jobs) {
      const auto named = by_name_.find(JobId(job.id.text().substr(0, job.id.text().find('#'))));
      if (named != by_name_.end() && named->first != job.spec->declared.options.array) {
        named->second.push_back(&job);
      }
    }
    std::ranges::for_each(ends_, [](auto& entry) { std::ranges::stable_sort(entry.second, {}, &End::first); });
  }

  void link(JobRow& job) {
    const bool is_stated = !job.spec->after.empty() && link_to(job, job.spec->after);
    if (const JobRow* const last = is_stated ? nullptr : last_to_end_before(job)) {
      const JobId& array = last->spec->declared.options.array;
      if (array.empty() || !link_to(job, array.name())) {
        by_name_.try_emplace(last->id, std::vector{last});
        link_to(job, last->id.name());
      }
      inferred.count(job.spec->declared.role, job.spec->user, job.id);
    }
  }

  Note inferred = counted_note("inferred_options",
                               "Jobs taken to depend on another, since they became eligible just as an earlier job of "
                               "that user ended: {count}.");

 private:
  using End = std::pair<Instant, const JobRow*>;
  struct Before {
    std::vector<JobId> jobs;
    Instant last_end = Instant::min();
    Instant last_start = Instant::min();
    std::map<Duration, std::size_t> chains;  // by their delays
  };

  const JobRow* last_to_end_before(const JobRow& job) {
    if (job.arrival <= job.submit || job.spec->was_put_off || !ends_.contains(job.spec->user)) {
      return nullptr;
    }
    const std::vector<End>& ends = ends_.at(job.spec->user);
    const JobId& array = job.spec->declared.options.array;
    const Instant earliest = std::max(job.submit + std::chrono::seconds(5), job.arrival - dependency_reaction);
    for (auto end = std::ranges::upper_bound(ends, job.arrival, {}, &End::first);
         end != ends.begin() && (--end)->first >= earliest;) {
      const JobRow& other = *end->second;
      if (&other != &job && other.submit <= job.submit && other.recorded.start() < job.arrival &&
          (array.empty() || other.spec->declared.options.array != array)) {
        return &other;
      }
    }
    return nullptr;
  }

  Before& before(const Name& names) {
    const auto [place, is_new] = before_.try_emplace(names);
    Before& all = place->second;
    for (const std::string_view name : split(is_new ? names.text() : "", ",")) {
      for (const JobRow* job : by_name_[JobId(name)]) {
        all.jobs.push_back(job->id);
        all.last_end = std::max(all.last_end, job->recorded.started() ? job->recorded.end() : job->withdrawn);
        all.last_start = std::max(all.last_start, job->recorded.started() ? job->recorded.start() : job->withdrawn);
      }
    }
    return all;
  }

  // Only if the record bears it out: the job became eligible as the last of them ended, or was submitted after that.
  bool link_to(JobRow& job, const Name& names) {
    Before& all = before(names);
    const Instant free = std::max(all.last_end, job.submit);
    if (all.jobs.empty() || all.last_end > job.arrival || all.last_start >= job.arrival ||
        job.arrival > free + dependency_reaction) {
      return false;
    }
    const Duration delay = all.last_end > job.submit ? job.arrival - all.last_end : Duration();
    const auto [chain, is_new] = all.chains.try_emplace(delay, demand_.chains.size());
    if (is_new) {
      demand_.chains.push_back({all.jobs, {}, delay});
    }
    demand_.chains[chain->second].after.push_back(job.id);
    job.is_chained = true;
    move_arrival(job, job.submit);
    return true;
  }

  Demand& demand_;
  absl::flat_hash_map<UserId, std::vector<End>> ends_;
  absl::flat_hash_map<JobId, std::vector<const JobRow*>> by_name_;  // of arrays, and of jobs that others follow
  absl::node_hash_map<Name, Before> before_;
};

}  // namespace

void link_chains(Demand& demand) {
  join_arrivals_of_arrays(demand.jobs);
  ChainLinker linker(demand);
  std::ranges::for_each(demand.jobs, [&](JobRow& job) { linker.link(job); });
  add_note(demand.notes, std::move(linker.inferred));
  demand.jobs.sort_by_arrival();
}

}  // namespace fairledger
