#include "replay/demand/past_use.h"

#include "allocator/resource_names.h"
#include "allocator/site/order/decayed_usage.h"
#include "allocator/site/order/spending.h"
#include "ledger/history/observed_history.h"
#include "replay/demand/job_fold.h"

namespace fairledger {

PastUse::PastUse(const Journal& journal, Instant before, const Progress& progress) {
  absl::flat_hash_map<Use, std::vector<Period>> runs;
  if (journal.opening().kind == HistoryKind::observed) {
    const auto add = [&](const ObservedJob& job) {
      if (job.start.value_or(never) < before) {
        const TaskCount nodes = std::max<TaskCount>(job.details.other[nodes_kind()] / Amount::units(1), 1);
        Resources held = job.resources;
        for (const auto& [kind, amount] : job.details.other) {
          held.add(kind, is_shared_out(kind) ? amount : Amount());
        }
        const Instant end = job.end ? std::max(*job.end - job.suspended, *job.start) : never;
        runs[{job.role, job.user, job.details.partition, job.details.qos, held, nodes}].push_back({*job.start, end});
      }
    };
    ObservedHistory(journal).for_each_job({.to = before}, add, progress);
  } else {
    for (const JobRow& job : decided_jobs(journal, {.to = before - Duration(1)}, {}, progress)) {
      const JobSubmitted& declared = job.spec->declared;
      for (const Span& span : job.recorded.spans) {
        const Instant end = span.holding->ending == Holding::Ending::still_running ? never : span.period.to;
        runs[{declared.role, span.holding->payer, job.partition_in(span), declared.qos, job.held_in(span).by_name(), 1}]
            .push_back({span.period.from, end});
      }
    }
  }
  runs_.assign(std::make_move_iterator(runs.begin()), std::make_move_iterator(runs.end()));
}

void PastUse::add_to(AllocatorState& state, Instant time, const site::Rules& rules) const {
  site::DecayedUsage usage;
  site::Spending spending;
  site::Limits limits(rules);
  for (const auto& [use, periods] : runs_) {
    const auto& [role, user, partition, qos, held, nodes] = use;
    const site::Terms& terms = limits.terms_of(role, user, partition, qos);
    const Amount rate = site::usage_rate(rules, terms, held, nodes);
    const std::size_t place = usage.place_of(role, user, terms.partition_name, time);
    for (const Period& period : periods) {
      usage.add_past(place, rate, period.from, period.to, time, rules.priority);
      spending.add_past(rules, limits, terms, held, nodes, period.from, period.to, time);
    }
  }
  state.usage = usage.saved();
  state.spent = spending.usage.saved();
}

}  // namespace fairledger
