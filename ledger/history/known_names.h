#pragma once

#include <set>
#include <string>

#include "ledger/history/role_scope.h"
#include "ledger/journal.h"

namespace fairledger {

// Every name that a ledger has seen, at any time.
struct KnownNames {
  // `role` if that is known or nothing matches. Else the one role that differs only in letter case, or that has it as
  // its own name, as "vision" for "engineering/vision". Refuses a name that several have.
  RoleId role_named(const RoleId& role) const;

  // Whether it has work, or is in the policy or among the accounts.
  bool has_role(const RoleId& role) const;

  std::set<Name> roles;  // with all above them
  std::set<Name> users;
  std::set<Name> partitions;
  std::set<Name> qos;
  // These are of the whole ledger.
  std::set<Name> accounts;      // of Slurm's tree, by their own names
  std::set<Name> policy_roles;  // which may have no work
  std::set<Name> resources;     // of jobs and of nodes
  std::set<Name> gpu_labels;    // types of GPU that only the labels of a decided ledger's nodes name
};

// The one known name that differs from it at most in letter case, or else itself.
Name spelt_as_in(const std::set<Name>& known, const Name& name);

// Of the work of those roles.
KnownNames known_names(const Journal& journal, const RoleScope& scope = {});

// The subtrees of these roles. An account's own name stands for wherever it has been in the tree.
RoleScope scope_of(const Journal& journal, const std::vector<RoleId>& roles);

// Refuses a name that is not among the known ones; `what` is "role", "user" or the like.
void check_known(std::string_view what, const Name& name, const std::set<Name>& known);

Note unknown_name_note(std::string_view what, const Name& name, const std::set<Name>& known);

// "The nearest names: 'ana', 'anna'.", or nothing if there are no names.
std::string nearest_names(const Name& unknown, const std::set<Name>& known);

}  // namespace fairledger
