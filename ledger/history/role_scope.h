#pragma once

#include <string>
#include <vector>

#include "ledger/records/note.h"

namespace fairledger {

// The roles that a reader may see: some subtrees, or by default all.
class RoleScope {
 public:
  // What all tenants outside it are called, together.
  static Name others() { return Name("others"); }

  RoleScope() = default;
  explicit RoleScope(std::vector<RoleId> roots) : roots_(std::move(roots)) {}

  bool is_whole() const { return roots_.empty(); }
  bool has(const RoleId& role) const;
  const std::vector<RoleId>& roots() const { return roots_; }

  // Leaves the notes that are for every reader, and counts over its own roles alone. Returns as keep_parts() does.
  std::size_t narrow(Notes& notes, std::size_t caveats = 0) const;

 private:
  std::vector<RoleId> roots_;
};

// Refuses a question about what lies outside a reader's scope. It never says whether that exists.
constexpr std::string_view outside_scope_message = "this reader sees only its own roles";
[[noreturn]] void refuse_outside_scope(std::string_view detail);

}  // namespace fairledger
