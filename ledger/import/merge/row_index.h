#pragma once

#include <absl/container/flat_hash_map.h>

#include <array>
#include <deque>

#include "ledger/record.h"

namespace fairledger {

// Finds the rows that may be of one job. It keeps digests instead of jobs, about 45 bytes for each.
class RowIndex {
 public:
  // Rows with one id whose submit times differ by whole quarters of an hour, as they do between time zones.
  enum class Group : std::uint32_t {};

  std::optional<Group> find(const ObservedJob& job) const;
  // Makes the group if need be.
  Group add(const ObservedJob& job, RowNumber row);
  // The earlier rows, among the group's latest few, that say exactly what the row that was added last does.
  std::vector<RowNumber> equals_of_last(Group group) const;
  bool has_one_row(Group group) const { return entries_[last_entries_[index_of(group)]].previous == none; }
  // In no fixed order.
  std::vector<RowNumber> rows_of(Group group) const;
  // Takes back the add() that came last.
  void remove_last(Group group);
  std::size_t rows() const { return entries_.size(); }

 private:
  static constexpr std::uint32_t none = UINT32_MAX;
  using Key = std::array<std::uint32_t, 3>;
  struct Entry {
    std::uint64_t digest;
    std::uint32_t row;
    std::uint32_t previous;  // in its group
  };
  using Table = absl::flat_hash_map<Key, Group>;
  static std::size_t index_of(Group group) { return static_cast<std::size_t>(group); }
  static std::pair<std::size_t, Key> place_of(const JobId& name, Instant submit);

  // Many small tables grow one at a time, where one large one would need its size twice over.
  std::array<Table, 64> tables_;
  std::deque<std::uint32_t> last_entries_;  // by group
  std::deque<Entry> entries_;
};

}  // namespace fairledger
