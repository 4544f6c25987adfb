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
#include <thread>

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

std::vector<char*> pointers_to(std::vector<std::string>& texts) {
  std::vector<char*> pointers;
  std::ranges::transform(texts, std::back_inserter(pointers), [](std::string& text) { return text.data(); });
  pointers.push_back(nullptr);
  return pointers;
}

// Boost.Process and reproc fork, which would copy a large daemon's page tables and stall it for each query.
pid_t spawn(Command command, const std::array<int, 3>& streams) {
  posix_spawn_file_actions_t actions;
  ::posix_spawn_file_actions_init(&actions);
  for (int number = 0; const int stream : streams) {
    ::posix_spawn_file_actions_adddup2(&actions, stream, number++);
  }
  ::posix_spawn_file_actions_addclosefrom_np(&actions, static_cast<int>(streams.size()));
  pid_t child = 0;
  errno = ::posix_spawnp(&child, command.program.c_str(), &actions, nullptr, pointers_to(command.words).data(),
                         pointers_to(command.environment).data());
  const bool has_started = errno == 0;
  ::posix_spawn_file_actions_destroy(&actions);
  if (!has_started) {
    fail_to("start " + command.words.front());
  }
  return child;
}

// A running program. It is killed if it has not ended when this goes.
class Child {
 public:
  explicit Child(pid_t id) : id_(id) {}
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child() {
    if (!has_ended_) {
      ::kill(id_, SIGKILL);
      while (::waitpid(id_, nullptr, 0) < 0 && errno == EINTR) {
      }
    }
  }

  pid_t id() const { return id_; }
  bool has_ended() { return has_ended_ = has_ended_ || ::waitpid(id_, &status_, WNOHANG) != 0; }
  std::optional<int> exit_status() const {
    return has_ended_ && WIFEXITED(status_) ? std::optional(WEXITSTATUS(status_)) : std::nullopt;
  }

 private:
  pid_t id_;
  int status_ = 0;
  bool has_ended_ = false;
};

// Waits a tenth of a second at most. Returns false once the stream has ended.
bool read_some(const Descriptor& stream, std::string& text) {
  constexpr std::size_t most_kept = std::size_t{1} << 16U;
  if (pollfd waiting{stream.get(), POLLIN}; ::poll(&waiting, 1, 100) <= 0) {
    return true;
  }
  std::array<char, 4096> piece{};
  const ssize_t size = ::read(stream.get(), piece.data(), piece.size());
  text.append(piece.data(), size < 0 || text.size() > most_kept ? 0 : static_cast<std::size_t>(size));
  return size != 0;
}

}  // namespace

std::vector<std::string> own_environment() {
  std::vector<std::string> variables;
  for (char** variable = environ; *variable != nullptr; ++variable) {
    variables.emplace_back(*variable);
  }
  return variables;
}

CommandResult run(const Command& command, std::string_view input, Descriptor output,
                  const std::function<bool()>& is_wanted) {
  CommandResult result{.output = std::move(output)};
  const Descriptor given = nameless_file();
  given.write(input);
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) {
    fail_to("make a pipe");
  }
  const Descriptor messages(ends[0]);
  Child child(spawn(command, {given.get(), result.output.get(), Descriptor(ends[1]).get()}));
  const rlimit file_size{CommandResult::max_output_bytes, CommandResult::max_output_bytes};
  ::prlimit(child.id(), RLIMIT_FSIZE, &file_size, nullptr);
  const auto deadline = std::chrono::steady_clock::now() + command.timeout;
  while (is_wanted() && std::chrono::steady_clock::now() < deadline) {
    if (!read_some(messages, result.messages)) {
      if (child.has_ended()) {
        break;
      }
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
  }
  result.status = child.exit_status();
  return result;
}

CommandResult run_command(const std::vector<std::string>& arguments, std::string_view input,
                          const std::function<bool()>& is_wanted) {
  Command command{"/proc/self/exe", {"fairledger"}, own_environment()};
  command.words.insert(command.words.end(), arguments.begin(), arguments.end());
  return run(command, input, nameless_file(), is_wanted);
}

}  // namespace fairledger::service
