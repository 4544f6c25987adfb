#pragma once

#include <set>
#include <string>

#include "ledger/journal.h"

namespace fairledger {

// Every name that a ledger has seen, at any time.
struct KnownNames {
  // `role` if that is known or nothing matches, and else the one role that has it as its own name, as "vision" for
  // "engineering/vision". Refuses a name that several have.
  RoleId role_named(const RoleId& role) const;

  std::set<Name> roles;  // with all above them
  std::set<Name> users;
  std::set<Name> partitions;
  std::set<Name> qos;
};

KnownNames known_names(const Journal& journal);

// "The nearest names: 'ana', 'anna'.", or nothing if there are no names.
std::string nearest_names(const Name& unknown, const std::set<Name>& known);

}  // namespace fairledger
