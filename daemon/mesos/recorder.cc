#include "daemon/mesos/recorder.h"

#include <spdlog/spdlog.h>

#include <nlohmann/json.hpp>

#include "ledger/capacity.h"
#include "ledger/peak_use.h"

namespace fairledger::mesos {

Recorder::Recorder(std::filesystem::path ledger, std::string source, std::string user_from)
    : ledger_(std::move(ledger)), source_(std::move(source)), user_from_(std::move(user_from)) {}

Reader::Past Recorder::recall(const Json& subscribed) {
  const Journal journal = Journal::read(ledger_);
  const ObservedHistory history(journal);
  Reader::Past past{history.span().to};
  const std::set<JobId> named = Reader::task_ids_in(subscribed);
  history.for_each_job({}, [&](const ObservedJob& job) {
    if (!job.queued && (!job.end || named.contains(job.job))) {
      past.jobs.push_back(job);
    }
  });
  Capacity capacity;
  roles_ = {};
  for (const auto& [time, event] : history.setting()) {
    capacity.follow(event);
    if (const auto* const changed = std::get_if<PolicyChanged>(&event);
        changed != nullptr && changed->actor == "mesos") {
      roles_ = roles_.patched(changed->patch);
    }
  }
  std::ranges::transform(capacity.agents(), std::back_inserter(past.agents),
                         [](const auto& entry) { return entry.first; });
  return past;
}

void Recorder::begin(const Json& subscribed, Instant now, const std::string& why_interrupted) {
  save();
  const Reader::Past past = recall(subscribed);
  is_first_poll_ = past.seen_until == Period::nothing().to;
  now = std::max(now, past.seen_until);
  reader_.emplace(user_from_, findings_, [this](const ObservedJob& job) {
    Reading::check(job);
    jobs_.push_back(job);
  });
  reader_->advance(now);
  try {
    is_first_poll_ ? reader_->read(subscribed) : reader_->resume(subscribed, past);
  } catch (const std::exception&) {  // half a snapshot would end tasks that still run
    reader_.reset();
    jobs_.clear();
    findings_ = {};
    throw;
  }
  if (is_first_poll_) {
    findings_.note(fmt::format(
        "Recording began at {}. Of the time before, it has only the tasks that Mesos still listed.", to_rfc3339(now)));
  } else if (past.seen_until < now) {
    findings_.gaps.push_back({past.seen_until, Gap{now, why_interrupted}});
  }
  unsaved_ = {now, now};
}

void Recorder::take(const Json& message, Instant now) {
  unsaved_.extend_to(now);
  reader_->advance(now);
  try {
    reader_->read(message);
  } catch (const std::exception& error) {
    spdlog::warn("Mesos: skipped a message: {}", error.what());
    findings_.note("Some messages of the master could not be read, and were skipped; the daemon's log has the causes.");
  }
}

void Recorder::take_roles(const PolicyDocument& roles, Instant now) {
  const bool is_first = std::exchange(is_first_poll_, false);
  if (roles != roles_ && !(roles_.empty() && roles.settings().empty())) {
    Policy::from(roles);
    findings_.setting.push_back({is_first ? Instant() : now, PolicyChanged{roles_.patch_to(roles), "mesos"}});
    roles_ = roles;
  }
}

bool Recorder::has_news() {
  if (reader_) {
    reader_->deliver_running();
  }
  return !jobs_.empty() || !findings_.setting.empty() || !findings_.gaps.empty();
}

void Recorder::save() {
  if (!has_news() && unsaved_.empty()) {
    return;
  }
  reader_->add_notes(/*with_counts=*/false);
  findings_.left_out = 0;  // a task with no status yet comes later
  // An end that had to be guessed may turn out otherwise.
  Importer importer(ledger_, {.amend = true, .period = unsaved_});
  importer.name_source(source_, InputFormat::mesos);
  importer.findings() = findings_;
  for (const ObservedJob& job : jobs_) {
    importer.findings().span.extend_to(job.submit);
    importer.add(job);
  }
  importer.commit();
  jobs_.clear();
  findings_ = {};
  unsaved_.from = unsaved_.to;
}

}  // namespace fairledger::mesos
