#include "ledger/import/reading.h"

#include <algorithm>
#include <array>

#include "allocator/role_path.h"
#include "allocator/text.h"
#include "ledger/import/readers.h"
#include "ledger/import/sacct_fields.h"

namespace fairledger {
namespace {

constexpr std::array<std::string_view, 5> format_names{"native", "swf", "sacct", "csv", "mesos"};
constexpr std::size_t bad_rows_named = 5;

void check_options_apply(InputFormat format, const ReadOptions& options) {
  const auto only_for = [&](InputFormat meant, bool given, std::string_view flag) {
    if (given && format != meant) {
      refuse("{} is for {} files, and this one is {}", flag, to_text(meant), to_text(format));
    }
  };
  only_for(InputFormat::sacct, !options.partition.empty(), "--partition");
  only_for(InputFormat::sacct, !options.header.empty() && format != InputFormat::csv, "--header");
  only_for(InputFormat::csv, !options.columns.empty(), "--column");
  only_for(InputFormat::csv, !options.scales.empty(), "--scale");
  only_for(InputFormat::mesos, options.user_from != "user", "--user-from");
}

InputFormat told_from(std::string_view start, const ReadOptions& options) {
  if (start.empty()) {
    refuse("the file is empty");
  }
  if (start.starts_with('{') && start.find("\"meta\"") != std::string_view::npos &&
      start.find("\"Slurm\"") != std::string_view::npos) {
    refuse("this is sacct's JSON, which fairledger does not read; {}", sacct::advice);
  }
  if (looks_like_mesos(start)) {
    return InputFormat::mesos;
  }
  if (start.starts_with('{')) {
    return InputFormat::native;
  }
  if (looks_like_sacct(start, options)) {
    return InputFormat::sacct;
  }
  if (looks_like_csv(start, options)) {
    return InputFormat::csv;
  }
  if (looks_like_swf(start)) {
    return InputFormat::swf;
  }
  refuse(
      "this is no JSON Lines, SWF, sacct, CSV or Mesos history that can be recognised. A CSV needs a header such as "
      "job,user,role,submit,start,end,cpus, or --column to map its own; a dump without a header needs --header");
}

}  // namespace

std::string_view to_text(InputFormat format) { return format_names.at(static_cast<std::size_t>(format)); }

InputFormat parse_input_format(std::string_view name) {
  const auto* const found = std::ranges::find(format_names, lowercase(name));
  if (found == format_names.end()) {
    refuse("{} is not native, swf, sacct, csv or mesos", quote(name));
  }
  return static_cast<InputFormat>(found - format_names.begin());
}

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

InputFormat format_of(Input& input, const ReadOptions& options) {
  const std::string_view start = trim(input.peek());
  return within(input.path(), [&] {
    const InputFormat format = options.format && !start.empty() ? *options.format : told_from(start, options);
    check_options_apply(format, options);
    return format;
  });
}

void read_observed(InputFormat format, Reading& reading) {
  constexpr std::array readers{read_native_observed, read_swf, read_sacct, read_csv, read_mesos};
  readers.at(static_cast<std::size_t>(format))(reading);
}

}  // namespace fairledger
