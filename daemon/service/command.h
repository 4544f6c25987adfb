#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "allocator/time.h"
#include "ledger/os/descriptor.h"

// Runs other programs. No shell reads their arguments.
namespace fairledger::service {

struct CommandResult {
  static constexpr std::uint64_t max_output_bytes = std::uint64_t{4} << 30U;
  static constexpr Duration longest_run = std::chrono::minutes(30);

  std::optional<int> status;  // none if it was stopped
  Descriptor output;          // of a query, a file with no name
  std::string messages;
};

struct Command {
  std::string program;             // looked up on the PATH unless it has a slash
  std::vector<std::string> words;  // the first is the program's name
  std::vector<std::string> environment;
  Duration timeout = CommandResult::longest_run;
};

std::vector<std::string> own_environment();

// `is_wanted` is asked ten times a second. If that throws, the program is stopped too.
CommandResult run(const Command& command, std::string_view input, Descriptor output,
                  const std::function<bool()>& is_wanted);

// The daemon answers a query by running this same program, so the answer is the command's, and a query that takes
// all memory or never ends can be stopped without harm to the allocator.
CommandResult run_command(const std::vector<std::string>& arguments, std::string_view input,
                          const std::function<bool()>& is_wanted);

}  // namespace fairledger::service
