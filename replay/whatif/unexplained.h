#pragma once

#include "replay/replay.h"

namespace fairledger {

// Holds each job of the demand back until the last moment at which it could have started and did not, and says so.
void keep_unexplained(const Journal& journal, const ReplayQuery& query, Demand& demand);

}  // namespace fairledger
