#pragma once

#include <string>
#include <vector>

#include "allocator/name.h"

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

  // Takes every name out of the notes that is not one of its roles.
  void hide_other_names(std::vector<std::string>& notes) const;

 private:
  std::string without_other_names(std::string_view note) const;

  std::vector<RoleId> roots_;
};

// The one note that has ids without quotes, and so is withheld whole. Ledgers keep it, so its words must stay.
constexpr std::string_view framework_ids_note_start = "Frameworks go by";

// Refuses a question about what lies outside a reader's scope. It never says whether that exists.
constexpr std::string_view outside_scope_message = "this reader sees only its own roles";
[[noreturn]] void refuse_outside_scope(std::string_view detail);

}  // namespace fairledger
