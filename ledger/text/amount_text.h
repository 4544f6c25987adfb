#pragma once

#include <string>

#include "ledger/money.h"

// Amounts in the units that people use. These round, so they are for reading, never for JSON or CSV.
namespace fairledger {

// "1,234.5": thousands grouped, and rounded half up to at most `decimals`, with no trailing zeros.
std::string format_number(Int128 numerator, Int128 denominator = 1, int decimals = 0);

// "CPU-hours", "GB-hours of memory"; and the number of those.
std::string hours_unit(const Kind& name);
std::string hours_number(const Kind& name, AmountTime total);

// "1,234 CPU-hours, 80 GB-hours of memory", or "nothing".
std::string describe(const ResourceTime& totals);

// "4 CPUs, 8 GB of memory", or "nothing".
std::string describe(const Resources& amounts);
std::string describe(const Kind& kind, Amount amount);
std::string describe(const Kind& kind, AmountSum amount);
std::string describe(const ResourceSums& amounts);

// "-1,234.50"
std::string in_cents(Money money);

// "12.5%".
std::string format_percent(double part);

}  // namespace fairledger
