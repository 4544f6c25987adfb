#include "allocator/resource_names.h"
#include "allocator/resource_text.h"
#include "daemon/render/formats/table.h"
#include "daemon/render/formats/words.h"
#include "daemon/render/reports.h"
#include "daemon/render/reports/usage_rows.h"
#include "ledger/text/amount_text.h"
#include "ledger/text/time_text.h"

namespace fairledger::render {
namespace {

using Listed = JobList::Row;

std::array<std::pair<std::string_view, std::string_view>, 10> texts_of_job(const ObservedJob& job) {
  const JobDetails& details = job.details;
  const std::string_view id = job.from_kubernetes && !details.name.empty()
                                  ? details.name.text()
                                  : (job.alias.empty() ? job.job : job.alias).text();
  return {{{"job", id},
           {"id", job.job.text()},
           {"name", details.name.text()},
           {"user", job.user.text()},
           {"role", job.role.text()},
           {"partition", details.partition.text()},
           {"qos", details.qos.text()},
           {"state", details.state.text()},
           {"wckey", details.wckey.text()},
           {"nodes", details.nodes.empty() ? job.agent.text() : details.nodes.text()}}};
}

std::array<std::pair<std::string_view, std::optional<Instant>>, 4> times_of_job(const ObservedJob& job) {
  const auto if_known = [](bool is_known, Instant time) { return is_known ? std::optional(time) : std::nullopt; };
  return {{{"submit", if_known(job.wait_known, job.submit)},
           {"eligible", if_known(job.wait_known && !job.held, job.arrival())},
           {"start", job.start},
           {"end", job.end}}};
}

// As exact numbers, or empty.
std::array<std::pair<std::string_view, std::string>, 5> figures_of_job(const Listed& row) {
  const ObservedJob& job = row.job;
  const auto seconds = [](std::optional<Duration> time) { return time ? format_seconds(*time) : ""; };
  const std::vector<std::string_view> exit = split(job.details.exit_code.text(), ":");
  const auto number = [&](std::size_t index) {
    const std::optional<Int128> value = exit.size() == 2 ? parse_decimal(exit[index], 0) : std::nullopt;
    return value ? format_decimal(*value, 0) : "";
  };
  return {
      {{"wait_s", seconds(row.wait())},
       {"run_s", seconds(job.start && job.end ? std::optional(*job.end - *job.start - job.suspended) : std::nullopt)},
       {"time_limit_s", seconds(job.time_limit)},
       {"exit_code", number(0)},
       {"signal", number(1)}}};
}

std::string measure_text(const ObservedJob& job, const Measure& measure) {
  const std::optional<Amount>& value = job.details.measured.*measure.member;
  return value ? to_text(*value) : "";
}

void write_listed_job(JsonWriter& json, const View& view, const Listed& row) {
  const auto or_null = [](const std::string& number) { return number.empty() ? "null" : number; };
  json.begin_object();
  std::ranges::for_each(texts_of_job(row.job),
                        [&](const auto& each) { json.key(each.first).text_or_null(each.second); });
  for (const auto& [key, time] : times_of_job(row.job)) {
    json.key(key).text_or_null(time ? view.zone.rfc3339(*time) : "");
  }
  std::ranges::for_each(figures_of_job(row), [&](const auto& each) { json.key(each.first).raw(or_null(each.second)); });
  json.key("requested").amounts(row.asked()).key("allocated").amounts(row.given()).key("measured").begin_object();
  std::ranges::for_each(
      measures, [&](const Measure& measure) { json.key(measure.key).raw(or_null(measure_text(row.job, measure))); });
  json.end_object();
  if (row.cost) {
    json.key("cost").raw(exact_text(*row.cost));
  }
  json.end_object();
}

// Its columns are those that `import` reads.
void write_jobs_csv(const View& view, const JobList& list, const Progress& progress) {
  const std::array kinds{Kind::cpus(), Kind::mem(), Kind::gpus()};
  const ObservedJob none;
  Table table(view, list.ledger());
  std::ranges::for_each(texts_of_job(none), [&](const auto& each) {
    table.text_column(each.first == "nodes" ? "node_list" : std::string(each.first));
  });
  std::ranges::for_each(times_of_job(none), [&](const auto& each) { table.text_column(std::string(each.first)); });
  std::ranges::for_each(figures_of_job({none}),
                        [&](const auto& each) { table.number_column(std::string(each.first)); });
  for (const Kind& kind : kinds) {
    table.number_column(fmt::format("requested_{}", kind.text())).number_column(std::string(kind.text()));
  }
  table.number_column("nodes").number_column("billing");
  std::ranges::for_each(measures, [&](const Measure& measure) { table.number_column(std::string(measure.key)); });
  if (list.query().usage.rates) {
    table.number_column("cost");
  }
  const auto add_row = [&](const Listed& row) {
    std::ranges::for_each(texts_of_job(row.job), [&](const auto& each) { table << each.second; });
    std::ranges::for_each(times_of_job(row.job),
                          [&](const auto& each) { table << (each.second ? view.zone.rfc3339(*each.second) : ""); });
    std::ranges::for_each(figures_of_job(row), [&](const auto& each) { table << each.second; });
    const Resources asked = row.asked();
    const Resources given = row.given();
    std::ranges::for_each(
        kinds, [&](const Kind& kind) { table << to_text(asked[kind]) << (row.job.start ? to_text(given[kind]) : ""); });
    for (const Kind& kind : {nodes_kind(), billing_kind()}) {
      table << (given[kind].is_zero() ? "" : to_text(given[kind]));
    }
    std::ranges::for_each(measures, [&](const Measure& measure) { table << measure_text(row.job, measure); });
    if (row.cost) {
      table << exact_text(*row.cost);
    }
  };
  list.for_each(add_row, progress);
  table.finish();
}

void write_jobs_table(const View& view, const JobList& list, const Progress& progress) {
  Table table(view, {});
  table.text_column(std::string(view.words.run))
      .text_column("user")
      .key_column("role")
      .text_column("state")
      .text_column("submitted");
  table.number_column("wait").number_column("ran").text_column("size");
  if (list.query().usage.rates) {
    table.number_column("cost");
  }
  const auto add_row = [&](const Listed& row) {
    const ObservedJob& job = row.job;
    table << job.shown_id().text() << job.user.text() << job.role.text() << job.details.state.text()
          << time_cell(view, job.submit) << duration_cell(row.wait())
          << duration_cell(job.start && job.end ? std::optional(*job.end - *job.start - job.suspended) : std::nullopt)
          << describe(job.resources);
    if (row.cost) {
      table << money_cell(*row.cost);
    }
  };
  list.for_each(add_row, progress);
  table.finish();
}

}  // namespace

void show(const View& view, const JobList& list, const Progress& progress) {
  if (view.format == Format::json) {
    JsonResult result(view, list.ledger(), list.notes());
    write_period_and_currency(result, view, list.query().usage, list.period());
    JsonWriter& json = result.key("rows").begin_array();
    list.for_each([&](const Listed& row) { write_listed_job(result.item(), view, row); }, progress);
    json.end_array();
    result.finish();
  } else if (view.format == Format::jsonl) {
    const auto write_line = [&](const Listed& row) {
      std::string line;
      JsonWriter json(line);
      write_listed_job(json, view, row);
      view.write(line + '\n');
    };
    list.for_each(write_line, progress);
    std::ranges::for_each(texts_of(list.notes()), view.aside);
  } else {
    if (view.format == Format::table) {
      write_caveats(view, list.notes(), 0);
    }
    (view.format == Format::csv ? write_jobs_csv : write_jobs_table)(view, list, progress);
    write_footer(view, list.ledger(), list.notes());
  }
}

}  // namespace fairledger::render
