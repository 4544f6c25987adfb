#include "daemon/cli/terminal.h"

#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <csignal>

#include "allocator/text.h"
#include "daemon/cli/options.h"
#include "daemon/cli/output_path.h"
#include "daemon/render/html/page.h"
#include "ledger/history/provenance.h"
#include "ledger/text/time_text.h"
#include "replay/nothing_recorded.h"

namespace fairledger::cli {
namespace {

namespace fs = std::filesystem;

volatile std::sig_atomic_t pending_signal = 0;
std::atomic<const char*> unfinished_file = nullptr;

// For the first of each; the second has its usual effect.
void on_interrupt(void (*handler)(int)) {
  struct sigaction action {};
  action.sa_handler = handler;
  action.sa_flags = static_cast<int>(SA_RESETHAND);
  for (const int signal : {SIGINT, SIGTERM}) {
    ::sigaction(signal, &action, nullptr);
  }
}

void remove_unfinished_file_and_end(int signal) {
  if (const char* const path = unfinished_file) {
    ::unlink(path);
  }
  static_cast<void>(std::raise(signal));
}

void to_standard_error(const std::string& text) { static_cast<void>(std::fputs(text.c_str(), stderr)); }

render::Format format_in(const Arguments::Text& text, Output::Formats formats) {
  constexpr std::array<std::string_view, 5> names{"table", "csv", "json", "html", "jsonl"};
  const std::string_view further =
      formats == Output::Formats::with_page ? "html" : (formats == Output::Formats::with_lines ? "jsonl" : "");
  const auto* const found =
      std::ranges::find(names, lowercase(text.value_or(formats == Output::Formats::json_first ? "json" : "table")));
  if (found == names.end() || (found >= names.begin() + 3 && *found != further)) {
    refuse("--format: expected {}, not {}",
           further.empty() ? "table, csv or json" : fmt::format("table, csv, json or {}", further),
           quote(text.value_or("")));
  }
  return static_cast<render::Format>(found - names.begin());
}

// https://no-color.org
void fit_to_terminal(render::View& view) {
  const auto variable = [](const char* name) {
    return std::string_view(std::getenv(name) == nullptr ? "" : std::getenv(name));
  };
  if (winsize size{}; ::isatty(STDOUT_FILENO) != 0 && ::ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0) {
    view.width = size.ws_col;
    view.has_colour = variable("NO_COLOR").empty() && variable("TERM") != "dumb";
  }
}

}  // namespace

void tell(std::string_view kind, std::string_view message) {
  std::string line = fmt::format("fairledger: {}: {}", kind, message);
  std::ranges::replace_if(
      line, [](unsigned char c) { return c < ' ' || c == '\x7f'; }, '?');  // a file's name may have any
  to_standard_error(line + '\n');
}

void warn(const std::vector<std::string>& warnings) {
  for (const std::string& warning : warnings) {
    tell("warning", warning);
  }
}

Output::Output(const Arguments& arguments, Formats formats)
    : view_{.format = format_in(arguments.format, formats),
            .zone = zone_of(arguments),
            .ledger = arguments.ledger,
            .write = [this](std::string_view text) { write(text); },
            .aside = [](std::string_view note) { tell("note", note); },
            .is_console = arguments.console,
            .links = {arguments.console ? "./" : (arguments.console_choices ? "../" : ""),
                      arguments.console_choices.value_or("")},
            .is_narrowed = !arguments.within.empty()},
      path_(arguments.output.value_or("-")) {
  if (path_ == "-") {
    path_ = "standard output";
    fit_to_terminal(view_);
    return;
  }
  check_output_path(arguments, path_);
  // A device, a pipe or a link is written through, not replaced.
  if (const fs::file_status status = fs::symlink_status(path_); !fs::exists(status) || fs::is_regular_file(status)) {
    unfinished_ = fmt::format("{}.unfinished-{}", path_.native(), ::getpid());
    unfinished_file = unfinished_.c_str();
    on_interrupt(remove_unfinished_file_and_end);
  }
  file_ = unfinished_.empty() ? std::fopen(path_.c_str(), "w") : std::fopen(unfinished_.c_str(), "wx");
  if (file_ == nullptr) {
    unfinished_file = nullptr;
    fail(Error::Kind::bad_input);
  }
}

Output::~Output() {
  if (file_ != stdout) {
    static_cast<void>(std::fclose(file_));  // finish() has checked the flush
    std::error_code ignored;
    fs::remove(unfinished_, ignored);
    unfinished_file = nullptr;
  }
}

void Output::fail(Error::Kind kind) const {
  throw Error(kind, fmt::format("cannot write {}: {}", path_.native(), std::generic_category().message(errno)));
}

const render::View& Output::view(const Journal& journal) {
  view_.words = vocabulary_of(journal);
  return view(journal.opening());
}

const render::View& Output::view(const Opening& opening) { return view(history_word(opening)); }

const render::View& Output::view(std::string_view history) {
  view_.history = history;
  return view_;
}

void Output::write(std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), file_) != text.size()) {
    fail(Error::Kind::environment);
  }
}

void Output::finish() {
  if (std::fflush(file_) != 0 || (!unfinished_.empty() && std::rename(unfinished_.c_str(), path_.c_str()) != 0)) {
    fail(Error::Kind::environment);
  }
}

void show_or_say_empty(const render::View& view, const Journal& journal, std::string_view title,
                       const std::function<void()>& show) {
  try {
    show();
  } catch (const NothingRecorded& nothing) {
    if (view.format != render::Format::html) {
      throw;
    }
    render::html::show_nothing(view, journal.head(), title, nothing.what());
  }
}

ProgressLine::~ProgressLine() {
  if (is_shown_) {
    to_standard_error("\r\x1b[K");
  }
}

Progress ProgressLine::callback() {
  return [this](double part) { show(part); };
}

void ProgressLine::show(double part) {
  if (pending_signal != 0) {
    throw Interrupted{pending_signal};
  }
  const Clock::time_point now = Clock::now();
  if (now < next_show_) {
    return;
  }
  next_show_ = now + std::chrono::milliseconds(100);
  part = std::clamp(part, 0.0, 1.0);
  std::string text = fmt::format("{} {:.0f}%", label_, 100 * part);
  if (const Clock::duration so_far = now - start_; so_far >= std::chrono::seconds(3) && part >= 0.005 && part < 1) {
    text += fmt::format(", about {} left",
                        format_duration(std::chrono::ceil<std::chrono::seconds>(so_far * (1 / part - 1))));
  }
  is_shown_ = ::isatty(STDERR_FILENO) != 0;
  if (is_shown_) {
    to_standard_error(fmt::format("\r{}\x1b[K", text));
  } else if (log_ == Log::also && now >= next_log_) {
    next_log_ = now + std::max<Clock::duration>(std::chrono::seconds(15), (now - start_) / 10);
    tell("progress", text);
  }
}

void unwind_on_interrupt() {
  on_interrupt([](int signal) { pending_signal = signal; });
}

}  // namespace fairledger::cli
