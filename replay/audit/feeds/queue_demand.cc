#include "replay/audit/feeds/queue_demand.h"

#include "replay/audit/feeds/node_groups.h"

namespace fairledger::audit {

Resources steady_use(const RecordedJob& job) {
  Resources use = job.given;
  if (job.suspended > Duration::zero()) {
    const Fraction awake{(job.run.length() - job.suspended).count(), job.run.length().count()};
    for (const Kind& lent : {Kind::cpus(), billing_kind()}) {
      use.set(lent, awake.rounded_down(use[lent]));
    }
  }
  return use;
}

QueueDemand::QueueDemand(const QueueRecord& record, ShareTracker& tracker) : queue_(record), tracker_(tracker) {
  std::ranges::for_each(record.jobs, [&](const RecordedJob& job) { partitions_.insert(job.where()); });
}

void QueueDemand::play(const Progress& progress) {
  tracker_.advance(queue_.now());
  queue_.play({.passes = std::bind_front(&QueueDemand::pass, this),
               .waits = [this](const LikeJobs& likes, JobIndex /*job*/, int sign) { note_waiting(likes, sign); },
               .runs = std::bind_front(&QueueDemand::note_run, this),
               .reconfigured = std::bind_front(&QueueDemand::take_config, this)},
              std::min(tracker_.period().to, queue_.record().period.to), progress);
}

void QueueDemand::withdraw() {
  std::ranges::for_each(queue_.nodes().runs(), [&](const auto& entry) { note_run(entry.second, -1); });
  for (const auto& [oldest, likes] : queue_.waiting()) {
    const Counts& counts = counts_.at(likes);
    Party& party = tracker_.party(likes->sample->tenant());
    tracker_.change(party, &Party::waiting, likes->sample->asked, -counts.wanting, likes->where);
    tracker_.change(party, &Party::barred, likes->sample->asked, -counts.barred);
  }
}

void QueueDemand::take_config() {
  if (tracker_.policy().document != queue_.rules().policy().document) {
    tracker_.set_policy(queue_.rules().policy());
  }
  partitions_.insert(queue_.rules().rules().default_partition);
  places_.note_config_change();
  set_out(queue_.out());
}

// Only the work on nodes that go out or come back counts differently.
void QueueDemand::set_out(const NodeSet& out) {
  const std::vector<const RecordedNodes::Run*> runs = queue_.nodes().runs_on(out ^ out_);
  std::ranges::for_each(runs, [&](const RecordedNodes::Run* run) { count_use(*run, -1); });
  out_ = out;
  set_capacity();
  std::ranges::for_each(runs, [&](const RecordedNodes::Run* run) { count_use(*run, +1); });
}

void QueueDemand::set_capacity() {
  RecordedNodes& nodes = queue_.nodes();
  tracker_.set_capacity(nodes.cluster(), nodes.size_of(nodes.present() - out_), node_groups(nodes, partitions_, out_));
}

void QueueDemand::close_nodes(const NodeSet& closed) {
  NodeSet out = queue_.out();
  out |= closed;
  if (out != out_) {
    set_out(out);
  }
}

void QueueDemand::note_run(const RecordedNodes::Run& run, int sign) {
  places_.note(run, sign);
  count_use(run, sign);
}

void QueueDemand::count_use(const RecordedNodes::Run& run, int sign) {
  Party& party = tracker_.party(run.job->tenant());
  if (run.job->part == RecordedJob::Part::offer) {
    return tracker_.change(party, &Party::offered, run.job->given, sign);
  }
  Resources use = steady_use(*run.job);
  if (!run.parts.empty() && !out_.empty()) {
    const Resources on_nodes_out = queue_.nodes().held_on(run, out_);
    const Resources apart = on_nodes_out == run.held ? use : min(use, on_nodes_out);
    tracker_.change(party, &Party::set_apart, apart, sign);
    use -= apart;
  }
  tracker_.change(party, &Party::use, use, sign, run.partition);
}

void QueueDemand::set_demand(const LikeJobs& likes, Counts& counts, std::int64_t wanting) {
  const std::int64_t barred = std::ssize(likes.jobs) - wanting;
  if (wanting != counts.wanting) {
    tracker_.change(tracker_.party(likes.sample->tenant()), &Party::waiting, likes.sample->asked,
                    wanting - std::exchange(counts.wanting, wanting), likes.where);
  }
  if (barred != counts.barred) {
    tracker_.change(tracker_.party(likes.sample->tenant()), &Party::barred, likes.sample->asked,
                    barred - std::exchange(counts.barred, barred));
  }
}

void QueueDemand::note_waiting(const LikeJobs& likes, int sign) {
  const auto [place, is_new] = counts_.try_emplace(&likes);
  Counts& counts = place->second;
  if (is_new) {
    counts.can_ever_start = likes.refusal.empty() && likes.need.can_ever_fit;
  }
  under_limits_ += likes.standing.terms->on_running_work.empty() ? 0 : sign;
  set_demand(likes, counts, counts.can_ever_start ? std::ssize(likes.jobs) : 0);
  if (likes.jobs.empty()) {
    counts_.erase(place);
  }
}

// Those that could start together within their limits, the oldest first. A role's limit is left to the ideal, which
// divides it fairly.
std::int64_t QueueDemand::admitted(const LikeJobs& likes, Promised& promised) const {
  using Measure = slurm::Limit::Measure;
  const auto each_takes = [&](const slurm::AppliedLimit& applied) -> Int128 {
    const slurm::Limit& limit = *applied.limit;
    if (limit.measure == Measure::jobs) {
      return likes.sample->part == RecordedJob::Part::job ? Amount::units(1).thousandths() : 0;
    }
    const bool is_of_role = tracker_.by() == Level::role && applied.holder.starts_with("account ");
    const bool counts = limit.measure == Measure::held && limit.kind != nodes_kind() && !is_of_role;
    return counts ? likes.standing.request.total[limit.kind].thousandths() : 0;
  };
  Int128 count = std::ssize(likes.jobs);
  for (const slurm::AppliedLimit& applied : likes.standing.terms->on_running_work) {
    if (const Int128 each = each_takes(applied); each > 0) {
      const Int128 held = applied.limit->measure == Measure::jobs ? applied.counter->jobs * each
                                                                  : applied.counter->held.at(applied.limit->kind);
      const Int128 room = applied.limit->bound.thousandths() - held - promised[{applied.counter, applied.limit}];
      count = std::clamp<Int128>(room / each, 0, count);
    }
  }
  for (const slurm::AppliedLimit& applied : likes.standing.terms->on_running_work) {
    promised[{applied.counter, applied.limit}] += count * each_takes(applied);
  }
  return static_cast<std::int64_t>(count);
}

Instant QueueDemand::pass(const Period& stretch) {
  Reasons reasons(queue_, stretch.to);
  const bool has_outages = queue_.has_outages();
  reasons.is_allocator_down();  // so that the stretch ends where that changes
  Promised promised;
  NodeSet closed = has_outages ? queue_.nodes().none() : NodeSet();
  NodeSet wanted = closed;
  for (auto entry = queue_.waiting().begin(); (under_limits_ > 0 || has_outages) && entry != queue_.waiting().end();
       ++entry) {
    const LikeJobs& likes = *entry->second;
    Counts& counts = counts_.at(&likes);
    bool is_demand = counts.can_ever_start && reasons.limit_on(likes) == nullptr;
    if (is_demand && has_outages) {
      const NodeSet usable = reasons.usable_nodes(likes);
      is_demand = usable == likes.need.nodes ||
                  (!likes.standing.has_reservation && queue_.nodes().fits_when_empty(likes.need, usable) &&
                   reasons.common_reason(likes) != WaitReason::outage);
      if (is_demand) {
        wanted |= usable;
        closed |= likes.need.nodes - usable;
      }
    }
    set_demand(likes, counts, is_demand ? admitted(likes, promised) : 0);
  }
  if (has_outages) {
    close_nodes(closed - wanted);
  }
  tracker_.advance(reasons.until());
  return reasons.until();
}

}  // namespace fairledger::audit
