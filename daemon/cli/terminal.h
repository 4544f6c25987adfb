#pragma once

#include <chrono>
#include <cstdio>
#include <filesystem>
#include <string>
#include <vector>

#include "daemon/cli/arguments.h"
#include "daemon/render/formats/view.h"

// The program's streams: results on standard output or in a file, and all else on standard error.
namespace fairledger::cli {

// "fairledger: warning: ..."
void tell(std::string_view kind, std::string_view message);
void warn(const std::vector<std::string>& warnings);
inline void warn(const Notes& notes) { warn(texts_of(notes)); }

// Where a result goes. A file appears whole at finish(), or stays as it was.
class Output {
 public:
  // A command has table, CSV and JSON, with a table as the default, unless this says otherwise.
  enum class Formats : std::uint8_t { plain, json_first, with_page, with_lines };

  // Refuses a format that is unknown, and a file that cannot be written, before any work is done.
  explicit Output(const Arguments& arguments, Formats formats = Formats::plain);
  Output(const Output&) = delete;
  Output& operator=(const Output&) = delete;
  ~Output();

  render::Format format() const { return view_.format; }
  const render::View& view(const Journal& journal);
  const render::View& view(const Opening& opening);
  const render::View& view(std::string_view history);
  void write(std::string_view text);
  void finish();

 private:
  [[noreturn]] void fail(Error::Kind kind) const;

  render::View view_;
  std::filesystem::path path_;
  std::filesystem::path unfinished_;
  std::FILE* file_ = stdout;
};

// A link to a page should lead to a page, also when `show` finds nothing recorded.
void show_or_say_empty(const render::View& view, const Journal& journal, std::string_view title,
                       const std::function<void()>& show);

// Shows how far long work has come, and how long the rest should take, if standard error is a terminal. It is also
// where the work learns of Ctrl-C, so that it can take back what it has half written.
class ProgressLine {
 public:
  // Whether a file or a pipe gets a line now and then.
  enum class Log : std::uint8_t { nothing, also };

  explicit ProgressLine(std::string label, Log log = Log::nothing) : label_(std::move(label)), log_(log) {}
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;
  ~ProgressLine();

  // A temporary ProgressLine lasts for the call that this is passed to.
  Progress callback();

 private:
  using Clock = std::chrono::steady_clock;

  void show(double part);

  std::string label_;
  Log log_;
  Clock::time_point start_ = Clock::now();
  Clock::time_point next_show_ = start_ + std::chrono::milliseconds(400);
  Clock::time_point next_log_ = start_ + std::chrono::seconds(5);
  bool is_shown_ = false;
};

// Thrown out of a ProgressLine's callback.
struct Interrupted {
  int signal;
};

// From now on the first SIGINT or SIGTERM unwinds the work in hand. A second ends the process at once.
void unwind_on_interrupt();

}  // namespace fairledger::cli
