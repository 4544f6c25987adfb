#pragma once

#include <string>

#include "allocator/amount.h"
#include "allocator/text.h"
#include "ledger/period.h"

namespace fairledger {

// A time in which nodes took no ordinary jobs. One that is powered down would have been woken for a job.
struct Outage {
  enum class Kind : std::uint8_t { down, drained, reserved, powered_down };

  bool is_maintenance() const { return kind == Kind::reserved && has_flag("MAINT"); }
  bool has_flag(std::string_view flag) const { return uppercase(reason).find(flag) != std::string::npos; }

  Kind kind = Kind::down;
  Period period;       // it ends `never` while it lasts
  std::string nodes;   // as Slurm lists them
  std::string name;    // of a reservation
  std::string reason;  // or a reservation's flags
  Amount cpus;         // that a reservation has on all its nodes together; zero if that is not known

  friend bool operator==(const Outage&, const Outage&) = default;
};

inline constexpr std::array<std::string_view, 4> outage_kinds{"down", "drained", "reserved", "powered_down"};
inline std::string_view to_text(Outage::Kind kind) { return outage_kinds.at(static_cast<std::size_t>(kind)); }

}  // namespace fairledger
