#include "ledger/import/merge/job_index.h"

#include <absl/hash/hash.h>

#include <algorithm>

namespace fairledger {
namespace {

constexpr std::uint32_t ended_rank = UINT32_MAX;

std::int64_t count_of(const std::optional<Instant>& time) { return time.value_or(never).time_since_epoch().count(); }

}  // namespace

JobIndex::Best JobIndex::summary(const ObservedJob& job, RowNumber row) {
  if (row > UINT32_MAX) {
    refuse("a ledger holds at most {} rows", UINT32_MAX);
  }
  std::uint64_t facts = absl::HashOf(job.user, job.role, count_of(job.start), count_of(job.end), job.suspended.count());
  for (const auto& [kind, amount] : job.resources) {
    facts = absl::HashOf(facts, kind.text(), amount.thousandths());
  }
  // Suspension only grows, so of two rows of a running job the one with more is the later.
  const auto suspended = std::min<std::int64_t>(job.suspended / std::chrono::seconds(1), INT32_MAX);
  const std::uint32_t running_rank = job.start ? 2 + static_cast<std::uint32_t>(suspended) : 1;
  return {facts, static_cast<std::uint32_t>(row), job.end ? ended_rank : running_rank};
}

// A dump without JobIDRaw knows a task of an array only by its alias, so both names lead to the job.
JobIndex::Best& JobIndex::best_of(const ObservedJob& job) {
  const auto slot_of = [&](const JobId& name, std::uint32_t if_new) {
    const std::uint64_t low = absl::HashOf(name, count_of(job.submit));
    const std::uint64_t high = absl::HashOf(count_of(job.submit), name.text(), low);
    const Key key{static_cast<std::uint32_t>(low), static_cast<std::uint32_t>(low >> 32U),
                  static_cast<std::uint32_t>(high)};
    return &slots_[(high >> 32U) % slots_.size()].try_emplace(key, if_new).first->second;
  };
  const auto fresh = static_cast<std::uint32_t>(best_.size());
  std::uint32_t slot = *slot_of(job.job, fresh);
  // The unstarted tasks of an array share a row such as "98_[5-9]", which names no one job.
  if (!job.alias.empty() && job.alias.text().find('[') == std::string_view::npos) {
    if (const std::uint32_t by_alias = *slot_of(job.alias, slot); slot == fresh && by_alias != fresh) {
      slot = *slot_of(job.job, fresh) = by_alias;
    }
  }
  return slot == fresh ? best_.emplace_back() : best_[slot];
}

JobIndex::Outcome JobIndex::add(const ObservedJob& job, RowNumber row) {
  Best& best = best_of(job);
  const Best newer = summary(job, row);
  const Best older = best;
  if (newer.rank < older.rank || (newer.rank == older.rank && newer.facts == older.facts)) {
    return {Verdict::repeat, older.row};
  }
  best = newer;
  if (older.rank == 0) {
    return {Verdict::fresh, row};
  }
  return {older.rank == ended_rank ? Verdict::conflict : Verdict::update, older.row};
}

}  // namespace fairledger
