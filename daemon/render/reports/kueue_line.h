#pragma once

#include <string>
#include <vector>
#include "allocator/policy.h"

namespace fairledger::render {

// The `kubectl patch` that puts a setting into effect. `path` is what follows "kueue".
std::string kueue_line(const std::vector<std::string>& path, std::string_view value, const PolicyDocument& policy);

}  // namespace fairledger::render
