#include <fmt/format.h>

#include "allocator/text.h"
#include "daemon/render/billing.h"
#include "daemon/render/formats/words.h"
#include "daemon/render/reports/billing/statement_tables.h"

namespace fairledger::render {
namespace {

std::string statement_title(const View& view, const Statement& statement) {
  return fmt::format("Statement{} for {}, {}", roles_text(view, statement.roles), to_text(statement.months),
                     period_text(view, statement.period));
}

std::string state_text(const View& view, const Statement& statement) {
  std::vector<std::string> sentences;
  sentences.reserve(statement.closings.size() + 1);
  for (const auto& [month, stamp] : statement.closings) {
    sentences.push_back(fmt::format("{} was closed by {} on {}.", to_text(month), quote(stamp.actor),
                                    view.zone.local(stamp.made).substr(0, 10)));
  }
  if (statement.is_closed()) {
    sentences.emplace_back("This statement is final.");
  } else {
    sentences.push_back(
        fmt::format("{} still open, so this statement may change.", sentences.empty() ? "It is" : "The rest is"));
  }
  return fmt::to_string(fmt::join(sentences, " "));
}

std::string nothing_billed_text(const View& view, const Statement& statement) {
  return fmt::format("No priced use{} is recorded in {}.", roles_text(view, statement.roles),
                     to_text(statement.months));
}

void show_statement_text(const View& view, const Statement& statement) {
  write_caveats(view, statement.all_notes(), statement.first_notes().size());
  view.write(paragraph(view, statement_title(view, statement) + ". " + state_text(view, statement)));
  if (statement.lines.empty()) {
    view.write(paragraph(view, nothing_billed_text(view, statement)));
  }
  write_sections(view, statement_sections(view, statement));
  const std::string total(trim(fmt::format("Total: {} {}", in_cents(statement.total()), statement.currency)));
  view.write("\n" + toned(view, total, Tone::strong) + "\n");
  write_footer(view, statement.ledger, statement.all_notes(), statement.first_notes().size());
}

void show_statement_csv(const View& view, const Statement& statement) {
  write_statement_csv(view, statement);
  write_footer(view, statement.ledger, statement.all_notes());
}

void write_bill_line(JsonWriter& json, const BillLine& line) {
  json.begin_object().name("role", line.role).key("user").text_or_null(line.user.text());
  if (line.entry == EntryNumber()) {
    json.name("partition", line.partition).name("qos", line.qos).name("resource", line.resource);
    json.key("hours").raw(exact_hours(line.resource, line.used)).key("price").raw(exact_text(line.price));
  } else {
    json.key("job").text_or_null(line.job.text()).key("by").text(line.actor);
    json.key("entry").number(number(line.entry)).key("charge").flag(line.is_charge);
  }
  if (!line.reason.empty()) {
    json.key("reason").text(line.reason);
  }
  json.key("amount").raw(exact_text(line.amount)).key("month").text(to_text(line.month)).end_object();
}

void write_hours(JsonWriter& json, const ResourceTime& totals) {
  json.begin_object();
  std::ranges::for_each(totals,
                        [&](const auto& each) { json.key(each.name.text()).raw(exact_hours(each.name, each.total)); });
  json.end_object();
}

void show_statement_json(const View& view, const Statement& statement) {
  JsonResult result(view, statement.ledger, statement.all_notes());
  JsonWriter& json = result.key("period").text(to_text(statement.months));
  result.key("from").text(view.zone.rfc3339(statement.period.from));
  result.key("to").text(view.zone.rfc3339(statement.period.to));
  result.key("tz").text(view.zone.name());
  result.key("currency").text_or_null(statement.currency);
  result.key("roles").texts(statement.roles);
  result.key("closed").flag(statement.is_closed());
  result.objects("closings", statement.closings, [&](JsonWriter& json, const auto& each) {
    const auto& [month, stamp] = each;
    json.key("month").text(to_text(month)).key("by").text(stamp.actor);
    json.key("time").text(view.zone.rfc3339(stamp.made));
  });
  for (const auto& [key, lines] : {std::pair("lines", &statement.lines),
                                   {"credits", &statement.credits},
                                   {"adjustments", &statement.adjustments}}) {
    result.key(key).begin_array();
    std::ranges::for_each(*lines, [&](const BillLine& line) { write_bill_line(result.item(), line); });
    json.end_array();
  }
  write_hours(result.key("unpriced"), statement.all_unpriced());
  if (statement.jobs) {
    result.objects("jobs", *statement.jobs, [&](JsonWriter& json, const Statement::Job& job) {
      json.name("job", job.job).name("role", job.role);
      json.name("user", job.user).name("partition", job.partition).name("qos", job.qos);
      if (!job.pod_name.empty()) {
        json.name("name", job.pod_name);
      }
      write_hours(json.key("hours"), job.used);
      json.key("amount").raw(exact_text(job.cost));
    });
  }
  result.key("total").raw(exact_text(statement.total()));
  result.finish();
}

std::string statement_command(const View& view, const Statement& statement) {
  const std::string_view length = statement.months.count == 1   ? "month"
                                  : statement.months.count == 3 ? "quarter"
                                                                : "year";
  std::string command = fmt::format("fairledger statement --ledger {} --as-of {} --{} {}", shell_word(view.ledger),
                                    statement.ledger.size, length, to_text(statement.months));
  for (const RoleId& role : statement.roles) {
    command += fmt::format(" --{}={}", statement.roles.size() == 1 ? "role" : "within", shell_word(role.text()));
  }
  return statement.is_closed() ? command
                               : fmt::format("{} --tz {} --rates RATES.toml", command, shell_word(view.zone.name()));
}

void show_statement_page(const View& view, const Statement& statement) {
  std::vector<html::Fields> totals;
  for (const auto& [label, amount] : {std::pair("use", sum_of(statement.lines)),
                                      {"credits", sum_of(statement.credits)},
                                      {adjustments_label(statement), sum_of(statement.adjustments)},
                                      {"total", statement.total()}}) {
    totals.push_back(
        {{"figure", in_cents(amount)},
         {"label", statement.currency.empty() ? label : fmt::format("{} ({})", label, statement.currency)}});
  }
  view.write(html::page_text(
      view, {.name = "statement",
             .title = "Statement",
             .subtitle = statement_title(view, statement),
             .ledger = statement.ledger,
             .notes = statement.all_notes(),
             .caveats = statement.first_notes().size(),
             .fields = {{"totals", std::move(totals)},
                        {"state", html::prose_markup(state_text(view, statement))},
                        {"is_empty", statement.lines.empty()},
                        {"nothing", html::prose_markup(nothing_billed_text(view, statement))},
                        {"sections", section_fields(view, statement_sections(view, statement))},
                        {"csv", html::packed_csv(view, [&](const View& csv) { write_statement_csv(csv, statement); })},
                        {"csv_name", fmt::format("statement-{}.csv", to_text(statement.months))},
                        {"command", statement_command(view, statement)}}}));
}

}  // namespace

void show(const View& view, const Statement& statement) {
  View in_its_zone = view;
  in_its_zone.zone = statement.zone;
  show_in_format(in_its_zone, statement,
                 {show_statement_text, show_statement_csv, show_statement_json, show_statement_page});
}

}  // namespace fairledger::render
