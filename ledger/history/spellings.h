#pragma once

#include <map>

#include "ledger/records/job_block.h"

namespace fairledger {

// Slurm takes the names of users and accounts in any letter case. Each is shown as its association spells it, which is
// in small letters unless the site preserves case.
class Spellings {
 public:
  void add(const Name& name);
  Name of(const Name& name) const;
  // Gives the rows of Slurm's these spellings.
  void respell(JobBlock& block) const;

  friend bool operator==(const Spellings&, const Spellings&) = default;

 private:
  std::map<Name, Name> by_lowercase_;
};

}  // namespace fairledger
