#include "replay/waits/queue_demand.h"

namespace fairledger::audit {

namespace {

bool is_under_limits(const WaitingClass& jobs) {
  return std::ranges::any_of(jobs.partitions, [](const site::JobClass& each) { return each.has_limits(); });
}

}  // namespace

Resources steady_use(Resources held, const Span& span) {
  if (span.holding != nullptr && span.holding->suspended > Duration::zero()) {
    const Fraction awake{(span.period.length() - span.holding->suspended).count(), span.period.length().count()};
    for (const Kind& lent : {Kind::cpus(), billing_kind()}) {
      held.set(lent, awake.rounded_down(held[lent]));
    }
  }
  return held;
}

QueueDemand::QueueDemand(RecordedQueue& queue, ShareTracker& tracker)
    : queue_(queue), site_(queue.site()), tracker_(tracker) {
  for (JobIndex index = 0; index < queue.record().size(); ++index) {
    const JobSpec& spec = *queue.record().job(index).spec;
    if (partitions_.insert(queue.record().where(spec)).second && spec.declared.pod == nullptr) {
      for (const Name& name : site::partitions_named_by(spec.declared)) {
        partitions_.insert(queue.record().where(name, spec.declared.options.features));
      }
    }
  }
  tracker_.advance(queue.now());
}

void QueueDemand::note_config_change() {
  if (tracker_.policy().document != queue_.policy().document) {
    tracker_.set_policy(queue_.policy());
  }
  partitions_.insert(site_.rules().default_partition);
  places_.note_config_change();
  set_out(queue_.out());
  under_limits_ = 0;
  for (const auto& [oldest, jobs] : queue_.waiting()) {
    under_limits_ += is_under_limits(*jobs) ? std::ssize(jobs->waits) : 0;
    if (Counts& counts = counts_.at(jobs); counts.where != jobs->where) {
      set_demand(*jobs, 0);
      counts.where = jobs->where;
    }
    set_demand(*jobs, jobs->can_ever_start() ? std::ssize(jobs->waits) : 0);
  }
}

// Only the work on nodes that go out or come back counts differently.
void QueueDemand::set_out(const NodeSet& out) {
  const std::vector<const RecordedRun*> runs = site_.runs_on(out ^ out_);
  std::ranges::for_each(runs, [&](const RecordedRun* run) { count_use(*run, -1); });
  out_ = out;
  const site::Nodes& nodes = site_.nodes();
  tracker_.set_capacity(nodes.total(), nodes.size_of(nodes.present() - out_), node_groups(site_, partitions_, out_));
  std::ranges::for_each(runs, [&](const RecordedRun* run) { count_use(*run, +1); });
}

void QueueDemand::note_run(const RecordedRun& run, int sign) {
  places_.note(run, sign);
  count_use(run, sign);
}

void QueueDemand::count_use(const RecordedRun& run, int sign) {
  Party& party = tracker_.party(run.tenant());
  const bool is_as_declared = queue_.record().demand != nullptr;
  Resources use = is_as_declared ? run.held : steady_use(run.row->held_in(*run.span), *run.span);
  if (run.is_offer()) {
    return tracker_.change(party, &Party::offered, use, sign);
  }
  if (!run.parts.empty() && !out_.empty()) {
    const Resources on_nodes_out = site_.held_on(run, out_);
    const Resources apart = on_nodes_out == run.on_nodes ? use : min(use, on_nodes_out);
    tracker_.change(party, &Party::set_apart, apart, sign);
    use -= apart;
  }
  tracker_.change(party, &Party::use, use, sign, run.where);
}

void QueueDemand::set_demand(const WaitingClass& jobs, std::int64_t wanting) {
  Counts& counts = counts_.try_emplace(&jobs, Counts{.where = jobs.where}).first->second;
  const std::int64_t barred = std::ssize(jobs.waits) - wanting;
  if (wanting != counts.wanting) {
    tracker_.change(tracker_.party(jobs.spec->tenant()), &Party::waiting, jobs.asked,
                    wanting - std::exchange(counts.wanting, wanting), counts.where);
  }
  if (barred != counts.barred) {
    tracker_.change(tracker_.party(jobs.spec->tenant()), &Party::barred, jobs.asked,
                    barred - std::exchange(counts.barred, barred));
  }
}

void QueueDemand::note_wait(const WaitingClass& jobs, WaitId /*id*/, const Wait& /*wait*/, int sign) {
  under_limits_ += is_under_limits(jobs) ? sign : 0;
  set_demand(jobs, jobs.can_ever_start() ? std::ssize(jobs.waits) : 0);
  if (jobs.waits.empty()) {
    counts_.erase(&jobs);
  }
}

// Those that could start together within their limits, the oldest first. A role's limit is left to the ideal, which
// divides it fairly.
std::int64_t QueueDemand::admitted(const WaitingClass& jobs, const site::JobClass& in_partition,
                                   Promised& promised) const {
  using Measure = site::Limit::Measure;
  const auto each_takes = [&](const site::AppliedLimit& applied) -> Int128 {
    const site::Limit& limit = *applied.limit;
    if (limit.measure == Measure::jobs) {
      return jobs.are_whole_jobs ? Amount::units(1).thousandths() : 0;
    }
    const bool is_of_role = tracker_.by() == Level::role && applied.holder.kind == site::Holder::Kind::account;
    const bool counts = limit.measure == Measure::held && !limit.is_on_nodes() && !is_of_role;
    return counts ? in_partition.request.total[limit.kind].thousandths() : 0;
  };
  const JobOptions& options = in_partition.job.options;
  Int128 count = std::ssize(jobs.waits);
  if (jobs.are_whole_jobs) {
    count = std::clamp<Int128>(std::min(site_.room_in_array(options), site_.room_in_licences(options)), 0, count);
  }
  for (const site::AppliedLimit& applied : in_partition.terms->on_running_work) {
    if (const Int128 each = each_takes(applied); each > 0) {
      count = std::clamp<Int128>(
          (applied.limit->bound.thousandths() - applied.counter->held - promised[applied.counter]) / each, 0, count);
    }
  }
  for (const site::AppliedLimit& applied : in_partition.terms->on_running_work) {
    promised[applied.counter] += count * each_takes(applied);
  }
  return static_cast<std::int64_t>(count);
}

Instant QueueDemand::pass(const Period& stretch) {
  Reasons reasons(queue_, stretch.to);
  const bool has_outages = queue_.has_outages();
  reasons.is_allocator_down();  // so that the stretch ends where that changes
  Promised promised;
  NodeSet closed;
  NodeSet wanted;
  for (auto entry = queue_.waiting().begin(); (under_limits_ > 0 || has_outages) && entry != queue_.waiting().end();
       ++entry) {
    const WaitingClass& jobs = *entry->second;
    const auto* const open = std::ranges::find_if(jobs.partitions, [&](const WaitingClass::InPartition& each) {
      return !each.refusal && !each.has_unmodelled_limit && !reasons.is_at_a_limit(jobs, each);
    });
    bool is_demand = open != jobs.partitions.end();
    if (is_demand && has_outages) {
      const NodeSet usable = reasons.open_nodes(jobs);
      is_demand =
          usable == jobs.nodes || (jobs.spec->declared.reservation.empty() && site_.fits_when_empty(*open, usable) &&
                                   reasons.common_reason(jobs) != WaitReason::outage);
      if (is_demand) {
        wanted |= usable;
        closed |= jobs.nodes - usable;
      }
    }
    set_demand(jobs, is_demand ? admitted(jobs, *open, promised) : 0);
  }
  if (const NodeSet out = queue_.out() | (closed - wanted); has_outages && out != out_) {
    set_out(out);
  }
  tracker_.advance(reasons.until());
  return reasons.until();
}

}  // namespace fairledger::audit
