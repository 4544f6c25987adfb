#include "daemon/render/outcome.h"

#include <array>
#include <cmath>
#include <set>

#include "ledger/amount_text.h"

namespace fairledger::render {
namespace {

struct TimeFigure {
  const char* key;
  const char* label;
};
constexpr std::array<TimeFigure, 4> time_figures{{{"wait_mean_s", "mean wait"},
                                                  {"wait_p95_s", "95% wait at most"},
                                                  {"wait_max_s", "longest wait"},
                                                  {"turnaround_mean_s", "mean turnaround"}}};

std::array<std::optional<Duration>, time_figures.size()> times_of(const Outcome& outcome) {
  if (!outcome.waits) {
    return {std::nullopt, std::nullopt, std::nullopt, outcome.turnaround_mean};
  }
  return {outcome.waits->mean, outcome.waits->p95, outcome.waits->max, outcome.turnaround_mean};
}

std::optional<double> utilization(const Outcome& outcome, const Kind& name) {
  const double available = outcome.available[name].hours();
  return available > 0 ? std::optional(outcome.used[name].hours() / available) : std::nullopt;
}

std::string fraction_text(double part) { return format_decimal(static_cast<Int128>(std::round(part * 1e9)), 9); }

std::vector<Kind> names_in(const std::vector<const Outcome*>& outcomes) {
  std::set<Kind> names;
  for (const Outcome* outcome : outcomes) {
    for (const ResourceTime* totals : {&outcome->used, &outcome->shortfall}) {
      for (const auto& [name, total] : *totals) {
        names.insert(name);
      }
    }
  }
  return {names.begin(), names.end()};
}

}  // namespace

void write_outcome(JsonWriter& json, const Outcome& outcome) {
  json.begin_object()
      .key("jobs")
      .number(outcome.jobs)
      .key("started")
      .number(outcome.started)
      .key("finished")
      .number(outcome.finished);
  for (std::size_t i = 0; i < time_figures.size(); ++i) {
    const std::optional<Duration> time = times_of(outcome).at(i);
    json.key(time_figures.at(i).key).raw(time ? format_seconds(*time) : "null");
  }
  write_seconds(json.key("used"), outcome.used);
  json.key("utilization").begin_object();
  for (const auto& [name, total] : outcome.available) {
    json.key(name.text()).raw(fraction_text(utilization(outcome, name).value_or(0)));
  }
  write_seconds(json.end_object().key("shortfall"), outcome.shortfall);
  json.end_object();
}

void write_outcomes(const View& view, const std::vector<std::pair<std::string, const Outcome*>>& columns) {
  Table table(view, {});
  table.text_column("");
  std::vector<const Outcome*> outcomes;
  for (const auto& [heading, outcome] : columns) {
    table.number_column(heading);
    outcomes.push_back(outcome);
  }
  const auto add_row = [&](std::string_view label, const auto& cell_of) {
    table << label;
    for (const Outcome* outcome : outcomes) {
      table << cell_of(*outcome);
    }
  };
  add_row("jobs finished", [](const Outcome& outcome) {
    return format_number(outcome.finished) + " of " + format_number(outcome.jobs);
  });
  for (std::size_t i = 0; i < time_figures.size(); ++i) {
    add_row(time_figures.at(i).label, [i](const Outcome& outcome) { return duration_cell(times_of(outcome).at(i)); });
  }
  for (const Kind& name : names_in(outcomes)) {
    add_row(hours_unit(name) + " used", [&](const Outcome& outcome) {
      const std::optional<double> part = utilization(outcome, name);
      Cell cell = hours_cell(name, outcome.used);
      cell.text += part ? " (" + format_percent(*part) + ")" : "";
      return cell;
    });
  }
  const Kind main = main_resource(outcomes.front()->used);
  add_row(hours_unit(main) + " short of fair shares",
          [&](const Outcome& outcome) { return hours_cell(main, outcome.shortfall); });
  table.finish();
}

OutcomeColumns::OutcomeColumns(const std::vector<const Outcome*>& outcomes) : names_(names_in(outcomes)) {}

void OutcomeColumns::add_headings(Table& table) const {
  table.number_column("jobs").number_column("started").number_column("finished");
  for (const TimeFigure& figure : time_figures) {
    table.number_column(figure.key);
  }
  for (const Kind& name : names_) {
    table.number_column(fmt::format("used_{}_s", name.text()))
        .number_column(fmt::format("utilization_{}", name.text()));
    table.number_column(fmt::format("shortfall_{}_s", name.text()));
  }
}

void OutcomeColumns::add_cells(Table& table, const Outcome& outcome) const {
  table << outcome.jobs << outcome.started << outcome.finished;
  for (const std::optional<Duration>& time : times_of(outcome)) {
    table << duration_cell(time);
  }
  for (const Kind& name : names_) {
    const std::optional<double> part = utilization(outcome, name);
    table << to_text(outcome.used[name]) << (part ? fraction_text(*part) : "") << to_text(outcome.shortfall[name]);
  }
}

Cell wait_cell(const Outcome& outcome, Duration Outcome::Waits::*figure) {
  return duration_cell(outcome.waits ? std::optional(*outcome.waits.*figure) : std::nullopt);
}

std::vector<Kind> main_resource_first(const ResourceTime& used) {
  std::vector<Kind> names{main_resource(used)};
  for (const auto& [name, total] : used) {
    if (name != names.front()) {
      names.push_back(name);
    }
  }
  return names;
}

Kind main_resource(const ResourceTime& used) {
  return used.empty() || used[Kind::cpus()].count != 0 ? Kind::cpus() : used.begin()->name;
}

}  // namespace fairledger::render
