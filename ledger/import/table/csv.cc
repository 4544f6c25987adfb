// A table with a row for each job.
#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "allocator/resource_names.h"
#include "allocator/resource_text.h"
#include "allocator/text.h"
#include "ledger/import/input/readers.h"
#include "ledger/import/input/sacct_values.h"
#include "ledger/import/table/table.h"

namespace fairledger {
namespace csv {
namespace {

enum Field : std::uint8_t {
  job_id,
  user,
  role,
  framework,
  agent,
  tasks,
  cluster,
  partition,
  qos,
  state,
  nodes,
  node_list,
  reservation,
  job_name,
  reason,
  priority,
  gpu_type,
  billing,
  wckey,
  exit_code,
  submit,
  start,
  end,
  cpus,
  mem,
  gpus,
  disk,
  cpu_seconds,  // these four as `measures`
  mem_peak,
  gpu_utilization,
  gpu_mem_peak,
  field_count
};
constexpr std::array<std::string_view, field_count> field_names{
    "job",         "user",      "role",   "framework", "agent",    "tasks",
    "cluster",     "partition", "qos",    "state",     "nodes",    "node_list",
    "reservation", "name",      "reason", "priority",  "gpu_type", "billing",
    "wckey",       "exit_code", "submit", "start",     "end",      "cpus",
    "mem",         "gpus",      "disk",   "cpu_s",     "mem_peak", "gpu_utilization",
    "gpu_mem_peak"};

Field field_named(std::string_view flag, std::string_view name) {
  const auto* const found = std::ranges::find(field_names, Table::column_key(name), Table::column_key);
  if (found == field_names.end()) {
    refuse("{}: {} is not one of {}", flag, quote(name), fmt::join(field_names, ", "));
  }
  return static_cast<Field>(found - field_names.begin());
}

// What the file calls each field.
std::array<std::string, field_count> column_names(const ReadOptions& options) {
  std::array<std::string, field_count> names;
  std::ranges::copy(field_names, names.begin());
  for (const auto& [ours, theirs] : options.columns) {
    names.at(field_named("--column", ours)) = theirs;
  }
  return names;
}

Table::IsHeader header_test(const ReadOptions& options) {
  return [wanted = column_names(options)](const std::vector<std::string>& names) {
    const auto is_there = [&](const std::string& name) {
      return std::ranges::count(names, Table::column_key(name)) != 0;
    };
    // Other tables have columns such as name and state too, so those do not count.
    return std::count_if(wanted.begin(), wanted.begin() + cluster, is_there) +
               std::count_if(wanted.begin() + submit, wanted.begin() + cpu_seconds, is_there) >=
           3;
  };
}

class Reader {
 public:
  explicit Reader(Reading& reading)
      : reading_(reading),
        table_(reading.options.header.empty() ? Table(reading.input, header_test(reading.options))
                                              : Table(reading.input, reading.options.header)),
        times_(reading.options.zone.value_or(Zone())) {
    const std::array<std::string, field_count> names = column_names(reading.options);
    for (std::size_t field = 0; field < field_count; ++field) {
      columns_.at(field) = table_.find({names.at(field)});
    }
    within(reading.input.place(), [&] { check_columns(names); });
    for (const auto& [name, factor] : reading.options.scales) {
      const Field field = field_named("--scale", name);
      const std::optional<Int128> scale = parse_decimal(factor, scale_decimals);
      if (field < submit || !scale || *scale <= 0 || *scale > largest_scaled) {
        refuse("--scale {}={}: expected a time or a resource, and a factor above 0", name, quote(factor));
      }
      scales_.at(field) = scale;
    }
  }

  void read() {
    while ((row_ = table_.next_row()) != nullptr) {
      reading_.row([&] { return read_job(); });
    }
    reading_.finish_table_times(times_);
  }

 private:
  static constexpr int scale_decimals = 15;
  static constexpr int cell_decimals = 6;
  static constexpr Int128 largest_scaled = Int128{1} << 90U;

  void check_columns(const std::array<std::string, field_count>& names) const {
    for (std::size_t field = 0; field < field_count; ++field) {
      const bool required =
          field == job_id || field == start || field == end || names.at(field) != field_names.at(field);
      if (required && !columns_.at(field)) {
        refuse("there is no column {}; name the file's own with --column {}=NAME", quote(names.at(field)),
               field_names.at(field));
      }
    }
    if (std::none_of(columns_.begin() + cpus, columns_.begin() + cpu_seconds,
                     [](const auto& column) { return column.has_value(); })) {
      refuse("there is no column cpus, mem or gpus; name the file's own with --column cpus=NAME");
    }
    std::vector<std::string_view> missing;
    for (const Field field : {user, role, submit, cpus, mem, gpus}) {
      if (!columns_.at(field)) {
        missing.push_back(field_names.at(field));
      }
    }
    if (!missing.empty()) {
      reading_.findings.note(
          general_note("missing_columns", "The CSV has no column for {}.", fmt::join(missing, ", ")));
    }
  }

  std::string_view cell(Field field) const {
    const std::optional<std::size_t>& column = columns_[field];
    return column ? (*row_)[*column] : std::string_view();
  }

  // The cell's number times its --scale, as text.
  std::string scaled(Field field) const {
    std::string number = plain_number(cell(field), table_.separator());
    const std::optional<Int128>& scale = scales_[field];
    if (!scale) {
      return number;
    }
    Int128 product = 0;
    const std::optional<Int128> value = parse_decimal(number, cell_decimals);
    if (!value || __builtin_mul_overflow(*value, *scale, &product)) {
      refuse("{} is not a number that --scale can multiply", quote(cell(field)));
    }
    return format_decimal(product, cell_decimals + scale_decimals);
  }

  std::optional<Instant> time(Field field) {
    if (cell(field).empty()) {
      return std::nullopt;
    }
    return within(field_names[field],
                  [&] { return scales_[field] ? times_.parse(scaled(field)) : times_.parse(cell(field)); });
  }

  TaskCount task_count() const {
    const std::optional<Int128> count =
        cell(tasks).empty() ? 1000 : parse_decimal(plain_number(cell(tasks), table_.separator()), 3);
    if (!count || *count % 1000 != 0 || *count < 1000 || *count / 1000 > max_tasks_of_a_job) {
      refuse("tasks is {}, and not a whole number from 1 to {}", quote(cell(tasks)), max_tasks_of_a_job);
    }
    return static_cast<TaskCount>(*count / 1000);
  }

  template <class Name>
  Name optional_name(Field field) const {
    return cell(field).empty() ? Name() : imported<Name>(field_names[field], cell(field));
  }

  // These columns are optional, and other programs mean other things by them. So a cell that is no number is noted.
  std::optional<Amount> optional_number(Field field) {
    const std::optional<Int128> thousandths =
        cell(field).empty() ? std::nullopt : parse_decimal(plain_number(cell(field), table_.separator()), 3);
    if (thousandths && *thousandths >= 0 && *thousandths <= Amount::units(UINT32_MAX).thousandths()) {
      return Amount::thousandths(static_cast<std::int64_t>(*thousandths));
    }
    if (!cell(field).empty()) {
      reading_.count("cell_left_out", fmt::format("Rows whose {} is no number from 0 to {}, and is left out",
                                                  field_names[field], UINT32_MAX));
    }
    return std::nullopt;
  }

  Amount measured_in(Field field) const {
    const Measure& measure = measures.at(field - cpu_seconds);
    const std::string_view text = cell(field);
    if (field == cpu_seconds && text.find(':') != std::string_view::npos) {
      return Amount::thousandths(sacct::parse_cpu_time(text) / std::chrono::milliseconds(1));
    }
    if (field == mem_peak || field == gpu_mem_peak) {
      return parse_amount(Kind::mem(), scaled(field));
    }
    if (field == gpu_utilization && text.ends_with('%')) {
      const Measure in_percent{.key = measure.key, .most = Amount::units(100)};
      return Fraction{1, 100}.rounded_down(
          parse_measure(in_percent, plain_number(trim(text.substr(0, text.size() - 1)), table_.separator())));
    }
    return parse_measure(measure, scaled(field));
  }

  MeasuredUse measured() const {
    MeasuredUse use;
    for (const Field field : {cpu_seconds, mem_peak, gpu_utilization, gpu_mem_peak}) {
      if (!sacct::is_blank(cell(field)) && lowercase(cell(field)) != "nan") {
        use.*measures.at(field - cpu_seconds).member = within(field_names[field], [&] { return measured_in(field); });
      }
    }
    return use.rounded();
  }

  // "3" is sacct's "3:0".
  Name exit_code_of_row() {
    if (sacct::is_exit_code(cell(exit_code))) {
      return Name(cell(exit_code));
    }
    const std::optional<Amount> number = optional_number(exit_code);
    return number ? Name(fmt::format("{}:0", *number / Amount::units(1))) : Name();
  }

  JobDetails details_of(const Resources& resources) {
    JobDetails details{.cluster = optional_name<Name>(cluster),
                       .partition = optional_name<Name>(partition),
                       .qos = optional_name<Name>(qos),
                       .state = Name(uppercase(optional_name<Name>(state).text())),
                       .nodes = optional_name<Name>(node_list),
                       .reservation = optional_name<Name>(reservation),
                       .name = Name(cell(job_name).substr(0, max_name_bytes)),
                       .reason = Name(cell(reason).substr(0, max_name_bytes)),
                       .wckey = optional_name<Name>(wckey),
                       .exit_code = exit_code_of_row(),
                       .measured = measured()};
    if (const std::optional<Amount> number = optional_number(priority)) {
      details.priority = *number / Amount::units(1);
    }
    details.other.add(billing_kind(), optional_number(billing).value_or(Amount()));
    details.other.add(nodes_kind(), optional_number(nodes).value_or(Amount()));
    if (!cell(gpu_type).empty()) {
      std::string type = lowercase(optional_name<Name>(gpu_type).text());
      std::ranges::replace_if(
          type, [](char c) { return std::string_view("(){}[]:;,= ").find(c) != std::string_view::npos; }, '-');
      details.other.add(Kind("gpus/" + type), resources[Kind::gpus()]);
    }
    return details;
  }

  std::optional<ObservedJob> read_job() {
    table_.check_width(*row_);
    if (const std::string& chosen = reading_.options.cluster;
        !chosen.empty() && !cell(cluster).empty() && cell(cluster) != chosen) {
      reading_.count("other_clusters", "Rows of other clusters, which were left out");
      return std::nullopt;
    }
    const std::optional<Instant> submitted = time(submit);
    const std::optional<Instant> started = time(start);
    const std::optional<Instant> ended = time(end);
    if (!submitted && !started) {
      return reading_.leave_out();
    }
    if (submitted && started && *started < *submitted) {
      refuse("start is before submit");
    }
    Resources of_one;
    for (const Field field : {cpus, mem, gpus, disk}) {
      if (!cell(field).empty()) {
        const Kind kind(field_names[field]);
        of_one.add(kind, parse_amount(kind, scaled(field)));
      } else if (columns_[field] && started) {
        reading_.count(
            "missing_amounts",
            fmt::format("Jobs that ran, and whose cell for {} is empty, which counts as none", field_names[field]));
      }
    }
    const TaskCount count = task_count();
    return ObservedJob{.job = imported<JobId>("job", cell(job_id)),
                       .user = Reading::user(cell(user)),
                       .role = Reading::role(cell(role)),
                       .framework = optional_name<FrameworkId>(framework),
                       .agent = optional_name<AgentId>(agent),
                       .submit = submitted.value_or(started.value_or(Instant())),
                       .start = started,
                       .end = ended,
                       .resources = of_one * count,
                       .tasks = count,
                       .wait_known = submitted.has_value(),
                       .details = details_of(of_one * count)};
  }

  Reading& reading_;
  Table table_;
  TimeParser times_;
  std::array<std::optional<std::size_t>, field_count> columns_;
  std::array<std::optional<Int128>, field_count> scales_;
  const Table::Fields* row_ = nullptr;
};

}  // namespace
}  // namespace csv

bool looks_like_csv(std::string_view start, const ReadOptions& options) {
  return !options.header.empty() || Table::has_header(start, csv::header_test(options));
}

void read_csv(Reading& reading) { csv::Reader(reading).read(); }

}  // namespace fairledger
