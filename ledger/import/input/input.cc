#include "ledger/import/input/input.h"

#include <archive.h>
#include <simdjson.h>

#include <algorithm>
#include <cstring>
#include <filesystem>

#include "allocator/text.h"
#include "ledger/import/input/gunzip.h"

namespace fairledger {
namespace {

constexpr std::size_t chunk_bytes = std::size_t{256} << 10U;

[[noreturn]] void fail(archive* reader, const std::string& path) {
  const int code = archive_errno(reader);
  const char* const message = archive_error_string(reader);
  const bool from_system = code == ENOENT || code == EACCES || code == ENOTDIR;
  refuse("{}: cannot be read: {}", path,
         from_system ? std::generic_category().message(code)
                     : std::string(message == nullptr ? "it is cut short or damaged" : message));
}

std::size_t read_archive(archive* reader, const std::string& path, char* buffer, std::size_t size) {
  const la_ssize_t count = archive_read_data(reader, buffer, size);
  if (count < 0) {
    fail(reader, path);
  }
  return static_cast<std::size_t>(count);
}

}  // namespace

Input::Input(const std::string& path, Progress progress)
    : path_(path == "-" ? "standard input" : path),
      progress_(std::move(progress)),
      archive_(archive_read_new(), archive_read_free) {
  if (std::filesystem::is_directory(path)) {
    refuse("{}: cannot be read: it is a folder", path_);
  }
  file_size_ = std::filesystem::is_regular_file(path) ? std::filesystem::file_size(path) : 0;
  archive* const reader = archive_.get();

  archive_read_support_filter_zstd(reader);
  archive_read_support_format_empty(reader);
  archive_read_support_format_raw(reader);
  archive_entry* entry = nullptr;
  if (path.empty() ||
      archive_read_open_filename(reader, path == "-" ? nullptr : path.c_str(), chunk_bytes) != ARCHIVE_OK) {
    fail(reader, path_);
  }
  const int status = archive_read_next_header(reader, &entry);
  if (status != ARCHIVE_OK && status != ARCHIVE_EOF) {
    fail(reader, path_);
  }
  at_end_ = status == ARCHIVE_EOF;
  if (peek().starts_with("\x1f\x8b")) {
    gunzip_ = std::make_shared<Gunzip>(
        std::exchange(buffer_, {}),
        [reader, name = path_](char* buffer, std::size_t size) { return read_archive(reader, name, buffer, size); });
    at_end_ = false;
    unpacked_ = 0;
  }
  constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
  if (peek().starts_with(byte_order_mark)) {
    unread_ = byte_order_mark.size();
  }
  if (peek().find('\0') != std::string_view::npos) {
    refuse("{}: this is not UTF-8 text; if it is UTF-16 or a spreadsheet, save it as UTF-8 text or CSV", path_);
  }
}

std::size_t Input::read_into(char* buffer, std::size_t size) {
  if (!gunzip_) {
    return read_archive(archive_.get(), path_, buffer, size);
  }
  try {
    return gunzip_->read(buffer, size);
  } catch (const Error& error) {
    at_end_ = true;
    throw error.at(path_ + ": cannot be read");
  }
}

void Input::check_rest() {
  const bool is_packed = gunzip_ || archive_filter_count(archive_.get()) > 1;
  while (is_packed && fill()) {
    unread_ = buffer_.size();
  }
}

bool Input::fill() {
  if (at_end_) {
    return false;
  }
  buffer_.erase(0, std::exchange(unread_, 0));
  const std::size_t filled = buffer_.size();
  buffer_.resize(filled + chunk_bytes);
  const std::size_t count = read_into(buffer_.data() + filled, chunk_bytes);
  buffer_.resize(filled + count);
  unpacked_ += static_cast<std::int64_t>(count);
  at_end_ = count == 0;
  if (unpacked_ > (64 << 20) && unpacked_ > max_expansion * archive_filter_bytes(archive_.get(), -1)) {
    refuse("{}: it unpacks to more than {} times its size; if it is a history, unpack it first", path_, max_expansion);
  }
  if (progress_ && file_size_ > 0) {
    progress_(static_cast<double>(archive_filter_bytes(archive_.get(), -1)) / static_cast<double>(file_size_));
  }
  return !at_end_;
}

std::string_view Input::peek() {
  while (buffer_.size() - unread_ < chunk_bytes && fill()) {
  }
  return std::string_view(buffer_).substr(unread_);
}

std::optional<std::string_view> Input::next_line() {
  ++line_;
  std::string_view text;
  std::size_t end = 0;
  for (;; fill()) {
    text = std::string_view(buffer_).substr(unread_);
    end += std::strcspn(text.data() + end, "\r\n");
    if (end > max_line_bytes) {
      refuse("{}: the line is longer than {} bytes", place(), max_line_bytes);
    }
    if (end + 1 < text.size() || at_end_) {  // the next byte is needed too, since CR may be half of CRLF
      break;
    }
  }
  if (text.empty()) {
    --line_;
    return std::nullopt;
  }
  if (end < text.size() && text[end] == '\0') {
    refuse("{}: the line has a NUL byte, so the file is damaged or is not text", place());
  }
  lacks_line_break_ = end == text.size();
  unread_ += std::min(text.size(), end + (text.substr(end).starts_with("\r\n") ? 2 : 1));
  return text.substr(0, end);
}

std::string_view Input::next_chunk() {
  const std::string_view chunk = peek();
  unread_ += chunk.size();
  return chunk;
}

std::string_view Input::rest() {
  while (fill()) {
    if (buffer_.size() > max_whole_bytes) {
      refuse("{}: the file is larger than {} bytes", path_, max_whole_bytes);
    }
  }
  return std::string_view(buffer_).substr(std::exchange(unread_, buffer_.size()));
}

std::string Input::place() const { return line_ == 0 ? path_ : fmt::format("{}:{}", path_, line_); }

void check_imported_name(std::string_view what, std::string_view text) {
  check_name(what, text);
  const bool is_ascii = std::ranges::all_of(text, [](unsigned char byte) { return byte < 0x80; });
  if (!is_ascii && !simdjson::validate_utf8(text.data(), text.size())) {
    refuse("{} {} is not UTF-8; save the file as UTF-8", what, quote(text));
  }
}

void check_imported_list(std::string_view what, std::string_view text) {
  if (text.size() <= max_name_bytes) {
    check_imported_name(what, text);
    return;
  }
  std::ranges::for_each(split(text, ","), [&](std::string_view entry) { check_imported_name(what, entry); });
}

}  // namespace fairledger
