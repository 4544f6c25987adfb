#include "replay/report.h"

#include <fmt/format.h>

#include <mutex>
#include "allocator/text.h"
#include "ledger/history/gpu_type.h"
#include "ledger/history/provenance.h"
#include "ledger/os/parallel.h"
#include "ledger/text/amount_text.h"
#include "replay/audit/auditor.h"
#include "replay/nothing_recorded.h"
#include "replay/report/known_capacity.h"
#include "replay/report/shared_nodes.h"
#include "replay/report/wait_figures.h"
#include "replay/waits/wait_tally.h"

namespace fairledger {
namespace {

PeriodFigures::Ranking ranking_of(const std::map<Name, UsageFigures>& tenants, const ResourceTime& all) {
  PeriodFigures::Ranking ranking(tenants.begin(), tenants.end());
  std::ranges::stable_sort(ranking, std::greater(), [&](const auto& tenant) {
    double part = 0;
    for (const Kind& name : {Kind::cpus(), Kind::gpus(), Kind::mem()}) {
      part = all[name].count == 0 ? part : std::max(part, tenant.second.used[name].hours() / all[name].hours());
    }
    return part;
  });
  return ranking;
}

// Slurm's states, Kubernetes's and Mesos's.
std::optional<Loss> loss_in(const Name& state) {
  constexpr auto states = std::to_array<std::pair<std::string_view, Loss>>({{"FAILED", Loss::failed},
                                                                            {"OUT_OF_MEMORY", Loss::failed},
                                                                            {"NODE_FAIL", Loss::failed},
                                                                            {"BOOT_FAIL", Loss::failed},
                                                                            {"TASK_FAILED", Loss::failed},
                                                                            {"TIMEOUT", Loss::timed_out},
                                                                            {"DEADLINE", Loss::timed_out},
                                                                            {"PREEMPTED", Loss::preempted},
                                                                            {"EVICTED", Loss::preempted}});
  const auto* const found =
      std::ranges::find(states, uppercase(state.text()), &std::pair<std::string_view, Loss>::first);
  return found == states.end() ? std::nullopt : std::optional(found->second);
}

ResourceChoice lost_resources() { return {{Kind::cpus(), Kind::gpus(), Kind::mem()}}; }

class FigureMaker {
 public:
  FigureMaker(const RecordedUse& use, const ReportQuery& query, Prices prices, bool has_prices, const Period& period)
      : use_(use), query_(query), prices_(std::move(prices)), has_prices_(has_prices), figures_{period} {}

  PeriodFigures make(bool with_findings, const Progress& progress) {
    caveats = use_.gaps_in(figures_.period, query_.zone);
    add_use();
    add_waste();
    AuditReport audit = add_from_queue(with_findings, progress);
    add_rankings();
    add(add_wait_percentiles(use_, query_.within, figures_));
    figures_.findings = std::move(audit.findings);
    figures_.findings_in_all = audit.findings_in_all;
    if (!audit.is_exact) {
      notes.push_back(general_note(
          "approximate", "This history is large, so the figures of findings are worked out in steps, to within 1%."));
    }
    return std::move(figures_);
  }

  Notes caveats;
  Notes notes;

 private:
  void add(const Notes& more) { std::ranges::remove_copy_if(more, std::back_inserter(notes), is_gap_note); }

  void add_use() {
    using enum UsageKey;
    UsageReport items =
        prices_.itemised({.period = figures_.period, .zone = query_.zone, .keys = {role, user, partition}}, {}, {});
    rows_ = std::move(items.rows);
    for (UsageReport::Row& row : rows_) {
      row.figures.cost = prices_.cost_of(row);
    }
    add_allocated();
    add(items.notes);
  }

  void add_allocated() {
    figures_.cluster.allocated = {};
    std::ranges::for_each(figures_.partitions, [](auto& each) { each.second.use.allocated = {}; });
    for (const UsageReport::Row& row : rows_) {
      figures_.cluster.allocated += row.figures.used;
      figures_.partitions[row.group.partition].use.allocated += row.figures.used;
    }
  }

  void add_rankings() {
    std::map<Name, UsageFigures> roles;
    std::map<Name, UsageFigures> users;
    for (const UsageReport::Row& row : rows_) {
      const bool is_seen = query_.within.has(row.tenant.role);
      roles[is_seen ? row.tenant.role.name() : RoleScope::others()] += row.figures;
      users[is_seen ? row.tenant.user.name() : RoleScope::others()] += row.figures;
    }
    figures_.roles = ranking_of(roles, figures_.cluster.allocated);
    figures_.users = ranking_of(users, figures_.cluster.allocated);
  }

  void add_waste() {
    const UsageQuery query{
        .period = figures_.period, .zone = query_.zone, .keys = {UsageKey::state}, .within = query_.within};
    if (use_.history() != nullptr) {
      figures_.efficiency = efficiency_in_all(use_, query, has_prices_ ? &prices_ : nullptr);
    }
    std::array<UsageFigures, loss_names.size()> lost;
    bool has_states = false;
    for (const UsageReport::Row& row : use_.itemised(query, {}, {}).rows) {
      has_states = has_states || row.group.state.text() != "unknown";
      if (const std::optional<Loss> loss = loss_in(row.group.state)) {
        lost.at(static_cast<std::size_t>(*loss)) += row.figures;
      }
    }
    for (const UsageReport::Row& row :
         has_prices_ ? prices_.itemised(query, {}, {}).rows : std::vector<UsageReport::Row>()) {
      if (const std::optional<Loss> loss = loss_in(row.group.state)) {
        lost.at(static_cast<std::size_t>(*loss)).cost += prices_.cost_of(row);
      }
    }
    std::ranges::for_each(lost, [](UsageFigures& each) { each.used.keep_only(lost_resources()); });
    figures_.lost = has_states ? std::optional(lost) : std::nullopt;
  }

  // The pods of a Workload that Kueue evicts are only deleted, so their states do not tell.
  void add_evictions(const audit::QueueRecord& record) {
    for (const audit::QuotaAttempt& attempt : record.attempts) {
      const Tenant tenant = attempt.row.spec->tenant();
      if (attempt.eviction && figures_.lost && figures_.period.contains(attempt.eviction->time) &&
          query_.within.has(tenant.role)) {
        UsageReport::Row row{
            {tenant, {attempt.eviction->time, figures_.period.to}},
            {.jobs = static_cast<std::uint64_t>(attempt.eviction->count), .used = attempt.eviction->lost}};
        row.figures.cost = prices_.cost_of(row);
        row.figures.used.keep_only(lost_resources());
        figures_.lost->at(static_cast<std::size_t>(Loss::preempted)) += row.figures;
      }
    }
  }

  // The pools keep the scheduler's counts, which are what prices are for.
  void count_cards(GpuCards& cards) {
    const AmountTime counted = figures_.cluster.capacity[Kind::gpus()];
    for (UsageReport::Row& row : rows_) {
      row.figures.used = cards.of_jobs(row.figures.used, row.group.partition);
    }
    add_allocated();
    const auto convert = [](Utilization& use) {
      use.capacity = GpuCards::of(use.capacity);
      use.outage = GpuCards::of(use.outage);
    };
    convert(figures_.cluster);
    std::ranges::for_each(figures_.partitions, [&](auto& each) { convert(each.second.use); });
    if (figures_.cluster.capacity[Kind::gpus()] != counted) {
      notes.push_back(general_note("gpu_cards",
                                   "GPUs count in cards here, and a MIG slice as its part of one. The rows "
                                   "of a type count slices, as the scheduler and the statement do."));
    }
  }

  // Where the audit plays a queue, the reasons of waiting come from the same play.
  AuditReport add_from_queue(bool with_findings, const Progress& progress) {
    const AuditQuery query{.period = figures_.period,
                           .zone = query_.zone,
                           .most_findings = with_findings ? 5U : 0U,
                           .figures = Figures::sum_of_shortfalls,
                           .within = query_.within};
    const std::unique_ptr<audit::Feed> feed = audit::feed_of(use_.journal(), query);
    std::optional<audit::QueueRecord> own;
    const audit::QueueRecord& record = feed->queue_record() != nullptr
                                           ? *feed->queue_record()
                                           : own.emplace(audit::queue_record_of(use_.journal(), query));
    caveats.insert(caveats.end(), record.caveats.begin(), record.caveats.end());
    add(record.notes);
    add_evictions(record);
    add_capacity_figures(use_.history() == nullptr ? record.config_changes : use_.history()->config_changes());
    const audit::WaitQuestion question{
        .is_about = [&](const audit::Wait& wait) { return query_.within.has(wait.job->spec->declared.role); },
        .only_totals = true};
    std::deque<Waits> slices{own ? waits_in(record, question, progress) : Waits()};
    std::mutex adding;
    AuditReport audit = audit_of(*feed, use_.journal(), query, progress, [&](audit::RecordedQueue& queue) {
      const std::scoped_lock lock(adding);
      return wait_tally(queue, question, slices.emplace_back());
    });
    std::ranges::for_each(slices, [&](const Waits& slice) { figures_.wait += slice.wait; });
    return audit;
  }

  // The queue's record has a guess in place of a cluster that is not stated, so imports give their own changes.
  void add_capacity_figures(std::vector<TimedEvent> config_changes) {
    const std::vector<Outage> outages = use_.history() == nullptr ? std::vector<Outage>() : use_.history()->outages();
    NodePools nodes = add_capacity(with_gpu_types(std::move(config_changes)), outages, figures_);
    std::vector<NodePool>& pools = nodes.pools;
    GpuCards cards(figures_);
    add_use_by_others(use_, nodes, cards, figures_);
    count_cards(cards);
    const WithheldCapacity withheld = keep_known_capacity(use_.history(), figures_, pools, cards.are_known());
    caveats.insert(caveats.end(), withheld.notes.begin(), withheld.notes.end());
    for (const NodePool& pool : pools) {
      if (pool.partitions.size() > 1) {
        std::vector<std::string_view> names;
        std::ranges::transform(pool.partitions, std::back_inserter(names), &Name::text);
        notes.push_back(general_note(
            "shared_nodes",
            "The partitions {} share nodes. The figures of each have all its nodes, with what the others ran there.{}",
            fmt::join(names, ", "),
            has_prices_ ? fmt::format(" What lay idle there is priced as in {}.", pool.busiest.text()) : ""));
      }
    }
    if (std::ranges::any_of(outages, [&](const Outage& outage) {
          return outage.kind == Outage::Kind::reserved && !outage.is_maintenance() &&
                 !outage.period.clipped_to(figures_.period).empty();
        })) {
      notes.push_back(general_note("idle_reservations",
                                   "What lay unused in a reservation is idle, unless that was for maintenance. sreport "
                                   "counts it as allocated."));
    }
    const auto lacks_priced = [&](const NodePool& pool) {
      return prices_.cost_of({{{}, figures_.period, {pool.busiest}}, {.used = withheld.capacity}}) != Money();
    };
    if (has_prices_ && !withheld.is_all && std::ranges::none_of(pools, lacks_priced)) {
      add_idle_cost(pools);
    }
  }

  void add_idle_cost(const std::vector<NodePool>& pools) {
    Money cost;
    Note unpriced;
    for (const NodePool& pool : pools) {
      cost += prices_.cost_of({{{}, figures_.period, {pool.busiest}}, {.used = pool.use.idle()}}, unpriced);
    }
    if (pools.size() == 1 && pools.front().partitions.empty() && figures_.partitions.size() > 1) {
      notes.push_back(general_note(
          "unknown_partitions",
          "The ledger lacks the nodes of some partitions, so idle capacity has only the prices that name no "
          "partition."));
    }
    figures_.idle_cost = rounded_to_cents(cost);
    if (!unpriced.parts.empty()) {
      notes.push_back(general_note("idle_unpriced", "The cost of idle capacity leaves out {}, which no price covers.",
                                   describe(unpriced.sum().use)));
    }
  }

  const RecordedUse& use_;
  const ReportQuery& query_;
  Prices prices_;
  bool has_prices_;
  PeriodFigures figures_;
  std::vector<UsageReport::Row> rows_;
};

}  // namespace

std::optional<double> Utilization::part_used(const Kind& resource) const {
  const AmountTime available = capacity[resource] - outage[resource];
  return available.count > 0
             ? std::optional((allocated[resource].hours() + by_others[resource].hours()) / available.hours())
             : std::nullopt;
}

ResourceTime Utilization::idle() const {
  ResourceTime idle;
  for (const auto& [name, total] : capacity) {
    idle.add(name, std::max(AmountTime(), total - outage[name] - allocated[name] - by_others[name]));
  }
  return idle;
}

PeriodReport report_period(const Journal& journal, const BillingState& billing, const ReportQuery& query,
                           const Progress& progress) {
  const RecordedUse use(journal);
  audit::audited_period({.period = query.period, .zone = query.zone}, use.span(), journal.opening().kind);
  if (use.span().empty()) {
    throw NothingRecorded("the record has only one instant");
  }
  const std::optional<Rates> rates = billing.open_rates(query.rates);
  const auto maker_for = [&](const Period& period) {
    return FigureMaker(use, query, billing.prices(use, rates.value_or(Rates())), rates.has_value(), period);
  };
  const auto partial_note = [&](std::string_view which, const Period& part) {
    return general_note("record_covers", "The record has only a part of {}, so its figures are from {} to {}.", which,
                        query.zone.rfc3339(part.from), query.zone.rfc3339(part.to));
  };
  const Period before = recorded_part(query.before, use.span());
  FigureMaker maker = maker_for(recorded_part(query.period, use.span()));
  PeriodReport report{.ledger = journal.head(),
                      .currency = rates ? std::optional(rates->currency) : std::nullopt,
                      .figures = maker.make(/*with_findings=*/true, part_of(progress, 0, before.empty() ? 1 : 0.5))};
  if (query.period != Period() && report.figures.period != query.period) {
    report.notes.push_back(partial_note("this period", report.figures.period));
  }
  std::ranges::move(maker.caveats, std::back_inserter(report.notes));
  if (!before.empty()) {
    report.before = maker_for(before).make(query.with_findings_before, part_of(progress, 0.5, 1));
    if (before != query.before) {
      report.notes.push_back(partial_note("the period before", before));
    }
    std::ranges::move(use.gaps_in(before, query.zone), std::back_inserter(report.notes));
  }
  report.caveats = report.notes.size();
  std::ranges::move(maker.notes, std::back_inserter(report.notes));
  if (!query.within.is_whole()) {
    report.notes.push_back(general_note(
        "narrowed", "Utilization and idle capacity are the whole cluster's. The waits and findings are your own."));
  }
  report.caveats = query.within.narrow(report.notes, report.caveats);
  return report;
}

}  // namespace fairledger
