#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "allocator/policy.h"
#include "ledger/usage/rates.h"

// Settings that users write in TOML or on the command line.
namespace fairledger {

// As a patch. Its keys are checked when it is applied.
PolicyDocument read_policy_file(const std::string& path);

// "roles.eng/ui.weight=3" as a patch. A name with a dot is quoted, and the value "null" takes a key out.
PolicyDocument parse_setting(std::string_view setting);

// The key and the value of such a setting.
std::pair<std::string_view, std::string_view> split_setting(std::string_view setting);

Rates read_rates_file(const std::string& path);

}  // namespace fairledger
