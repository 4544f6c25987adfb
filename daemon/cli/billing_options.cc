#include "daemon/cli/billing_options.h"

#include <fmt/format.h>

#include "allocator/role_path.h"
#include "ledger/import/settings/settings.h"

namespace fairledger::cli {
namespace {

NameResolver names_with_entries(const Arguments& arguments, const Journal& journal, const BillingState& state) {
  NameResolver names = names_of(arguments, journal);
  const auto accept = [&](RoleId role) {
    for (; !role.empty(); role = parent_of(role)) {
      names.accept(role);
    }
  };
  std::ranges::for_each(state.credits(), [&](const auto& each) { accept(each.body.role); });
  std::ranges::for_each(state.charges(), [&](const auto& each) { accept(each.body.role); });
  std::ranges::for_each(state.grants(), [&](const auto& each) { accept(each.body.role); });
  for (const auto& [month, closed] : state.closed()) {
    std::ranges::for_each(closed.body.bill.lines, accept, &BillLine::role);
  }
  return names;
}

}  // namespace

Billing::Billing(const Arguments& arguments, bool takes_any_rates)
    : journal(journal_up_to_now(arguments)),
      state(journal),
      zone(arguments.zone ? zone_of(arguments) : state.zone()),
      names(names_with_entries(arguments, journal, state)) {
  if (arguments.rates) {
    rates = rates_of(arguments, zone, journal, state, names, unknown_in_rates);
    check_names_of_rates(arguments, takes_any_rates ? Notes() : unknown_in_rates);
  }
}

Rates rates_of(const Arguments& arguments, const Zone& zone, const Journal& journal, const BillingState& state,
               const NameResolver& names, Notes& unknown) {
  const Rates given = read_rates_in_zone(arguments.rates.value(), zone);
  const bool has_start =
      std::ranges::any_of(given.entries, [](const RateEntry& each) { return each.period.from != Period().from; });
  const Instant record_end = has_start ? RecordedUse(journal).span().to : never;
  return within(*arguments.rates, [&] {
    return names.rates(given, state.open_rates(std::nullopt).value_or(Rates()), record_end, unknown);
  });
}

void check_names_of_rates(const Arguments& arguments, const Notes& unknown) {
  if (!unknown.empty() && !arguments.force && !arguments.rates_as_they_are) {
    refuse("{}: {} --force takes one that is yet to come", arguments.rates.value(), fmt::join(texts_of(unknown), " "));
  }
}

std::optional<Months> months_of(const Arguments& arguments) {
  if (std::ranges::count(std::array{arguments.month, arguments.quarter, arguments.year}, true,
                         &Arguments::Text::has_value) > 1) {
    refuse("give only one of --month, --quarter and --year");
  }
  if (arguments.month) {
    return Months{within("--month", [&] { return parse_month(*arguments.month); })};
  }
  if (arguments.quarter) {
    return within("--quarter", [&] { return parse_quarter(*arguments.quarter); });
  }
  return arguments.year ? std::optional(within("--year", [&] { return parse_year(*arguments.year); })) : std::nullopt;
}

}  // namespace fairledger::cli
