#include "daemon/render/reports/efficiency_figures.h"

#include <functional>
#include "ledger/text/amount_text.h"

namespace fairledger::render {

void write_efficiency(JsonWriter& json, const EfficiencyFigures& figures, bool has_prices) {
  const auto write_part = [&](std::string_view key, const MeasuredTime& time) {
    const std::optional<double> part = time.efficiency();
    json.key(key).raw(part ? fmt::format("{:.6f}", *part) : "null");
  };
  const auto write_each = [&](std::string_view key, const auto& figure_of) {
    json.key(key).begin_object();
    for (const EfficiencyFigures::Part part : EfficiencyFigures::shown) {
      const MeasuredTime& time = figures.of.at(part);
      json.key(EfficiencyFigures::kind_of(part).text())
          .raw(time.efficiency() ? to_text(std::invoke(figure_of, time)) : "null");
    }
    json.end_object();
  };
  json.key("jobs")
      .number(figures.jobs)
      .key("measured_jobs")
      .number(figures.measured_jobs)
      .key("efficiency")
      .begin_object();
  for (const EfficiencyFigures::Part part : EfficiencyFigures::shown) {
    write_part(EfficiencyFigures::kind_of(part).text(), figures.of.at(part));
  }
  write_part("time_limit", figures.time_limit);
  json.end_object();
  write_each("allocated", &MeasuredTime::allocated);
  write_each("idle", &MeasuredTime::idle);
  write_each("own_idle", &MeasuredTime::own_idle);
  write_each("excused_idle", &MeasuredTime::excused);
  if (has_prices) {
    json.key("idle_cost").raw(figures.measured_jobs > 0 ? exact_text(figures.idle_cost) : "null");
    json.key("own_idle_cost").raw(figures.measured_jobs > 0 ? exact_text(figures.own_idle_cost) : "null");
  }
}

void write_idle_table(const View& view, const EfficiencyFigures& figures) {
  constexpr std::array<std::string_view, EfficiencyFigures::shown.size()> excuses{"given without asking",
                                                                                  "blocked nobody", ""};
  Table table(view, {});
  table.text_column("of measured jobs").number_column("allocated").number_column("used").number_column("idle");
  table.number_column("own waste").number_column("the rest").text_column("").all_have_mixed_units();
  for (const EfficiencyFigures::Part part : EfficiencyFigures::shown) {
    const Kind kind = EfficiencyFigures::kind_of(part);
    const auto cell_of = [&](AmountTime time) { return Cell{hours_number(kind, time), to_text(time)}; };
    if (const MeasuredTime& time = figures.of.at(part); time.efficiency()) {
      table << hours_unit(kind) << cell_of(time.allocated) << part_cell(time.efficiency(), /*has_bar=*/true)
            << cell_of(time.idle()) << cell_of(time.own_idle()) << cell_of(time.excused)
            << (time.excused == AmountTime() ? "" : excuses.at(part));
    }
  }
  table.finish();
}

}  // namespace fairledger::render
