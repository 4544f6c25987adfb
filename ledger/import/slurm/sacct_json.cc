// `sacct --json`, from 21.08 on. Each job is spelt as the table's cells, and read as those are.
// 23.02 wrapped many numbers as {"set", "infinite", "number"}, and 23.11 made the state a list.
#include <fmt/format.h>
#include <simdjson.h>

#include <bitset>

#include "allocator/decimal.h"
#include "ledger/import/input/readers.h"
#include "ledger/import/slurm/sacct_row.h"

namespace fairledger {
namespace sacct {
namespace {

using Value = simdjson::simdjson_result<simdjson::dom::element>;

// Nothing for Slurm's marks for "not set" and "infinite", which are the largest numbers of 32 or 64 bits.
std::optional<std::int64_t> number_in(Value value, bool has_64_bits = false) {
  if (value.is_object()) {
    bool is_set = true;
    bool is_infinite = false;
    std::ignore = value["set"].get(is_set);
    std::ignore = value["infinite"].get(is_infinite);
    return is_set && !is_infinite ? number_in(value["number"], has_64_bits) : std::nullopt;
  }
  std::int64_t number = 0;
  if (value.get(number) != simdjson::SUCCESS || number < 0 || (!has_64_bits && number >= UINT32_MAX - 1)) {
    return std::nullopt;
  }
  return number;
}

std::string number_text(const Value& value) {
  const std::optional<std::int64_t> number = number_in(value);
  return number ? std::to_string(*number) : "";
}

std::string text_in(Value value) {
  std::string_view text;
  return value.get(text) == simdjson::SUCCESS ? std::string(text) : "";
}

std::string time_in(const Value& value) { return number_in(value).value_or(0) == 0 ? "Unknown" : number_text(value); }

std::string tres_in(Value list) {
  std::vector<std::string> entries;
  simdjson::dom::array items;
  if (list.get(items) != simdjson::SUCCESS) {
    return "";
  }
  for (const simdjson::dom::element item : items) {
    const std::string name = text_in(item["name"]);
    if (const std::optional<std::int64_t> count = number_in(item["count"], /*has_64_bits=*/true)) {
      entries.push_back(fmt::format("{}{}{}={}", text_in(item["type"]), name.empty() ? "" : "/", name, *count));
    }
  }
  return fmt::to_string(fmt::join(entries, ","));
}

// Flags follow the state itself. A run that was requeued is PENDING with that flag, and has its end.
std::string state_in(Value current) {
  simdjson::dom::array words;
  if (current.get(words) != simdjson::SUCCESS) {
    return text_in(current);
  }
  for (const simdjson::dom::element word : words) {
    if (const std::string text = text_in(Value(simdjson::dom::element(word)));
        text == "REQUEUED" || text == "RESIZING" || text == "REVOKED") {
      return text;
    }
  }
  return text_in(words.at(0));
}

// The database keeps the waiting tasks as a mask in hex, with task 0 in its last bit.
std::string task_list(const std::string& text) {
  if (!text.starts_with("0x")) {
    return text;
  }
  std::vector<std::size_t> tasks;
  for (std::size_t digit = 0; digit + 2 < text.size(); ++digit) {
    const std::size_t bits =
        std::string_view("0123456789abcdef").find(static_cast<char>(text[text.size() - 1 - digit] | ' '));
    for (std::size_t bit = 0; bit < 4 && bits != std::string_view::npos; ++bit) {
      if ((bits >> bit & 1U) != 0) {
        tasks.push_back(4 * digit + bit);
      }
    }
  }
  std::vector<std::string> ranges;
  for (std::size_t first = 0, last = 0; first < tasks.size(); first = ++last) {
    while (last + 1 < tasks.size() && tasks[last + 1] == tasks[last] + 1) {
      ++last;
    }
    ranges.push_back(first == last ? std::to_string(tasks[first]) : fmt::format("{}-{}", tasks[first], tasks[last]));
  }
  return fmt::to_string(fmt::join(ranges, ","));
}

std::string shown_id_of(Value job) {
  Value array = job["array"];
  if (const std::int64_t id = number_in(array["job_id"]).value_or(0); id != 0) {
    const std::string waiting = task_list(text_in(array["task"]));
    const std::int64_t at_once = number_in(array.at_pointer("/limits/max/running/tasks")).value_or(0);
    if (!waiting.empty()) {
      const bool adds_throttle = at_once > 0 && waiting.find('%') == std::string::npos;
      return fmt::format("{}_[{}{}]", id, waiting, adds_throttle ? fmt::format("%{}", at_once) : "");
    }
    if (const std::optional<std::int64_t> task = number_in(array["task_id"])) {
      return fmt::format("{}_{}", id, *task);
    }
  }
  if (const std::int64_t id = number_in(job["het"]["job_id"]).value_or(0); id != 0) {
    return fmt::format("{}+{}", id, number_in(job["het"]["job_offset"]).value_or(0));
  }
  return number_text(job["job_id"]);
}

using Texts = std::array<std::string, field_count>;

std::string cpu_time_in(Value time) {
  const std::int64_t micros = number_in(time["total"]["microseconds"]).value_or(0);
  const std::int64_t seconds = number_in(time["total"]["seconds"], /*has_64_bits=*/true).value_or(0);
  const std::int64_t all = std::min<std::int64_t>(seconds, INT64_MAX / 2) + micros / 1'000'000;
  return fmt::format("{}-{}:{}:{}.{:06}", all / 86400, all / 3600 % 24, all / 60 % 60, all % 60, micros % 1'000'000);
}

// Before 23.02 the signal's number had another key.
std::string exit_code_in(Value code) {
  const std::optional<std::int64_t> signal = number_in(code["signal"]["id"]);
  return code.is_object() ? fmt::format("{}:{}", number_in(code["return_code"]).value_or(0),
                                        signal.value_or(number_in(code["signal"]["signal_id"]).value_or(0)))
                          : "";
}

// Its id is "6.batch", or before 23.11 an object. What it used is under "requested", where `cpu` is in milliseconds.
Texts cells_of_step(Value step, const std::string& shown_id) {
  Value id = step["step"]["id"];
  const std::string name = id.is_object() ? text_in(id["step_id"]) + number_text(id["step_id"]) : text_in(id);
  Texts cells;
  cells[job_id] = fmt::format("{}.{}", shown_id, name.empty() ? "unknown" : name.substr(name.find('.') + 1));
  cells[start] = time_in(step["time"]["start"]);
  cells[end] = time_in(step["time"]["end"]);
  cells[total_cpu] = cpu_time_in(step["time"]);
  const std::string usage = tres_in(step["tres"]["requested"]["total"]);
  for (const std::string_view entry : split(usage, ",")) {
    const bool is_cpu = entry.starts_with("cpu=");
    const std::int64_t seconds =
        is_cpu ? static_cast<std::int64_t>(parse_decimal(entry.substr(4), 0).value_or(0) / 1000) : 0;
    cells[usage_in_total] +=
        is_cpu ? fmt::format("cpu={}-0:0:{},", seconds / 86400, seconds % 86400) : fmt::format("{},", entry);
  }
  return cells;
}

Texts cells_of(Value job, Reading& reading) {
  Value time = job["time"];
  if (number_text(job["job_id"]).empty() || !time.is_object() || !job["tres"].is_object()) {
    refuse("it lacks job_id, time or tres");
  }
  Texts cells;
  for (const auto& [field, key] : {std::pair(cluster, "cluster"),
                                   {user, "user"},
                                   {account, "account"},
                                   {partition, "partition"},
                                   {qos, "qos"},
                                   {node_list, "nodes"},
                                   {job_name, "name"},
                                   {constraints, "constraints"},
                                   {submit_line, "submit_line"}}) {
    cells[field] = text_in(job[key]);
  }
  for (const auto& [field, key] :
       {std::pair(submit, "submission"), {eligible, "eligible"}, {start, "start"}, {end, "end"}}) {
    cells[field] = time_in(time[key]);
  }
  if (cells[user].empty()) {  // where the machine that made the dump does not know the uid
    cells[user] = text_in(job["association"]["user"]);
  }
  cells[job_id] = shown_id_of(job);
  cells[raw_id] = number_text(job["job_id"]);
  cells[state] = state_in(job["state"]["current"]);
  cells[reason] = text_in(job["state"]["reason"]);
  cells[reservation] = text_in(job["reservation"]["name"]);
  cells[wckey] = text_in(job["wckey"]["wckey"]);
  cells[exit_code] = exit_code_in(job["exit_code"]);
  cells[total_cpu] = cpu_time_in(time);
  cells[priority] = number_text(job["priority"]);
  cells[allocated_tres] = tres_in(job["tres"]["allocated"]);
  cells[requested_tres] = tres_in(job["tres"]["requested"]);
  cells[time_limit_raw] = number_text(time["limit"]);
  cells[elapsed_raw] = number_text(time["elapsed"]);
  const std::int64_t lent = number_in(time["suspended"]).value_or(0);
  cells[suspended] = fmt::format("{}-{}:{}:{}", lent / 86400, lent / 3600 % 24, lent / 60 % 60, lent % 60);
  // Some versions print a wrong start, while the time that elapsed is right.
  const std::int64_t started = number_in(time["start"]).value_or(0);
  const std::int64_t ended = number_in(time["end"]).value_or(0);
  const std::optional<std::int64_t> ran = number_in(time["elapsed"]);
  if (ended > 0 && ran.value_or(0) > 0 && started != ended - *ran - lent && !cells[allocated_tres].empty()) {
    cells[start] = std::to_string(ended - *ran - lent);
    reading.count(
        "guessed_times",
        "Jobs in sacct's JSON whose start is taken from their end and the time that elapsed, since the three disagree");
  }
  return cells;
}

void check_no_errors(Value document) {
  if (Value first = document["errors"].at(0); first.error() == simdjson::SUCCESS) {
    refuse("sacct reported an error, so jobs may be missing: {}", quote(simdjson::minify(first.value_unsafe())));
  }
}

}  // namespace
}  // namespace sacct

bool looks_like_sacct_json(std::string_view start) {
  const auto mentions = [&](std::string_view word) { return start.find(word) != std::string_view::npos; };
  const bool names_slurm = mentions("\"meta\"") && (mentions("\"Slurm\"") || mentions("\"slurm\""));
  // squeue's JSON has "jobs" too, and says "job_state".
  return start.starts_with('{') && mentions("\"jobs\"") && !mentions("\"job_state\"") &&
         (names_slurm || mentions("\"allocation_nodes\""));
}

void read_sacct_json(Reading& reading) {
  const std::string_view text = reading.input.rest();
  simdjson::dom::parser parser;
  sacct::Value document = parser.parse(text.data(), text.size());
  simdjson::dom::array jobs;
  if (const simdjson::error_code error = document["jobs"].get(jobs)) {
    refuse("{}: this is not the whole of one `sacct --json`: {}", reading.input.path(), simdjson::error_message(error));
  }
  within(reading.input.path(), [&] { sacct::check_no_errors(document); });
  std::bitset<sacct::field_count> present;
  present.set().reset(sacct::elapsed).reset(sacct::time_limit);
  sacct::RowReader reader(reading, present);
  const auto read_texts = [&](const sacct::Texts& texts) {
    sacct::Cells cells;
    std::ranges::copy(texts, cells.begin());
    return reader.read(cells);
  };
  std::size_t number = 0;
  for (simdjson::dom::element job : jobs) {
    ++number;
    reading.row([&] {
      try {
        std::optional<ObservedJob> read =
            read_texts(sacct::cells_of(sacct::Value(simdjson::dom::element(job)), reading));
        if (read) {
          Reading::check(*read);
        }
        return read;
      } catch (const BadFile&) {
        throw;
      } catch (const Error& error) {
        throw error.at(fmt::format("entry {} of \"jobs\"", number));
      }
    });
    if (simdjson::dom::array steps; job["steps"].get(steps) == simdjson::SUCCESS) {
      const std::string id = sacct::shown_id_of(sacct::Value(simdjson::dom::element(job)));
      for (simdjson::dom::element step : steps) {
        reading.row([&] { return read_texts(sacct::cells_of_step(sacct::Value(simdjson::dom::element(step)), id)); });
      }
    }
  }
  reader.finish();
}

}  // namespace fairledger
