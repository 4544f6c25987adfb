#pragma once

#include <absl/container/flat_hash_map.h>

#include <array>
#include <bitset>

#include "ledger/import/input/reading.h"
#include "ledger/import/slurm/steps.h"

namespace fairledger::sacct {

enum Field : std::uint8_t {
  job_id,
  raw_id,
  cluster,
  user,
  account,
  partition,
  qos,
  submit,
  eligible,
  start,
  end,
  elapsed,
  elapsed_raw,
  suspended,
  state,
  nodes,
  node_list,
  cpus,
  requested_memory,
  requested_tres,
  allocated_tres,
  requested_gres,
  allocated_gres,
  time_limit,
  time_limit_raw,
  priority,
  reason,
  reservation,
  exit_code,  // no bill rests on this and the rest
  total_cpu,
  step_tasks,
  max_rss,
  average_rss,
  usage_in_total,
  job_name,  // this and the rest are free text, or come from that
  wckey,
  constraints,
  submit_line,
  stated_options,
  field_count,
};

// One row of a dump, as sacct's table spells it. A column that the dump lacks is empty.
using Cells = std::array<std::string_view, field_count>;

// Turns the rows of one dump into jobs. Usage follows `sreport`: every allocation counts, whatever its state, and no
// step does. Steps only say what their job really used.
class RowReader {
 public:
  // Refuses a dump that lacks a column which it must have.
  RowReader(Reading& reading, std::bitset<field_count> columns);

  // Nothing for a step, or a row that is not wanted.
  std::optional<ObservedJob> read(const Cells& cells);
  // Whether a line with too few fields lies where no row can: between a job and its steps, or out of sacct's order.
  bool is_out_of_place(std::string_view submit_cell);

  // After the last row.
  void finish();

 private:
  bool has(Field field) const { return columns_[field]; }
  bool has_elapsed() const { return has(elapsed) || has(elapsed_raw); }
  std::string_view cell(Field field) const { return (*cells_)[field]; }
  void note_loss(std::string_view loss);
  void check_columns();
  bool is_step();
  bool is_wanted();
  Step step_of_row(std::string_view name);
  void add_step();
  void begin_steps();
  void add_measured(ObservedJob& job);
  bool has_memory() const { return has(usage_in_total) || has(max_rss) || has(average_rss); }
  bool has_use() const { return has(total_cpu) || has_memory(); }
  std::optional<Instant> time(Field field, std::string_view name);
  std::optional<Duration> length(Field spelled, Field raw, Duration raw_unit) const;
  const Resources& tres(Field field, bool exact);
  Resources amounts(bool ran);
  void add_amounts(ObservedJob& job);
  void add_details(ObservedJob& job, const std::string& state_word);
  Duration suspension_of(const ObservedJob& job);
  void finish_run(ObservedJob& job, bool is_live);

  Reading& reading_;
  std::bitset<field_count> columns_;
  TimeParser times_;
  const Cells* cells_ = nullptr;
  std::string cluster_;
  std::string last_job_;
  std::string id_with_steps_;  // of the last job, as its steps begin; empty if that was not wanted
  StepFold steps_;
  bool awaits_steps_ = false;
  Instant last_submit_;  // `never` once the rows are out of order
  std::string id_in_hand_;
  std::string cpu_time_in_hand_;
  std::array<absl::flat_hash_map<std::string, Resources>, 2> parsed_tres_;  // most jobs repeat another's
  bool saw_requeue_ = false;
  bool saw_partition_ = false;
  bool saw_job_ = false;
  bool saw_step_ = false;
  bool saw_other_cluster_ = false;
  bool noted_requests_ = false;
};

}  // namespace fairledger::sacct
