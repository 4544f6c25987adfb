#include "ledger/import/input/reading.h"

#include <algorithm>

#include "allocator/role_path.h"
#include "ledger/history/job_arrays.h"

namespace fairledger {
namespace {

constexpr std::size_t bad_rows_named = 5;

// Databases write a time that is unknown as 0, which is on this day in any zone. No real run reaches from there.
constexpr Instant first_day_ends{std::chrono::days(1)};
constexpr Instant modern_times = std::chrono::sys_days(std::chrono::year(1990) / 1 / 1);
constexpr std::string_view zero_advice = "leave the cell empty if the time is unknown";

}  // namespace

Note assumed_utc_note() {
  return general_note("assumed_utc",
                      "Times without an offset were assumed to be UTC; if they are local, give their zone with --tz.");
}

void Reading::count(std::string_view code, std::string_view what) {
  counted_.push_back(counted_note(code, fmt::format("{}: {{count}}.", what)));
}

void Reading::settle_counts(const Note::Part& part) {
  for (Note& note : std::exchange(counted_, {})) {
    note.add(part);
    findings.count(note);
  }
}

void Findings::count(const Note& note) {
  const auto known = std::ranges::find(notes, note.words, &Note::words);
  if (known == notes.end()) {
    add_note(notes, note);
  } else {
    std::ranges::for_each(note.parts, [&](const Note::Part& part) { known->add(part); });
  }
}

bool Findings::read_or_set_aside(SetAside what, const std::function<void()>& read) {
  try {
    read();
    return true;
  } catch (const Error& error) {
    if (!sets_aside || error.kind() != Error::Kind::bad_input) {
      throw;
    }
    put_aside(std::move(what), error);
    return false;
  }
}

void Findings::put_aside(SetAside what, const Error& error) {
  const std::string_view cause = error.what();
  what.cause = cause.substr(0, cause.find(fmt::format("; {}", sacct::advice)));  // which is to run `collect`
  what.name.resize(std::min(what.name.size(), max_name_bytes));
  set_aside.push_back(std::move(what));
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
  if (std::min(job.submit, start) < first_day_ends && std::max(start, job.end.value_or(start)) > modern_times) {
    refuse(
        "its {} is 0, or on 1 January 1970 as a spreadsheet's numbers of days are, and its other times are decades "
        "later; {}",
        start < first_day_ends ? "start" : "submit time", zero_advice);
  }
  if (const std::int64_t least = job.from_kubernetes ? INT32_MIN : 0;
      job.details.priority.value_or(0) < least || job.details.priority.value_or(0) > least + UINT32_MAX) {
    refuse("the priority is not from {} to {}", least, least + UINT32_MAX);
  }
  if (is_task_range(job)) {
    TaskRange::parse(job.alias.empty() ? job.job.text() : job.alias.text());
  }
  if (job.suspended < Duration::zero() || (job.end && job.suspended > *job.end - start)) {
    refuse("the job was suspended for longer than it ran");
  }
  if (job.tasks < 0 || job.tasks > max_tasks_of_a_job || job.time_limit.value_or(Duration()) < Duration::zero()) {
    refuse("the number of tasks or the time limit is out of range");
  }
}

// Such a row would stretch the record to a time of which nothing is known.
void Reading::check_against_collection(const ObservedJob& job) const {
  if (!findings.sets_aside || !findings.collected) {
    return;
  }
  if (job.submit < first_day_ends) {
    refuse("the job lies on 1 January 1970");
  }
  const Instant start = job.start.value_or(job.submit);
  if (std::max({job.submit, start, job.end.value_or(start)}) > findings.collected->to + std::chrono::days(1)) {
    refuse("the job lies in the future");
  }
}

void Reading::reject(const Error& error) {
  if (findings.sets_aside && error.kind() == Error::Kind::bad_input) {
    findings.put_aside(describe_row(), error);
    return;
  }
  if (!options.skip_bad_rows || error.kind() != Error::Kind::bad_input ||
      dynamic_cast<const BadFile*>(&error) != nullptr) {
    throw error.at(input.place());
  }
  if (++findings.bad_rows <= bad_rows_named) {
    findings.skipped.emplace_back(error.at(input.place()).what());
  }
}

void Reading::take(ObservedJob& job) {
  settle_counts_for(job);
  if (!holding_.complete) {
    deliver(job);
    return;
  }
  release();
  held_ = std::move(job);
  held_line_ = input.line();
  holding_.begin();
}

void Reading::release() {
  if (held_) {
    holding_.complete(*held_);
    settle_counts_for(*held_);
    deliver(*held_);
    held_.reset();
  }
}

void Reading::settle_counts_for(const ObservedJob& job) {
  if (!counted_.empty()) {
    settle_counts({.role = job.role, .user = job.user, .jobs = {job.shown_id()}});
  }
}

std::string Reading::place_of_job() const {
  return held_ ? fmt::format("{}:{}", input.path(), held_line_) : input.place();
}

void Reading::deliver(const ObservedJob& job) {
  for (const Instant time : {job.submit, job.start.value_or(job.submit), job.end.value_or(job.submit)}) {
    findings.span.extend_to(time);
  }
  if (!job.end && job.submit < first_day_ends && first_open_at_zero_.empty()) {
    first_open_at_zero_ = place_of_job();
  }
  if (!first_open_at_zero_.empty() && findings.span.to > modern_times) {
    refuse("{}: the job has no end and begins at 0, or on 1 January 1970, and others are decades later; {}",
           first_open_at_zero_, zero_advice);
  }
  try {
    sink_(job);
  } catch (const Error& error) {
    throw error.kind() == Error::Kind::bad_input ? error.at(place_of_job()) : error;
  }
}

void Reading::note_assumed_zone(const TimeParser& times) {
  if (times.used_zone() && !options.zone) {
    findings.note(assumed_utc_note());
  }
}

void Reading::finish_table_times(const TimeParser& times) {
  if (times.saw_only_day_numbers()) {
    refuse(
        "{}: its times are ambiguous: they could be Unix seconds, or a spreadsheet's numbers of days; write them as "
        "dates",
        input.path());
  }
  note_assumed_zone(times);
}

}  // namespace fairledger
