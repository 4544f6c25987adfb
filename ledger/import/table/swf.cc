// The Standard Workload Format of the Parallel Workloads Archive.
#include <algorithm>
#include <array>
#include <span>

#include "allocator/text.h"
#include "ledger/import/input/cluster_files.h"
#include "ledger/import/input/readers.h"

namespace fairledger {
namespace swf {
namespace {

enum Field : std::uint8_t {
  job_number = 0,
  submit_time = 1,
  wait_time = 2,
  run_time = 3,
  allocated_processors = 4,
  requested_processors = 7,
  requested_time = 8,
  status = 10,
  user_number = 11,
  group_number = 12,
  queue_number = 14,
  partition_number = 15,
};
constexpr std::size_t field_count = 18;
constexpr std::string_view separators = " \t";

class Reader {
 public:
  explicit Reader(Reading& reading) : reading_(reading) {}

  void read() {
    while (const std::optional<std::string_view> line = reading_.input.next_line()) {
      const std::string_view text = trim(*line);
      if (text.starts_with(';')) {
        within(reading_.input.place(), [&] { read_header(text.substr(1)); });
      } else if (!text.empty()) {
        reading_.row([&] { return read_job(text.substr(0, text.find(';'))); });
      }
    }
    if (!has_jobs_ && !start_of_log_ && !nodes_ && !processors_ &&
        reading_.findings.left_out + reading_.findings.bad_rows == 0) {
      refuse("{}: it has only comments, and neither jobs nor the header of an SWF log", reading_.input.path());
    }
    if (!start_of_log_) {
      reading_.findings.note(
          general_note("assumed_start", "The log has no UnixStartTime, so its times count from 1970."));
    }
    within(reading_.input.path(), [&] { state_cluster(); });
  }

 private:
  void read_header(std::string_view text) {
    const std::size_t colon = text.find(':');
    const std::string key = lowercase(trim(text.substr(0, colon)));
    const std::vector<std::string_view> words = split(text.substr(std::min(colon + 1, text.size())), separators);
    if (colon == std::string_view::npos || words.empty()) {
      return;
    }
    if (key == "unixstarttime") {
      start_of_log_ = TimeParser().parse(words.front());
    } else if (key == "maxnodes") {
      nodes_ = whole_number(key, words.front());
    } else if (key == "maxprocs") {
      processors_ = whole_number(key, words.front());
    } else if (key == "preemption") {
      has_summaries_ = lowercase(words.front()) == "double";
    }
  }

  // -1 is unknown.
  static std::optional<std::int64_t> whole_number(std::string_view what, std::string_view text) {
    const std::optional<Int128> thousandths = parse_decimal(text, 3);
    if (!thousandths || *thousandths % 1000 != 0 || *thousandths < -1000 ||
        *thousandths > Amount::max().thousandths()) {
      refuse("{} is {}, which is neither a whole number of at least 0 nor -1", what, quote(text));
    }
    return *thousandths < 0 ? std::nullopt : std::optional(static_cast<std::int64_t>(*thousandths / 1000));
  }

  static std::optional<Duration> seconds(std::string_view what, std::string_view text) {
    const Duration duration = within(what, [&] { return parse_seconds(text); });
    if (duration < Duration::zero() && duration != std::chrono::seconds(-1)) {
      refuse("{} is negative: {}", what, text);
    }
    return duration < Duration::zero() ? std::nullopt : std::optional(duration);
  }

  static std::string numbered(char letter, std::string_view what, std::string_view text) {
    const std::optional<std::int64_t> number = whole_number(what, text);
    return number ? fmt::format("{}{}", letter, *number) : "";
  }

  static std::string_view state_named(std::string_view status) {
    constexpr std::array<std::string_view, 6> states{"FAILED",    "COMPLETED", "PREEMPTED",
                                                     "COMPLETED", "FAILED",    "CANCELLED"};
    const std::optional<std::int64_t> number = whole_number("the status", status);
    return number && *number < std::ssize(states) ? states.at(static_cast<std::size_t>(*number)) : "";
  }

  // A preempted job has a line for each part, and may have a summary line too. Only one of the two forms counts.
  bool is_counted_already(std::string_view id, bool is_part) {
    if (id != last_id_) {
      last_id_ = id;
      parts_ = 0;
      last_end_.reset();
      summary_seen_ = false;
    }
    summary_seen_ |= !is_part && parts_ == 0;
    return is_part ? has_summaries_ || summary_seen_ : parts_ > 0;
  }

  std::optional<ObservedJob> read_job(std::string_view text) {
    const std::vector<std::string_view> fields = split(text, separators);
    if (fields.size() < field_count) {
      refuse("the line has {} fields, and SWF has {}", fields.size(), field_count);
    }
    const std::int64_t state = whole_number("the status", fields[status]).value_or(0);
    const bool is_part = state >= 2 && state <= 4;
    if (is_counted_already(fields[job_number], is_part)) {
      return std::nullopt;
    }
    const std::optional<Duration> offset = seconds("the submit time", fields[submit_time]);
    const std::optional<Duration> wait = seconds("the wait", fields[wait_time]);
    const std::optional<Duration> run = seconds("the run time", fields[run_time]);
    const std::optional<std::int64_t> given = whole_number("the processor count", fields[allocated_processors]);
    const std::int64_t requested =
        whole_number("the requested processor count", fields[requested_processors]).value_or(0);
    if (!offset && !(is_part && last_end_)) {
      return reading_.leave_out();
    }
    // Status 5 is cancelled, and such a job may never have had processors.
    const bool ran_uncounted = !given && run.value_or(Duration()) > Duration::zero() && state != 5;
    if (ran_uncounted) {
      reading_.count("missing_amounts",
                     requested > 0 ? "Jobs that ran with no processor count, and are charged what they asked for"
                                   : "Jobs that ran with no processor count and no request, and are charged nothing");
    }
    const std::int64_t allocated = ran_uncounted ? requested : given.value_or(0);
    ObservedJob job{
        .job = imported<JobId>("job", is_part && ++parts_ > 1 ? fmt::format("{}.{}", last_id_, parts_) : last_id_),
        .user = Reading::user(numbered('u', "the user", fields[user_number])),
        .role = Reading::role(numbered('g', "the group", fields[group_number])),
        .submit = offset ? start_of_log_.value_or(Instant()) + *offset : last_end_.value_or(Instant()),
        .time_limit = seconds("the requested time", fields[requested_time]),
        .resources = {{Kind::cpus(), Amount::units(allocated > 0 ? allocated : requested)}},
        .wait_known = wait.has_value(),
        .details = {.partition = Name(numbered('p', "the partition", fields[partition_number])),
                    .qos = Name(numbered('q', "the queue", fields[queue_number])),
                    .state = Name(state_named(fields[status]))}};
    has_jobs_ = true;
    const Instant start = job.submit + wait.value_or(Duration());
    job.start = allocated > 0 && run ? std::optional(start) : std::nullopt;
    last_end_ = job.end = start + run.value_or(Duration());
    return job;
  }

  void state_cluster() {
    const std::int64_t processors = processors_.value_or(nodes_.value_or(0));
    const std::int64_t nodes = std::min(nodes_.value_or(processors), processors);
    if (nodes == 0) {
      reading_.findings.note(
          general_note("no_cluster", "The log has no MaxNodes or MaxProcs, so it states no cluster."));
      return;
    }
    std::vector<AgentAdded> agents = uniform_agents(nodes, {{Kind::cpus(), Amount::units(processors / nodes)}});
    for (std::int64_t larger = 0; larger < processors % nodes; ++larger) {
      agents[static_cast<std::size_t>(larger)].resources.add(Kind::cpus(), Amount::units(1));
    }
    reading_.findings.stated_cluster = std::move(agents);
  }

  Reading& reading_;
  std::optional<Instant> start_of_log_;
  std::optional<std::int64_t> nodes_;
  std::optional<std::int64_t> processors_;
  bool has_summaries_ = false;
  bool has_jobs_ = false;

  // About the job of the line before.
  std::string last_id_;
  int parts_ = 0;
  bool summary_seen_ = false;
  std::optional<Instant> last_end_;
};

}  // namespace
}  // namespace swf

bool looks_like_swf(std::string_view start) {
  const std::vector<std::string_view> lines = split(start, "\r\n");
  const auto first_job = std::ranges::find_if(lines, [](std::string_view line) { return !line.starts_with(';'); });
  if (first_job != lines.begin() || first_job == lines.end()) {
    return true;
  }
  const std::vector<std::string_view> fields = split(*first_job, swf::separators);
  return fields.size() >= swf::field_count &&
         std::ranges::all_of(std::span(fields).first(swf::field_count),
                             [](std::string_view field) { return parse_decimal(field, 0).has_value(); });
}

void read_swf(Reading& reading) { swf::Reader(reading).read(); }

}  // namespace fairledger
