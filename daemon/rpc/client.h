#pragma once

#include <filesystem>

#include "ledger/records/billing_entry.h"

namespace fairledger::rpc {

// Has the daemon on that socket journal the entry. What it refuses as bad input is that here too.
void record(const std::filesystem::path& socket, const BillingEntry& entry);

// Has the daemon journal the time. If it will not or cannot, a report still says how far it counts.
void ask_for_tick(const std::filesystem::path& socket);

}  // namespace fairledger::rpc
