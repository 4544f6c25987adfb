#pragma once

#include "ledger/import/input/input.h"
#include "ledger/period.h"
#include "ledger/records/omissions.h"
#include "ledger/text/time_text.h"

namespace fairledger::slurm {

// The note that `collect` leaves in its folder. All times in such a folder are UTC.
struct Collection {
  static constexpr std::string_view first_line = "fairledger collected these files from Slurm";

  static bool is_note(std::string_view start) { return start.starts_with(first_line); }
  // What one of its files lists. Nothing for a name that `collect` does not give.
  static std::optional<SetAside::Kind> kind_of_file(std::string_view name);
  static Collection read(Input& input);
  std::string text() const;

  std::string cluster;
  Period period;             // whose jobs it has; it is open at the start if that is all of them
  bool has_backlog = false;  // slurmctld had records that slurmdbd lacked
};

}  // namespace fairledger::slurm
