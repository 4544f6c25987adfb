#include "allocator/role_path.h"

#include <absl/strings/str_split.h>

namespace fairledger {

void check_role(std::string_view path) {
  check_name("role", path);
  int depth = 0;
  for (const absl::string_view segment : absl::StrSplit(absl::string_view(path.data(), path.size()), '/')) {
    if (segment.empty() || segment == "." || segment == "..") {
      refuse(R"(role {} is malformed: no part of a path may be empty, "." or "..")", quote(path));
    }
    if (++depth > max_role_depth) {
      refuse("role {} is more than {} levels deep", quote(path), max_role_depth);
    }
  }
}

RoleId parent_of(const RoleId& role) {
  const std::size_t slash = role.text().rfind('/');
  return slash == std::string_view::npos ? RoleId() : RoleId(role.text().substr(0, slash));
}

bool is_within(std::string_view role, std::string_view ancestor) {
  return role.starts_with(ancestor) && (role.size() == ancestor.size() || role[ancestor.size()] == '/');
}

RoleId cut_to_depth(const RoleId& role, int depth) {
  const std::string_view path = role.text();
  for (std::size_t end = 0; end < path.size(); ++end) {
    if (path[end] == '/' && --depth == 0) {
      return RoleId(path.substr(0, end));
    }
  }
  return role;
}

}  // namespace fairledger
