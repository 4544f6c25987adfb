#include "replay/waits/remedies.h"

#include <algorithm>
#include "allocator/text.h"
#include "replay/waits/wait_tally.h"

namespace fairledger::audit {
namespace {

// Slurm's backfill looks about so often.
constexpr Duration long_enough_to_be_seen = std::chrono::minutes(1);

// When it first fitted, with no job ahead of it to keep the room for. Else the end of the wait.
Instant first_chance(const QueueRecord& record, JobIndex index) {
  const WaitQuestion question{.is_about = [&](const Wait& wait) { return wait.index == index; },
                              .is_itself = [](const Tenant& /*tenant*/) { return false; },
                              .with_spans = true};
  const Waits waits = waits_in(record, question);
  const auto chance = std::ranges::find_if(waits.spans, [](const Waits::Span& span) {
    return span.why.reason == WaitReason::unexplained && span.period.length() >= long_enough_to_be_seen;
  });
  return chance == waits.spans.end() ? record.period.to : chance->period.from;
}

}  // namespace

std::vector<Remedy> remedies_for(QueueRecord& record, const Waits::Job& job, const std::set<Name>& partitions) {
  const auto row = std::ranges::find_if(
      record.jobs, [&](const JobRow& each) { return each.submit == job.submit && each.shown_id() == job.id; });
  if (row == record.jobs.end() || row->recorded.spans.size() != 1) {
    return {};
  }
  const Period wait = Period{row->arrival, row->recorded.start()}.clipped_to(record.period);
  const Duration least_gain = std::max<Duration>(wait.length() / 5, std::chrono::minutes(5));
  if (wait.empty() || wait.length() < least_gain) {
    return {};
  }
  const JobSpec* const spec = row->spec;
  std::vector<Remedy> remedies;
  if (row->duration && spec->declared.time_limit && row->recorded.finished) {
    const Duration needed = std::chrono::ceil<std::chrono::minutes>(*row->duration * 6 / 5 + Duration(1));
    if (needed < *spec->declared.time_limit) {
      remedies.push_back(
          {.job = job.id, .time_limit = needed, .asked = *spec->declared.time_limit, .ran = *row->duration});
    }
  }
  for (const Name& partition : partitions) {
    if (!partition.empty() && partition.text().find(',') == std::string_view::npos &&
        std::ranges::count(split(spec->declared.partition.text(), ","), partition.text()) == 0) {
      remedies.push_back({.job = job.id, .partition = partition});
    }
  }
  const Period whole = std::exchange(record.period, wait);
  const auto index = static_cast<JobIndex>(row - record.jobs.begin());
  const Instant as_it_was = remedies.empty() ? wait.to : first_chance(record, index);
  for (Remedy& remedy : remedies) {
    record.jobs.change_spec(*row, [&](JobSpec& changed) {
      changed.declared.time_limit = remedy.time_limit ? remedy.time_limit : changed.declared.time_limit;
      changed.declared.partition = remedy.partition.empty() ? changed.declared.partition : remedy.partition;
    });
    remedy.sooner = as_it_was - first_chance(record, index);
    row->spec = spec;
  }
  record.period = whole;
  std::erase_if(remedies, [&](const Remedy& remedy) { return remedy.sooner < least_gain; });
  std::ranges::stable_sort(remedies, std::greater(), &Remedy::sooner);
  return remedies;
}

}  // namespace fairledger::audit
