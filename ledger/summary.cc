#include "ledger/summary.h"

#include <absl/container/flat_hash_set.h>

#include "ledger/capacity.h"
#include "ledger/holdings.h"
#include "ledger/peak_use.h"
#include "ledger/provenance.h"

namespace fairledger {
namespace {

struct Counter {
  LedgerSummary& summary;
  Period period;
  Capacity capacity;
  absl::flat_hash_set<RoleId> roles;
  absl::flat_hash_set<UserId> users;

  void follow_setting(Instant time, const Event& event) {
    if (time >= period.to) {
      return;
    }
    capacity.follow(event);
    if (const auto* const changed = std::get_if<PolicyChanged>(&event)) {
      summary.policy = summary.policy.patched(changed->patch);
    }
  }
  void count_job(Instant time, const RoleId& role, const UserId& user) {
    if (period.contains(time)) {
      ++summary.jobs;
      roles.insert(role);
      users.insert(user);
    }
  }
};

void count_observed(const Journal& journal, const Zone& zone, Counter& counter, const Progress& progress) {
  LedgerSummary& summary = counter.summary;
  const ObservedHistory history(journal);
  summary.span = history.span();
  summary.imports = history.imports();
  summary.notes = history.notes(counter.period, zone);
  for (const TimedEvent& timed : history.setting()) {
    counter.follow_setting(timed.time, timed.event);
  }
  history.for_each_job(
      counter.period, [&](const ObservedJob& job) { counter.count_job(job.submit, job.role, job.user); }, progress);
  if (!counter.capacity.agents().empty()) {
    std::ranges::move(peak_use(history, counter.period).notes, std::back_inserter(summary.notes));
  }
}

void count_decided(const Journal& journal, Counter& counter, const Progress& progress) {
  LedgerSummary& summary = counter.summary;
  summary.span = decided_span(journal);

  Holdings holdings({.task_started = [&](const Holdings::Task& task) {
    if (task.group.job.empty()) {
      counter.count_job(task.started, task.role, task.group.user);
    }
  }});
  journal.scan({.progress = progress}, [&](LedgerSize /*position*/, const Record& record) {
    holdings.follow(record);
    if (const auto* const cycle = std::get_if<Cycle>(&record.body);
        cycle != nullptr && counter.period.contains(record.time)) {
      ++summary.cycles;
      summary.offers += cycle->offers.size();
    } else if (const auto* const applied = std::get_if<AppliedEvent>(&record.body)) {
      counter.follow_setting(record.time, applied->event);
      if (const auto* const job = std::get_if<JobSubmitted>(&applied->event)) {
        counter.count_job(record.time, job->role, job->user.empty() ? holdings.own_user(job->framework) : job->user);
      }
    }
    return true;
  });
}

}  // namespace

LedgerSummary summarize(const Journal& journal, const Period& period, const Zone& zone, const Progress& progress) {
  LedgerSummary summary{.ledger = journal.head(), .notes = opening_notes(journal), .opening = journal.opening()};
  Counter counter{summary, period};
  summary.opening.kind == HistoryKind::observed ? count_observed(journal, zone, counter, progress)
                                                : count_decided(journal, counter, progress);
  summary.roles = counter.roles.size();
  summary.users = counter.users.size();
  summary.agents = counter.capacity.agents().size();
  summary.cluster = counter.capacity.total();
  return summary;
}

}  // namespace fairledger
