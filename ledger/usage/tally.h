#pragma once

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <bitset>
#include <deque>
#include <vector>

#include "ledger/usage/usage.h"

namespace fairledger {

// Adds up holdings by the query's keys and by calendar period.
class UsageTally {
 public:
  // A tenant and a group of its jobs that the query asks for. Slots are numbered from 0.
  enum class Slot : std::uint32_t {};

  // `period` is what is reported on, and is bounded. `role_paths` are other places of the query's role.
  UsageTally(const UsageQuery& query, const Period& period, std::vector<RoleId> role_paths = {});

  // For prices: rows also end at these times, and count every resource that a job holds. Call it before all else.
  void itemise(const std::vector<Instant>& cuts);
  bool is_itemised() const { return is_itemised_; }

  // Nothing if the query's filters leave the tenant out.
  std::optional<Slot> slot_of(const Tenant& tenant, const JobGroup& group);

  // Visits the parts of `held` in each period, with the figures of that row and the period's number.
  template <class Visit>
  void split(Slot slot, const Period& held, Visit visit) {
    const Period part = held.clipped_to({starts_.front(), starts_.back()});
    if (part.empty()) {
      return;
    }
    if (part.from < starts_[latest_] || part.from >= starts_[latest_ + 1]) {
      latest_ = static_cast<std::uint32_t>(std::ranges::upper_bound(starts_, part.from) - starts_.begin() - 1);
    }
    for (std::uint32_t index = latest_; starts_[index] < part.to; ++index) {
      visit(figures_of(slot, index), part.clipped_to({starts_[index], starts_[index + 1]}), index);
    }
  }

  // To the row that `item` is a part of. That is from a tally with the same filters, and further keys and cuts.
  void add_cost(const UsageReport::Row& item, Money cost);

  // By period, then by the keys.
  std::vector<UsageReport::Row> rows() const;

 private:
  Slot slot_by_keys(const Tenant& tenant, const JobGroup& group);
  UsageFigures& figures_of(Slot slot, std::uint32_t period);

  const UsageQuery& query_;
  std::vector<Instant> starts_;  // of the periods, and the end of the last
  std::uint32_t latest_ = 0;     // holdings come roughly in time order
  bool is_itemised_ = false;
  std::vector<UsageKey> keys_;
  std::bitset<usage_key_names.size()> has_key_;
  std::vector<RoleId> role_paths_;
  std::deque<std::pair<Tenant, JobGroup>> subjects_;
  absl::flat_hash_map<std::pair<Tenant, JobGroup>, Slot> slots_;
  absl::flat_hash_map<std::pair<Slot, std::uint32_t>, UsageFigures*> by_row_;
  std::deque<UsageFigures> figures_;  // apart from the table, which needs three times its size to grow
};

}  // namespace fairledger
