#include "replay/explain.h"

#include <algorithm>

#include "allocator/role_path.h"
#include "ledger/history/cluster_config.h"
#include "ledger/history/known_names.h"
#include "ledger/history/observed_history.h"
#include "ledger/history/provenance.h"
#include "ledger/proof/reexecution.h"
#include "replay/audit/job_record.h"
#include "replay/demand/past_use.h"
#include "replay/waits/remedies.h"
#include "replay/waits/wait_tally.h"

namespace fairledger {
namespace {

Explanation::TracedCycle traced(const Journal& journal, LedgerSize position, Notes& notes) {
  const Record record = journal.at(position);
  // One that is fresh from a state has set no agent aside, so it shows every refusal.
  Allocator allocator(allocator_at(journal, position).state());
  Trace trace;
  const auto& recorded = std::get<Cycle>(record.body);
  const Cycle cycle = allocator.cycle(record.time, &trace, CycleLimit::to_repeat(recorded.cut_after));
  if (cycle != recorded) {
    report_damage("cycle {} does not give its recorded offers; `verify` says how they differ", number(cycle.number));
  }
  if (trace.steps.size() == Trace::most_steps) {
    notes.push_back(general_note("steps_cut", "Only the first {} steps of cycle {} are shown.", Trace::most_steps,
                                 number(cycle.number)));
  }
  if (cycle.cut_after > 0) {
    notes.push_back(general_note("cycle_cut",
                                 "Cycle {} reached its limit of work after {} grants, and left the rest to the next.",
                                 number(cycle.number), cycle.cut_after));
  }
  return {cycle.number, record.time, std::move(trace.steps)};
}

// Looks back from waypoint to waypoint, so that the cost does not depend on where in the ledger the time lies.
std::optional<LedgerSize> last_cycle_until(const Journal& journal, Instant time) {
  std::optional<LedgerSize> found;
  for (LedgerSize from = journal.seek(time), to = UINT64_MAX; !found && to > 0;
       to = std::exchange(from, from - std::min<LedgerSize>(from, 4096))) {
    journal.scan({.from = from, .to = to, .with_offers = false}, [&](LedgerSize position, const Record& record) {
      found = record.time <= time && std::holds_alternative<Cycle>(record.body) ? position : found;
      return record.time <= time;
    });
  }
  return found;
}

// The allocator as it was at that time, or for another scheduler's history one with its site and its usage.
Allocator allocator_then(const Journal& journal, Instant time, const Progress& progress) {
  if (journal.opening().kind == HistoryKind::decided) {
    LedgerSize size = journal.head().size;
    journal.scan({.from = journal.seek(time), .with_offers = false}, [&](LedgerSize position, const Record& record) {
      size = record.time > time && position > 0 ? position : size;
      return size == journal.head().size;
    });
    return allocator_at(journal, size);
  }
  const ClusterConfig config = ClusterConfig::before(ObservedHistory(journal).config_changes(), time + Duration(1));
  AllocatorState state{.now = time, .policy = config.policy()};
  for (const auto& [id, total] : config.capacity().agents()) {
    state.agents.push_back({id, total});
  }
  if (const Policy policy = Policy::from(config.policy()); policy.slurm != nullptr) {
    PastUse(journal, time, progress).add_to(state, time, *policy.slurm);
  }
  return Allocator(state);
}

void add_priority(const Journal& journal, Instant at, const Progress& progress, Explanation& explanation) {
  const Explanation::JobRecord& job = *explanation.job;
  explanation.priority =
      allocator_then(journal, at, progress).priority_of(job.as_tasks.value_or(job.declared), job.arrival, at);
  if (!explanation.priority) {
    explanation.notes.push_back(general_note(
        "no_priority",
        "Jobs have a priority only under Slurm's scheduler, which a history has once `scontrol show config` or a "
        "slurm.conf is imported."));
  } else if (at >= job.start.value_or(job.end.value_or(never)) || at < job.arrival) {
    explanation.notes.push_back(
        general_note("not_waiting", "The job was not waiting at that time. Its priority is what it would have had."));
  }
}

// Slurm's files do not say who may use every partition, so only those are tried in which the job's account has had
// jobs.
void add_remedies(const Journal& journal, audit::QueueRecord& record, Explanation& explanation) {
  constexpr std::size_t most_jobs = 3;
  const std::vector<Waits::Job>& longest = explanation.waits->longest;
  std::map<RoleId, std::set<Name>> partitions;
  for (const Waits::Job& job : std::span(longest).first(std::min(longest.size(), most_jobs))) {
    const auto [used, is_new] = partitions.try_emplace(job.role);
    if (is_new) {
      used->second = known_names(journal, RoleScope({job.role})).partitions;
    }
    std::ranges::move(audit::remedies_for(record, job, used->second), std::back_inserter(explanation.remedies));
  }
}

// With the holders' excess, which the standing has.
void add_waits(const Journal& journal, const AuditQuery& query, const audit::WaitQuestion& question,
               const Progress& progress, Explanation& explanation) {
  audit::QueueRecord record = audit::queue_record_of(journal, query);
  Waits& waits = explanation.waits.emplace(audit::waits_in(record, question, progress));
  if (record.is_observed && uses_slurms_scheduler(record.config_changes)) {
    add_remedies(journal, record, explanation);
  }
  add_notes(explanation.notes, record.caveats);
  add_notes(explanation.notes, record.notes);
  if (waits.started_past_limits > 0 && record.is_observed) {
    explanation.notes.insert(
        explanation.notes.begin(),
        general_note("past_limits",
                     "Jobs that started although the recorded limits barred them: {}. The limits may have been others "
                     "at that time, so doubt the part that is put down to them.",
                     waits.started_past_limits));
  }
  if (record.is_observed && !uses_slurms_scheduler(record.config_changes) &&
      waits.wait[WaitReason::priority] > Duration::zero()) {
    explanation.notes.push_back(general_note(
        "assumed_order",
        "The ledger lacks the scheduler's settings, so a job counts as ahead of another if it both arrived and started "
        "first."));
  }
  for (Waits::Holder& holder : waits.held_by) {
    for (const Finding::Holder& above :
         explanation.standing ? explanation.standing->held_by : std::vector<Finding::Holder>()) {
      holder.excess = above.tenant == holder.tenant ? above.excess : holder.excess;
    }
  }
}

// A role may go by its own name, without its path.
Name known_tenant(const Journal& journal, Level by, const Name& tenant) {
  const KnownNames known = known_names(journal);
  const std::set<Name>& names = by == Level::role ? known.roles : known.users;
  Name name = by == Level::role ? known.role_named(RoleId(tenant)).name() : tenant;
  if (by != Level::role || !known.has_role(RoleId(name))) {  // one that is only idle has an answer
    check_known(to_text(by), name, names);
  }
  return name;
}

// `wait` is that of its last run, from when that was eligible.
void add_job_waits(const Journal& journal, const Period& wait, const Zone& zone, Explanation& explanation) {
  const Explanation::JobRecord& job = *explanation.job;
  const JobSubmitted& declared = job.as_tasks ? *job.as_tasks : job.declared;
  explanation.notes = opening_notes(journal);
  explanation.waits.emplace();
  if (!wait.empty() && !job.is_held && job.queue.empty()) {
    std::vector<Kind> needs;
    std::ranges::transform(declared.resources.by_name(), std::back_inserter(needs), &Resource::kind);
    const Name partition = declared.partition.text().find(',') == std::string_view::npos ? declared.partition : Name();
    explanation.notes.clear();
    explanation.standing = examine(journal, {.period = wait, .zone = zone, .only = {.partition = partition}},
                                   declared.role.name(), explanation.notes, needs);
  }
  if (const Period all{job.first_submit, job.queue.empty() ? wait.to : job.submit + Duration(1)}; !all.empty()) {
    const auto is_it = [&](const audit::Wait& other) {
      return other.job->shown_id() == declared.job && other.submit >= job.first_submit && other.submit <= job.submit;
    };
    const auto is_of_its_role = [&](const Tenant& tenant) { return tenant.role == declared.role; };
    add_waits(journal, {.period = all, .zone = zone}, {is_it, Level::role, is_of_its_role, /*with_spans=*/true}, {},
              explanation);
  }
}

// The first cycle that could have started it, and the one that did.
void add_cycles(const Journal& journal, const JobId& job, const Period& wait, Explanation& explanation) {
  std::vector<LedgerSize> positions;
  journal.scan({.from = journal.seek(wait.from), .with_offers = false}, [&](LedgerSize position, const Record& record) {
    const auto* const applied = std::get_if<AppliedEvent>(&record.body);
    const auto* const submitted = applied == nullptr ? nullptr : std::get_if<JobSubmitted>(&applied->event);
    if (submitted != nullptr && submitted->job == job && record.time == wait.from) {
      positions.clear();
    } else if (std::holds_alternative<Cycle>(record.body) && record.time >= wait.from && record.time <= wait.to) {
      positions.resize(std::min<std::size_t>(positions.size(), 1));
      positions.push_back(position);
    }
    return record.time <= wait.to;
  });
  std::ranges::transform(positions, std::back_inserter(explanation.cycles),
                         [&](LedgerSize position) { return traced(journal, position, explanation.notes); });
}

}  // namespace

Explanation explain_cycle(const Journal& journal, CycleNumber cycle) {
  Explanation explanation{journal.head(), opening_notes(journal)};
  journal.scan({.from = journal.seek(cycle), .with_offers = false}, [&](LedgerSize position, const Record& record) {
    if (const auto* const found = std::get_if<Cycle>(&record.body); found != nullptr && found->number == cycle) {
      explanation.cycles.push_back(traced(journal, position, explanation.notes));
    }
    return explanation.cycles.empty();
  });
  return explanation;
}

Explanation explain_tenant(const Journal& journal, Level by, const Name& tenant, Instant at, const Zone& zone) {
  Explanation explanation{.ledger = journal.head(), .by = by, .at = at};
  const auto standing_of = [&](const Name& name) {
    explanation.notes.clear();
    return examine(journal, {.by = by, .period = {at, at + Duration(1)}, .zone = zone}, name, explanation.notes);
  };
  const Finding& standing = explanation.standing.emplace(standing_of(tenant));
  if (standing.used.empty() && standing.entitled.empty()) {
    if (const Name name = known_tenant(journal, by, tenant); name != tenant) {
      explanation.standing = standing_of(name);
    }
  }
  if (const auto position =
          journal.opening().kind == HistoryKind::decided ? last_cycle_until(journal, at) : std::nullopt) {
    explanation.cycles.push_back(traced(journal, *position, explanation.notes));
  }
  return explanation;
}

Explanation explain_waits(const Journal& journal, Level by, const Name& tenant, const Period& period, const Zone& zone,
                          const Progress& progress) {
  Explanation explanation{.ledger = journal.head(), .by = by};
  const Name name = known_tenant(journal, by, tenant);
  const AuditQuery query{.by = by, .period = period, .zone = zone};
  Notes notes_on_shares;
  explanation.standing = examine(journal, query, name, notes_on_shares);
  std::ranges::copy_if(notes_on_shares, std::back_inserter(explanation.notes),
                       [](const Note& note) { return note.code == NoteCode("approximate"); });
  const auto is_itself = [&](const Tenant& other) {
    return by == Level::role ? is_within(other.role.text(), name.text()) : other.user.name() == name;
  };
  add_waits(journal, query,
            {[&](const audit::Wait& wait) { return is_itself(wait.job->spec->tenant()); }, by, is_itself}, progress,
            explanation);
  return explanation;
}

Explanation explain_waits_within(const Journal& journal, const RoleScope& scope, const UserId& user,
                                 const Period& period, const Zone& zone, const Progress& progress) {
  Explanation explanation{.ledger = journal.head(), .only_waits_of = user};
  const auto is_itself = [&](const Tenant& other) { return other.user == user && scope.has(other.role); };
  add_waits(journal, {.period = period, .zone = zone},
            {[&](const audit::Wait& wait) { return is_itself(wait.job->spec->tenant()); }, Level::role, is_itself},
            progress, explanation);
  return explanation;
}

Explanation explain_job(const Journal& journal, const JobId& job, const Period& period, const Zone& zone,
                        const Progress& progress, std::optional<Instant> at, const RoleScope& scope) {
  const bool is_observed = journal.opening().kind == HistoryKind::observed;
  std::uint64_t matches = 0;
  Explanation explanation{
      .ledger = journal.head(),
      .job = audit::find_job(journal, job, period.clipped_to({.to = at ? *at + Duration(1) : never}), matches, progress,
                             scope)};
  if (!explanation.job && !scope.is_whole()) {
    refuse_outside_scope("they have no such job");
  }
  if (!explanation.job) {
    refuse("unknown job {}: none of that id was submitted{}", quote(job),
           at ? " by then" : (period == Period() ? "" : " in this period"));
  }
  const Explanation::JobRecord& record_of_job = *explanation.job;
  const Instant end = is_observed ? ObservedHistory(journal).span().to : journal.last_time();
  const Period wait{record_of_job.arrival, record_of_job.start.value_or(record_of_job.end.value_or(end))};
  add_job_waits(journal, wait, zone, explanation);
  if (!record_of_job.longest_waiting.empty() && record_of_job.declared.tasks > 1) {
    explanation.notes.push_back(general_note("longest_pod", "The wait is that of its pod that waited longest, {}.",
                                             quote(record_of_job.longest_waiting)));
  }
  if (is_observed && record_of_job.declared.job != job && record_of_job.queue.empty()) {
    explanation.notes.insert(
        explanation.notes.begin(),
        general_note("array",
                     "{0} is an array, and this is only its task {1}. Ask for another by its own id, such as {2}_0.",
                     quote(job), quote(record_of_job.declared.job), job.text()));
  }
  if (matches > 1) {
    explanation.notes.push_back(general_note(
        "shared_id",
        "{} jobs or runs have this id. This is the last; --from and --to choose another by its submit time.", matches));
  }
  if (at) {
    explanation.asked_at = at;
    if (record_of_job.queue.empty()) {
      add_priority(journal, *at, progress, explanation);
    }
    for (const Waits::Span& span : explanation.waits->spans) {
      explanation.reason = span.period.contains(*at) ? span.why : explanation.reason;
    }
  }
  if (!is_observed) {
    add_cycles(journal, record_of_job.declared.job, wait, explanation);
  }
  return explanation;
}

}  // namespace fairledger
