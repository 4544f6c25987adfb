#pragma once

#include <zlib.h>

#include <functional>
#include <string>

namespace fairledger {

// Unpacks gzip, and checks each member's CRC and length. libarchive's filter does not, and zlib's gzread() takes a
// damaged later member for the end of the file.
class Gunzip {
 public:
  // Fills a buffer with packed bytes, and returns how many; 0 at the end.
  using ReadPacked = std::function<std::size_t(char*, std::size_t)>;

  // `start` is what was read already.
  Gunzip(std::string start, ReadPacked read_packed);
  Gunzip(const Gunzip&) = delete;
  Gunzip& operator=(const Gunzip&) = delete;
  ~Gunzip() { inflateEnd(&stream_); }

  // As ReadPacked. Refuses a file that is damaged or cut short.
  std::size_t read(char* buffer, std::size_t size);

 private:
  bool refill();

  ReadPacked read_packed_;
  std::string packed_;
  z_stream stream_{};
  bool is_between_members_ = false;
};

}  // namespace fairledger
