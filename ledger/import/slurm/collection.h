#pragma once

#include "ledger/import/input.h"
#include "ledger/period.h"
#include "ledger/text/time_text.h"

namespace fairledger::slurm {

// The note that `collect` leaves in its folder. All times in such a folder are UTC.
struct Collection {
  static constexpr std::string_view first_line = "fairledger collected these files from Slurm";

  static bool is_note(std::string_view start) { return start.starts_with(first_line); }
  static Collection read(Input& input);
  std::string text() const;

  std::string cluster;
  Period period;  // whose jobs it has; it is open at the start if that is all of them
};

}  // namespace fairledger::slurm
