#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "allocator/time.h"
#include "ledger/os/descriptor.h"

// The daemon answers a query by running this same program, so the answer is the command's, and a query that takes
// all memory or never ends can be stopped without harm to the allocator.
namespace fairledger::service {

struct CommandResult {
  static constexpr std::uint64_t max_output_bytes = std::uint64_t{4} << 30U;
  static constexpr Duration longest_run = std::chrono::minutes(30);

  std::optional<int> status;  // none if it was stopped
  Descriptor output;          // a file with no name
  std::string messages;
};

// No shell reads the arguments. `is_wanted` is asked ten times a second.
CommandResult run_command(const std::vector<std::string>& arguments, std::string_view input,
                          const std::function<bool()>& is_wanted);

}  // namespace fairledger::service
