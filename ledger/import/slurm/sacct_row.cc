#include "ledger/import/slurm/sacct_row.h"

#include "allocator/resource_names.h"
#include "allocator/site/rules/features.h"
#include "allocator/site/spelling/values.h"
#include "allocator/text.h"
#include "ledger/history/job_arrays.h"
#include "ledger/import/slurm/sacct_fields.h"
#include "ledger/import/slurm/submit_line.h"

namespace fairledger::sacct {
namespace {

bool is_digits(std::string_view text) {
  return !text.empty() && text.find_first_not_of("0123456789") == std::string_view::npos;
}

// A spreadsheet that takes the ids for numbers writes 12 as "12.0".
std::string_view without_decimals(std::string_view id) {
  const std::size_t dot = id.find('.');
  const bool is_whole_number = dot != std::string_view::npos && dot + 1 < id.size() && is_digits(id.substr(0, dot)) &&
                               id.find_first_not_of('0', dot + 1) == std::string_view::npos;
  return is_whole_number ? id.substr(0, dot) : id;
}

// The part after the dot of "12.batch", "37_4.0" or "6+1.0". Empty for any other id, such as "9_[1,3,...".
std::string_view step_in(std::string_view id) {
  const std::size_t dot = id.find('.');
  if (dot == std::string_view::npos || dot == 0 ||
      id.substr(0, dot).find_first_not_of("0123456789_+") != std::string_view::npos) {
    return {};
  }
  return id.substr(dot + 1);
}

// An array's list of waiting tasks may have any length.
JobId job_id_from(std::string_view id) {
  (id.find("_[") == std::string_view::npos ? check_imported_name : check_imported_list)("JobID", id);
  return JobId(id);
}

bool is_live_state(std::string_view word) { return word == "RUNNING" || word == "SUSPENDED" || word == "COMPLETING"; }

bool is_standard(const Kind& kind) { return kind == Kind::cpus() || kind == Kind::mem() || kind == Kind::gpus(); }

}  // namespace

RowReader::RowReader(Reading& reading, std::bitset<field_count> columns)
    : reading_(reading), columns_(columns), times_(reading.options.zone.value_or(Zone()), std::string(advice)) {
  within(reading.input.place(), [&] { check_columns(); });
  if (has_use()) {
    reading.hold_jobs({[this] { begin_steps(); }, [this](ObservedJob& job) { add_measured(job); }});
  }
}

void RowReader::note_loss(std::string_view loss) {
  reading_.findings.note(general_note("missing_columns", "{}. For exact figures, {}", loss, advice));
}

void RowReader::check_columns() {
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

bool RowReader::is_out_of_place(std::string_view submit_cell) {
  return awaits_steps_ || (last_submit_ != never && looks_whole("submit", submit_cell) && !is_blank(submit_cell) &&
                           times_.parse(submit_cell) < last_submit_);
}

void RowReader::finish() {
  reading_.release();
  const ReadOptions& options = reading_.options;
  reading_.finish_table_times(times_);
  if (saw_step_ && !saw_job_ && !saw_other_cluster_ && options.partition.empty()) {
    refuse("{}: the dump has only steps, and none of their jobs; {}", reading_.input.path(), advice);
  }
  if (saw_other_cluster_ && !saw_job_) {
    refuse("{}: no job is of cluster {}", reading_.input.path(), quote(options.cluster));
  }
  if (!saw_requeue_ && !reading_.findings.collected) {
    reading_.findings.note(
        general_note("incomplete_source",
                     "The dump has no REQUEUED row. If it was made without sacct's -D, requeued runs may be missing."));
  }
  if (!options.partition.empty()) {
    if (!saw_partition_) {
      refuse("{}: no job is in partition {}", reading_.input.path(), quote(options.partition));
    }
    reading_.findings.note(
        general_note("incomplete_source", "Only the jobs of partition {} were imported.", quote(options.partition)));
  }
}

// "12.0" is a step, unless a spreadsheet wrote it for job 12. A step has no user, and follows its job.
bool RowReader::is_step() {
  const std::string_view id = cell(cell(job_id).empty() ? raw_id : job_id);
  const std::string_view step = step_in(id);
  if (step.find_first_of("Ee") != std::string_view::npos && step.find('+') != std::string_view::npos &&
      is_digits(step.substr(0, 1))) {
    refuse("JobID is {}, which a spreadsheet has rounded", quote(id));
  }
  const std::string_view number = without_decimals(id);
  bool is_a_step = !step.empty();
  if (number != id) {
    is_a_step = has(user) ? cell(user).empty() && cell(partition).empty() : number == last_job_;
  }
  if (!is_a_step && !has(user)) {
    last_job_ = number;
  }
  saw_step_ |= is_a_step;
  awaits_steps_ = false;
  return is_a_step;
}

bool RowReader::is_wanted() {
  if (is_step()) {
    add_step();
    return false;  // it repeats its job's resources
  }
  id_with_steps_.clear();
  if (const std::string& chosen = reading_.options.cluster;
      !chosen.empty() && !cell(cluster).empty() && cell(cluster) != chosen) {
    saw_other_cluster_ = true;
    reading_.count("other_clusters", "Rows of other clusters, which were left out");
    return false;
  }
  saw_job_ = true;
  if (cluster_.empty()) {
    cluster_ = cell(cluster);
  } else if (!cell(cluster).empty() && cell(cluster) != cluster_) {
    throw BadFile(fmt::format(
        "the dump has jobs of clusters {} and {}, and a ledger holds one; choose it with --cluster, or with sacct -M",
        quote(cluster_), quote(cell(cluster))));
  }
  saw_requeue_ |= cell(state).starts_with("REQUEUED") || cell(state).starts_with("PREEMPTED");
  const std::string& wanted = reading_.options.partition;
  // A job that waits may be asking for several partitions.
  const bool in_partition = wanted.empty() || std::ranges::count(split(cell(partition), ","), wanted) != 0;
  saw_partition_ |= in_partition;
  return in_partition;
}

Step RowReader::step_of_row(std::string_view name) {
  Step step{.is_extern = name == "extern", .cpu_time = parse_cpu_time(cell(total_cpu))};
  if (const std::string_view number = name.substr(0, name.find('+')); is_digits(number)) {
    step.number = parse_count("a step", number);
  }
  step.period.from = time(start, "Start").value_or(Instant());
  step.period.to = has(end)
                       ? time(end, "End").value_or(never)
                       : step.period.from + length(elapsed, elapsed_raw, std::chrono::seconds(1)).value_or(Duration());
  step.add_usage(cell(usage_in_total));
  if (const std::optional<Amount> of_a_task =
          step.memory ? std::nullopt : parse_size(cell(has(average_rss) ? average_rss : max_rss))) {
    const bool has_one_task = name == "batch" || cell(cpus) == "1" || step.is_extern;
    step.lacks_tasks = cell(step_tasks).empty() && !has_one_task && !of_a_task->is_zero();
    step.memory =
        Fraction{cell(step_tasks).empty() ? 1 : parse_count("NTasks", cell(step_tasks)), 1}.rounded_down(*of_a_task);
  }
  return step;
}

// No bill rests on a step, so one that cannot be read only leaves its job's use unknown.
void RowReader::add_step() {
  const std::string_view id = cell(cell(job_id).empty() ? raw_id : job_id);
  if (id_with_steps_.empty() || id.substr(0, id.find('.')) != id_with_steps_) {
    return;
  }
  try {
    steps_.add(step_of_row(step_in(id)));
  } catch (const Error&) {
    steps_.spoil();
  }
}

void RowReader::begin_steps() {
  id_with_steps_ = id_in_hand_;
  try {
    steps_ = StepFold(parse_cpu_time(cpu_time_in_hand_));
  } catch (const Error&) {
    steps_ = StepFold();
    steps_.spoil();
  }
}

void RowReader::add_measured(ObservedJob& job) {
  constexpr std::array<std::string_view, 4> notes{
      "", "Jobs of which some steps are missing or have no figures, so that their use is not all known",
      "Jobs whose peak of memory is unknown, since the dump has MaxRSS but neither NTasks nor TRESUsageInTot",
      "Jobs with a step or a TotalCPU that cannot be read, so that their use is unknown"};
  if (is_live_state(job.details.state.text())) {
    return;
  }
  const auto [use, lack] = steps_.result_for(job, has(total_cpu) || has(usage_in_total), has_memory());
  job.details.measured = use;
  if (lack != StepFold::Lack::nothing && !reading_.findings.collected) {
    reading_.count("unmeasured", notes.at(static_cast<std::size_t>(lack)));
  }
}

std::optional<Instant> RowReader::time(Field field, std::string_view name) {
  try {
    return is_blank(cell(field)) ? std::nullopt : std::optional(times_.parse(cell(field)));
  } catch (const Error& error) {
    throw error.at(name);
  }
}

std::optional<Duration> RowReader::length(Field spelled, Field raw, Duration raw_unit) const {
  if (!is_blank(cell(spelled))) {
    return parse_elapsed(cell(spelled));
  }
  if (has(spelled) || is_blank(cell(raw))) {
    return std::nullopt;
  }
  return raw_unit * std::min(parse_count("a length of time", cell(raw)), longest_duration / raw_unit);
}

// The result lasts until the next call.
const Resources& RowReader::tres(Field field, bool exact) {
  constexpr std::size_t most_kept = 50'000;
  auto& parsed = parsed_tres_.at(exact ? 1 : 0);
  const absl::string_view text(cell(field).data(), cell(field).size());
  if (const auto known = parsed.find(text); known != parsed.end()) {
    return known->second;
  }
  Resources all;
  for (const auto& [name, amount] : parse_every_tres(cell(field), exact)) {
    all.add(name, amount);
  }
  if (parsed.size() == most_kept) {
    parsed.clear();
  }
  return parsed.emplace(text, std::move(all)).first->second;
}

// What it was given, or else the best that the row says of that.
Resources RowReader::amounts(bool ran) {
  if (ran && !cell(allocated_tres).empty()) {
    return tres(allocated_tres, /*exact=*/true);
  }
  Resources all = tres(requested_tres, /*exact=*/ran);
  if (!cell(cpus).empty() && (ran || all[Kind::cpus()].is_zero())) {
    all.set(Kind::cpus(), Amount::units(parse_count("NCPUS", cell(cpus))));
  }
  if (all[Kind::mem()].is_zero() && !cell(requested_memory).empty()) {
    const auto node_count = cell(nodes).empty()
                                ? std::nullopt
                                : std::optional(parse_count("NNodes", cell(nodes).substr(0, cell(nodes).find('-'))));
    all.add(Kind::mem(),
            parse_requested_memory(cell(requested_memory), all[Kind::cpus()] / Amount::units(1), node_count));
  }
  if (ran && cell(cpus).empty() && cell(requested_tres).empty()) {
    reading_.count("missing_amounts",
                   "Jobs that ran, and whose cell for AllocTRES or NCPUS is empty, so that no CPUs are charged");
  } else if (ran && !std::exchange(noted_requests_, true)) {
    const bool has_gres = has(allocated_gres) || has(requested_gres);
    if (!cell(requested_tres).empty()) {
      note_loss("Jobs have no AllocTRES, so their memory and GPUs are what they asked for, not what they got");
    } else if (has(requested_memory)) {
      note_loss(fmt::format("Jobs have no AllocTRES, so their memory is what they asked for{}",
                            has_gres ? "" : ", and their GPUs are not counted"));
    } else {
      note_loss(
          fmt::format("Jobs have no AllocTRES, so their memory {} not counted", has_gres ? "is" : "and GPUs are"));
    }
  }
  return all;
}

void RowReader::add_amounts(ObservedJob& job) {
  Resources all = amounts(job.start.has_value());
  if (all[nodes_kind()].is_zero() && !cell(nodes).empty()) {
    all.add(nodes_kind(), Amount::units(parse_count("NNodes", cell(nodes).substr(0, cell(nodes).find('-')))));
  }
  // Before 20.11, a site that did not account for GPUs had them only here. AllocGRES is a total, and ReqGRES is by
  // node.
  const bool is_total = job.start && !cell(allocated_gres).empty() && !is_digits(cell(allocated_gres).substr(0, 1));
  if (const std::string_view gres = cell(is_total ? allocated_gres : requested_gres); !gres.empty()) {
    check_imported_name("GRES", gres);
    const TaskCount times = is_total ? 1 : std::max<TaskCount>(all[nodes_kind()] / Amount::units(1), 1);
    for (const auto& [kind, amount] :
         slurm::parse_gres(gres.starts_with("PER_NODE:") ? gres.substr(9) : gres) * times) {
      all.set(kind, all[kind].is_zero() ? amount : all[kind]);
    }
  } else if (job.start && !cell(allocated_gres).empty()) {
    reading_.count("missing_amounts", "Jobs whose AllocGRES has numbers for names, and is not counted");
  }
  for (const auto& [kind, amount] : all) {
    Resources& part = is_standard(kind) ? job.resources : job.details.other;
    part.add(kind, amount);
  }
  if (job.start && !cell(requested_tres).empty() && cell(requested_tres) != cell(allocated_tres)) {
    const Resources& requested = tres(requested_tres, /*exact=*/false);
    job.details.requested = requested == all ? Resources() : requested;
  }
}

void RowReader::add_details(ObservedJob& job, const std::string& state_word) {
  const auto name = [&](Field field, std::string_view what) {
    return cell(field).empty() ? Name() : imported<Name>(what, cell(field));
  };
  JobDetails& details = job.details;
  details.cluster = name(cluster, "Cluster");
  details.partition = name(partition, "Partition");
  details.qos = name(qos, "QOS");
  details.reservation = name(reservation, "Reservation");
  details.state = state_word.empty() ? Name() : imported<Name>("State", state_word);
  details.reason = cell(reason) == "None" ? Name() : Name(cell(reason).substr(0, max_name_bytes));
  details.nodes = job.start ? Name(cell(node_list)) : Name();
  details.name = Name(cell(job_name).substr(0, max_name_bytes));
  details.wckey = Name(cell(wckey).substr(cell(wckey).starts_with('*') ? 1 : 0, max_name_bytes));  // * marks a default
  if (const std::string_view code = cell(exit_code); job.start && is_exit_code(code) && !is_live_state(state_word)) {
    details.exit_code = Name(code);
  }
  details.features = site::is_feature_expression(cell(constraints)) ? Name(cell(constraints)) : Name();
  if (!cell(submit_line).empty() || !cell(stated_options).empty()) {
    StatedOptions stated = StatedOptions::parse(cell(stated_options));
    stated.complete_from(options_in_submit_line(cell(submit_line), cell(partition)));
    details.options = Name(stated.text());
  }
  // Slurm has its marks for "not set" at the top of the range.
  if (const std::int64_t number = is_blank(cell(priority)) ? -1 : parse_count("Priority", cell(priority));
      number >= 0 && number < UINT32_MAX - 1) {
    details.priority = number;
  }
}

// slurmdbd keeps the time of a suspension in this field until the job resumes, and for ever if it misses that.
Duration RowReader::suspension_of(const ObservedJob& job) {
  constexpr Duration longest_real = std::chrono::years(10);
  const Duration stated = is_blank(cell(suspended)) ? Duration() : parse_elapsed(cell(suspended));
  if (stated < longest_real) {
    return stated;
  }
  reading_.count(
      "guessed_times",
      "Jobs whose Suspended holds a time of day, since Slurm missed their resumption, and that count as suspended from "
      "then to their end");
  return job.end ? std::clamp(*job.end - Instant(stated), Duration(), std::max(*job.end - *job.start, Duration()))
                 : Duration();
}

// Fills in the end and the suspension of a job that has started.
void RowReader::finish_run(ObservedJob& job, bool is_live) {
  const Instant started = job.start.value();
  const std::optional<Duration> ran = length(elapsed, elapsed_raw, std::chrono::seconds(1));
  job.suspended = suspension_of(job);
  if (is_live) {
    job.end.reset();
    reading_.findings.span.extend_to(std::min(started + ran.value_or(Duration()) + job.suspended, latest_time));
  } else if (!job.end) {
    if (!ran) {
      refuse("the job is {} but has neither an End nor an Elapsed", cell(state));
    }
    job.end = started + *ran + job.suspended;
  } else if (ran && *job.end >= started && !(has(suspended) && *ran == Duration())) {
    const Duration unexplained = *job.end - started - *ran - job.suspended;
    if (unexplained <= -std::chrono::minutes(30) || (has(suspended) && unexplained >= std::chrono::minutes(30))) {
      refuse("Elapsed is not End less Start, as happens when the clocks change and --tz is not the dump's zone; {}",
             advice);
    }
    job.suspended += has(suspended) ? Duration() : std::max(unexplained, Duration());
  }
}

std::optional<ObservedJob> RowReader::read(const Cells& cells) {
  cells_ = &cells;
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
  const std::string_view shown = without_decimals(cell(job_id));
  const std::string_view id = cell(raw_id).empty() ? shown : without_decimals(cell(raw_id));
  ObservedJob job{.job = job_id_from(id),
                  .alias = shown == id || shown.empty() ? JobId() : job_id_from(shown),
                  .user = Reading::user(cell(user)),
                  .role = Reading::role(cell(account)),
                  .submit = submitted.value_or(started.value_or(Instant())),
                  .start = started,
                  .end = time(end, "End"),
                  .time_limit = length(time_limit, time_limit_raw, std::chrono::minutes(1)),
                  .wait_known = submitted && *submitted <= started.value_or(never),
                  .from_slurm = true};
  add_amounts(job);
  add_details(job, word);
  awaits_steps_ = saw_step_ && started;
  last_submit_ = job.submit < last_submit_ ? never : job.submit;
  if (has_use()) {
    id_in_hand_ = without_decimals(cell(cell(job_id).empty() ? raw_id : job_id));
    cpu_time_in_hand_ = cell(total_cpu);
  }
  const bool is_running = word == "RUNNING" || word == "SUSPENDED";
  const bool is_waiting = word == "PENDING" || word == "CONFIGURING";
  // With an End, a job that is RUNNING was cut there by `sacct -T`.
  const bool is_live =
      word.empty() ? has(end) && !job.end : is_waiting || ((is_running || word == "COMPLETING") && !job.end);
  if (started) {
    finish_run(job, is_live);
  } else {
    job.end = is_live ? std::nullopt : std::optional(std::max(job.end.value_or(job.submit), job.submit));
  }
  const std::optional<Instant> eligible_at = time(eligible, "Eligible");
  const Instant arrival = std::min(eligible_at.value_or(job.submit), started.value_or(job.end.value_or(never)));
  job.eligible = arrival > job.submit ? std::optional(arrival) : std::nullopt;
  job.held = !started && !cell(eligible).empty() && (!eligible_at || *eligible_at > job.end.value_or(never));
  if (const std::optional<TaskRange> range = started ? std::nullopt : TaskRange::parse(shown); range && range->is_cut) {
    reading_.count(
        "incomplete_source",
        "Arrays whose list of waiting tasks sacct has cut, so that some are missing (set SLURM_BITSTR_LEN=0)");
  }
  return job;
}

}  // namespace fairledger::sacct
