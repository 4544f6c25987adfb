#include "daemon/follow/slurm/slurm_commands.h"

#include <fcntl.h>
#include <fmt/format.h>

#include <span>

#include "allocator/text.h"
#include "daemon/service/command.h"
#include "ledger/import/input/input.h"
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

bool mentions_any(std::string_view line, std::initializer_list<std::string_view> phrases) {
  const std::string text = lowercase(line);
  return std::ranges::any_of(phrases, [&](std::string_view phrase) { return text.find(phrase) != std::string::npos; });
}

bool says_too_wide(std::string_view line) { return mentions_any(line, {"too wide", "too large"}); }

// sacct and sacctmgr exit with 0 after some failures. But every command also prints errors about slurm.conf, and then
// works.
bool says_data_is_missing(std::string_view line) {
  return says_too_wide(line) ||
         (mentions_any(line, {"error", "problem"}) &&
          mentions_any(line, {"slurmdbd:", "dbd_", "database", "persist", "connection", "contact", "timed out",
                              "zero bytes", "unpack", "protocol", "insane", "with query", "with request",
                              "access/permission", "getting", "slurm_load_", "truncated", "incomplete"}));
}

Error failure_of(const SlurmCommands::Words& words, std::string_view what) {
  constexpr std::size_t most_shown = 100;
  const std::string line = fmt::to_string(fmt::join(words, " "));
  return Error(Error::Kind::environment, fmt::format("`{}{}` {}; nothing was changed", line.substr(0, most_shown),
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
    throw failure_of(words,
                     fmt::format("did not run ({}). Are Slurm's commands on the PATH? Cron's is short", error.what()));
  }
  if (!result.status) {
    throw failure_of(words, std::chrono::steady_clock::now() - start < timeout_
                                ? "was stopped"
                                : fmt::format("gave no answer within {} (--timeout)", format_duration(timeout_)));
  }
  std::vector<std::string_view> lines = split(result.messages, "\n");
  std::ranges::stable_partition(lines, says_data_is_missing);
  if (*result.status == 0 && (lines.empty() || !says_data_is_missing(lines.front()))) {
    return;
  }
  std::string said;
  for (const std::string_view line : std::span(lines).first(std::min<std::size_t>(lines.size(), 3))) {
    said += (said.empty() ? ": " : " ") + quote(line);
  }
  const Error failure = failure_of(words, fmt::format("failed with status {}{}", *result.status, said));
  if (std::ranges::any_of(lines, says_too_wide)) {
    throw QueryTooWide(failure);
  }
  throw Error(failure);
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
