#include "ledger/import/merge/row_index.h"

#include <absl/hash/hash.h>

namespace fairledger {
namespace {

std::uint64_t digest_of_row(const ObservedJob& job) {
  const auto count = [](const std::optional<Instant>& time) { return time.value_or(never).time_since_epoch().count(); };
  const auto size = [](const std::optional<Amount>& amount) { return amount ? amount->thousandths() : -1; };
  const JobDetails& details = job.details;
  const MeasuredUse& use = details.measured;
  return absl::HashOf(
      absl::HashOf(job.job, job.alias, job.user, job.role, job.framework, job.agent, job.resources, job.tasks,
                   job.held),
      absl::HashOf(count(job.submit), count(job.eligible), count(job.start), count(job.end), job.suspended.count(),
                   job.time_limit.value_or(Duration(-1)).count(), details.priority.value_or(-1)),
      absl::HashOf(details.cluster, details.partition, details.qos, details.state, details.nodes, details.reservation,
                   details.name, details.reason, details.constraints, details.features, details.options, details.other,
                   details.requested),
      absl::HashOf(details.owner, details.wckey, details.exit_code, size(use.cpu_seconds), size(use.mem_peak),
                   size(use.gpu_utilization), size(use.gpu_mem_peak)));
}

// A dump without JobIDRaw knows a task of an array only by its alias, so both names lead to the job. A range such as
// "98_[5-9]" names no one job.
bool goes_by_alias(const ObservedJob& job) {
  return !job.alias.empty() && job.alias.text().find('[') == std::string_view::npos;
}

}  // namespace

std::pair<std::size_t, RowIndex::Key> RowIndex::place_of(const JobId& name, Instant submit) {
  const auto phase = (submit.time_since_epoch() % std::chrono::minutes(15)).count();
  const std::uint64_t low = absl::HashOf(name, phase);
  const std::uint64_t high = absl::HashOf(phase, name.text(), low);
  return {(high >> 32U) % std::tuple_size_v<decltype(tables_)>,
          {static_cast<std::uint32_t>(low), static_cast<std::uint32_t>(low >> 32U), static_cast<std::uint32_t>(high)}};
}

std::optional<RowIndex::Group> RowIndex::find(const ObservedJob& job) const {
  const auto by_name = [&](const JobId& name) {
    const auto [table, key] = place_of(name, job.submit);
    const auto found = tables_[table].find(key);
    return found == tables_[table].end() ? std::nullopt : std::optional(found->second);
  };
  const std::optional<Group> group = by_name(job.job);
  return group || !goes_by_alias(job) ? group : by_name(job.alias);
}

RowIndex::Group RowIndex::add(const ObservedJob& job, RowNumber row) {
  if (row >= none || entries_.size() == none) {
    refuse("a ledger holds at most {} rows", none);
  }
  const auto group_of = [&](const JobId& name, Group if_new) -> Group& {
    const auto [table, key] = place_of(name, job.submit);
    return tables_[table].try_emplace(key, if_new).first->second;
  };
  const auto fresh = static_cast<Group>(last_entries_.size());
  Group group = group_of(job.job, fresh);
  if (goes_by_alias(job)) {
    if (const Group by_alias = group_of(job.alias, group); group == fresh) {
      group = by_alias;
      group_of(job.job, fresh) = by_alias;
    }
  }
  if (group == fresh) {
    last_entries_.push_back(none);
  }
  std::uint32_t& last = last_entries_[index_of(group)];
  entries_.push_back({digest_of_row(job), static_cast<std::uint32_t>(row), last});
  last = static_cast<std::uint32_t>(entries_.size() - 1);
  return group;
}

std::vector<RowNumber> RowIndex::equals_of_last(Group group) const {
  constexpr int most_compared = 16;
  const Entry& last = entries_[last_entries_[index_of(group)]];
  std::vector<RowNumber> rows;
  std::uint32_t next = last.previous;
  for (int compared = 0; next != none && compared < most_compared; ++compared, next = entries_[next].previous) {
    if (entries_[next].digest == last.digest) {
      rows.push_back(entries_[next].row);
    }
  }
  return rows;
}

std::vector<RowNumber> RowIndex::rows_of(Group group) const {
  std::vector<RowNumber> rows;
  for (std::uint32_t next = last_entries_[index_of(group)]; next != none; next = entries_[next].previous) {
    rows.push_back(entries_[next].row);
  }
  return rows;
}

void RowIndex::remove_last(Group group) {
  last_entries_[index_of(group)] = entries_.back().previous;
  entries_.pop_back();
}

}  // namespace fairledger
