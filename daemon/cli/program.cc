#include <csignal>

#include "daemon/cli/commands.h"
#include "daemon/cli/terminal.h"

namespace fairledger::cli {
namespace {

ExitStatus run_reporting_errors(const Arguments& arguments) {
  try {
    return arguments.command(arguments);
  } catch (const Error& error) {
    const bool damaged = error.kind() == Error::Kind::damaged;
    tell("error",
         damaged ? fmt::format("the ledger {} is damaged: {}", quote(arguments.ledger), error.what()) : error.what());
    return error.kind() == Error::Kind::bad_input ? ExitStatus::bad_usage : ExitStatus::failed;
  } catch (const std::filesystem::filesystem_error& error) {
    tell("error", fmt::format("{}: {}", error.path1().native(), error.code().message()));
    return ExitStatus::bad_usage;
  } catch (const std::exception& error) {
    tell("error", error.what());
  } catch (const Interrupted& interrupted) {
    tell("interrupted", "nothing was written");
    static_cast<void>(std::raise(interrupted.signal));  // so that a shell's loop stops too
  }
  return ExitStatus::failed;
}

}  // namespace

int run_program(int count, const char* const* words) {
  const std::variant<Arguments, ExitStatus> parsed = parse_command_line(count, words);
  const auto* const arguments = std::get_if<Arguments>(&parsed);
  return static_cast<int>(arguments == nullptr ? std::get<ExitStatus>(parsed) : run_reporting_errors(*arguments));
}

}  // namespace fairledger::cli
