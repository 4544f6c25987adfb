#include "ledger/import/reading.h"

#include <algorithm>
#include <array>

#include "allocator/role_path.h"
#include "allocator/text.h"

#include "ledger/import/slurm/sacct_fields.h"

namespace fairledger {
namespace {

constexpr std::size_t bad_rows_named = 5;

}  // namespace

void Findings::note(std::string text) {
  if (std::ranges::find(notes, text) == notes.end()) {
    notes.push_back(std::move(text));
  }
}

UserId Reading::user(std::string_view name) {
  return name.empty() ? UserId("unknown") : imported<UserId>("user", name);
}

RoleId Reading::role(std::string_view path) {
  if (path.empty()) {
    return RoleId("unknown");
  }
  check_role(path);
  return imported<RoleId>("role", path);
}

void Reading::check(const ObservedJob& job) {
  const Instant start = job.start.value_or(job.submit);
  if (std::min(job.submit, start) < Instant()) {
    refuse("the job lies before 1970");
  }
  if (job.end && *job.end < start) {
    refuse("end is before {}", job.start ? "start" : "submit");
  }
  if (std::max(start, job.end.value_or(start)) > latest_time) {
    refuse("the job lies after the year 9998");
  }
  if (job.suspended < Duration::zero() || (job.end && job.suspended > *job.end - start)) {
    refuse("the job was suspended for longer than it ran");
  }
  if (job.tasks < 0 || job.tasks > max_tasks_of_a_job || job.time_limit.value_or(Duration()) < Duration::zero()) {
    refuse("the number of tasks or the time limit is out of range");
  }
}

void Reading::reject(const Error& error) {
  if (!options.skip_bad_rows || error.kind() != Error::Kind::bad_input ||
      dynamic_cast<const BadFile*>(&error) != nullptr) {
    throw error.at(input.place());
  }
  if (++findings.bad_rows <= bad_rows_named) {
    findings.skipped.emplace_back(error.at(input.place()).what());
  }
}

void Reading::deliver(const ObservedJob& job) {
  for (const Instant time : {job.submit, job.start.value_or(job.submit), job.end.value_or(job.submit)}) {
    findings.span.extend_to(time);
  }
  try {
    sink_(job);
  } catch (const Error& error) {
    throw error.kind() == Error::Kind::bad_input ? error.at(input.place()) : error;
  }
}

void Reading::note_assumed_zone(const TimeParser& times) {
  if (times.used_zone() && !options.zone) {
    findings.note(std::string(assumed_utc_note));
  }
}

}  // namespace fairledger
