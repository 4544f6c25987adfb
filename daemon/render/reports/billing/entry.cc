#include <fmt/format.h>

#include "daemon/render/billing.h"
#include "daemon/render/formats/table.h"
#include "ledger/text/amount_text.h"

namespace fairledger::render {
namespace {

// One entry, as a sentence and as fields.
struct EntryFacts {
  struct Field {
    std::string key;
    std::string value;  // null if it is empty
    bool is_number = false;
  };

  std::string kind;
  std::string summary;
  std::vector<Field> fields;
};

EntryFacts facts_of(const View& view, const EntryMade& /*made*/, const MonthClosed& closed) {
  const Bill& bill = closed.bill;
  const Money total = sum_of(bill.lines) + sum_of(bill.credits) + sum_of(bill.adjustments);
  return {"close",
          fmt::format("Closed {}, {}, with a total of {} {}; lines: {}, credits: {}, adjustments: {}.",
                      to_text(bill.month), period_text(view, bill.period), in_cents(total), bill.rates.currency,
                      format_number(bill.lines.size()), bill.credits.size(), format_number(bill.adjustments.size())),
          {{"month", to_text(bill.month)}, {"currency", bill.rates.currency}, {"total", exact_text(total), true}}};
}

EntryFacts facts_of(const View& /*view*/, const EntryMade& made, const Credit& credit) {
  const std::string what = made.credited ? in_cents(*made.credited) : "what it costs";
  return {"credit",
          fmt::format("Credited {}role {} with {}, on the statement of {}.",
                      credit.job ? fmt::format("job {} of ", quote(credit.job->job)) : "", quote(credit.role), what,
                      to_text(credit.month)),
          {{"month", to_text(credit.month)},
           {"role", std::string(credit.role.text())},
           {"job", std::string(credit.job ? credit.job->job.text() : "")},
           {"amount", made.credited ? exact_text(-*made.credited) : "", true},
           {"reason", credit.reason}}};
}

EntryFacts facts_of(const View& view, const EntryMade& /*made*/, const BudgetGrant& grant) {
  return {"grant",
          fmt::format("Granted role {} {} {}, {}.", quote(grant.role), amount_text(grant.unit, grant.amount),
                      unit_name(grant.unit), period_text(view, grant.period)),
          {{"role", std::string(grant.role.text())},
           {"amount", format_decimal(grant.amount.billionths, Money::decimals), true},
           {"unit", std::string(grant.unit.text())},
           {"from", view.zone.rfc3339(grant.period.from)},
           {"to", view.zone.rfc3339(grant.period.to)},
           {"reason", grant.reason}}};
}

}  // namespace

void show(const View& view, const EntryMade& made) {
  EntryFacts facts = std::visit([&](const auto& body) { return facts_of(view, made, body); }, made.entry.body);
  const EntryStamp& stamp = made.entry.stamp;
  facts.fields.insert(facts.fields.end(), {{"entry", std::to_string(number(stamp.number)), true},
                                           {"by", stamp.actor},
                                           {"time", view.zone.rfc3339(stamp.made)}});
  if (view.format == Format::json) {
    JsonResult result(view, made.ledger, made.notes);
    JsonWriter& json = result.key("summary").text(facts.summary);
    result.key(facts.kind).begin_object();
    for (const auto& [key, value, is_number] : facts.fields) {
      is_number && !value.empty() ? json.key(key).raw(value) : json.key(key).text_or_null(value);
    }
    json.end_object();
    result.finish();
    return;
  }
  if (view.format == Format::csv) {
    Table table(view, made.ledger);
    for (const auto& [key, value, is_number] : facts.fields) {
      is_number ? table.number_column(key) : table.text_column(key);
    }
    std::ranges::for_each(facts.fields, [&](const EntryFacts::Field& field) { table << field.value; });
    table.finish();
  } else {
    view.write(paragraph(view, facts.summary));
  }
  write_footer(view, made.ledger, made.notes);
}

}  // namespace fairledger::render
