#include "ledger/history/job_block.h"

#include <algorithm>

namespace fairledger {

Period JobBlock::span() const {
  Period all = Period::nothing();
  for (std::size_t row = 0; row < size(); ++row) {
    all.extend_to(submit_of(row));
    all.extend_to(run_of(row));
  }
  return all;
}

std::vector<ObservedJob> JobBlock::jobs() const {
  std::vector<ObservedJob> all(size());
  std::string_view unread = ids;
  for (std::size_t row = 0; row < size(); ++row) {
    const auto next_id = [&](Field field) {
      const std::string_view id = unread.substr(0, static_cast<std::size_t>(columns[field][row]));
      unread.remove_prefix(id.size());
      return JobId(id);
    };
    const auto duration = [&](Field field) { return Duration(columns[field][row]); };
    ObservedJob& job = all[row];
    job.job = next_id(id_size);
    job.alias = next_id(alias_size);
    job.user = UserId(name(user, row));
    job.role = RoleId(name(role, row));
    job.framework = FrameworkId(name(framework, row));
    job.agent = AgentId(name(agent, row));
    job.submit = submit_of(row);
    job.eligible = has(has_eligible, row) ? std::optional(job.submit + duration(until_eligible)) : std::nullopt;
    job.start = has(has_start, row) ? std::optional(run_of(row).from) : std::nullopt;
    job.end = has(has_end, row) ? std::optional(run_of(row).to) : std::nullopt;
    job.suspended = duration(suspended);
    job.time_limit = has(has_time_limit, row) ? std::optional(duration(time_limit)) : std::nullopt;
    job.tasks = columns[tasks][row];
    job.wait_known = !has(wait_unknown, row);
    job.queued = !has(unqueued, row);
    for (std::size_t kind = 0; kind < kinds.size(); ++kind) {
      job.resources.add(kinds[kind], Amount::thousandths(amounts[kind][row]));
    }
  }
  return all;
}

std::int64_t JobBlockBuilder::index_of(const Name& name) {
  const auto [place, is_new] = indexes_.try_emplace(name, std::ssize(block_.names));
  if (is_new) {
    block_.names.push_back(name);
  }
  return place->second;
}

void JobBlockBuilder::add(const ObservedJob& job) {
  using enum JobBlock::Flag;
  const Instant start = job.start.value_or(job.submit);
  const std::array<std::int64_t, JobBlock::field_count> row{
      std::ssize(job.job.text()),
      std::ssize(job.alias.text()),
      index_of(job.user.name()),
      index_of(job.role.name()),
      index_of(job.framework.name()),
      index_of(job.agent.name()),
      (job.eligible ? has_eligible : 0) | (job.start ? has_start : 0) | (job.end ? has_end : 0) |
          (job.time_limit ? has_time_limit : 0) | (job.wait_known ? 0 : wait_unknown) | (job.queued ? 0 : unqueued),
      job.submit.time_since_epoch().count(),
      (job.arrival() - job.submit).count(),
      (start - job.submit).count(),
      (job.end.value_or(start) - start).count(),
      job.suspended.count(),
      job.time_limit.value_or(Duration::zero()).count(),
      job.tasks};
  for (const auto& [kind, amount] : job.resources) {
    if (std::ranges::find(block_.kinds, kind) == block_.kinds.end()) {
      block_.kinds.push_back(kind);
      block_.amounts.emplace_back(block_.size(), 0);
    }
  }
  for (std::size_t kind = 0; kind < block_.kinds.size(); ++kind) {
    block_.amounts[kind].push_back(job.resources[block_.kinds[kind]].thousandths());
  }
  for (std::size_t field = 0; field < row.size(); ++field) {
    block_.columns[field].push_back(row[field]);
  }
  block_.ids.append(job.job.text()).append(job.alias.text());
}

JobBlock JobBlockBuilder::take() {
  indexes_.clear();

  return std::exchange(block_, {});
}

}  // namespace fairledger
