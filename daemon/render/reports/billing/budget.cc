#include <fmt/format.h>

#include "daemon/render/billing.h"
#include "daemon/render/formats/links.h"
#include "daemon/render/formats/words.h"
#include "daemon/render/reports/sections.h"
#include "ledger/text/amount_text.h"

namespace fairledger::render {
namespace {

using Budget = BudgetReport::Row;

std::string exact_amount(BudgetAmount amount) { return format_decimal(amount.billionths, Money::decimals); }

Cell budget_cell(const Budget& budget, BudgetAmount amount, bool is_known = true) {
  return is_known ? Cell{amount_text(budget.unit, amount), exact_amount(amount)} : Cell{"unknown", ""};
}

std::string date_of(const View& view, Instant time) { return view.zone.local(time).substr(0, 10); }

std::string name_of(const Budget& budget) {
  if (!budget.qos.empty()) {
    return fmt::format("{} of QOS {}", budget.name, budget.qos.text());
  }
  return budget.user.empty() ? budget.name : fmt::format("{} of user {}", budget.name, budget.user.text());
}

Cell edge_cell(const View& view, Instant time) {
  if (time == never) {
    return {"-", ""};
  }
  Cell cell = time_cell(view, time);
  cell.text = cell.text.substr(0, cell.text.find(" 00:00:00"));
  return cell;
}

Cell runs_out_cell(const View& view, const Budget& budget) {
  if (!budget.runs_out) {
    return {"-", ""};
  }
  const std::string date = date_of(view, *budget.runs_out);
  if (*budget.runs_out >= budget.period.to) {
    return {"after its end", date};
  }
  return {budget.left().billionths > 0 ? date : "ran out " + date, date, Tone::bad};
}

bool has_several_units(const BudgetReport& report) {
  return std::ranges::any_of(report.rows,
                             [&](const Budget& each) { return each.unit.text() != report.rows.front().unit.text(); });
}

void write_budgets(const View& view, const BudgetReport& report) {
  const bool is_csv = view.format == Format::csv;
  Table table(view, report.ledger);
  table.key_column("role").text_column("unit").text_column("from").text_column("to").number_column("granted");
  table.number_column("spent").number_column("part").number_column("left").text_column(is_csv ? "runs_out"
                                                                                              : "runs out");
  const bool has_names =
      is_csv || std::ranges::any_of(report.rows, [](const Budget& each) { return !each.name.empty(); });
  if (has_names) {
    table.text_column("name");
  }
  if (has_several_units(report)) {
    table.all_have_mixed_units();
  }
  const auto end_row = [&](const std::string& name) {
    if (has_names) {
      table << name;
    }
  };
  for (const Budget& budget : report.rows) {
    const double part = std::min(budget.part_spent(), 1000.0);
    const Cell part_cell{format_percent(part),
                         fmt::format("{:.6f}", part),
                         Tone::plain,
                         {{part < 1 ? "good" : "bad", 0, std::clamp(part, 0.0, 1.0)}}};
    table << explained_cell(view, "role", budget.role.text(), budget.period)
          << Cell{unit_name(budget.unit), std::string(budget.unit.text())} << edge_cell(view, budget.period.from)
          << edge_cell(view, budget.period.to) << budget_cell(budget, budget.granted)
          << budget_cell(budget, budget.spent, budget.is_known) << (budget.is_known ? part_cell : Cell())
          << budget_cell(budget, budget.left(), budget.is_known) << runs_out_cell(view, budget);
    end_row(name_of(budget));
    for (const auto& [role, spent] : is_csv ? std::map<RoleId, BudgetAmount>() : budget.spent_below) {
      table << Cell{.text = fmt::format("  of which {}", role.text()),
                    .tone = Tone::faint,
                    .link = explained_cell(view, "role", role.text(), budget.period).link,
                    .depth = 1}
            << ""
            << ""
            << ""
            << "" << budget_cell(budget, spent) << ""
            << ""
            << "";
      end_row("");
    }
  }
  table.finish();
}

void write_grants(const View& view, const BudgetReport& report) {
  Table table(view, {});
  table.number_column("entry")
      .key_column("role")
      .text_column("from")
      .text_column("to")
      .text_column("by")
      .text_column("on")
      .text_column("reason");
  table.text_column("unit").number_column("granted");
  if (has_several_units(report)) {
    table.all_have_mixed_units();
  }
  for (const Budget& budget : report.rows) {
    for (const auto& [stamp, grant, size] : budget.grants) {
      table << number(stamp.number) << grant.role.text() << edge_cell(view, budget.period.from)
            << edge_cell(view, budget.period.to) << stamp.actor << date_of(view, stamp.made) << grant.reason
            << unit_name(grant.unit) << budget_cell(budget, grant.amount);
    }
  }
  table.finish();
}

std::string budget_summary(const View& view, const BudgetReport& report) {
  if (report.rows.empty()) {
    return fmt::format("There is no grant for these {}s; `fairledger grant` makes one.", view.words.role);
  }
  std::size_t used_up = 0;
  std::size_t at_risk = 0;
  for (const Budget& budget : report.rows) {
    if (budget.is_current && budget.runs_out && *budget.runs_out < budget.period.to) {
      ++(budget.left().billionths > 0 ? at_risk : used_up);
    }
  }
  return fmt::format(
      "{}Budgets in force: {}. Used up: {}. Due to run out before their end, at the last 30 days' pace: {}.",
      report.at ? fmt::format("The record ends at {} ({}). ", view.zone.local(*report.at), view.zone.name()) : "",
      std::ranges::count(report.rows, true, &Budget::is_current), used_up, at_risk);
}

void show_budget_rows(const View& view, const BudgetReport& report) {
  if (view.format == Format::table) {
    write_caveats(view, report.notes, report.caveats);
    view.write(paragraph(view, budget_summary(view, report)) + "\n");
  }
  if (view.format == Format::csv || !report.rows.empty()) {
    write_budgets(view, report);
  }
  write_footer(view, report.ledger, report.notes, report.caveats);
}

void write_budget(JsonWriter& json, const View& view, const Budget& budget) {
  const auto known = [&](BudgetAmount amount) { return budget.is_known ? exact_amount(amount) : "null"; };
  json.begin_object().key("role").text_or_null(budget.role.text()).name("unit", budget.unit);
  json.key("name").text_or_null(budget.name).key("source").text(budget.is_slurms() ? "slurm" : "grant");
  json.key("user").text_or_null(budget.user.text()).key("qos").text_or_null(budget.qos.text());
  json.key("from")
      .text(view.zone.rfc3339(budget.period.from))
      .key("to")
      .text_or_null(budget.period.to == never ? "" : view.zone.rfc3339(budget.period.to));
  json.key("granted")
      .raw(exact_amount(budget.granted))
      .key("spent")
      .raw(known(budget.spent))
      .key("left")
      .raw(known(budget.left()));
  json.key("runs_out").text_or_null(budget.runs_out ? date_of(view, *budget.runs_out) : "");
  json.key("daily_pace")
      .raw(known(budget.daily_pace))
      .key("current")
      .flag(budget.is_current)
      .key("below")
      .begin_array();
  for (const auto& [role, spent] : budget.spent_below) {
    json.begin_object().name("role", role).key("spent").raw(exact_amount(spent)).end_object();
  }
  json.end_array().key("grants").begin_array();
  for (const auto& [stamp, grant, size] : budget.grants) {
    json.begin_object()
        .key("entry")
        .number(number(stamp.number))
        .key("amount")
        .raw(exact_amount(grant.amount))
        .key("by")
        .text(stamp.actor);
    json.key("time").text(view.zone.rfc3339(stamp.made)).key("reason").text_or_null(grant.reason).end_object();
  }
  json.end_array();
}

void write_budget_json(const View& view, const BudgetReport& report, bool with_series) {
  JsonResult result(view, report.ledger, report.notes);
  JsonWriter& json = result.key("at").text_or_null(report.at ? view.zone.rfc3339(*report.at) : "");
  result.key("rows").begin_array();
  for (const Budget& budget : report.rows) {
    write_budget(result.item(), view, budget);
    if (with_series) {
      json.key("unit_name").text(unit_name(budget.unit)).key("series").begin_array();
      for (const auto& [time, spent] : budget.spent_by) {
        json.begin_object().key("time").text(view.zone.rfc3339(time));
        json.key("left").raw(exact_amount({budget.granted.billionths - spent.billionths})).end_object();
      }
      json.end_array();
    }
    json.end_object();
  }
  json.end_array();
  result.finish();
}

void show_budget_json(const View& view, const BudgetReport& report) {
  write_budget_json(view, report, /*with_series=*/false);
}

void show_budget_page(const View& view, const BudgetReport& report) {
  constexpr std::size_t most_charts = 24;
  if (report.rows.empty()) {
    html::show_nothing(view, report.ledger, "Budgets", fmt::format("there is no grant for these {}s", view.words.role));
    return;
  }
  BudgetReport charted{.ledger = report.ledger, .at = report.at};
  std::ranges::copy_if(report.rows, std::back_inserter(charted.rows),
                       [](const Budget& each) { return each.is_current && each.is_known && !each.is_slurms(); });
  std::ranges::stable_sort(charted.rows, std::greater(), &Budget::part_spent);
  const bool has_more = charted.rows.size() > most_charts;
  charted.rows.resize(std::min(charted.rows.size(), most_charts));
  const std::vector<TableSection> sections{{"rows", "Budgets", [&](const View& page) { write_budgets(page, report); }},
                                           {"grants", "Grants", [&](const View& page) { write_grants(page, report); }}};
  view.write(html::page_text(
      view,
      {"budget",
       "Budgets",
       fmt::format("Granted, spent and left, for each {}", view.words.role),
       report.ledger,
       report.notes,
       report.caveats,
       captured(view, Format::json, [&](const View& json) { write_budget_json(json, charted, /*with_series=*/true); }),
       {{"summary", html::prose_markup(budget_summary(view, report))},
        {"sections", section_fields(view, sections)},
        {"zone", view.zone.name()},
        {"chosen", has_more ? fmt::format("These are the {} that have spent the largest part.", most_charts) : ""}}}));
}

}  // namespace

std::string unit_name(const BudgetUnit& unit) { return unit.is_money() ? unit.currency : hours_unit(unit.resource); }

std::string amount_text(const BudgetUnit& unit, BudgetAmount amount) {
  return unit.is_money() ? in_cents({amount.billionths}) : format_number(amount.billionths, 1'000'000'000, 1);
}

void show(const View& view, const BudgetReport& report) {
  show_in_format(view, report, {show_budget_rows, show_budget_rows, show_budget_json, show_budget_page});
}

}  // namespace fairledger::render
