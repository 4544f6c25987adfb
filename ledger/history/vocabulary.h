#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include "ledger/journal.h"

namespace fairledger {

class ObservedHistory;

// What the users of a history's scheduler call things.
struct Vocabulary {
  enum class Scheduler : std::uint8_t { own, other, slurm, kubernetes, kueue };

  Scheduler scheduler = Scheduler::own;
  std::string_view role = "role";
  std::string_view agent = "agent";
  std::string_view job = "job";
  std::string_view run = "job";  // what `usage` counts
};

Vocabulary vocabulary_of(const Journal& journal);
Vocabulary vocabulary_of(const ObservedHistory& history);

// For the start of a sentence.
std::string capitalised(std::string_view text);

}  // namespace fairledger
