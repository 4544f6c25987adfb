#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "ledger/journal.h"

struct archive;

namespace fairledger {

// A user's text file, plain or gzip or zstd, or standard input for "-". Lines may end in LF, CRLF or CR.
class Input {
 public:
  static constexpr std::size_t max_line_bytes = std::size_t{16} << 20U;
  static constexpr std::size_t max_whole_bytes = std::size_t{1} << 30U;
  // Real histories shrink by 5 to 50 times. The first 64 MiB are free of this limit.
  static constexpr std::int64_t max_expansion = 500;

  explicit Input(const std::string& path, Progress progress = {});

  // The start of what is unread, without consuming it.
  std::string_view peek();
  // The next line, which lasts until the next call. Nothing at the end.
  std::optional<std::string_view> next_line();
  // The next bytes, which last until the next call. Empty at the end.
  std::string_view next_chunk();
  // All that is unread.
  std::string_view rest();

  // Throws if what is unread shows a packed file to be damaged.
  void check_rest();

  // For messages: the path, and "jobs.csv:212" for the line that was read last.
  const std::string& path() const { return path_; }
  std::string place() const;
  std::uint64_t line() const { return line_; }
  // Whether the line that was read last ends with the file, and not with a line break.
  bool lacks_line_break() const { return lacks_line_break_; }

 private:
  bool fill();
  std::size_t read_into(char* buffer, std::size_t size);

  std::string path_;
  Progress progress_;
  std::uintmax_t file_size_ = 0;
  std::unique_ptr<archive, int (*)(archive*)> archive_;
  std::shared_ptr<class Gunzip> gunzip_;
  std::int64_t unpacked_ = 0;
  bool at_end_ = false;
  std::string buffer_;
  std::size_t unread_ = 0;
  std::uint64_t line_ = 0;
  bool lacks_line_break_ = false;
};

// Refuses what check_name() does, and text that is not UTF-8.
void check_imported_name(std::string_view what, std::string_view text);
// The same for a list with commas, which may have any length.
void check_imported_list(std::string_view what, std::string_view text);

template <class Name>
Name imported(std::string_view what, std::string_view text) {
  check_imported_name(what, text);
  return Name(text);
}

}  // namespace fairledger
