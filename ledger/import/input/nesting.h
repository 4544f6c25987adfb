#pragma once

#include <string_view>

// The JSON and TOML libraries copy, print and free by recursion, so deep input would overflow the stack. These refuse
// it before it is parsed.
namespace fairledger {

constexpr int max_nesting = 64;

void check_json_nesting(std::string_view text);
// Of dotted keys. The library bounds brackets itself.
void check_toml_nesting(std::string_view text);

}  // namespace fairledger
