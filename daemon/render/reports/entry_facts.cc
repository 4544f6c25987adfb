#include "daemon/render/reports/entry_facts.h"

#include <fmt/format.h>

#include "daemon/render/billing.h"
#include "daemon/render/formats/table.h"
#include "daemon/render/formats/words.h"

namespace fairledger::render {
namespace {

EntryFacts facts_of(const View& view, const MonthClosed& closed, std::optional<Money> /*worth*/) {
  const Bill& bill = closed.bill;
  const Money total = sum_of(bill.lines) + sum_of(bill.credits) + sum_of(bill.adjustments);
  return {"close",
          fmt::format("Closed {}, {}, with a total of {} {}; lines: {}, credits: {}, adjustments: {}.",
                      to_text(bill.month), period_text(view, bill.period), in_cents(total), bill.rates.currency,
                      format_number(bill.lines.size()), bill.credits.size(), format_number(bill.adjustments.size())),
          {{"month", to_text(bill.month)}, {"currency", bill.rates.currency}, {"total", exact_text(total), true}}};
}

EntryFacts facts_of(const View& /*view*/, const Correction& correction, std::optional<Money> worth) {
  return {
      "correction",
      fmt::format(
          "Priced {} again{}.", to_text(correction.month),
          worth ? fmt::format(", which adjusts its bills by {} {}", in_cents(*worth), correction.rates.currency) : ""),
      {{"month", to_text(correction.month)},
       {"currency", correction.rates.currency},
       {"amount", worth ? exact_text(*worth) : "", true},
       {"reason", correction.reason}}};
}

std::string credited_text(const View& view, const Credit& credit) {
  std::string role = credit.role.empty() ? fmt::format("several {}s", view.words.role)
                                         : tenant_text(view, Level::role, credit.role.text());
  if (credit.jobs.empty()) {
    return role;
  }
  const auto is_named = [&](const CreditedJob& job) { return job.job == credit.named; };
  if (std::ranges::all_of(credit.jobs, is_named)) {
    return fmt::format("job {} of {}", quote(credit.named), role);
  }
  return fmt::format("{} {}{}{} of {}", format_number(credit.jobs.size()), credit.named.empty() ? "run" : "task",
                     credit.jobs.size() == 1 ? "" : "s",
                     credit.named.empty() ? "" : fmt::format(" of array {}", quote(credit.named)), role);
}

EntryFacts facts_of(const View& view, const Credit& credit, std::optional<Money> worth) {
  worth = credit.jobs.empty() ? -credit.amount : worth;
  return {"credit",
          fmt::format("Credited {} with {}, on the statement of {}.", credited_text(view, credit),
                      worth ? in_cents(-*worth) : "the whole cost", to_text(credit.month)),
          {{"month", to_text(credit.month)},
           {"role", std::string(credit.role.text())},
           {"job", std::string(credit.named.text())},
           {"amount", worth ? exact_text(*worth) : "", true},
           {"reason", credit.reason}}};
}

EntryFacts facts_of(const View& view, const Charge& charge, std::optional<Money> /*worth*/) {
  return {"charge",
          fmt::format("Charged {} {}, on the statement of {}.", tenant_text(view, Level::role, charge.role.text()),
                      in_cents(charge.amount), to_text(charge.month)),
          {{"month", to_text(charge.month)},
           {"role", std::string(charge.role.text())},
           {"amount", exact_text(charge.amount), true},
           {"reason", charge.reason}}};
}

EntryFacts facts_of(const View& /*view*/, const Voiding& voiding, std::optional<Money> /*worth*/) {
  return {"void",
          fmt::format("Voided entry {}.", number(voiding.entry)),
          {{"voids", std::to_string(number(voiding.entry)), true}, {"reason", voiding.reason}}};
}

std::string every_of(const BudgetGrant& grant) {
  const int months = grant.renews_after_months;
  return months == 0 ? "" : months == 1 ? "month" : months == 3 ? "quarter" : "year";
}

EntryFacts facts_of(const View& view, const BudgetGrant& grant, std::optional<Money> /*worth*/) {
  const bool has_end = grant.period.to != never;
  return {"grant",
          fmt::format("Granted {} {} {}{}{}, {}.", tenant_text(view, Level::role, grant.role.text()),
                      amount_text(grant.unit, grant.amount), unit_name(grant.unit),
                      every_of(grant).empty() ? "" : " each " + every_of(grant),
                      grant.name.empty() ? "" : " as " + quote(grant.name),
                      has_end ? period_text(view, grant.period)
                              : fmt::format("from {} on ({})", view.zone.local(grant.period.from), view.zone.name())),
          {{"role", std::string(grant.role.text())},
           {"amount", format_decimal(grant.amount.billionths, Money::decimals), true},
           {"unit", std::string(grant.unit.text())},
           {"from", view.zone.rfc3339(grant.period.from)},
           {"to", has_end ? view.zone.rfc3339(grant.period.to) : ""},
           {"reason", grant.reason}}};
}

// Those that later columns of CSV hold, so that the earlier ones keep their places.
std::vector<EntryFacts::Field> further_fields(const BillingEntry::Body& body) {
  if (const auto* const grant = std::get_if<BudgetGrant>(&body)) {
    return {{"name", grant->name}, {"every", every_of(*grant)}};
  }
  const auto* const credit = std::get_if<Credit>(&body);
  return credit == nullptr ? std::vector<EntryFacts::Field>()
                           : std::vector<EntryFacts::Field>{{"jobs", std::to_string(credit->jobs.size()), true}};
}

// Empty for one that stands.
std::map<EntryNumber, std::string> voids_among(const std::vector<BillingEntry>& entries) {
  std::map<EntryNumber, std::string> voids;
  for (const BillingEntry& entry : entries) {
    if (const auto* const voiding = std::get_if<Voiding>(&entry.body)) {
      voids[voiding->entry] = std::to_string(number(entry.stamp.number));
    }
  }
  return voids;
}

}  // namespace

EntryFacts EntryFacts::of(const View& view, const BillingEntry& entry, std::optional<Money> worth) {
  EntryFacts facts = std::visit([&](const auto& body) { return facts_of(view, body, worth); }, entry.body);
  facts.fields.insert(facts.fields.end(), {{"entry", std::to_string(number(entry.stamp.number)), true},
                                           {"by", entry.stamp.actor},
                                           {"time", view.zone.rfc3339(entry.stamp.made)}});
  std::ranges::move(further_fields(entry.body), std::back_inserter(facts.fields));
  return facts;
}

void EntryFacts::write_fields(JsonWriter& json) const {
  for (const auto& [key, value, is_number] : fields) {
    is_number && !value.empty() ? json.key(key).raw(value) : json.key(key).text_or_null(value);
  }
}

void write_entries(const View& view, const std::vector<BillingEntry>& entries) {
  std::map<EntryNumber, std::string> voids = voids_among(entries);
  Table table(view, {});
  table.number_column("entry").text_column("time").text_column("by").number_column("voided by");
  table.text_column("reason").text_column("what");
  for (const BillingEntry& entry : entries) {
    const EntryFacts facts = EntryFacts::of(view, entry);
    const auto reason = std::ranges::find(facts.fields, "reason", &EntryFacts::Field::key);
    table << number(entry.stamp.number) << time_cell(view, entry.stamp.made) << entry.stamp.actor
          << voids[entry.stamp.number] << (reason == facts.fields.end() ? "" : reason->value) << facts.summary;
  }
  table.finish();
}

void write_entries(JsonResult& result, const View& view, const std::vector<BillingEntry>& entries) {
  const std::map<EntryNumber, std::string> voids = voids_among(entries);
  result.objects("billing_entries", entries, [&](JsonWriter& json, const BillingEntry& entry) {
    const EntryFacts facts = EntryFacts::of(view, entry);
    facts.write_fields(json.key("kind").text(facts.kind));
    json.key("voided_by").raw(voids.contains(entry.stamp.number) ? voids.at(entry.stamp.number) : "null");
  });
}

}  // namespace fairledger::render
