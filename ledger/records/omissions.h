#pragma once

#include <array>
#include <string>

#include "allocator/resources.h"
#include "ledger/period.h"

// What an import knows that it lacks.
namespace fairledger {

// A row or a setting that a collection could not read. Reports name it until a later import settles it.
struct SetAside {
  // The order is part of the ledger format. `backlog` is the jobs that slurmctld had yet to hand to slurmdbd.
  enum class Kind : std::uint8_t { job, backlog, event, reservation, node, account, setting, partition, qos };

  bool is_of_jobs() const { return kind == Kind::job || kind == Kind::backlog; }

  Kind kind = Kind::job;
  std::string name;  // empty if not even that could be read
  Period period;     // that it bears on
  std::string cause;
  RoleId role;  // of a job, as far as these could be read
  UserId user;

  friend bool operator==(const SetAside&, const SetAside&) = default;
};

inline constexpr std::array<std::string_view, 9> set_aside_kinds{
    "job", "backlog", "event", "reservation", "node", "account", "setting", "partition", "qos"};
inline std::string_view to_text(SetAside::Kind kind) { return set_aside_kinds.at(static_cast<std::size_t>(kind)); }

// A job that was running, and that its scheduler no longer knows.
struct LostJob {
  JobId job;
  Instant submit;
  Instant ended_by;
};

// A time for which the record cannot say how much of a resource the cluster had, or how much jobs used.
struct UnknownAmount {
  enum class Of : std::uint8_t { capacity, use };

  Of of = Of::capacity;
  Kind resource;  // empty is every resource
  Period period;

  friend bool operator==(const UnknownAmount&, const UnknownAmount&) = default;
};

}  // namespace fairledger
