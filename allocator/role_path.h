#pragma once

#include <string_view>

#include "allocator/name.h"

namespace fairledger {

constexpr int max_role_depth = 64;

// Refuses a path with a segment that is empty, "." or "..". Any other text is a name.
void check_role(std::string_view path);

// "eng" for "eng/ui"; empty for a top-level role.
RoleId parent_of(const RoleId& role);

// "ui" for "eng/ui".
inline std::string_view own_name_of(std::string_view path) { return path.substr(path.rfind('/') + 1); }

// Whether `role` is `ancestor` or lies below it.
bool is_within(std::string_view role, std::string_view ancestor);

// The first `depth` segments of `role`.
RoleId cut_to_depth(const RoleId& role, int depth);

}  // namespace fairledger
