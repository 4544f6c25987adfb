#include "daemon/render/reports/recurring_jobs.h"

#include <fmt/format.h>
#include <algorithm>
#include <span>
#include "allocator/resource_text.h"
#include "daemon/render/formats/words.h"
#include "ledger/text/amount_text.h"
#include "ledger/text/time_text.h"

namespace fairledger::render {
namespace {

std::string size_text(const RecurringJob::Size& size) {
  const auto number = [](Amount amount, std::int64_t unit) {
    return format_number(amount.thousandths(), Int128{1000} * unit, 1);
  };
  std::vector<std::string> parts;
  if (size.time) {
    parts.push_back(format_duration(*size.time));
  }
  for (const auto& [amount, unit] : {std::pair(size.cpus, "CPU"), {size.gpus, "GPU"}}) {
    if (amount) {
      parts.push_back(fmt::format("{} {}{}", number(*amount, 1), unit, number(*amount, 1) == "1" ? "" : "s"));
    }
  }
  if (size.mem) {
    parts.push_back(*size.mem < Amount::units(1024) ? format_number(size.mem->thousandths(), 1000) + " MB"
                                                    : number(*size.mem, 1024) + " GB");
  }
  return fmt::to_string(fmt::join(parts, ", "));
}

std::string options_text(const RecurringJob& kind) {
  if (kind.runs < RecurringJob::fewest_runs) {
    return "too few whole runs to say";
  }
  std::string text = fmt::to_string(fmt::join(kind.sbatch_options(), " "));
  for (const auto& [count, known, lack] : {std::tuple(kind.timed_out, kind.enough.time.has_value(), "time"),
                                           {kind.out_of_memory, kind.enough.mem.has_value(), "memory"}}) {
    if (count > 0 && !known) {
      text += fmt::format("{}more {}: {} ran out of it", text.empty() ? "" : "; ", lack, format_number(count));
    }
  }
  return text.empty() ? "as it is" : text;
}

void write_size(JsonWriter& json, const RecurringJob::Size& size) {
  json.begin_object().key("time_s").raw(size.time ? format_seconds(*size.time) : "null");
  for (const auto& [key, amount] : {std::pair("cpus", size.cpus), {"mem_per_node", size.mem}, {"gpus", size.gpus}}) {
    json.key(key).raw(amount ? to_text(*amount) : "null");
  }
  json.end_object();
}

}  // namespace

void write_recurring_table(const View& view, const std::vector<RecurringJob>& kinds) {
  constexpr std::size_t most_shown = 20;
  Table table(view, {});
  table.text_column("name").number_column("jobs").text_column("each asked for").has_mixed_units();
  table.text_column("half used at most").has_mixed_units().text_column("enough for 95%").has_mixed_units();
  for (const RecurringJob& kind : std::span(kinds).first(std::min(kinds.size(), most_shown))) {
    const std::string where =
        fmt::format("{}{}", kind.nodes == 1 ? "" : fmt::format(" on each of {} nodes", kind.nodes),
                    kind.partition.empty() ? "" : fmt::format(", in {}", kind.partition.text()));
    table << (kind.name.empty() ? "(none)" : kind.name.text()) << kind.jobs << size_text(kind.asked) + where
          << size_text(kind.median) << options_text(kind);
  }
  if (kinds.size() > most_shown) {
    std::uint64_t jobs = 0;
    std::ranges::for_each(std::span(kinds).subspan(most_shown), [&](const RecurringJob& kind) { jobs += kind.jobs; });
    table.closing_row() << counted(kinds.size() - most_shown, "other kind") << jobs << ""
                        << ""
                        << "";
  }
  table.finish();
}

void write_recurring_jobs(JsonResult& result, const std::vector<RecurringJob>& kinds) {
  result.objects("kinds", kinds, [](JsonWriter& json, const RecurringJob& kind) {
    json.key("name")
        .text_or_null(kind.name.text())
        .key("partition")
        .text_or_null(kind.partition.text())
        .key("nodes")
        .number(kind.nodes);
    json.key("jobs")
        .number(kind.jobs)
        .key("timed_out")
        .number(kind.timed_out)
        .key("out_of_memory")
        .number(kind.out_of_memory);
    for (const auto& [key, size] :
         {std::pair("asked", &kind.asked), {"median", &kind.median}, {"most", &kind.most}, {"enough", &kind.enough}}) {
      write_size(json.key(key), *size);
    }
    json.key("sbatch").text(fmt::to_string(fmt::join(kind.sbatch_options(), " ")));
  });
}

}  // namespace fairledger::render
