#include "ledger/import/merge/merging.h"

#include <fmt/format.h>

#include <span>

#include "allocator/resource_names.h"
#include "allocator/resource_text.h"
#include "allocator/text.h"
#include "ledger/records/stated_options.h"
#include "ledger/text/time_text.h"

namespace fairledger {
namespace {

using Row = SightedRow;

// What a bill rests on.
auto facts_of(const ObservedJob& job) {
  return std::tie(job.user, job.role, job.start, job.end, job.suspended, job.resources);
}

enum class RunStage : std::uint8_t { waiting, running, ended };
RunStage progress_of(const ObservedJob& job) {
  if (job.end && !is_cut_while_running(job)) {
    return RunStage::ended;
  }
  return job.start ? RunStage::running : RunStage::waiting;
}

// Which of two rows that are equally far on is believed. Ties go by content, so that the order of imports is no matter.
bool is_later_news(const Row& newer, const Row& older) {
  if (newer.sighting.amends || older.sighting.amends) {
    return newer.sighting.amends || (!older.job.end && newer.sighting.seen > older.sighting.seen);
  }
  const auto order = [](const Row& row) {
    const ObservedJob& job = row.job;
    const JobDetails& details = job.details;
    return std::tuple(row.sighting.seen, !row.sighting.is_format_1, job.suspended, job.start, job.resources, job.user,
                      job.role, details.partition, details.qos, details.other, details.state, job.held, job.alias);
  };
  return order(older) < order(newer);
}

bool differ(const Name& a, const Name& b) { return !a.empty() && !b.empty() && a != b; }

Resources gpu_types_in(const Resources& other) {
  Resources types;
  for (const auto& [kind, amount] : other) {
    types.add(kind, is_gpu_type(kind) ? amount : Amount());
  }
  return types;
}

// Whether they state different values for a detail that a bill can go by. What one of them lacks is no difference.
bool billed_details_differ(const JobDetails& a, const JobDetails& b) {
  const auto differs = [&](const Resource& entry) {
    return !is_measurement(entry.kind) && !b.other[entry.kind].is_zero() && b.other[entry.kind] != entry.amount;
  };
  const Resources types_of_a = gpu_types_in(a.other);
  const Resources types_of_b = gpu_types_in(b.other);
  return differ(a.partition, b.partition) || differ(a.qos, b.qos) || std::ranges::any_of(a.other, differs) ||
         (!types_of_a.empty() && !types_of_b.empty() && types_of_a != types_of_b);
}

std::string differences(const ObservedJob& older, const ObservedJob& newer) {
  std::vector<std::string> parts;
  const auto compare = [&](std::string_view what, const auto& text_of) {
    if (text_of(older) != text_of(newer)) {
      parts.push_back(fmt::format("{} was {} and is now {}", what, text_of(older), text_of(newer)));
    }
  };
  const auto time_text = [](const std::optional<Instant>& time) { return time ? to_rfc3339(*time) : "none"; };
  compare("user", [](const ObservedJob& job) { return quote(job.user); });
  compare("role", [](const ObservedJob& job) { return quote(job.role); });
  compare("start", [&](const ObservedJob& job) { return time_text(job.start); });
  compare("end", [&](const ObservedJob& job) { return time_text(job.end); });
  compare("suspension", [](const ObservedJob& job) { return format_seconds(job.suspended) + " s"; });
  compare("amounts", [](const ObservedJob& job) { return quote(to_text(job.resources)); });
  if (billed_details_differ(older.details, newer.details)) {
    compare("partition", [](const ObservedJob& job) { return quote(job.details.partition.text()); });
    compare("QOS", [](const ObservedJob& job) { return quote(job.details.qos.text()); });
    compare("other TRES", [](const ObservedJob& job) { return quote(to_text(job.details.other)); });
  }
  return fmt::to_string(fmt::join(parts, "; "));
}

// `job`, with what it lacks taken from another row of the same run.
ObservedJob completed(ObservedJob job, const ObservedJob& other) {
  for (const JobText& text : job_texts) {
    if ((job.details.*text.member).empty()) {
      job.details.*text.member = other.details.*text.member;
    }
  }
  const bool has_types = !gpu_types_in(job.details.other).empty();
  for (const auto& [kind, amount] : other.details.other) {
    if (job.details.other[kind].is_zero() && !(has_types && is_gpu_type(kind))) {
      job.details.other.add(kind, amount);
    }
  }
  if (job.details.requested.empty()) {
    job.details.requested = other.details.requested;
  }
  if (job.alias.empty() && job.job == other.alias) {
    job.alias = std::exchange(job.job, other.job);
  }
  job.details.priority = job.details.priority ? job.details.priority : other.details.priority;
  job.time_limit = job.time_limit ? job.time_limit : other.time_limit;
  job.details.measured.complete_from(other.details.measured);
  job.from_slurm |= other.from_slurm;
  return job;
}

// One of the two rows if it is this job already, since that needs no new row.
Row row_for(ObservedJob job, const Sighting& sighting, const Row& first, const Row& second) {
  for (const Row* row : {&first, &second}) {
    if (row->job == job && row->sighting.amends == sighting.amends) {
      return *row;
    }
  }
  return {std::move(job), sighting};
}

Row merge_details(const Row& older, const Row& newer) {
  const bool believes_newer = older.sighting.is_format_1 || is_later_news(newer, older);
  const Row& believed = believes_newer ? newer : older;
  const Row& other = believes_newer ? older : newer;
  ObservedJob job = completed(believed.job, other.job);
  if (!job.eligible && !believed.sighting.amends && !job.held) {
    job.eligible = other.job.eligible;
  }
  // A row that has not ended must keep its time of sighting. Between others the older stays, where it can.
  if (job.end && older.job == job) {
    return older;
  }
  return row_for(std::move(job), believed.sighting, believed, believed);
}

// Release 1 dropped some amounts, and took some jobs never to have run.
bool was_misread(const Row& older, const Row& newer) {
  const ObservedJob& old = older.job;
  const ObservedJob& job = newer.job;
  const bool gains_amounts =
      old.start == job.start && old.suspended == job.suspended &&
      std::ranges::all_of(old.resources, [&](const Resource& r) { return job.resources[r.kind] == r.amount; });
  return older.sighting.is_format_1 && old.user == job.user && old.role == job.role && old.end == job.end &&
         (gains_amounts || !old.start);
}

enum class Pieces : std::uint8_t { no, apart, joined };

// Whether the rows are pieces that `sacct -T` cut from one run. `first` starts no later.
Pieces as_pieces(const Row& first, const Row& second, bool amends) {
  const ObservedJob& a = first.job;
  const ObservedJob& b = second.job;
  if (!a.from_slurm || !b.from_slurm || a.user != b.user || a.role != b.role || a.resources != b.resources) {
    return Pieces::no;
  }
  const bool first_is_cut = is_cut_while_running(a);
  if (a.end == b.start && (a.start != a.end || first_is_cut)) {
    return Pieces::joined;
  }
  // A correction replaces the whole run, unless Slurm itself says that a row is a piece.
  if (amends && !first_is_cut && !is_cut_while_running(b)) {
    return Pieces::no;
  }
  if (a.end.value_or(never) < *b.start) {
    const bool lie_at_edges = first.sighting.end != Cut::no && second.sighting.start != Cut::no;
    const bool share_a_file = first.file != 0 && first.file == second.file;
    return first_is_cut || lie_at_edges || share_a_file ? Pieces::apart : Pieces::no;
  }
  const Row& shorter = a.end.value_or(never) <= b.end.value_or(never) ? first : second;
  const bool start_is_cut = second.sighting.start == Cut::surely || is_cut_while_running(b) ||
                            (second.sighting.start == Cut::possibly && shorter.sighting.end == Cut::surely);
  const bool ends_agree = a.end == b.end || !a.end || !b.end || shorter.sighting.end == Cut::surely;
  const bool are_alike = a.start == b.start && a.end == b.end;
  return (a.start == b.start || start_is_cut) && ends_agree && !are_alike ? Pieces::joined : Pieces::no;
}

// The piece that knows most about the run's end.
const Row& last_piece(const Row& first, const Row& second) {
  if (first.job.end.has_value() != second.job.end.has_value()) {
    const Row& open = first.job.end ? second : first;
    const Row& closed = first.job.end ? first : second;
    const bool went_on = closed.job.end == open.job.start ||
                         (closed.sighting.end == Cut::surely && open.sighting.seen > closed.sighting.seen);
    return went_on && (&open != &first || progress_of(closed.job) != RunStage::ended) ? open : closed;
  }
  if (!first.job.end) {
    return is_later_news(second, first) ? second : first;
  }
  const auto order = [](const Row& row) { return std::pair(*row.job.end, progress_of(row.job)); };
  return order(second) > order(first) ? second : first;
}

Row join(const Row& first, const Row& second) {
  const Row& last = last_piece(first, second);
  const Row& other = &last == &first ? second : first;
  if (last.job.start == first.job.start) {
    return last;
  }
  ObservedJob job = completed(last.job, other.job);
  job.start = first.job.start;
  job.eligible = first.job.eligible;
  job.wait_known = first.job.wait_known;
  // Overlapping pieces may both count one suspension.
  job.suspended = first.job.end == second.job.start ? first.job.suspended + second.job.suspended
                                                    : std::max(first.job.suspended, second.job.suspended);
  Sighting sighting = last.sighting;
  sighting.start = first.sighting.start;
  sighting.is_joined = true;
  sighting.is_format_1 = false;
  return {std::move(job), sighting};
}

// `collect` cuts no run. Nor is a run of no length a piece, which is how Slurm ends a runaway.
bool may_be_pieces(const Row& older, const Row& newer, RowOrigin origin) {
  const auto is_fixed_runaway = [](const ObservedJob& job, const ObservedJob& other) {
    return progress_of(job) == RunStage::ended && job.end == job.start && job.start == other.start;
  };
  return origin == RowOrigin::unstated || (origin != RowOrigin::collection && !is_fixed_runaway(older.job, newer.job) &&
                                           !is_fixed_runaway(newer.job, older.job));
}

// The row that stands for both, or nothing if both count.
std::optional<Row> merge_pair(const Row& older, const Row& newer, RowOrigin origin, std::string& conflict) {
  const bool both_ended = progress_of(older.job) == RunStage::ended && progress_of(newer.job) == RunStage::ended;
  if (both_ended && origin == RowOrigin::collection && older.sighting.is_collected &&
      older.sighting.seen > newer.sighting.seen && !newer.sighting.amends) {
    return older;
  }
  if (facts_of(older.job) == facts_of(newer.job)) {
    if (both_ended && billed_details_differ(older.job.details, newer.job.details)) {
      conflict = differences(older.job, newer.job);
      return Row{completed(newer.job, older.job), newer.sighting};
    }
    const bool has_news_of_end = progress_of(older.job) != progress_of(newer.job);
    if (has_news_of_end) {
      return progress_of(newer.job) > progress_of(older.job) ? newer : older;
    }
    return merge_details(older, newer);
  }
  if (older.job.start && newer.job.start && may_be_pieces(older, newer, origin)) {
    const auto order = [](const Row& row) { return std::pair(*row.job.start, row.job.end.value_or(never)); };
    const auto& [first, second] = order(newer) < order(older) ? std::tie(newer, older) : std::tie(older, newer);
    if (const Pieces pieces = as_pieces(first, second, newer.sighting.amends); pieces != Pieces::no) {
      return pieces == Pieces::joined ? std::optional(join(first, second)) : std::nullopt;
    }
    // A whole row knows its suspension better than pieces do.
    if (order(older) == order(newer) && older.sighting.is_joined != newer.sighting.is_joined &&
        older.job.resources == newer.job.resources && older.job.user == newer.job.user &&
        older.job.role == newer.job.role) {
      return older.sighting.is_joined ? newer : older;
    }
  }
  if (progress_of(older.job) != progress_of(newer.job)) {
    return progress_of(newer.job) > progress_of(older.job) ? newer : older;
  }
  if (!both_ended) {
    return is_later_news(newer, older) ? newer : older;
  }
  if (!was_misread(older, newer)) {
    conflict = differences(older.job, newer.job);
  }
  return newer;
}

// The queue shows options that later rows of the job lack.
Row with_options_of(Row row, const ObservedJob& other) {
  if (other.details.options.empty() || other.details.options == row.job.details.options) {
    return row;
  }
  StatedOptions stated = StatedOptions::parse(row.job.details.options.text());
  stated.complete_from(StatedOptions::parse(other.details.options.text()));
  if (const Name all(stated.text()); all != row.job.details.options) {
    row.job.details.options = all;
    row.number.reset();
  }
  return row;
}

// A table may have a row for each agent of a job.
bool is_same_run(const ObservedJob& a, const ObservedJob& b) {
  return a.submit == b.submit && (!a.queued || !differ(a.agent.name(), b.agent.name()));
}

// Whether a shift in time could be a mistake of zones between these rows.
bool may_differ_by_zone(const Row& older, const Row& newer, const RelatedRows& rows, RowOrigin origin) {
  if (origin == RowOrigin::collection) {  // in UTC, and a job that waits again after a requeue looks shifted
    return older.job.from_slurm && older.job.start && !older.sighting.is_collected;
  }
  if (origin == RowOrigin::table) {  // which may give one id to a job that recurs
    const auto is_older = [&](const Row* row) { return row->job.submit == older.job.submit; };
    return older.job.queued && std::chrono::abs(newer.job.submit - older.job.submit) < std::chrono::days(1) &&
           older.job.resources == newer.job.resources && older.job.agent == newer.job.agent &&
           std::ranges::none_of(rows.of_same_file, is_older);
  }
  return (older.job.from_slurm || (origin == RowOrigin::dump && older.job.queued)) && newer.job.from_slurm;
}

// Whether it is the same row, read in another time zone.
bool is_shifted(const Row& older, const Row& newer) {
  const ObservedJob& a = older.job;
  const ObservedJob& b = newer.job;
  const Duration shift = b.submit - a.submit;
  const auto moves = [&](const std::optional<Instant>& from, const std::optional<Instant>& to) {
    return from ? to == *from + shift : !to;
  };
  return (older.file == 0 || older.file != newer.file) && a.user == b.user &&
         !differ(a.details.state, b.details.state) && shift != Duration::zero() &&
         shift % std::chrono::minutes(15) == Duration::zero() && std::chrono::abs(shift) <= std::chrono::days(1) &&
         moves(a.start, b.start) && moves(a.end, b.end);
}

// Whether the row says again, whole or in another piece, what the overruled rows of its run said together.
bool restates(std::span<const Row* const> overruled, const Row& newer) {
  const ObservedJob& job = newer.job;
  Period said = Period::nothing();
  for (const Row* row : overruled) {
    const ObservedJob& old = row->job;
    if (old.start && is_same_run(old, job) && old.user == job.user && old.role == job.role &&
        old.resources == job.resources && !billed_details_differ(old.details, job.details)) {
      said.extend_to(Period{*old.start, old.end.value_or(*old.start)});
    }
  }
  const auto agrees = [&](const std::optional<Instant>& time, Instant edge, Cut cut) {
    return !time || *time == edge || (cut == Cut::surely && said.from <= *time && *time <= said.to);
  };
  return job.from_slurm && job.start && !said.is_nothing() && agrees(job.start, said.from, newer.sighting.start) &&
         agrees(job.end, said.to, newer.sighting.end);
}

// A row that was overruled once stays so, and only adds what a row of format 1 could not hold.
bool stays_overruled(std::vector<Row>& counting, std::span<const Row* const> overruled, const Row& newer) {
  const auto is_repeated = [&](const Row* row) {
    return is_same_run(row->job, newer.job) && facts_of(row->job) == facts_of(newer.job) &&
           !billed_details_differ(row->job.details, newer.job.details);
  };
  const auto agrees = [&](const Row& row) { return is_repeated(&row) && !row.sighting.amends; };
  const bool is_corrected = std::ranges::any_of(counting, [](const Row& row) { return row.sighting.amends; });
  if (newer.sighting.amends || (!newer.job.end && !is_corrected) || std::ranges::any_of(counting, agrees) ||
      (std::ranges::none_of(overruled, is_repeated) && !(is_corrected && restates(overruled, newer)))) {
    return false;
  }
  for (Row& row : counting) {
    if (row.sighting.is_format_1 && is_same_run(row.job, newer.job) && newer.job.end) {
      Sighting sighting = row.sighting;
      sighting.is_format_1 = false;
      sighting.amends = true;
      if (ObservedJob job = completed(row.job, newer.job); job != row.job) {
        row = {std::move(job), sighting};
      }
    }
  }
  return true;
}

// For a row of which no run is known.
Merged add_or_move(RelatedRows& rows, Row newer, RowOrigin origin) {
  std::vector<Row>& counting = rows.counting;
  const auto shifted = std::ranges::find_if(
      counting, [&](const Row& row) { return may_differ_by_zone(row, newer, rows, origin) && is_shifted(row, newer); });
  if (shifted != counting.end()) {
    const Duration shift = std::chrono::abs(newer.job.submit - shifted->job.submit);
    *shifted = std::move(newer);
    return {Merged::News::update,
            fmt::format("all its times are {} off, as when two dumps are made in different time zones; check --tz",
                        format_duration(shift)),
            Merged::Clash::other_zone};
  }
  const auto is_on_another_agent = [&](const Row& row) { return row.job.submit == newer.job.submit; };
  const auto only = std::ranges::find_if(counting, is_on_another_agent);
  if (newer.sighting.amends && std::ranges::count_if(counting, is_on_another_agent) == 1 && only->file != newer.file) {
    *only = std::move(newer);
    return {Merged::News::update};
  }
  counting.push_back(std::move(newer));
  return {};
}

// The reader of pods has weighed what it saw against the ledger's rows already.
Merged replace_run(std::vector<Row>& counting, Row newer) {
  const auto older = std::ranges::find(counting, newer.job.submit, [](const Row& row) { return row.job.submit; });
  if (older == counting.end()) {
    counting.push_back(std::move(newer));
    return counting.back().job.is_resize() ? Merged{Merged::News::update} : Merged();
  }
  if (older->job == newer.job) {
    return {Merged::News::repeat};
  }
  *older = std::move(newer);
  return {Merged::News::update};
}

// Slurm takes names in any letter case, so that is no difference between two rows.
void spell_like(const ObservedJob& other, ObservedJob& job) {
  if (job.user != other.user && lowercase(job.user.text()) == lowercase(other.user.text())) {
    job.user = other.user;
  }
  if (job.role != other.role && lowercase(job.role.text()) == lowercase(other.role.text())) {
    job.role = other.role;
  }
}

// Rows of one table that cannot be of one job, though they have one id and one submit time.
std::string shared_id_conflict(const RelatedRows& rows, const ObservedJob& job) {
  for (const Row* const row : rows.of_same_file) {
    const ObservedJob& other = row->job;
    if (is_same_run(other, job) && other.start && job.start &&
        (other.start != job.start || (other.end && job.end && facts_of(other) != facts_of(job)))) {
      return differences(other, job);
    }
  }
  return "";
}

}  // namespace

std::optional<Row> merge_overlapping(const Row& older, const Row& newer, RowOrigin origin, Merged& merged) {
  const ObservedJob& a = older.job;
  const ObservedJob& b = newer.job;
  if (a.job != b.job || a.framework != b.framework || a.user != b.user || a.queued != b.queued ||
      differ(a.agent.name(), b.agent.name()) ||
      Period{*a.start, a.end.value_or(never)}.clipped_to({*b.start, b.end.value_or(never)}).empty()) {
    return std::nullopt;
  }
  std::optional<Row> both;
  if (!a.queued) {  // Mesos keeps only the latest of repeated statuses, so the earliest start is the true one
    const bool is_newer_last =
        progress_of(a) == progress_of(b) ? is_later_news(newer, older) : progress_of(b) > progress_of(a);
    const Row& last = is_newer_last ? newer : older;
    ObservedJob job = last.job;
    job.submit = std::min(a.submit, b.submit);
    job.start = std::min(a.start, b.start);
    both = row_for(std::move(job), last.sighting, last, last);
  } else if (facts_of(a) == facts_of(b)) {
    both = b.wait_known ? newer : older;
  } else {
    both = merge_pair(older, newer, origin, merged.conflict);
  }
  merged.news = both && both->job == a ? Merged::News::repeat : Merged::News::update;
  return both;
}

Merged merge_row(RelatedRows& rows, Row newer, RowOrigin origin) {
  std::vector<Row>& counting = rows.counting;
  if (newer.job.from_kubernetes) {
    return replace_run(counting, std::move(newer));
  }
  if (std::string conflict = origin == RowOrigin::table ? shared_id_conflict(rows, newer.job) : ""; !conflict.empty()) {
    return {Merged::News::repeat, std::move(conflict), Merged::Clash::shared_id};
  }
  if (origin != RowOrigin::unstated && newer.job.from_slurm) {
    std::ranges::for_each(counting, [&](const Row& row) { spell_like(row.job, newer.job); });
  }
  // Slurm may change a job back. Only a correction by hand outlasts what it says now.
  const bool may_stay_overruled = origin != RowOrigin::collection ||
                                  std::ranges::any_of(counting, [](const Row& row) { return row.sighting.amends; });
  if (may_stay_overruled && stays_overruled(counting, rows.overruled, newer)) {
    return {Merged::News::repeat};
  }
  const auto is_of_run = [&](const Row& row) { return is_same_run(row.job, newer.job); };
  if (std::ranges::none_of(counting, is_of_run)) {
    return add_or_move(rows, std::move(newer), origin);
  }
  // In order of time, so that a row which bridges several pieces meets each in turn.
  std::ranges::stable_sort(counting, {}, [](const Row& row) { return row.job.start; });
  Merged merged{Merged::News::update};
  std::vector<Row> kept;
  for (Row& older : counting) {
    std::optional<Row> both = is_of_run(older) ? merge_pair(older, newer, origin, merged.conflict) : std::nullopt;
    if (!both) {
      kept.push_back(std::move(older));
      continue;
    }
    both = with_options_of(with_options_of(*std::move(both), older.job), newer.job);
    merged.news = both->job == older.job ? Merged::News::repeat : Merged::News::update;
    newer = *std::move(both);
  }
  kept.push_back(std::move(newer));
  counting = std::move(kept);
  return merged;
}

}  // namespace fairledger
