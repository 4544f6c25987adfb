#pragma once

#include "allocator/site/state.h"

namespace fairledger::site {

// In the words of the site's settings, as in "QOS normal MaxTRESPerUser=gres/gpu=6". Empty for a lack of room.
std::string to_text(const Reason& reason, const JobClass& jobs, State& site);

}  // namespace fairledger::site
