#pragma once

#include "ledger/usage/billing/billing_state.h"

// Each makes an entry that fits the ledger, or refuses. None writes it.
namespace fairledger {

MonthClosed closing_of(const RecordedUse& use, const BillingState& state, Month month, const Rates& rates,
                       const Zone& zone, bool over_gaps, const Progress& progress);

// It goes on `month`, or else on the first open month after the first closed one. Where none is closed, that is the
// month of `otherwise`.
Credit placed_credit(const BillingState& state, Credit credit, std::optional<Month> month, Instant otherwise,
                     const Zone& zone);

void check_grant(const BillingState& state, const BudgetGrant& grant);

}  // namespace fairledger
