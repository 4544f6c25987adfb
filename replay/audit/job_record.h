#pragma once

#include "replay/explain.h"

namespace fairledger::audit {

// The last job of this id that was submitted in the period. `matches` gets how many there are, apart from its own
// earlier runs.
std::optional<Explanation::JobRecord> find_job(const Journal& journal, const JobId& id, const Period& period,
                                               std::uint64_t& matches, const Progress& progress);

}  // namespace fairledger::audit
