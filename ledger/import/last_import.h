#pragma once

#include <filesystem>

#include "allocator/time.h"

// When a ledger last took an import, by the wall clock. That is for monitoring, and no part of the record.
namespace fairledger {

void note_import(const std::filesystem::path& ledger);
// For a ledger that lacks the note, such as a copy, the time since its last write.
Duration time_since_import(const std::filesystem::path& ledger);

}  // namespace fairledger
