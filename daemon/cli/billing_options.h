#pragma once

#include "daemon/cli/options.h"
#include "ledger/usage/billing/billing_state.h"

namespace fairledger::cli {

// A ledger with its billing entries, and the terms for the months that are open.
struct Billing {
  explicit Billing(const Arguments& arguments);

  Journal journal;
  BillingState state;
  Zone zone;  // by default, that of the last closed month
  std::optional<Rates> rates;
};

// Nothing if none of --month, --quarter and --year is given.
std::optional<Months> months_of(const Arguments& arguments);

}  // namespace fairledger::cli
