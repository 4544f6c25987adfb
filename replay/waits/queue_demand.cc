#include "replay/waits/queue_demand.h"
#include "replay/demand/scenario.h"

namespace fairledger::audit {

namespace {

bool is_under_limits(const WaitingClass& jobs) {
  return std::ranges::any_of(jobs.partitions,
                             [](const site::JobClass& each) { return !each.terms->on_running_work.empty(); });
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
    : queue_(queue), site_(queue.site()), tracker_(tracker), partitions_(queue.record().places) {
  tracker_.advance(queue.now());
  by_quota_ = uses_kueue(queue.record().config_changes) ? std::make_unique<QuotaDemand>(tracker) : nullptr;
}

void QueueDemand::note_config_change() {
  if (tracker_.policy().document != queue_.policy().document || tracker_.policies_set() == 0) {
    by_quota_ == nullptr ? void() : by_quota_->set_rules(queue_.policy().kueue);
    tracker_.set_policy(queue_.policy());
  }
  partitions_.insert(site_.rules().default_partition);
  places_.note_config_change();
  set_out(queue_.out());
  have_reaches_changed_ = true;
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

Party& QueueDemand::party_of(const UserId& user, const JobSpec& spec) {
  return tracker_.party(user, spec.declared.role, spec.declared.framework);
}

void QueueDemand::note_run(const RecordedRun& run, int sign) {
  places_.note(run, sign);
  count_use(run, sign);
}

void QueueDemand::count_use(const RecordedRun& run, int sign) {
  Party& party = party_of(run.user, *run.row->spec);
  const bool is_as_declared = queue_.record().demand != nullptr;
  Resources use = is_as_declared ? run.held : steady_use(run.row->held_in(*run.span), *run.span);
  if (is_by_quota(*run.row->spec) && !run.is_offer()) {
    return by_quota_->note_run(party, run, use, sign);
  }
  if (run.is_offer()) {
    return tracker_.change(party, &Party::offered, use, sign);
  }
  if (std::ranges::any_of(run.parts, [&](const site::Part& part) { return out_.contains(part.node); })) {
    const Resources on_nodes_out = site_.held_on(run, out_);
    const Resources apart = on_nodes_out == run.on_nodes ? use : min(use, on_nodes_out);
    tracker_.change(party, &Party::set_apart, apart, sign);
    use -= apart;
  }
  tracker_.change(party, &Party::use, use, sign, run.where);
}

QueueDemand::Counts& QueueDemand::counts_of(const WaitingClass& jobs) {
  Counts& counts = counts_[&jobs];
  if (counts.party == nullptr) {
    counts.party = &party_of(jobs.spec->user, *jobs.spec);
    by_party_.resize(tracker_.parties().size());
    by_party_[counts.party->index].insert(&jobs);
  }
  return counts;
}

void QueueDemand::set_demand(const WaitingClass& jobs, Counts& counts, std::int64_t wanting) {
  const auto count = [&](Sums Party::*figure, std::int64_t& told, std::int64_t now) {
    if (told != now) {
      tracker_.change(*counts.party, figure, jobs.asked, now - std::exchange(told, now), counts.where);
    }
  };
  if (counts.where != jobs.where) {
    count(&Party::waiting, counts.wanting, 0);
    counts.where = jobs.where;
  }
  count(&Party::waiting, counts.wanting, wanting);
  count(&Party::barred, counts.barred, std::ssize(jobs.waits) - wanting);
}

void QueueDemand::set_reach(Counts& counts, std::optional<Reach> reach) {
  if (counts.reach != nullptr && reach == counts.reach->first) {
    return;
  }
  if (Reaches::value_type* const old = std::exchange(counts.reach, nullptr); old != nullptr && --old->second == 0) {
    reaches_.erase(reaches_.find(old->first));
    have_reaches_changed_ = true;
  }
  if (reach) {
    counts.reach = &*reaches_.try_emplace(std::move(*reach)).first;
    have_reaches_changed_ |= ++counts.reach->second == 1;
  }
}

void QueueDemand::note_wait(const WaitingClass& jobs, WaitId id, const Wait& /*wait*/, int sign) {
  if (is_by_quota(*jobs.spec)) {
    return by_quota_->note_wait(party_of(jobs.spec->user, *jobs.spec), jobs, id, sign);
  }
  if (!jobs.waits.empty()) {
    return;
  }
  Counts& counts = counts_of(jobs);
  set_demand(jobs, counts, 0);
  set_reach(counts, std::nullopt);
  by_party_[counts.party->index].erase(&jobs);
  counts_.erase(&jobs);
  if (is_under_limits(jobs)) {
    queue_.reasons().for_each_rival(jobs, [&](const WaitingClass* rival) { with_fewer_rivals_.insert(rival); });
    with_fewer_rivals_.erase(&jobs);
  }
}

void QueueDemand::for_each_demand(const Party& party,
                                  absl::FunctionRef<void(const WaitingClass&, std::int64_t)> visit) const {
  if (party.index >= by_party_.size()) {
    return;
  }
  for (const WaitingClass* jobs : by_party_[party.index]) {
    if (const std::int64_t wanting = counts_.at(jobs).wanting; wanting > 0) {
      visit(*jobs, wanting);
    }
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

void QueueDemand::review(const WaitingClass& jobs, Reasons& reasons, Promised& promised) {
  if (is_by_quota(*jobs.spec)) {
    return;
  }
  const auto* const open = std::ranges::find_if(jobs.partitions, [&](const WaitingClass::InPartition& each) {
    return !each.refusal && !each.has_unmodelled_limit && !reasons.is_at_a_limit(jobs, each);
  });
  bool is_demand = open != jobs.partitions.end();
  std::optional<Reach> reach;
  if (is_demand && queue_.has_outages()) {
    NodeSet usable = reasons.open_nodes(jobs);
    is_demand =
        usable == jobs.nodes || (jobs.spec->declared.reservation.empty() && site_.fits_when_empty(*open, usable) &&
                                 reasons.common_reason(jobs) != WaitReason::outage);
    if (is_demand) {
      reach.emplace(usable, jobs.nodes - usable);
    }
  }
  Counts& counts = counts_of(jobs);
  set_reach(counts, std::move(reach));
  set_demand(jobs, counts, is_demand ? admitted(jobs, *open, promised) : 0);
}

void QueueDemand::review(Reasons& reasons) {
  Promised promised;
  std::vector<const WaitingClass*> limited(with_fewer_rivals_.begin(), with_fewer_rivals_.end());
  for (const WaitingClass* jobs : reasons.changed()) {
    if (!is_under_limits(*jobs)) {
      review(*jobs, reasons, promised);
    } else if (!with_fewer_rivals_.contains(jobs)) {
      limited.push_back(jobs);
    }
  }
  if (!limited.empty()) {
    with_fewer_rivals_.clear();
    std::ranges::for_each(reasons.with_their_rivals(std::move(limited)),
                          [&](const WaitingClass* jobs) { review(*jobs, reasons, promised); });
  }
  if (std::exchange(have_reaches_changed_, false) && queue_.has_outages()) {
    NodeSet wanted;
    NodeSet closed;
    for (const auto& [reach, classes] : reaches_) {
      wanted |= reach.first;
      closed |= reach.second;
    }
    if (const NodeSet out = queue_.out() | (closed - wanted); out != out_) {
      set_out(out);
    }
  }
  by_quota_ == nullptr ? void() : by_quota_->review();
}

}  // namespace fairledger::audit
