#include "daemon/render/reports/outcome.h"

#include <cmath>
#include <set>

#include "daemon/render/formats/links.h"
#include "daemon/render/formats/words.h"
#include "ledger/text/amount_text.h"

namespace fairledger::render {
namespace {

std::optional<double> utilization(const Outcome& outcome, const Kind& name) {
  const double available = outcome.available[name].hours();
  return available > 0 ? std::optional(outcome.busy[name].hours() / available) : std::nullopt;
}

std::vector<Kind> names_in(const std::vector<const Outcome*>& outcomes) {
  std::set<Kind> names;
  for (const Outcome* outcome : outcomes) {
    for (const ResourceTime* totals : {&outcome->used, &outcome->busy, &outcome->lost, &outcome->shortfall}) {
      for (const auto& [name, total] : *totals) {
        names.insert(name);
      }
    }
  }
  return {names.begin(), names.end()};
}

}  // namespace

std::string fraction_text(double part) { return format_decimal(static_cast<Int128>(std::round(part * 1e9)), 9); }

void write_fidelity(JsonWriter& json, const Fidelity& fidelity) {
  json.begin_object().key("verdict").text(to_text(fidelity.verdict));
  json.key("wait_ratio").raw(fidelity.wait_ratio ? fraction_text(*fidelity.wait_ratio) : "null");
  json.key("role_error").raw(fidelity.role_error ? fraction_text(*fidelity.role_error) : "null");
  json.key("well_modelled").raw(fidelity.well_modelled ? fraction_text(*fidelity.well_modelled) : "null");
  json.key("missing").texts(fidelity.missing);
  json.key("summary").text(fidelity.summary).end_object();
}

void write_outcome(JsonWriter& json, const Outcome& outcome) {
  json.begin_object();
  for (const auto& field : outcome_counts) {
    json.key(field.key).number(outcome.*field.member);
  }
  for (const auto& field : outcome_times) {
    const std::optional<Duration>& time = outcome.*field.member;
    json.key(field.key).raw(time ? format_seconds(*time) : "null");
  }
  json.key("slowdown_mean").raw(outcome.slowdown_mean ? format_decimal(*outcome.slowdown_mean, 6) : "null");
  if (outcome.wait_mean_over_runs) {
    json.key("wait_mean_over_runs_s").seconds(*outcome.wait_mean_over_runs);
  }
  if (outcome.delay_mean_over_runs) {
    json.key("delay_mean_over_runs_s").seconds(*outcome.delay_mean_over_runs);
  }
  write_seconds(json.key("used"), outcome.used);
  write_seconds(json.key("lost"), outcome.lost);
  json.key("utilization").begin_object();
  for (const auto& [name, total] : outcome.available) {
    json.key(name.text()).raw(fraction_text(utilization(outcome, name).value_or(0)));
  }
  json.end_object().key("shortfall");
  if (outcome.shortfall_method == Outcome::Method::left_out) {
    json.raw("null");
  } else {
    write_seconds(json, outcome.shortfall);
  }
  json.end_object();
}

void write_answer(const View& view, std::string_view answer, const Fidelity& fidelity, const Notes& notes,
                  std::size_t caveats) {
  const bool is_close = fidelity.verdict == Fidelity::Verdict::close;
  write_leading_notes(view, notes);
  view.write(is_close ? "" : paragraph(view, fidelity.summary) + "\n");
  write_notes(view, std::span(notes).first(caveats));
  view.write(paragraph(view, answer) + "\n");
  view.write(is_close ? paragraph(view, fidelity.summary) + "\n" : "");
}

void write_outcomes(const View& view, const std::vector<std::pair<std::string, const Outcome*>>& columns) {
  Table table(view, {});
  table.text_column("");
  std::vector<const Outcome*> outcomes;
  for (const auto& [heading, outcome] : columns) {
    table.number_column(heading);
    outcomes.push_back(outcome);
  }
  table.all_have_mixed_units();
  const auto add_row = [&](std::string_view label, const auto& cell_of) {
    table << label;
    for (const Outcome* outcome : outcomes) {
      table << cell_of(*outcome);
    }
  };
  add_row(fmt::format("{}s finished", view.words.job), [](const Outcome& outcome) {
    return format_number(outcome.finished) + " of " + format_number(outcome.jobs);
  });

  const bool has_preemptions =
      std::ranges::any_of(outcomes, [](const Outcome* outcome) { return outcome->preemptions > 0; });
  for (const auto& field : outcome_times) {
    if (has_preemptions || field.member != &Outcome::delay_mean) {
      add_row(field.label, [&](const Outcome& outcome) {
        // Where there are several runs, these two are their means.
        return duration_cell(
            field.member == &Outcome::wait_mean
                ? usual_wait(outcome)
                : (field.member == &Outcome::delay_mean ? usual_delay(outcome) : outcome.*field.member));
      });
    }
  }
  const bool is_of_period =
      std::ranges::any_of(outcomes, [](const Outcome* outcome) { return outcome->busy != outcome->used; });
  for (const Kind& name : names_in(outcomes)) {
    const auto cell_of = [&](const Outcome& outcome, const ResourceTime& hours, bool with_part) {
      const std::optional<double> part = with_part ? utilization(outcome, name) : std::nullopt;
      Cell cell = hours_cell(name, hours);
      cell.text += part ? " (" + format_percent(*part) + ")" : "";
      return cell;
    };
    add_row(hours_unit(name) + " used",
            [&](const Outcome& outcome) { return cell_of(outcome, outcome.used, !is_of_period); });
    if (is_of_period) {
      add_row(fmt::format("  by all {}s, within the period", view.words.job),
              [&](const Outcome& outcome) { return cell_of(outcome, outcome.busy, true); });
    }
  }
  const Kind main = main_resource(view, outcomes.front()->used);
  if (has_preemptions) {
    add_row("preemptions", [](const Outcome& outcome) { return format_number(outcome.preemptions); });
    add_row(fmt::format("{}s killed", view.words.job),
            [](const Outcome& outcome) { return format_number(outcome.killed); });
    add_row(hours_unit(main) + " thrown away", [&](const Outcome& outcome) { return hours_cell(main, outcome.lost); });
  }
  add_row(hours_unit(main) + " short of entitlement",
          [&](const Outcome& outcome) { return hours_cell(main, outcome.shortfall); });
  table.finish();
  if (const std::string basis = entitlement_text(view); view.format == Format::table && !basis.empty()) {
    view.write(paragraph(view, basis));
  }
}

OutcomeColumns::OutcomeColumns(const std::vector<const Outcome*>& outcomes) : names_(names_in(outcomes)) {}

void OutcomeColumns::add_headings(Table& table) const {
  for (const auto& field : outcome_counts) {
    if (field.is_in_csv) {
      table.number_column(field.key);
    }
  }
  for (const auto& field : outcome_times) {
    if (field.is_in_csv) {
      table.number_column(field.key);
    }
  }
  for (const Kind& name : names_) {
    table.number_column(fmt::format("used_{}_s", name.text()))
        .number_column(fmt::format("utilization_{}", name.text()));
    table.number_column(fmt::format("shortfall_{}_s", name.text()));
  }
}

void OutcomeColumns::add_cells(Table& table, const Outcome& outcome) const {
  for (const auto& field : outcome_counts) {
    if (field.is_in_csv) {
      table << outcome.*field.member;
    }
  }
  for (const auto& field : outcome_times) {
    if (field.is_in_csv) {
      table << duration_cell(outcome.*field.member);
    }
  }
  for (const Kind& name : names_) {
    const std::optional<double> part = utilization(outcome, name);
    table << to_text(outcome.used[name]) << (part ? fraction_text(*part) : "")
          << (outcome.shortfall_method == Outcome::Method::left_out ? "" : to_text(outcome.shortfall[name]));
  }
}

void OutcomeColumns::add_preemption_headings(Table& table) const {
  table.number_column("preemptions").number_column("killed").number_column("delay_mean_s");
  std::ranges::for_each(names_, [&](const Kind& name) { table.number_column(fmt::format("lost_{}_s", name.text())); });
}

void OutcomeColumns::add_preemption_cells(Table& table, const Outcome& outcome) const {
  table << outcome.preemptions << outcome.killed << duration_cell(outcome.delay_mean);
  std::ranges::for_each(names_, [&](const Kind& name) { table << to_text(outcome.lost[name]); });
}

Kind main_resource(const View& view, const ResourceTime& used) {
  return view.words.scheduler == Vocabulary::Scheduler::kueue && used[Kind::gpus()].count != 0 ? Kind::gpus()
                                                                                               : first_resource(used);
}

std::vector<Kind> main_resource_first(const View& view, const ResourceTime& used) {
  std::vector<Kind> names{main_resource(view, used)};
  for (const auto& [name, total] : used) {
    if (name != names.front()) {
      names.push_back(name);
    }
  }
  return names;
}

}  // namespace fairledger::render
