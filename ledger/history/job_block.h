#pragma once

#include <absl/container/flat_hash_map.h>

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "ledger/history/observed_job.h"
#include "ledger/period.h"

namespace fairledger {

// Some thousand observed jobs, by column: a tenth of the size of as many records, and quick to add up.
struct JobBlock {
  // The order is part of the ledger format. Names are indexes into `names`, and times are microseconds.
  enum Field : std::uint8_t {
    id_size,
    alias_size,
    user,
    role,
    framework,
    agent,
    flags,
    submit,
    until_eligible,  // from `submit`
    until_start,     // from `submit`
    until_end,       // from the start, or from `submit` if it never ran
    suspended,
    time_limit,
    tasks,
    field_count,
  };
  enum Flag : std::uint8_t {
    has_eligible = 1,
    has_start = 2,
    has_end = 4,
    has_time_limit = 8,
    wait_unknown = 16,
    unqueued = 32,
  };
  using Column = std::vector<std::int64_t>;

  std::size_t size() const { return columns[flags].size(); }
  bool has(Flag flag, std::size_t row) const { return (columns[flags][row] & flag) != 0; }
  const Name& name(Field field, std::size_t row) const { return names[static_cast<std::size_t>(columns[field][row])]; }
  Instant submit_of(std::size_t row) const { return Instant(Duration(columns[submit][row])); }
  // Of a job that ran. It ends `never` if it still runs.
  Period run_of(std::size_t row) const {
    const Instant start = submit_of(row) + Duration(columns[until_start][row]);
    return {start, has(has_end, row) ? start + Duration(columns[until_end][row]) : never};
  }
  // From the first submission to the last end, which is `never` if a job has not ended.
  Period span() const;
  std::vector<ObservedJob> jobs() const;

  std::string ids;
  std::vector<Name> names;
  std::array<Column, field_count> columns;
  std::vector<Kind> kinds;
  std::vector<Column> amounts;  // thousandths, one column for each kind
};

class JobBlockBuilder {
 public:
  static constexpr std::size_t full_size = 8192;

  void add(const ObservedJob& job);
  const JobBlock& block() const { return block_; }

  // Hands the block over, and starts an empty one.
  JobBlock take();

 private:
  std::int64_t index_of(const Name& name);

  JobBlock block_;

  absl::flat_hash_map<Name, std::int64_t> indexes_;
};

}  // namespace fairledger
