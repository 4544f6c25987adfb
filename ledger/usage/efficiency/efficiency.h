#pragma once

#include <array>
#include <optional>
#include <vector>
#include "ledger/usage/usage.h"

namespace fairledger {

// How much of what jobs were given they really used. docs/efficiency.md defines the figures.

// One resource, of the jobs whose use of it was measured.
struct MeasuredTime {
  std::optional<double> efficiency() const;
  AmountTime idle() const { return allocated - used; }
  AmountTime own_idle() const { return idle() - excused; }

  AmountTime allocated;
  AmountTime used;
  AmountTime excused;  // the idle cpus that a job had not asked for, or the idle memory that blocked nobody
};

struct EfficiencyFigures {
  // The last two only have prices, and are as idle as the job's GPUs, or else as its cpus.
  enum Part : std::uint8_t { cpus, mem, gpus, billing, nodes, part_count };
  static constexpr std::array<Part, 3> shown{cpus, mem, gpus};
  static Kind kind_of(Part part);

  EfficiencyFigures& operator+=(const EfficiencyFigures& more);

  std::uint64_t jobs = 0;
  std::uint64_t measured_jobs = 0;
  std::array<MeasuredTime, part_count> of;
  MeasuredTime time_limit;  // of the runs that have ended, as one unit for so long
  Money idle_cost;
  Money own_idle_cost;
};

// A user's jobs that have one name, but for its digits, and ask for the same.
struct RecurringJob {
  struct Size {
    std::optional<Duration> time;
    std::optional<Amount> cpus;
    std::optional<Amount> mem;  // on each node
    std::optional<Amount> gpus;
  };
  // Options are given only where this many runs show what is needed.
  static constexpr std::size_t fewest_runs = 3;

  // "--time=0:25:00", for each part of `enough` that differs from `asked`.
  std::vector<std::string> sbatch_options() const;

  Name name;  // with # for each number
  Name partition;
  std::int64_t nodes = 1;
  std::uint64_t jobs = 0;
  std::uint64_t runs = 0;  // that completed, or met a limit
  std::uint64_t timed_out = 0;
  std::uint64_t out_of_memory = 0;
  Size asked;
  Size median;
  Size most;
  Size enough;  // together for 95% of the runs, with room to spare
  AmountTime idle_cpus;
};

struct EfficiencyReport {
  using Row = RowOf<EfficiencyFigures>;

  LedgerHead ledger;
  Notes notes;
  std::size_t caveats = 0;
  UsageQuery query;
  Period period;
  std::vector<Row> rows;  // by period, and then the worst first
  EfficiencyFigures total;
  std::vector<RecurringJob> kinds;  // if the query is about one user; those that left most idle first
};

class Prices;
class RecordedUse;

// Of an observed history, with costs unless `prices` is null.
EfficiencyFigures efficiency_in_all(const RecordedUse& use, const UsageQuery& query, Prices* prices);

EfficiencyReport report_efficiency(const Journal& journal, const UsageQuery& query, const Progress& progress = {});

}  // namespace fairledger
