#include "daemon/service/command.h"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>

#include "allocator/error.h"

namespace fairledger::service {
namespace {

Descriptor nameless_file() {
  std::string path = std::filesystem::temp_directory_path() / "fairledger-XXXXXX";
  Descriptor file(::mkostemp(path.data(), O_CLOEXEC));
  if (!file.is_open()) {
    fail_to("make a temporary file");
  }
  ::unlink(path.c_str());
  return file;
}

pid_t spawn(std::vector<std::string> arguments, const std::array<int, 3>& streams) {
  arguments.insert(arguments.begin(), "fairledger");
  std::vector<char*> words;
  std::ranges::transform(arguments, std::back_inserter(words), [](std::string& word) { return word.data(); });
  words.push_back(nullptr);
  posix_spawn_file_actions_t actions;
  ::posix_spawn_file_actions_init(&actions);
  for (int number = 0; const int stream : streams) {
    ::posix_spawn_file_actions_adddup2(&actions, stream, number++);
  }
  ::posix_spawn_file_actions_addclosefrom_np(&actions, static_cast<int>(streams.size()));
  pid_t child = 0;
  errno = ::posix_spawn(&child, "/proc/self/exe", &actions, nullptr, words.data(), environ);
  const bool has_started = errno == 0;
  ::posix_spawn_file_actions_destroy(&actions);
  if (!has_started) {
    fail_to("start a query");
  }
  return child;
}

// Reads until the stream ends, and returns false if it gave up first.
bool collect(const Descriptor& stream, std::string& text, const std::function<bool()>& is_wanted) {
  constexpr std::size_t most_kept = std::size_t{1} << 16U;
  const auto deadline = std::chrono::steady_clock::now() + CommandResult::longest_run;
  std::array<char, 4096> piece{};
  while (is_wanted() && std::chrono::steady_clock::now() < deadline) {
    if (pollfd waiting{stream.get(), POLLIN}; ::poll(&waiting, 1, 100) > 0) {
      const ssize_t size = ::read(stream.get(), piece.data(), piece.size());
      if (size == 0) {
        return true;
      }
      text.append(piece.data(), size < 0 || text.size() > most_kept ? 0 : static_cast<std::size_t>(size));
    }
  }
  return false;
}

}  // namespace

CommandResult run_command(const std::vector<std::string>& arguments, std::string_view input,
                          const std::function<bool()>& is_wanted) {
  CommandResult result{.output = nameless_file()};
  const Descriptor given = nameless_file();
  given.write(input);
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) {
    fail_to("make a pipe");
  }
  const Descriptor messages(ends[0]);
  const pid_t child = spawn(arguments, {given.get(), result.output.get(), Descriptor(ends[1]).get()});
  const rlimit file_size{CommandResult::max_output_bytes, CommandResult::max_output_bytes};
  ::prlimit(child, RLIMIT_FSIZE, &file_size, nullptr);
  if (!collect(messages, result.messages, is_wanted)) {
    ::kill(child, SIGKILL);
  }
  int status = 0;
  while (::waitpid(child, &status, 0) < 0 && errno == EINTR) {
  }
  result.status = WIFEXITED(status) ? std::optional(WEXITSTATUS(status)) : std::nullopt;
  return result;
}

}  // namespace fairledger::service
