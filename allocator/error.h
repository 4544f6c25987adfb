#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <source_location>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

namespace fairledger {

// The one exception that fairledger throws. Its kind says whose fault it is.
class Error : public std::runtime_error {
 public:
  enum class Kind : std::uint8_t {
    bad_input,    // the caller's mistake; nothing was changed
    damaged,      // a ledger does not hold what was written to it
    environment,  // the machine refused: a full disk, a lock, a permission
    bug,          // our mistake
  };

  Error(Kind kind, const std::string& message) : std::runtime_error(message), kind_(kind) {}

  Kind kind() const { return kind_; }

  // The same error with its place in front: "jobs.csv:212: end is before start".
  Error at(std::string_view place) const;

 private:
  Kind kind_;
};

template <class... Args>
[[noreturn]] void refuse(fmt::format_string<Args...> format, Args&&... args) {
  throw Error(Error::Kind::bad_input, fmt::format(format, std::forward<Args>(args)...));
}

template <class... Args>
[[noreturn]] void report_damage(fmt::format_string<Args...> format, Args&&... args) {
  throw Error(Error::Kind::damaged, fmt::format(format, std::forward<Args>(args)...));
}

[[noreturn]] void report_bug(const char* expectation, std::source_location where = std::source_location::current());

// An assertion that stays on in production.
inline void expect(bool holds, const char* expectation, std::source_location where = std::source_location::current()) {
  if (!holds) [[unlikely]] {
    report_bug(expectation, where);
  }
}

// Runs `work`, and puts `place` in front of any error that it throws.
template <class Work>
decltype(auto) within(std::string_view place, Work&& work) {
  try {
    return std::forward<Work>(work)();
  } catch (const Error& error) {
    throw error.at(place);
  }
}

// Runs `work` on bytes that a ledger held. What would be a caller's mistake is then damage. Other kinds stay.
template <class Work>
decltype(auto) on_stored_data(Work&& work) {
  try {
    return std::forward<Work>(work)();
  } catch (const Error& error) {
    throw error.kind() == Error::Kind::bad_input ? Error(Error::Kind::damaged, error.what()) : error;
  }
}

// Users' text for a message: in quotes, cut if it is long, and with nothing that a terminal would obey.
std::string quote(std::string_view text);

}  // namespace fairledger
