#include "replay/demand//niceness.h"

#include "allocator/site/order/fair_share.h"

namespace fairledger {
namespace {

auto identity_of(const ObservedJob& job) { return std::pair(job.job, job.submit.time_since_epoch().count()); }

}  // namespace

Niceness::Niceness(const site::Rules& rules, const std::map<AgentId, Resources>& nodes, Instant from)
    : rules_(rules), limits_(rules), from_(std::max(from, Instant())) {
  Resources all;
  for (const auto& [id, total] : nodes) {
    all += total + Resources{{nodes_kind(), Amount::units(1)}};
  }
  cluster_ = {std::ssize(nodes), all[Kind::cpus()]};
  for (const auto& [name, partition] : rules.partitions) {
    Resources& sum = partitions_[name] = partition.nodes ? Resources() : all;
    for (const AgentId& id : partition.nodes.value_or(std::vector<AgentId>())) {
      sum += nodes.contains(id) ? nodes.at(id) + Resources{{nodes_kind(), Amount::units(1)}} : Resources();
    }
  }
}

void Niceness::see(const ObservedJob& job, const Resources& requested, bool is_of_period) {
  const JobDetails& details = job.details;
  const site::Terms& terms = limits_.terms_of(job.role, job.user, details.partition, details.qos);
  const std::size_t place = usage_.place_of(job.role, job.user, terms.partition_name, from_);
  if (job.start && rules_.priority.fairshare > 0) {
    const Amount rate = site::usage_rate(rules_, terms, job.resources + details.other,
                                         std::max<TaskCount>(details.other[nodes_kind()] / Amount::units(1), 1));
    if (*job.start < from_) {
      usage_.add_past(place, rate, *job.start, job.end.value_or(never), from_, rules_.priority);
    }
    if (job.end.value_or(never) > std::max(*job.start, from_)) {
      changes_.insert(changes_.end(), {{std::max(*job.start, from_), place, rate.thousandths()},
                                       {job.end.value_or(never), place, -rate.thousandths()}});
    }
  }
  // A job that is held has the priority 0.
  if (is_of_period && details.priority.value_or(0) > 0 && partitions_.contains(terms.partition_name)) {
    const site::Request request{requested, {}, job.time_limit.value_or(site::unlimited_time)};
    jobs_.push_back(
        {identity_of(job),
         kinds_.try_emplace({job.user, requested}, kinds_.size()).first->second,
         place,
         {job.arrival(), job.start.value_or(job.arrival())},
         site::fixed_points(rules_.priority, terms, request, cluster_, partitions_.at(terms.partition_name), 0).sum(),
         *details.priority});
    jobs_.back().ours = site::priority_from(jobs_.back().fixed + rules_.priority.fairshare * site::point);
  }
}

// Some versions of Slurm record the priority when the job becomes eligible, and others when it starts.
void Niceness::work_out_ours() {
  std::vector<std::pair<Instant, Judged*>> moments;
  for (Judged& job : jobs_) {
    moments.emplace_back(std::max(job.wait.from, from_), &job);
    if (job.wait.to > moments.back().first) {
      moments.emplace_back(job.wait.to, &job);
    }
  }
  std::ranges::sort(moments, {}, [](const auto& moment) { return moment.first; });
  std::ranges::sort(changes_, {}, &Change::time);
  const site::PrioritySettings& settings = rules_.priority;
  site::FairShares shares(rules_, usage_);
  for (const auto& [time, job] : moments) {
    for (; !changes_.empty() && changes_.front().time <= time; changes_.pop_front()) {
      usage_.change_rate(changes_.front().place, changes_.front().rate, changes_.front().time, settings);
    }
    shares.update(time);
    job->ours = std::min(
        job->ours, site::priority_from(job->fixed + site::fair_share_points(settings, shares.factor_of(job->place))));
  }
}

// Our fair share can be off by many ranks, so a gap counts only if no fair share explains it, or if most like jobs have
// one too.
void Niceness::conclude() {
  const site::PrioritySettings& settings = rules_.priority;
  const std::size_t judged = jobs_.size();
  const auto gap_of = [](const Judged& job) { return job.ours - job.recorded - job.ours / 50 - 2; };
  const std::int64_t least_share =
      settings.uses_fair_tree ? settings.fairshare / (2 * std::ssize(usage_.entries()) + 2) : 0;
  const auto is_beyond_fair_share = [&](const Judged& job) {
    return job.recorded + 2 < (job.fixed / site::point + least_share) * 49 / 50;
  };
  struct OfKind {
    bool is_usual() const { return jobs >= 10 && 3 * far_below >= 2 * jobs; }

    std::int64_t jobs = 0, beyond = 0, far_below = 0, largest_gap = 0;
  };
  std::vector<OfKind> kinds;
  const auto count_kinds = [&] {
    kinds.assign(kinds_.size(), {});
    for (const Judged& job : jobs_) {
      OfKind& kind = kinds[job.kind];
      ++kind.jobs;
      kind.beyond += is_beyond_fair_share(job) ? 1 : 0;
      kind.far_below += gap_of(job) > settings.fairshare * 3 / 4 || is_beyond_fair_share(job) ? 1 : 0;
      kind.largest_gap = std::max(
          kind.largest_gap, job.recorded > 1 && gap_of(job) > settings.fairshare / 4 ? job.ours - job.recorded : 0);
    }
  };
  // Fair shares are costly, and most kinds of job would not be nice even with the best.
  count_kinds();
  std::erase_if(jobs_, [&](const Judged& job) { return kinds[job.kind].beyond == 0 && !kinds[job.kind].is_usual(); });
  work_out_ours();
  count_kinds();
  for (const Judged& job : jobs_) {
    const OfKind& kind = kinds[job.kind];

    if (is_beyond_fair_share(job) || (kind.is_usual() && gap_of(job) > settings.fairshare / 4)) {
      // Slurm raises any priority below 1 to that, which hides how far it was lowered.
      const std::int64_t hidden =
          kind.largest_gap > 0 ? kind.largest_gap : job.ours + settings.fairshare + settings.age;
      nice_[job.identity] = static_cast<std::int32_t>(
          std::min<std::int64_t>(std::max(job.ours - job.recorded, job.recorded == 1 ? hidden : 0), INT32_MAX));
    }
  }
  if (nice_.size() > 1 + judged / 2) {  // then it is our priorities that are off, as under other weights
    nice_.clear();
  }
  jobs_ = {};
  changes_ = {};
}

std::int32_t Niceness::nice_of(const ObservedJob& job) const {
  const auto found = nice_.empty() ? nice_.end() : nice_.find(identity_of(job));
  return found == nice_.end() ? 0 : found->second;
}

}  // namespace fairledger
