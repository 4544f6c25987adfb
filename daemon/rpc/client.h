#pragma once

#include <filesystem>

#include "ledger/history/billing_entry.h"

namespace fairledger::rpc {

// Has the daemon on that socket journal the entry. What it refuses as bad input is that here too.
void record(const std::filesystem::path& socket, const BillingEntry& entry);

}  // namespace fairledger::rpc
