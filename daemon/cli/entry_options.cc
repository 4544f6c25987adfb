#include "daemon/cli/entry_options.h"

#include <fmt/format.h>

#include "allocator/role_path.h"
#include "allocator/site/spelling/values.h"
#include "allocator/text.h"
#include "daemon/cli/terminal.h"
#include "ledger/text/currency.h"
#include "ledger/usage/billing/new_entries.h"
#include "replay/job_selection.h"

namespace fairledger::cli {
namespace {

// "1.500" and "1,500" are 1500 in some countries, and 1.5 in others.
bool may_be_thousands(std::string_view text) {
  text.remove_prefix(text.starts_with('-') || text.starts_with('+') ? 1 : 0);
  const std::size_t mark = text.find_first_not_of("0123456789");
  return mark >= 1 && mark <= 3 && text.size() == mark + 4 && text.front() != '0' &&
         (text[mark] == '.' || text[mark] == ',') &&
         text.find_first_not_of("0123456789", mark + 1) == std::string_view::npos;
}

// In billionths.
Int128 amount_in(const std::string& text, bool is_money) {
  constexpr Int128 largest = Int128{1'000'000'000'000'000} * 1'000'000'000;
  const std::string_view number = trim(text);
  const std::optional<Int128> amount = parse_decimal(number, Money::decimals);
  if (is_money && amount.value_or(0) % Money::cent != 0) {
    refuse("--amount: {} is not in whole cents", quote(text));
  }
  if (may_be_thousands(number)) {
    const std::string_view before = number.substr(0, number.size() - 4);
    const std::string_view after = number.substr(number.size() - 3);
    refuse("--amount: {0} is ambiguous; write {1}{2} or {1}.{3}", quote(text), before, after,
           after.ends_with('0') ? std::string(after.substr(0, 2)) : fmt::format("{}0", after));
  }
  if (!amount || *amount == 0 || *amount > largest || *amount < -largest) {
    refuse("--amount: expected a number such as 1250.50, not 0 and up to 10^15, not {}", quote(text));
  }
  return *amount;
}

Money sum_in(const Arguments& arguments, std::string_view what) {
  const Money sum{amount_in(arguments.amount.value(), /*is_money=*/true)};
  if (sum < Money()) {
    refuse("--amount: a {} is above 0. `void` reverses an entry, `credit` gives a sum back and `charge` bills one",
           what);
  }
  return sum;
}

std::string reason_in(const Arguments& arguments) {
  if (trim(arguments.reason.value_or("")).empty()) {
    refuse("give a --reason; it is journaled, and printed on the statement");
  }
  return text_in("--reason", arguments.reason);
}

RoleId payer_in(const Arguments& arguments, const Billing& billing) {
  return within("--role", [&] {
    check_role(text_in("it", arguments.role));
    return billing.names.path(RoleId(arguments.role.value()));
  });
}

std::optional<Month> month_in(const Arguments& arguments) {
  return arguments.month ? std::optional(months_of(arguments)->first) : std::nullopt;
}

Incident incident_in(const Arguments& arguments, const Zone& zone) {
  if (!arguments.from || !arguments.to) {
    refuse("--state goes with --from and --to, between which the jobs ended");
  }
  Incident incident{.ended = period_of(arguments, zone)};
  incident.states = states_of(arguments);
  incident.nodes = node_names_of(arguments);
  return incident;
}

BudgetUnit budget_unit_in(const std::string& text, const Billing& billing) {
  const std::string_view word = trim(text);
  if (!billing.state.currency().empty() && billing.state.bills_in(word)) {
    return {.currency = billing.state.currency()};
  }
  if (is_currency_code(word)) {
    return {.currency = uppercase(word)};
  }
  return {.resource = within("--unit, which is no currency of ISO 4217",
                             [&] { return billing.names.resource(parse_resource_name(word)); })};
}

std::uint8_t renewal_in(const Arguments::Text& text) {
  const std::map<std::string, std::uint8_t> months{{"month", 1}, {"quarter", 3}, {"year", 12}};
  if (text && !months.contains(lowercase(*text))) {
    refuse("--every: expected month, quarter or year, not {}", quote(*text));
  }
  return text ? months.at(lowercase(*text)) : 0;
}

}  // namespace

std::string text_in(std::string_view flag, const Arguments::Text& text) {
  if (text) {
    check_imported_name(flag, *text);
  }
  return text.value_or("");
}

BillingEntry::Body closing_in(const Arguments& arguments, const Billing& billing) {
  const std::optional<Rates> rates = arguments.correct ? billing.rates : billing.state.open_rates(billing.rates);
  if (!arguments.month || !rates) {
    refuse("give --month 2026-10, and its prices with --rates FILE");
  }
  if (arguments.reason && !arguments.correct) {
    refuse("--reason goes with --correct");
  }
  const ClosingTerms terms{*month_in(arguments), *rates, billing.zone, arguments.force, billing.unknown_in_rates};
  const RecordedUse use(billing.journal);
  if (arguments.correct) {
    return correction_of(use, billing.state, terms, reason_in(arguments), ProgressLine("adding up").callback());
  }
  return closing_of(use, billing.state, terms, ProgressLine("adding up").callback());
}

BillingEntry::Body credit_in(const Arguments& arguments, const Billing& billing) {
  if (std::ranges::count(std::array{arguments.job, arguments.state, arguments.role}, true,
                         &Arguments::Text::has_value) != 1 ||
      arguments.role.has_value() != arguments.amount.has_value() || (arguments.node && !arguments.state)) {
    refuse("give either --job J; or --state S --from T --to T, and maybe --node N; or --role R and --amount X");
  }
  const RecordedUse use(billing.journal);
  Credit credit{.reason = reason_in(arguments)};
  Instant start = use.span().from;
  if (arguments.role) {
    credit.role = payer_in(arguments, billing);
    credit.amount = sum_in(arguments, "credit");
  } else {
    ProgressLine searching("searching");
    const JobSelection found =
        arguments.job ? jobs_named(billing.journal, JobId(name_in("--job", arguments.job)),
                                   period_of(arguments, billing.zone), searching.callback())
                      : runs_of_incident(billing.journal, incident_in(arguments, billing.zone), searching.callback());
    credit.role = found.role;
    credit.named = found.named;
    credit.jobs = jobs_left_to_credit(billing.state, found.jobs);
    start = found.first_start;
    if (credit.jobs != found.jobs) {
      tell("note", "some of these runs were credited already, and are left out");
    }
  }
  credit.month = month_for_entry(use, billing.state, month_in(arguments), start, billing.zone);
  return credit;
}

BillingEntry::Body charge_in(const Arguments& arguments, const Billing& billing) {
  if (!arguments.role || !arguments.amount) {
    refuse("give --role R and --amount X");
  }
  const RecordedUse use(billing.journal);
  return Charge{month_for_entry(use, billing.state, month_in(arguments), use.span().from, billing.zone),
                payer_in(arguments, billing), sum_in(arguments, "charge"), reason_in(arguments)};
}

BillingEntry::Body grant_in(const Arguments& arguments, const Billing& billing) {
  if (!arguments.role || !arguments.amount || !arguments.unit || !arguments.from ||
      (!arguments.to && !arguments.every)) {
    refuse("give --role, --amount, --unit, --from, and --to or --every");
  }
  const BudgetUnit unit = budget_unit_in(*arguments.unit, billing);
  BudgetGrant grant{payer_in(arguments, billing),
                    unit,
                    {amount_in(*arguments.amount, unit.is_money())},
                    period_of(arguments, billing.zone),
                    text_in("--reason", arguments.reason),
                    text_in("--name", arguments.name),
                    renewal_in(arguments.every),
                    arguments.every ? billing.zone.name() : ""};
  check_grant(billing.state, grant);
  return grant;
}

BillingEntry::Body voiding_in(const Arguments& arguments, const Billing& billing) {
  const std::optional<std::uint64_t> entry = count_in("--entry", arguments.entry, 1, UINT32_MAX);
  if (!entry) {
    refuse("give --entry N; `fairledger info` lists the entries");
  }
  Voiding voiding{static_cast<EntryNumber>(*entry), reason_in(arguments)};
  const auto entries = billing.journal.billing_entries();
  check_voiding(billing.state, voiding, *entry <= entries.size() ? &entries[*entry - 1].second : nullptr);
  return voiding;
}

}  // namespace fairledger::cli
