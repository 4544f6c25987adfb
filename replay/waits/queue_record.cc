#include "replay/waits/queue_record.h"

#include "allocator/site/rules/rules.h"
#include "ledger/history/provenance.h"
#include "replay/nothing_recorded.h"

namespace fairledger::audit {
namespace {

// A member of a group fits only if the members that are like it do too.
void count_like_members(JobTable& jobs) {
  std::map<std::tuple<RoleId, Name, Instant, Resources>, std::vector<JobRow*>> groups;
  for (JobRow& job : jobs) {
    const JobSubmitted& declared = job.spec->declared;
    if (const Name& group = declared.pod_terms().group;
        !group.empty() && job.spec->cause.empty() &&
        (job.recorded.started() ? job.recorded.start() : job.withdrawn) > job.arrival) {
      groups[{declared.role, group, job.arrival, declared.resources}].push_back(&job);
    }
  }
  for (const auto& [key, members] : groups) {
    for (JobRow* member : members) {
      jobs.change_spec(*member, [&, &members = members](JobSpec& spec) { spec.like_members = std::ssize(members); });
    }
  }
}

using Weight = std::pair<Duration, std::int64_t>;  // of some jobs: their waiting, and their number

// The keys begin with `mark`, as no partition's name can.
template <class Constraint>
std::map<Constraint, Name> keys_of_heaviest(const std::map<Constraint, Weight>& weights, std::string_view mark) {
  constexpr std::size_t most_named = 64;
  std::vector<std::pair<Constraint, Weight>> ranked(weights.begin(), weights.end());
  std::ranges::stable_sort(ranked, std::greater(), [](const auto& entry) { return entry.second; });
  std::map<Constraint, Name> keys;
  for (std::size_t place = 0; place < std::min(ranked.size(), most_named); ++place) {
    keys[ranked[place].first] = Name(fmt::format("{}{}", mark, place));
  }
  return keys;
}

QueueRecord decided_queue(const Journal& journal, const AuditQuery& query) {
  QueueRecord record{.period = audited_period(query, decided_span(journal), HistoryKind::decided),
                     .notes = opening_notes(journal)};
  std::vector<TimedEvent> changes;
  const auto see = [&](const AllocatorState* start, const Record* each) {
    if (start != nullptr) {
      changes.push_back({{}, PolicyChanged{start->policy}});
      for (const auto& [id, total, draining, labels] : start->agents) {
        changes.insert(changes.end(),
                       {{{}, AgentAdded{id, total}}, {{}, AgentUpdated{id, std::nullopt, draining, labels}}});
      }
    } else if (const auto* const gap = std::get_if<Gap>(&each->body)) {
      record.downtimes.push_back({each->time, gap->until});
    } else if (const auto* const applied = std::get_if<AppliedEvent>(&each->body);
               applied != nullptr && is_config_change(applied->event)) {
      changes.push_back({each->time, applied->event});
    }
  };
  record.jobs = decided_jobs(journal, record.period, {.with_offers = true}, {}, see);
  count_like_members(record.jobs);
  record.config_changes = config_changes_under(changes, query.ideal);
  if (uses_kueue(record.config_changes)) {
    add_decided_attempts(record);
  }
  return record;
}

}  // namespace

void QueueRecord::for_each_wait(JobIndex index, absl::FunctionRef<void(const Wait&)> visit) const {
  const JobRow& row = job(index);
  const JobResult& outcome = result(index);
  if (outcome.is_absent || outcome.eligible == never) {
    return;
  }
  const TaskCount tasks = row.spec->declared.tasks;
  const bool is_withheld = !row.spec->declared.pod_terms().why_withheld.empty();
  Wait wait{&row, index, row.submit, {row.eligible_in(outcome)}, tasks};
  auto later_wait = outcome.later_waits.begin();
  const auto end_wait = [&](Instant end, const Span* span) {
    wait.period = {is_withheld || wait.tasks == 0 ? end : std::min(wait.period.from, end), end};
    wait.span = span;
    visit(wait);
  };
  for (const Span& span : outcome.spans) {
    end_wait(span.period.from, &span);
    wait = {&row, index, span.period.from, {span.period.from}, wait.tasks - std::min(span.count, wait.tasks), false};
    if (wait.tasks == 0 && later_wait != outcome.later_waits.end()) {
      wait = {&row, index, later_wait->from, {later_wait->from}, tasks};
      ++later_wait;
    }
  }
  if (wait.tasks > 0) {
    end_wait(row.withdrawn, nullptr);
  }
}

const Name& QueueRecord::where(const JobRow& job, const Span& span) const {
  return job.spec->declared.pod == nullptr ? where(job.partition_in(span), job.spec->declared.options.features)
                                           : where(*job.spec);
}

const Name& QueueRecord::where(const Name& partition, const Name& features) const {
  const auto key = features.empty() ? feature_keys.end() : feature_keys.find({partition, features});
  return key == feature_keys.end() ? partition : key->second;
}

const Name& QueueRecord::where(const JobSpec& spec) const {
  const auto key =
      spec.declared.pod == nullptr ? constraint_keys.end() : constraint_keys.find(spec.declared.pod->constraints);
  return key == constraint_keys.end() ? where(spec.declared.partition, spec.declared.options.features) : key->second;
}

Period audited_period(const AuditQuery& query, const Period& span, HistoryKind kind) {
  if (span.is_nothing()) {
    throw NothingRecorded("the ledger holds no history");
  }
  if (query.only_at_end) {  // a decided ledger's last events have begun to hold, while an import's runs stop at its end
    const Instant from = span.to - Duration(kind == HistoryKind::decided ? 0 : 1);
    return {from, from + Duration(1)};
  }
  const Period period = query.period.clipped_to(span);
  if (period.empty() && query.period != Period()) {
    throw NothingRecorded(fmt::format("the period is empty: the record covers {} up to {}",
                                      query.zone.rfc3339(span.from), query.zone.rfc3339(span.to)));
  }
  return period;
}

// The ideal share is bounded by the nodes that work may use, at a cost that grows fast with the number of such sets.
void name_commonest_constraints(QueueRecord& record) {
  std::map<NodeConstraints, Weight> of_pods;
  std::map<std::pair<Name, Name>, Weight> of_features;
  for (JobIndex index = 0; index < record.size(); ++index) {
    const JobSubmitted& job = record.job(index).spec->declared;
    if (job.pod != nullptr || !job.options.features.empty()) {
      Weight& weight =
          job.pod != nullptr ? of_pods[job.pod->constraints] : of_features[{job.partition, job.options.features}];
      record.for_each_wait(index,
                           [&](const Wait& wait) { weight.first += wait.period.clipped_to(record.period).length(); });
      ++weight.second;
    }
  }
  record.constraint_keys = keys_of_heaviest(of_pods, "\n");
  record.feature_keys = keys_of_heaviest(of_features, "\r");
  for (JobIndex index = 0; index < record.size(); ++index) {
    const JobSpec& spec = *record.job(index).spec;
    if (record.places.insert(record.where(spec)).second && spec.declared.pod == nullptr) {
      for (const Name& name : site::partitions_named_by(spec.declared)) {
        record.places.insert(record.where(name, spec.declared.options.features));
      }
    }
  }
}

QueueRecord queue_record_of(const Journal& journal, const AuditQuery& query) {
  QueueRecord record =
      journal.opening().kind == HistoryKind::observed ? observed_queue(journal, query) : decided_queue(journal, query);
  name_commonest_constraints(record);
  record.jobs.sort_by_arrival();
  if (uses_slurms_scheduler(record.config_changes)) {
    record.past = PastUse(journal, record.period.from);
  }
  return record;
}

}  // namespace fairledger::audit
