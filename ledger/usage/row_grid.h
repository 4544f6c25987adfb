#pragma once

#include <absl/container/flat_hash_map.h>
#include <algorithm>
#include <bitset>
#include <deque>
#include <optional>
#include <vector>
#include "ledger/usage/usage.h"

namespace fairledger {

// Numbers the rows of a report, which go by the query's keys and by calendar period.
class RowGrid {
 public:
  // A tenant and a group of its jobs that the query asks for. Slots are numbered from 0.
  enum class Slot : std::uint32_t {};
  // Likewise, in the order in which they are first asked for.
  using Row = std::uint32_t;

  // `period` is what is reported on, and is bounded. `role_paths` are other places of the query's role.
  RowGrid(const UsageQuery& query, const Period& period, std::vector<RoleId> role_paths = {});

  // For prices: rows also end at these times, and count every resource that a job holds. Call it before all else.
  void itemise(const std::vector<Instant>& cuts);
  bool is_itemised() const { return is_itemised_; }

  // Nothing if the query's filters leave the tenant out.
  std::optional<Slot> slot_of(const Tenant& tenant, const JobGroup& group);
  // That a row of another grid is a part of, which has the same filters, and further keys.
  Slot slot_above(const RowSubject& item) { return slot_by_keys(item.tenant, item.group); }

  // Visits the parts of `held` in each period, with their row and the period's number.
  template <class Visit>
  void split_rows(Slot slot, const Period& held, Visit visit) {
    const Period part = held.clipped_to({starts_.front(), starts_.back()});
    if (part.empty()) {
      return;
    }
    if (part.from < starts_[latest_] || part.from >= starts_[latest_ + 1]) {
      latest_ = static_cast<std::uint32_t>(std::ranges::upper_bound(starts_, part.from) - starts_.begin() - 1);
    }
    for (std::uint32_t index = latest_; starts_[index] < part.to; ++index) {
      visit(row_of(slot, index), part.clipped_to({starts_[index], starts_[index + 1]}), index);
    }
  }

  // Each with its figures, by period and then by the keys.
  template <class Result>
  std::vector<Result> rows_with(const auto& figures) const {
    std::vector<Result> rows;
    rows.reserve(rows_.size());
    for (const auto& [key, row] : rows_) {
      const auto& [tenant, group] = subjects_[static_cast<std::size_t>(key.first)];
      rows.push_back({{tenant, {starts_[key.second], starts_[key.second + 1]}, group}, figures[row]});
    }
    std::ranges::sort(rows, [&](const RowSubject& a, const RowSubject& b) { return comes_before(a, b); });
    return rows;
  }

 private:
  Slot slot_by_keys(const Tenant& tenant, const JobGroup& group);
  Row row_of(Slot slot, std::uint32_t period);
  bool comes_before(const RowSubject& a, const RowSubject& b) const;

  const UsageQuery& query_;
  std::vector<Instant> starts_;  // of the periods, and the end of the last
  std::uint32_t latest_ = 0;     // holdings come roughly in time order
  bool is_itemised_ = false;
  std::vector<UsageKey> keys_;
  std::bitset<usage_key_names.size()> has_key_;
  QueryFilter filter_;
  std::deque<std::pair<Tenant, JobGroup>> subjects_;
  absl::flat_hash_map<std::pair<Tenant, JobGroup>, Slot> slots_;
  absl::flat_hash_map<std::pair<Slot, std::uint32_t>, Row> rows_;
};

}  // namespace fairledger
