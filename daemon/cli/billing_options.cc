#include "daemon/cli/billing_options.h"

#include "ledger/import/settings.h"

namespace fairledger::cli {

Billing::Billing(const Arguments& arguments)
    : journal(journal_up_to_now(arguments)),
      state(journal),
      zone(arguments.zone ? zone_of(arguments) : state.zone()),
      rates(arguments.rates ? std::optional(read_rates_in_zone(*arguments.rates, zone)) : std::nullopt) {}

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
