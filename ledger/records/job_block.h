#pragma once

#include <absl/container/flat_hash_map.h>

#include <array>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "ledger/period.h"
#include "ledger/records/observed_job.h"
#include "ledger/records/sighting.h"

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
  enum Flag : std::uint16_t {
    has_eligible = 1,
    has_start = 2,
    has_end = 4,
    has_time_limit = 8,
    wait_unknown = 16,
    unqueued = 32,
    held = 64,
    from_slurm = 128,
    from_kubernetes = 256,
    negative_priority = 512,
  };
  using Column = std::vector<std::int64_t>;
  // Format 2 added these. A column that is empty has zeros.
  enum Detail : std::uint8_t {
    priority_plus_one,  // without its sign
    other_shape,        // indexes into `shapes`
    requested_shape,
    seen,  // these two only in rows that the importer has made
    sighting_marks,
    first_measure,  // from format 3 on, one for each of `measures`: in its steps, plus one
    detail_count = first_measure + measures.size(),
  };
  // One of job_texts: each distinct value once, and for each row its number. Number 0 is the empty text.
  struct Texts {
    std::string_view value(std::int64_t number) const;
    std::string_view of_row(std::size_t row) const { return value(at(numbers, row)); }

    std::string bytes;
    Column ends;  // in `bytes`, of the values from 1 on
    Column numbers;
  };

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
  // The latest time that any row states.
  Instant latest() const;
  static std::int64_t at(const Column& column, std::size_t row) { return column.empty() ? 0 : column[row]; }
  const Resources& shape(Detail detail, std::size_t row) const {
    return shapes[static_cast<std::size_t>(at(details[detail], row))];
  }
  const Texts& texts_of(Name JobDetails::*member) const;
  Sighting sighting_of(std::size_t row) const;
  MeasuredUse measured_of(std::size_t row) const {
    MeasuredUse use;
    for (std::size_t index = 0; index < measures.size(); ++index) {
      if (const std::int64_t steps = at(details[first_measure + index], row); steps != 0) {
        use.*measures[index].member = measures[index].step * (steps - 1);
      }
    }
    return use;
  }

  std::vector<ObservedJob> jobs() const;
  // Only the rows for which `is_wanted` holds. The job lasts until `visit` returns.
  void for_each_job(const std::function<bool(std::size_t row)>& is_wanted,
                    const std::function<void(std::size_t row, ObservedJob&)>& visit) const;
  // The id and the alias of each row.
  void for_each_id(
      const std::function<void(std::size_t row, std::string_view id, std::string_view alias)>& visit) const;

  std::string ids;
  std::vector<Name> names;
  std::array<Column, field_count> columns;
  std::vector<Kind> kinds;
  std::vector<Column> amounts;  // thousandths, one column for each kind
  std::array<Column, detail_count> details;
  std::array<Texts, job_texts.size()> texts;
  std::vector<Resources> shapes{Resources()};
};

class JobBlockBuilder {
 public:
  static constexpr std::size_t full_size = 8192;

  void add(const ObservedJob& job);
  // For a row that is made from others, and so is of no one file.
  void add(const ObservedJob& job, const Sighting& sighting);
  const JobBlock& block() const { return block_; }

  // Hands the block over, and starts an empty one.
  JobBlock take();

 private:
  std::int64_t index_of(const Name& name);
  std::int64_t shape_number(const Resources& shape);
  void add_details(const JobDetails& details);
  // Of the last row.
  void set(JobBlock::Column& column, std::int64_t value) const;

  JobBlock block_;

  absl::flat_hash_map<Name, std::int64_t> indexes_;
  std::array<absl::flat_hash_map<Name, std::int64_t>, job_texts.size()> text_numbers_;
  absl::flat_hash_map<Resources, std::int64_t> shape_numbers_;
};

}  // namespace fairledger
