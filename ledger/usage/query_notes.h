#pragma once

#include "ledger/history/known_names.h"
#include "ledger/usage/recorded_use.h"
#include "ledger/usage/usage.h"

namespace fairledger {

// The query's period, or the record's where that leaves it open. Notes what the record lacks of it.
Period reported_period(const UsageQuery& query, const Period& span, Notes& notes);

// Those of an observed history, as far as they are about the query's role and user.
Notes notes_on_record(const RecordedUse& use, const UsageQuery& query, const Period& period);

// One for each name in the query's filters that the record does not have.
Notes notes_on_unknown_names(const KnownNames& known, const UsageQuery& query);

}  // namespace fairledger
