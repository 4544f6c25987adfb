#pragma once

#include <string>
#include <string_view>
#include "allocator/policy.h"

namespace fairledger::render {

// How to put a setting into effect: a line for slurm.conf, for the shell or for our policy, with a comment that says
// which.
std::string line_for_setting(std::string_view key, std::string_view value, const PolicyDocument& policy,
                             bool is_slurms);

}  // namespace fairledger::render
