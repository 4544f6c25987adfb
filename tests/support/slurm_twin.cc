// The twin's nodes and passes.
#include "tests/support/slurm_twin.h"

#include <fmt/format.h>

#include <climits>

namespace fairledger::test {
namespace {

constexpr int no_time = INT_MAX;

int tasks_that_fit(const Amounts& free, const Amounts& task) {
  return std::min({free.cpus / task.cpus, free.mem / task.mem, task.gpus == 0 ? INT_MAX : free.gpus / task.gpus});
}

const auto all_stay = [](const auto& /*job*/) { return true; };
const auto none_stays = [](const auto& /*job*/) { return false; };

}  // namespace

void SlurmTwin::submit(int now, const SiteJob& job) { jobs_.push_back({job, now}); }

void SlurmTwin::end(int now, int job) {
  std::ranges::find_if(jobs_, [&](const Job& each) { return each.id == job && each.end < 0; })->end = now;
}

void SlurmTwin::drain(int node, bool is_drained) {
  drained_.erase(node);
  if (is_drained) {
    drained_.insert(node);
  }
}

Amounts SlurmTwin::free_on(int node, const std::function<bool(const Job&)>& stays) const {
  Amounts free = site_.nodes[static_cast<std::size_t>(node)].size;
  for (const Job& job : jobs_) {
    const int tasks = job.runs() && job.spread.contains(node) && stays(job) ? job.spread.at(node) : 0;
    free = {free.cpus - tasks * job.of_task.cpus, free.mem - tasks * job.of_task.mem,
            free.gpus - tasks * job.of_task.gpus};
  }
  return free;
}

// 0 is as many as it needs.
int SlurmTwin::nodes_of(const Job& job) const {
  const Nodes& all = site_.partitions[job.partition].nodes;
  const bool fits_evenly =
      !choose(site_, job, job.nodes, all, [&](int node) { return free_on(node, none_stays); }).empty();
  if (job.tasks == 1) {
    return 1;
  }
  return job.nodes > 1 && !fits_evenly && std::ssize(all) >= job.nodes ? 0 : job.nodes;
}

SlurmTwin::Spread SlurmTwin::choose(const PlainSite& site, const Job& job, int nodes, const Nodes& usable,
                                    const FreeOn& free) {
  const auto size_of = [&](int node) { return site.nodes[static_cast<std::size_t>(node)]; };
  const auto rank_of = [&](int node) { return size_of(node).weight; };
  const auto worth_of = [&](int node) {
    const int tasks = tasks_that_fit(free(node), job.of_task);
    return nodes == 0 ? tasks : static_cast<int>(tasks * nodes >= job.tasks);
  };
  const bool by_load = site.partitions[job.partition].prefers_least_loaded;
  const auto cpus_of = [&](int node) { return job.of_task.gpus > 0 && !by_load ? 1 : free(node).cpus; };
  std::vector<std::vector<int>> runs;
  for (const int node : usable) {
    if (worth_of(node) > 0 &&
        (by_load || runs.empty() || runs.back().back() + 1 != node || rank_of(node - 1) != rank_of(node))) {
      runs.emplace_back();
    }
    if (worth_of(node) > 0) {
      runs.back().push_back(node);
    }
  }
  Spread spread;
  int missing = nodes == 0 ? job.tasks : nodes;
  while (missing > 0 && !runs.empty()) {
    const auto best = std::ranges::min_element(runs, {}, [&](const std::vector<int>& run) {
      int worth = 0;
      double cpus = 0;
      std::ranges::for_each(run, [&](int node) { worth += worth_of(node), cpus += cpus_of(node); });
      return by_load ? std::tuple(rank_of(run[0]), false, -cpus / size_of(run[0]).size.cpus)
                     : std::tuple(rank_of(run[0]), worth < missing, worth < missing ? -cpus : cpus);
    });
    std::vector<int> order = *best;
    std::ranges::stable_sort(order, {}, [&](int node) { return worth_of(node) >= missing ? cpus_of(node) : INT_MAX; });
    for (auto node = order.begin(); node != order.end() && missing > 0; ++node) {
      spread[*node] = std::min(worth_of(*node), missing);
      missing -= spread[*node];
    }
    runs.erase(best);
  }
  for (int index = 0; auto& [node, tasks] : spread) {
    tasks = nodes == 0 ? tasks : job.tasks / nodes + static_cast<int>(index++ < job.tasks % nodes);
  }
  return missing == 0 ? spread : Spread();
}

SlurmTwin::Spread SlurmTwin::choose(const Job& job, const Nodes& usable,
                                    const std::function<bool(const Job&)>& stays) const {
  return choose(site_, job, nodes_of(job), usable, [&](int node) { return free_on(node, stays); });
}

SlurmTwin::Nodes SlurmTwin::usable_from(const Job& job, int time) const {
  const auto& [reserved, from, to] = site_.reservation;
  Nodes usable = site_.partitions[job.partition].nodes;
  std::erase_if(usable, [&, &reserved = reserved, from = from, to = to](int node) {
    const bool is_barred = job.is_in_reservation && time < to
                               ? time < from || !reserved.contains(node)
                               : reserved.contains(node) && time < to && from < time + job.limit;
    return is_barred || drained_.contains(node);
  });
  return usable;
}

bool SlurmTwin::is_held(const Job& job) const {
  const PlainSite::Partition& partition = site_.partitions[job.partition];
  return job.limit > partition.max_time || choose(job, partition.nodes, none_stays).empty() ||
         passes_a_limit(job, false);
}

bool SlurmTwin::preempt_for(const Job& job, const Nodes& usable) {
  const bool by_qos = site_.preemption == PlainSite::Preemption::by_qos;
  const auto tier_of = [&](const Job& each) { return site_.partitions[each.partition].tier; };
  std::vector<Job*> weaker;
  for (Job& other : jobs_) {
    const bool may = by_qos ? job.qos + 1 == site_.all_qos.size() && other.qos == 0 : tier_of(job) > tier_of(other);
    if (other.runs() && may && site_.preemption != PlainSite::Preemption::none && !just_started_.contains(other.id)) {
      weaker.push_back(&other);
    }
  }
  std::ranges::stable_sort(
      weaker, {}, [&](const Job* each) { return std::pair(by_qos ? 0 : tier_of(*each), std::max(each->nodes, 1)); });
  std::set<const Job*> gone;
  const auto fits = [&] {
    return !choose(job, usable, [&](const Job& each) { return !gone.contains(&each); }).empty();
  };
  auto last = weaker.begin();
  for (; last != weaker.end() && !fits(); ++last) {
    gone.insert(*last);
  }
  if (!fits()) {
    return false;
  }
  while (last != weaker.begin()) {
    Job& victim = **--last;
    gone.erase(&victim);
    if (!fits()) {
      gone.insert(&victim);
      decisions_.push_back(fmt::format("preempt {}", victim.id));
    }
  }
  std::ranges::for_each(weaker, [&](Job* each) { each->end = gone.contains(each) ? now_ : -1; });
  return true;
}

bool SlurmTwin::start(Job& job, const Nodes& usable, const char* stage) {
  has_preempted_ = choose(job, usable, all_stay).empty() && preempt_for(job, usable);
  job.spread = choose(job, usable, all_stay);
  for (const auto& [node, tasks] : job.spread) {
    job.start = now_;
    just_started_.insert(job.id);
    decisions_.push_back(fmt::format("{} on {} x{} by {}", job.id, PlainSite::node_name(node).text(), tasks, stage));
  }
  return job.runs();
}

// Returns whether it came to the end.
bool SlurmTwin::main_pass() {
  Nodes shut = drained_;
  std::set<std::size_t> closed;
  for (Job* job : in_order()) {
    if (is_held(*job) || closed.contains(job->partition)) {
      continue;
    }
    const Nodes& all = site_.partitions[job->partition].nodes;
    const auto is_shut = [&](int node) { return shut.contains(node); };
    Nodes usable = usable_from(*job, now_);
    std::erase_if(usable, is_shut);
    if (start(*job, usable, "priority")) {
      if (has_preempted_) {
        return false;
      }
      continue;
    }
    const bool too_few_are_left = std::ssize(all) - std::ranges::count_if(all, is_shut) < std::max(nodes_of(*job), 1);
    if ((!choose(*job, usable, none_stays).empty() || too_few_are_left) &&
        (!job->is_in_reservation || now_ >= site_.reservation.to)) {
      closed.insert(job->partition);
      shut.insert(all.begin(), all.end());
    }
  }
  return true;
}

SlurmTwin::Nodes SlurmTwin::unplanned(Nodes nodes, int from, int to) const {
  for (auto minute = planned_.lower_bound(from / 60); minute != planned_.end() && minute->first <= to / 60; ++minute) {
    std::erase_if(nodes, [&](int node) { return minute->second.contains(node); });
  }
  return nodes;
}

// The first change of the plan that frees a node which the job could not have so far, or the end of the reservation.
int SlurmTwin::next_release(const Job& job, int from) const {
  const Nodes usable = usable_from(job, from);
  int release = no_time;
  int changes_after_its_end = 0;
  for (auto minute = planned_.upper_bound(from / 60);
       minute != planned_.end() && release == no_time && changes_after_its_end < 2; ++minute) {
    const int time = minute->first * 60;
    if (minute->second != std::prev(minute)->second) {
      changes_after_its_end += time > from + job.limit ? 1 : 0;
      release =
          std::ranges::includes(unplanned(usable, from, time - 1), unplanned(usable, time, time)) ? no_time : time;
    }
  }
  const int after_reservation = (site_.reservation.to + 59) / 60 * 60;
  const bool is_in_the_way = from < site_.reservation.to && site_.reservation.from < from + job.limit;
  return is_in_the_way && planned_.contains(after_reservation / 60) ? std::min(release, after_reservation) : release;
}

std::optional<std::pair<int, SlurmTwin::Spread>> SlurmTwin::forecast(const Job& job, const Nodes& usable) const {
  if (const Spread spread = choose(job, usable, all_stay); !spread.empty()) {
    return std::pair(now_, spread);
  }
  std::map<int, bool> ends;  // with whether one is on these nodes
  for (const Job& other : jobs_) {
    if (other.runs()) {
      ends[other.start + other.limit] |=
          std::ranges::any_of(other.spread, [&](const auto& part) { return usable.contains(part.first); });
    }
  }
  std::optional<int> base;
  int batch = 30;
  for (auto end = ends.begin(); end != ends.end(); ++end) {
    if (!end->second) {
      continue;
    }
    base = base.value_or(std::max(end->first, now_ + 1) / 30 * 30 + 30);
    const auto following = std::next(end);
    const bool is_last_here = std::none_of(following, ends.end(), [](const auto& each) { return each.second; });
    if (!is_last_here && following->first <= *base + batch) {
      continue;
    }
    const Spread spread = choose(job, usable, [&](const Job& other) { return other.start + other.limit > end->first; });
    if (!spread.empty()) {
      return std::pair(std::max(end->first, now_ + 1), spread);
    }
    for (batch *= 2; !is_last_here && following->first > *base + batch;) {
      batch *= 2;
    }
  }
  return std::nullopt;
}

void SlurmTwin::plan(const Job& job) {
  const int horizon = now_ + 60 * site_.window_minutes;
  for (int from = now_; from <= horizon;) {
    const int release = next_release(job, from);
    const auto found = forecast(job, unplanned(usable_from(job, from), from, from + job.limit));
    if (!found || found->first > release) {
      from = release;
      continue;
    }
    const int start = std::max(found->first, from);
    Nodes nodes;
    std::ranges::for_each(found->second, [&](const auto& part) { nodes.insert(part.first); });
    if (unplanned(nodes, start, start + job.limit - 60) != nodes) {
      from = start;
      continue;
    }
    for (int minute = start / 60; start <= horizon && minute < (start + job.limit) / 60 && planned_.contains(minute);
         ++minute) {
      planned_[minute].insert(nodes.begin(), nodes.end());
    }
    return;
  }
}

void SlurmTwin::backfill() {
  planned_.clear();
  for (int minute = 0; minute < site_.window_minutes; ++minute) {
    planned_[now_ / 60 + minute];
  }
  int tested = 0;
  for (Job* job : in_order()) {
    if (is_held(*job) || (job->is_in_reservation && now_ < site_.reservation.from)) {
      continue;
    }
    if (!start(*job, unplanned(usable_from(*job, now_), now_, now_ + job->limit), "backfill")) {
      plan(*job);
    }
    if (++tested == site_.most_tested || has_preempted_) {
      return;
    }
  }
}

std::vector<std::string> SlurmTwin::cycle(int now) {
  now_ = now;
  just_started_.clear();
  while (!main_pass()) {
  }
  if (site_.backfills && now >= last_backfill_ + 30) {
    last_backfill_ = now;
    backfill();
  }
  std::ranges::stable_partition(decisions_, [](const std::string& text) { return text.starts_with("preempt"); });
  return std::exchange(decisions_, {});
}

}  // namespace fairledger::test
