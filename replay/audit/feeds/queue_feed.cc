#include <algorithm>

#include "ledger/usage/spreading.h"
#include "replay/audit/feeds/feed.h"
#include "replay/waits/queue_demand.h"

namespace fairledger::audit {
namespace {

// For a scheduler that has a queue of jobs: another's, or Slurm's in our allocator.
class QueueFeed : public Feed {
 public:
  QueueFeed(const Journal& journal, const AuditQuery& query)
      : query_(query), shared_record_(std::make_shared<const QueueRecord>(queue_record_of(journal, query))) {
    period = record_.period;
    caveats = record_.caveats;
    notes = record_.notes;
    demand_known = record_.demand_known;
    is_imported = record_.is_observed;
    tells_of_runs_last = true;
    if (is_imported && uses_kueue(record_.config_changes)) {
      caveats.push_back(
          general_note("ideal_shares",
                       "This is Kueue's history. A queue is entitled to its nominal quota of each flavor, as far as it "
                       "has work for that, and to a fair part of the quota that others in its cohort leave idle."));
    } else if (is_imported) {
      caveats.push_back(general_note(
          "ideal_shares",
          "This is another scheduler's history. Its shares are measured against an ideal weighted fair share at each "
          "instant, and not against that scheduler's own priority rules, such as Slurm's decay of past usage or a "
          "pod's priority."));
    }
  }

  void play(ShareTracker& tracker, const OnRun& on_run, const Progress& progress) override {
    RecordedQueue queue(record_, period.clipped_to({.to = tracker.period().to}));
    QueueDemand demand(queue, tracker);
    std::tie(queue_, demand_) = std::pair(&queue, &demand);
    queue.add_observer(demand);
    std::vector<std::unique_ptr<QueueObserver>> others;
    for (const auto& make : std::exchange(next_observers, {})) {
      queue.add_observer(*others.emplace_back(make(queue)));
    }
    queue.play(progress);
    if (on_run) {
      for_each_span([&](const JobRow& job, const Span& span) {
        if (!span.period.clipped_to(tracker.period()).empty()) {
          on_run({tenant_of(job, span), job.shown_id(), span.period, job.held_in(span), record_.where(job, span)});
        }
      });
    }
  }

  // Each has about as many jobs. Beginning one costs a look at all earlier jobs, so there are only a few.
  std::vector<Period> slices() const override {
    const std::size_t count = slice_count();
    std::vector<Period> slices{period};
    for (std::size_t slice = 1; slice < count; ++slice) {
      if (const Instant time = record_.jobs[record_.jobs.size() * slice / count].arrival;
          time > slices.back().from && time < period.to) {
        slices.back().to = time;
        slices.push_back({time, period.to});
      }
    }
    return slices;
  }

  std::unique_ptr<Feed> beginning_at(Instant from) const override {
    if (slice_count() <= 1) {
      return nullptr;
    }
    auto later = std::make_unique<QueueFeed>(*this);
    later->period.from = from;
    return later;
  }

  Obstacles obstacles(const ShareTracker& tracker, Instant /*now*/, const IsVictim& is_victim,
                      const Vector& free) const override {
    if (const auto spare = demand_->by_quota() == nullptr ? std::nullopt : demand_->by_quota()->spare_for(is_victim)) {
      return obstacles_from(*spare);
    }
    RecordedQueue& queue = *queue_;
    Reasons& reasons = queue.reasons();
    const Wanting wanting = wanting_of(tracker, is_victim);
    std::optional<NodeSet> wanted;
    bool wants_all = false;
    bool any_fits = false;

    bool is_unexplained = false;
    for (const auto& [jobs, count] : wanting) {
      if (query_.only.has_partition(jobs->partition)) {
        wants_all |= jobs->nodes == queue.site().nodes().present() && !queue.has_outages();
        if (!wants_all) {
          wanted = wanted.value_or(NodeSet()) |= reasons.open_nodes(*jobs);
        }
        if (!is_unexplained && reasons.common_reason(*jobs) == WaitReason::unexplained) {
          any_fits = true;
          is_unexplained = !queue.site().is_slurms() || reasons.job_ahead(*jobs, jobs->waits.begin()->first) == nullptr;
        }
        if (wants_all && is_unexplained) {
          break;
        }
      }
    }
    Obstacles found(tracker.size());
    found.is_down = reasons.is_allocator_down();
    const std::optional<Resources> within_reach =
        record_.constraint_keys.empty() ? std::nullopt : free_to(wanting, reasons);
    const NodeSet& all = queue.site().nodes().present();
    if (const NodeSet& nodes = wants_all || !wanted ? all : *wanted; within_reach || nodes != all) {
      found.place = place_of(tracker, nodes);
    }
    if (within_reach && found.place) {
      const Vector most = tracker.vector_of(*within_reach);
      std::ranges::transform(found.place->free, most, found.place->free.begin(),
                             [](double a, double b) { return std::min(a, b); });
    }
    if (!is_unexplained) {
      Vector& obstacle = any_fits ? found.held_back : found.fragmented;
      obstacle = found.place ? found.place->free : free;
    }
    return found;
  }

  const QueueRecord* queue_record() const override { return &record_; }

  std::map<Name, ResourceTime> use_beyond_instants() const override {
    std::map<Name, ResourceTime> rests;
    for_each_span([&](const JobRow& job, const Span& span) {
      if (const Period part = span.period.clipped_to(period);
          span.holding->suspended > Duration::zero() && !part.empty()) {
        const Duration lent(
            static_cast<Duration::rep>(spread_over(span.period, part, span.holding->suspended.count())));
        const Resources given = job.held_in(span);
        for (const Kind& kind : {Kind::cpus(), billing_kind()}) {
          rests[Name(tenant_of(job, span).name(query_.by))].add(
              kind, AmountTime::of(given[kind], part.length() - lent) -
                        AmountTime::of(steady_use(given, span)[kind], part.length()));
        }
      }
    });
    return rests;
  }

 private:
  using Wanting = std::vector<std::pair<const WaitingClass*, std::int64_t>>;  // with the number that are demand

  std::size_t slice_count() const {
    constexpr std::size_t jobs_of_a_slice = 16'000;
    constexpr std::size_t most_slices = 8;
    return std::min(record_.jobs.size() / jobs_of_a_slice, most_slices);
  }

  static Obstacles obstacles_from(const QuotaDemand::Spare& spare) {
    Obstacles found(spare.free.size());
    found.place = {spare.free};
    if (spare.is_behind_a_head) {
      (spare.fits_any ? found.held_back : found.fragmented) = spare.free;
    }
    return found;
  }

  static Tenant tenant_of(const JobRow& job, const Span& span) {
    return {span.holding->payer, job.spec->declared.role, job.spec->declared.framework};
  }

  // Oldest first.
  Wanting wanting_of(const ShareTracker& tracker, const IsVictim& is_victim) const {
    Wanting wanting;
    for (const Party* party : tracker.active()) {
      if (is_victim(party->name)) {
        demand_->for_each_demand(
            *party, [&](const WaitingClass& jobs, std::int64_t count) { wanting.emplace_back(&jobs, count); });
      }
    }
    std::ranges::sort(wanting, {}, [](const auto& each) { return each.first->waits.begin()->first; });
    return wanting;
  }

  void for_each_span(absl::FunctionRef<void(const JobRow&, const Span&)> visit) const {
    for (const JobRow& job : record_.jobs) {
      for (const Span& span : job.recorded.spans) {
        if (job.spec->origin != JobSpec::Origin::offer && span.holding != nullptr) {
          visit(job, span);
        }
      }
    }
  }

  // Where a tenant's pods have different constraints, the room on nodes that few of them may use is of no use to the
  // others. Nothing if all have the same.
  std::optional<Resources> free_to(const Wanting& wanting, Reasons& reasons) const {
    constexpr std::size_t most_sets = 8;
    RecordedQueue& queue = *queue_;
    std::vector<std::pair<NodeSet, Resources>> asked;
    for (const auto& [jobs, count] : wanting) {
      NodeSet usable = reasons.open_nodes(*jobs);
      auto set = std::ranges::find(asked, usable, &std::pair<NodeSet, Resources>::first);
      if (set == asked.end() && asked.size() == most_sets) {
        return std::nullopt;
      }
      set = set == asked.end() ? asked.emplace(set, std::move(usable), Resources()) : set;
      set->second += jobs->asked * count;
    }
    Resources reach;
    for (const auto& [nodes, amounts] : asked) {
      reach += min(amounts, queue.site().nodes().size_of(nodes) - demand_->held_on(nodes).total);
    }
    return asked.size() > 1 ? std::optional(reach) : std::nullopt;
  }

  Obstacles::Place place_of(const ShareTracker& tracker, const NodeSet& wanted) const {
    const PlaceHoldings::Held& held = demand_->held_on(wanted);
    return {tracker.vector_of(queue_->site().nodes().size_of(wanted) - held.total), &held};
  }

  const AuditQuery& query_;
  std::shared_ptr<const QueueRecord> shared_record_;
  const QueueRecord& record_ = *shared_record_;
  RecordedQueue* queue_ = nullptr;  // these two while it plays
  QueueDemand* demand_ = nullptr;
};

}  // namespace

std::unique_ptr<Feed> queue_feed(const Journal& journal, const AuditQuery& query) {
  return std::make_unique<QueueFeed>(journal, query);
}

}  // namespace fairledger::audit
