#pragma once

#include <optional>
#include <string>
#include <vector>

#include "allocator/resources.h"

namespace fairledger {

// The options of a Slurm job that have no column in sacct, as far as its command line or the queue showed them. One
// that is not stated may still have been in its script. They hold no free text, so no secret.
struct StatedOptions {
  // "exclusive nice=100 partitions=batch,scavenge after=12,15 array_limit=8". Any other word is passed over.
  static StatedOptions parse(std::string_view words);
  std::string text() const;

  // Takes one option, as in ("nice", "100"), unless it is unknown or malformed.
  void take(std::string_view key, std::string_view value);
  // Adds those that only `other` states.
  void complete_from(const StatedOptions& other);

  bool is_exclusive = false;
  bool has_memory_per_cpu = false;
  std::optional<std::int32_t> nice;
  std::string partitions;  // with commas
  std::string after;       // the ids of the jobs whose ends it waited for, likewise
  TaskCount array_limit = 0;
};

}  // namespace fairledger
