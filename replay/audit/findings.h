#pragma once

#include <vector>

#include "replay/audit/episodes.h"
#include "replay/audit/feed.h"

namespace fairledger::audit {

// Plays the feed again to learn, for each episode, how much was short, why, and who held it.
std::vector<Finding> findings_of(Feed& feed, Level by, const std::vector<Episode>& episodes, const Progress& progress);

}  // namespace fairledger::audit
