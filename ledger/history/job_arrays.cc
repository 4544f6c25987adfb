#include "ledger/history/job_arrays.h"

#include <absl/container/flat_hash_set.h>

#include <charconv>

#include "allocator/text.h"

namespace fairledger {
namespace {

std::optional<std::uint32_t> task_number(std::string_view text) {
  std::uint32_t number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  return error == std::errc() && end == text.data() + text.size() ? std::optional(number) : std::nullopt;
}

// "7", "5-9", or "1-9:2" for every second.
void add_tasks(std::string_view range, std::vector<std::uint32_t>& tasks) {
  const std::string_view ends = range.substr(0, range.find(':'));
  const std::optional<std::uint32_t> first = task_number(ends.substr(0, ends.find('-')));
  const std::optional<std::uint32_t> last = task_number(ends.substr(ends.find('-') + 1));
  const std::optional<std::uint32_t> step = ends == range ? 1 : task_number(range.substr(ends.size() + 1));
  if (!first || !last || step.value_or(0) == 0 || *last < *first) {
    refuse("{} is not a range of an array's tasks", quote(range));
  }
  if (tasks.size() + (*last - *first) / *step >= TaskRange::max_tasks) {
    refuse("an array has more than {} tasks", TaskRange::max_tasks);
  }
  for (std::uint64_t task = *first; task <= *last; task += *step) {
    tasks.push_back(static_cast<std::uint32_t>(task));
  }
}

std::string_view shown_id(const ObservedJob& job) { return job.alias.empty() ? job.job.text() : job.alias.text(); }

// The tasks of one array that have rows of their own.
struct KnownTasks {
  Instant submit = never;
  absl::flat_hash_set<std::uint32_t> all;
  std::size_t running = 0;
};

void find_known_tasks(const ObservedHistory& history, absl::flat_hash_map<std::string, KnownTasks>& arrays) {
  Instant first_submit = never;
  for (const auto& [array, known] : arrays) {
    first_submit = std::min(first_submit, known.submit);
  }
  history.for_each_block({.from = first_submit}, [&](const JobBlock& block, RowNumber first_row) {
    block.for_each_id([&](std::size_t row, std::string_view id, std::string_view alias) {
      const std::string_view shown = alias.empty() ? id : alias;
      const std::size_t bar = shown.find('_');
      if (bar == std::string_view::npos || !history.standing()[first_row + row]) {
        return;
      }
      const auto known = arrays.find(std::string(shown.substr(0, bar)));
      const std::optional<std::uint32_t> task = task_number(shown.substr(bar + 1));
      if (known != arrays.end() && task && block.submit_of(row) >= known->second.submit) {
        known->second.all.insert(*task);
        known->second.running += block.has(JobBlock::has_start, row) && !block.has(JobBlock::has_end, row) ? 1U : 0U;
      }
    });
  });
}

}  // namespace

std::optional<TaskRange> TaskRange::parse(std::string_view id) {
  const std::size_t open = id.find("_[");
  if (open == std::string_view::npos || !task_number(id.substr(0, open))) {
    return std::nullopt;
  }
  TaskRange range{std::string(id.substr(0, open))};
  std::string_view list = id.substr(open + 2);
  range.is_cut = !list.ends_with(']') || list.find("...") != std::string_view::npos;
  list = list.substr(0, list.find(']'));
  if (const std::size_t percent = list.find('%'); percent != std::string_view::npos) {
    range.at_once = task_number(list.substr(percent + 1));
    list = list.substr(0, percent);
  }
  if (range.is_cut) {  // the last number may have lost digits
    list = list.substr(0, list.find("..."));
    list = list.substr(0, list.find_last_of(",-") + 1);
    list.remove_suffix(list.empty() ? 0 : 1);
  }
  for (const std::string_view part : split(list, ",")) {
    add_tasks(part, range.tasks);
  }
  return range;
}

bool is_task_range(const ObservedJob& job) {
  return !job.start && job.from_slurm && shown_id(job).find("_[") != std::string_view::npos;
}

void for_each_waiting_task(const ObservedHistory& history, const std::vector<ObservedJob>& ranges,
                           const std::function<void(ObservedJob&)>& visit) {
  absl::flat_hash_map<std::string, KnownTasks> arrays;
  for (const ObservedJob& job : ranges) {
    Instant& submit = arrays[std::string(shown_id(job).substr(0, shown_id(job).find('_')))].submit;
    submit = std::min(submit, job.submit);
  }
  find_known_tasks(history, arrays);
  for (const ObservedJob& job : ranges) {
    const std::optional<TaskRange> range = TaskRange::parse(shown_id(job));
    if (!range || range->tasks.empty()) {
      ObservedJob whole = job;
      visit(whole);
      continue;
    }
    KnownTasks& known = arrays[range->array];
    std::size_t eligible = known.running;
    for (const std::uint32_t number : range->tasks) {
      if (known.all.insert(number).second) {
        ObservedJob task = job;
        task.job = JobId(fmt::format("{}_{}", range->array, number));
        task.alias = {};
        ++eligible;
        task.held |= range->at_once.value_or(0) > 0 && eligible > *range->at_once;
        visit(task);
      }
    }
  }
}

}  // namespace fairledger
