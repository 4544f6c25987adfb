#include "daemon/follow/slurm/slurm_commands.h"

#include <fcntl.h>
#include <fmt/format.h>

#include "allocator/text.h"
#include "daemon/service/command.h"
#include "ledger/import/input.h"
#include "ledger/text/time_text.h"

namespace fairledger::slurm {
namespace {

// SQUEUE_USERS, SACCT_FORMAT and their like would filter or reshape the output.
bool changes_output(std::string_view variable) {
  constexpr std::array<std::string_view, 9> starts{
      "TZ=",   "LC_ALL=", "SLURM_TIME_FORMAT=", "SLURM_BITSTR_LEN=", "SLURM_CLUSTERS=",
      "SACCT", "SQUEUE_", "SCONTROL_",          "SLURM_JSON="};
  return std::ranges::any_of(starts, [&](std::string_view start) { return variable.starts_with(start); });
}

[[noreturn]] void fail_command(const SlurmCommands::Words& words, std::string_view what) {
  constexpr std::size_t most_shown = 100;
  const std::string line = fmt::to_string(fmt::join(words, " "));
  throw Error(Error::Kind::environment, fmt::format("`{}{}` {}; nothing was changed", line.substr(0, most_shown),
                                                    line.size() > most_shown ? "..." : "", what));
}

}  // namespace

SlurmCommands::SlurmCommands(Duration timeout, std::function<bool()> is_wanted)
    : timeout_(timeout), is_wanted_(std::move(is_wanted)), environment_(service::own_environment()) {
  std::erase_if(environment_, changes_output);
  environment_.insert(environment_.end(), {"TZ=UTC", "LC_ALL=C", "SLURM_TIME_FORMAT=standard", "SLURM_BITSTR_LEN=0"});
}

void SlurmCommands::run_into(const std::filesystem::path& file, const Words& words) const {
  Descriptor output(file, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC);
  const auto start = std::chrono::steady_clock::now();
  service::CommandResult result;
  try {
    result = service::run({words.front(), words, environment_, timeout_}, "", std::move(output), is_wanted_);
  } catch (const Error& error) {
    fail_command(words,
                 fmt::format("did not run ({}). Are Slurm's commands on the PATH? Cron's is short", error.what()));
  }
  if (!result.status) {
    fail_command(words, std::chrono::steady_clock::now() - start < timeout_
                            ? "was stopped"
                            : fmt::format("gave no answer within {} (--timeout)", format_duration(timeout_)));
  }
  // sacct and sacctmgr exit with 0 after some failures, such as a result that is too large.
  if (*result.status != 0 || result.messages.find("error:") != std::string::npos) {
    std::vector<std::string> lines;
    for (const std::string_view line : split(result.messages, "\n")) {
      lines.push_back(quote(line));
    }
    lines.resize(std::min<std::size_t>(lines.size(), 3));
    fail_command(words, fmt::format("failed with status {}{}{}", *result.status, lines.empty() ? "" : ": ",
                                    fmt::join(lines, " ")));
  }
}

std::string SlurmCommands::output_of(const Words& words) const {
  run_into(scratch_ / "output", words);
  return std::string(Input(scratch_ / "output").rest());
}

std::string command_time(Instant time) {
  return to_rfc3339(std::chrono::floor<std::chrono::seconds>(time))
      .substr(0, std::string_view("2026-03-02T14:00:00").size());
}

}  // namespace fairledger::slurm
