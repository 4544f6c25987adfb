#pragma once

#include <absl/status/status.h>

#include <memory>
#include <set>
#include <string>

#include "ledger/journaling_allocator.h"

namespace fairledger::service {

enum class Access : std::uint8_t { reader, framework, operate };

// Who is asking, and what their token lets them do. docs/api.md has the rules.
struct Caller {
  bool may_read() const { return access != Access::framework; }
  // A reader who sees only its `roles`.
  bool is_narrowed() const { return access == Access::reader && !roles.empty(); }
  bool may_act_for(const FrameworkId& other) const {
    return access == Access::operate || (access == Access::framework && other == framework);
  }
  // PermissionDenied, with the event's place, unless it may send all of them.
  absl::Status authorize(const JournalingAllocator::Batch& batch, const Allocator& allocator) const;

  std::string name;
  Access access = Access::reader;
  FrameworkId framework;
  std::set<RoleId> roles;
  std::set<UserId> users;  // whom it may charge besides itself; "*" is anyone
  bool is_daemons_user = false;
};

// Null is nobody.
using CallerPointer = std::shared_ptr<const Caller>;

}  // namespace fairledger::service
