#include "replay/job_list.h"
#include <algorithm>
#include "allocator/text.h"
#include "ledger/history/named_nodes.h"
#include "ledger/history/provenance.h"
#include "ledger/history/vocabulary.h"
#include "ledger/usage/query_notes.h"
#include "ledger/usage/run_costs.h"
#include "replay/demand/demand.h"

namespace fairledger {
namespace {

// One for the tasks that ran together, or one for the job if none ran.
void for_each_run_of(const JobRow& row, const std::function<void(ObservedJob&)>& visit) {
  const JobSubmitted& declared = row.spec->declared;
  ObservedJob job{.job = row.shown_id(),
                  .user = row.spec->user,
                  .role = declared.role,
                  .framework = declared.framework,
                  .submit = row.submit,
                  .eligible = row.eligible_in(row.recorded),
                  .time_limit = declared.time_limit,
                  .resources = (declared.resources * declared.tasks).by_name(),
                  .wait_known = row.spec->wait_known,
                  .details = {.partition = declared.partition, .qos = declared.qos}};
  if (!row.recorded.started()) {
    job.held = job.eligible == never;
    job.end = row.withdrawn == never ? std::nullopt : std::optional(row.withdrawn);
    job.details.state = Name(job.end ? "CANCELLED" : "PENDING");
    visit(job);
  }
  for (const Span& span : row.recorded.spans) {
    const bool still_runs = span.holding->ending == Holding::Ending::still_running;
    job.user = span.holding->payer.empty() ? row.spec->user : span.holding->payer;
    job.start = span.period.from;
    job.end = still_runs ? std::nullopt : std::optional(span.period.to);
    job.agent = span.place == nullptr ? AgentId() : span.place->first;
    job.resources = row.held_in(span).by_name();
    job.details.state = still_runs ? Name("RUNNING") : Name(uppercase(span.holding->state.text()));
    visit(job);
  }
}

}  // namespace

std::optional<Duration> JobList::Row::wait() const {
  return job.start && job.wait_known ? std::optional(*job.start - std::min(job.arrival(), *job.start)) : std::nullopt;
}

JobList::JobList(const Journal& journal, JobListQuery query)
    : query_(std::move(query)),
      use_(journal),
      filter_(query_.usage, use_.paths_of(query_.usage.role)),
      notes_(opening_notes(journal)),
      period_(reported_period(query_.usage, use_.span(), notes_)) {
  if (use_.history() != nullptr) {
    add_notes(notes_, notes_on_record(use_, query_.usage, period_));
    if (vocabulary_of(journal).scheduler == Vocabulary::Scheduler::kueue) {
      notes_.push_back(general_note(
          "pods_only",
          "The rows are pods. Their waits leave out the time that their workloads spent in Kueue's queues."));
    }
  }
  query_.usage.within.narrow(notes_);
}

bool JobList::takes(const ObservedJob& job) const {
  const Period& period = query_.usage.period;
  const JobDetails& details = job.details;
  // One that waits may name several partitions.
  const bool names_partition =
      std::ranges::count(split(details.partition.text(), ","), query_.usage.partition.text()) != 0;
  return std::min(job.submit, job.start.value_or(never)) < period.to &&
         (job.end.value_or(never) > period.from || job.submit >= period.from) &&
         filter_.takes({job.user, job.role},
                       {names_partition ? query_.usage.partition : details.partition, details.qos}) &&
         (query_.states.empty() || query_.states.contains(details.state)) &&
         (query_.nodes.empty() ||
          std::ranges::any_of(nodes_in(details.nodes.text(), job.agent),
                              [&](const AgentId& node) { return query_.nodes.contains(node); }));
}

void JobList::for_each(const std::function<void(const Row&)>& visit, const Progress& progress) const {
  std::optional<RunCosts> costs;
  if (query_.usage.rates) {
    costs.emplace(use_, *query_.usage.rates);
  }
  const auto offer = [&](const ObservedJob& job) {
    if (takes(job)) {
      visit({job, costs ? std::optional(costs->cost_of(job, period_)) : std::nullopt});
    }
  };
  if (use_.history() != nullptr) {
    use_.history()->for_each_job(query_.usage.period, offer, progress);
    return;
  }
  for (const JobRow& row : demand_of(use_.journal(), {}, query_.usage.zone, progress).jobs) {
    for_each_run_of(row, offer);
  }
}

}  // namespace fairledger
