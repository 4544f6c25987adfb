// Slurm's accounting dump. Usage follows `sreport`: every allocation counts, whatever its state, and no step does.
#include <algorithm>
#include <array>

#include "allocator/text.h"
#include "ledger/import/readers.h"
#include "ledger/import/slurm/sacct_fields.h"

namespace fairledger {
namespace sacct {
namespace {

enum Field : std::uint8_t {
  job_id,
  raw_id,
  cluster,
  user,
  account,
  partition,
  submit,
  eligible,
  start,
  end,
  elapsed,
  elapsed_raw,
  suspended,
  state,
  nodes,
  node_list,
  cpus,
  requested_memory,
  requested_tres,
  allocated_tres,
  time_limit,
  time_limit_raw,
  field_count,
};

bool is_header(const std::vector<std::string>& names) {
  const auto has = [&](std::string_view name) { return std::ranges::find(names, name) != names.end(); };
  return (has("jobid") || has("jobidraw")) &&
         std::ranges::any_of(std::array{"account", "state", "ncpus", "alloccpus", "alloctres", "elapsed", "partition"},
                             has);
}

Table table_of(Reading& reading) {
  if (!reading.options.header.empty()) {
    return {reading.input, reading.options.header};
  }
  if (!Table::has_header(reading.input.peek(), is_header)) {
    const bool fixed_width = Table::has_header(reading.input.peek(), is_header, /*by_spaces=*/true);
    refuse("{}: {}; {}", reading.input.path(),
           fixed_width ? "this is sacct's fixed-width table, which cuts values short"
                       : "there is no header; name the columns with --header, or",
           advice);
  }
  return {reading.input, is_header};
}

class Reader {
 public:
  explicit Reader(Reading& reading)
      : reading_(reading),
        table_(table_of(reading)),
        times_(reading.options.zone.value_or(Zone()), std::string(advice)),
        columns_{table_.find({"jobid"}),
                 table_.find({"jobidraw"}),
                 table_.find({"cluster"}),
                 table_.find({"user"}),
                 table_.find({"account"}),
                 table_.find({"partition"}),
                 table_.find({"submit"}),
                 table_.find({"eligible"}),
                 table_.find({"start"}),
                 table_.find({"end"}),
                 table_.find({"elapsed"}),
                 table_.find({"elapsedraw"}),
                 table_.find({"suspended"}),
                 table_.find({"state"}),
                 table_.find({"nnodes", "allocnodes"}),
                 table_.find({"nodelist"}),
                 table_.find({"alloccpus", "ncpus"}),
                 table_.find({"reqmem"}),
                 table_.find({"reqtres"}),
                 table_.find({"alloctres"}),
                 table_.find({"timelimit"}),
                 table_.find({"timelimitraw"})} {
    for (const std::optional<std::size_t>& column : columns_) {
      if (column) {
        used_.push_back(*column);
      }
    }
    within(reading.input.place(), [&] { check_columns(); });
  }

  void read() {
    while ((row_ = table_.next_row()) != nullptr) {
      reading_.row([&] { return read_job(); });
    }
    reading_.note_assumed_zone(times_);
    if (!saw_requeue_) {
      note("The dump has no REQUEUED row. If it was made without sacct's -D, requeued runs may be missing.");
    }
    if (!reading_.options.partition.empty()) {
      if (!saw_partition_) {
        refuse("{}: no job is in partition {}", reading_.input.path(), quote(reading_.options.partition));
      }
      note(fmt::format("Only the jobs of partition {} were imported.", quote(reading_.options.partition)));
    }
  }

 private:
  bool has(Field field) const { return columns_[field].has_value(); }
  bool has_elapsed() const { return has(elapsed) || has(elapsed_raw); }
  std::string_view cell(Field field) const {
    const std::optional<std::size_t>& column = columns_[field];
    return column ? (*row_)[*column] : std::string_view();
  }
  void note(std::string text) { reading_.findings.note(std::move(text)); }
  void note_loss(std::string_view loss) { note(fmt::format("{}. For exact figures, {}", loss, advice)); }

  void check_columns() {
    const auto require = [](bool present, std::string_view what) {
      if (!present) {
        refuse("the dump has no {} column; {}", what, advice);
      }
    };
    require(has(job_id) || has(raw_id), "JobID");
    require(has(start), "Start");
    require(has(end) || has_elapsed(), "End or Elapsed");
    require(has(allocated_tres) || has(cpus), "AllocTRES or NCPUS");
    require(has(partition) || reading_.options.partition.empty(), "Partition");
    if (!has(user) || !has(account)) {
      note_loss("The dump lacks a User or an Account column, so those are \"unknown\"");
    }
    if (!has(suspended) && !has(end)) {
      note_loss(
          "The dump has no End and no Suspended column, so a job that was suspended ends too early, and is charged too "
          "little memory");
    } else if (!has(suspended) && !has_elapsed()) {
      note_loss(
          "The dump has no Suspended and no Elapsed column, so time that a job was suspended is charged as CPU time");
    }
  }

  void fit_row() {
    const std::size_t width = table_.names().size();
    if (row_->size() > width && (row_->size() > width + 1 || !row_->back().empty() || may_hide_a_bar())) {
      if (table_.separator() != '|') {
        throw BadFile(fmt::format("the separator {} also occurs within values, so the columns cannot be told apart; {}",
                                  quote(std::string(1, table_.separator())), advice));
      }
      mend_row(*row_, table_.names(), used_);
    }
    table_.check_width(*row_);
  }

  // One empty field too many is the bar that `sacct -p` ends with, or else a bar in a name before an empty last column.
  bool may_hide_a_bar() const { return table_.separator() == '|' && !table_.ends_with_separator(); }

  bool is_wanted() {
    if (cell(job_id).find('.') != std::string_view::npos || cell(raw_id).find('.') != std::string_view::npos) {
      return false;  // a step repeats its job's resources
    }
    if (cluster_.empty()) {
      cluster_ = cell(cluster);
    } else if (!cell(cluster).empty() && cell(cluster) != cluster_) {
      throw BadFile(
          fmt::format("the dump has jobs of clusters {} and {}, and a ledger holds one; choose it with sacct -M",
                      quote(cluster_), quote(cell(cluster))));
    }
    saw_requeue_ |= cell(state).starts_with("REQUEUED");
    const std::string& wanted = reading_.options.partition;
    // A job that waits may be asking for several partitions.
    const bool in_partition = wanted.empty() || std::ranges::count(split(cell(partition), ","), wanted) != 0;
    saw_partition_ |= in_partition;
    return in_partition;
  }

  std::optional<Instant> time(Field field, std::string_view name) {
    try {
      return is_blank(cell(field)) ? std::nullopt : std::optional(times_.parse(cell(field)));
    } catch (const Error& error) {
      throw error.at(name);
    }
  }

  std::optional<Duration> length(Field spelled, Field raw, Duration raw_unit) const {
    if (!is_blank(cell(spelled))) {
      return parse_elapsed(cell(spelled));
    }
    if (has(spelled) || is_blank(cell(raw))) {
      return std::nullopt;
    }
    return raw_unit * std::min(parse_count("a length of time", cell(raw)), longest_duration / raw_unit);
  }

  Resources resources(bool ran) {
    const bool allocated = ran && !cell(allocated_tres).empty();
    Resources amounts;
    for (const auto& [name, amount] : parse_tres(cell(allocated ? allocated_tres : requested_tres), /*exact=*/ran)) {
      amounts.add(name, amount);
    }
    if (allocated) {
      return amounts;
    }
    if (!cell(cpus).empty() && (ran || amounts.empty())) {
      amounts.set(Kind::cpus(), Amount::units(parse_count("NCPUS", cell(cpus))));
    }
    if (amounts[Kind::mem()].is_zero() && !cell(requested_memory).empty()) {
      const auto node_count = cell(nodes).empty()
                                  ? std::nullopt
                                  : std::optional(parse_count("NNodes", cell(nodes).substr(0, cell(nodes).find('-'))));
      amounts.add(Kind::mem(),
                  parse_requested_memory(cell(requested_memory), amounts[Kind::cpus()] / Amount::units(1), node_count));
    }
    if (ran && !std::exchange(noted_requests_, true)) {
      note_loss(
          fmt::format("Jobs have no AllocTRES, so {}",
                      !cell(requested_tres).empty() ? "their memory and GPUs are what they asked for, not what they got"
                      : has(requested_memory) ? "their memory is what they asked for, and their GPUs are not counted"
                                              : "their memory and GPUs are not counted"));
    }
    return amounts;
  }

  // Fills in the end and the suspension of a job that has started.
  void finish_run(ObservedJob& job, Instant started, bool is_live) {
    const std::optional<Duration> ran = length(elapsed, elapsed_raw, std::chrono::seconds(1));
    job.suspended = is_blank(cell(suspended)) ? Duration() : parse_elapsed(cell(suspended));
    if (is_live) {
      job.end.reset();
      reading_.findings.span.extend_to(started + ran.value_or(Duration()) + job.suspended);
    } else if (!job.end) {
      if (!ran) {
        refuse("the job is {} but has neither an End nor an Elapsed", cell(state));
      }
      job.end = started + *ran + job.suspended;
    } else if (ran && *job.end >= started) {
      const Duration unexplained = *job.end - started - *ran - job.suspended;
      if (unexplained <= -std::chrono::minutes(30) || (has(suspended) && unexplained >= std::chrono::minutes(30))) {
        refuse("Elapsed is not End less Start, as happens when the clocks change and --tz is not the dump's zone; {}",
               advice);
      }
      job.suspended += has(suspended) ? Duration() : std::max(unexplained, Duration());
    }
  }

  std::optional<ObservedJob> read_job() {
    fit_row();
    if (!is_wanted()) {
      return std::nullopt;
    }
    const std::string word = uppercase(cell(state).substr(0, cell(state).find(' ')));
    const std::optional<Instant> submitted = time(submit, "Submit");
    const bool never_placed = word == "PENDING" || cell(node_list) == "None assigned";
    const std::optional<Instant> started = never_placed ? std::nullopt : time(start, "Start");
    if (!submitted && !started) {
      return reading_.leave_out();
    }
    const std::string_view id = cell(cell(raw_id).empty() ? job_id : raw_id);
    ObservedJob job{
        .job = imported<JobId>("JobID", id),
        .alias = cell(job_id) == id || cell(job_id).empty() ? JobId() : imported<JobId>("JobID", cell(job_id)),
        .user = Reading::user(cell(user)),
        .role = Reading::role(cell(account)),
        .submit = submitted.value_or(started.value_or(Instant())),
        .start = started,
        .end = time(end, "End"),
        .time_limit = length(time_limit, time_limit_raw, std::chrono::minutes(1)),
        .resources = resources(started.has_value()),
        .wait_known = submitted && *submitted <= started.value_or(never)};
    const bool is_live = word.empty() ? has(end) && !job.end
                                      : word == "PENDING" || word == "RUNNING" || word == "SUSPENDED" ||
                                            word == "COMPLETING" || word == "CONFIGURING";
    if (started) {
      finish_run(job, *started, is_live);
    } else {
      job.end = is_live ? std::nullopt : std::optional(std::max(job.end.value_or(job.submit), job.submit));
    }
    const Instant arrival =
        std::min(time(eligible, "Eligible").value_or(job.submit), started.value_or(job.end.value_or(never)));
    job.eligible = arrival > job.submit ? std::optional(arrival) : std::nullopt;
    return job;
  }

  Reading& reading_;
  Table table_;
  TimeParser times_;
  std::array<std::optional<std::size_t>, field_count> columns_;
  std::vector<std::size_t> used_;
  Table::Fields* row_ = nullptr;
  std::string cluster_;
  bool saw_requeue_ = false;
  bool saw_partition_ = false;
  bool noted_requests_ = false;
};

}  // namespace
}  // namespace sacct

bool looks_like_sacct(std::string_view start, const ReadOptions& options) {
  if (!options.header.empty()) {
    std::vector<std::string> names;
    std::ranges::transform(options.header, std::back_inserter(names), Table::column_key);
    return sacct::is_header(names);
  }
  return options.columns.empty() && Table::has_header(start, sacct::is_header, /*by_spaces=*/true);
}

void read_sacct(Reading& reading) { sacct::Reader(reading).read(); }

}  // namespace fairledger
