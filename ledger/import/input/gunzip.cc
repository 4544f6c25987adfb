#include "ledger/import/input/gunzip.h"

#include "allocator/error.h"

namespace fairledger {

Gunzip::Gunzip(std::string start, ReadPacked read_packed)
    : read_packed_(std::move(read_packed)), packed_(std::move(start)) {
  constexpr int gzip_only = MAX_WBITS + 16;
  expect(inflateInit2(&stream_, gzip_only) == Z_OK, "zlib starts");
  stream_.next_in = reinterpret_cast<Bytef*>(packed_.data());
  stream_.avail_in = static_cast<uInt>(packed_.size());
}

bool Gunzip::refill() {
  if (stream_.avail_in == 0) {
    packed_.resize(std::size_t{1} << 16U);
    stream_.next_in = reinterpret_cast<Bytef*>(packed_.data());
    stream_.avail_in = static_cast<uInt>(read_packed_(packed_.data(), packed_.size()));
  }
  return stream_.avail_in > 0;
}

std::size_t Gunzip::read(char* buffer, std::size_t size) {
  stream_.next_out = reinterpret_cast<Bytef*>(buffer);
  stream_.avail_out = static_cast<uInt>(size);
  while (stream_.avail_out > 0) {
    if (!refill() && is_between_members_) {
      break;
    }
    const int status = inflate(&stream_, Z_NO_FLUSH);
    is_between_members_ = status == Z_STREAM_END;
    if (is_between_members_) {
      inflateReset(&stream_);
    } else if (status != Z_OK) {
      refuse("its gzip data is damaged: {}", stream_.msg == nullptr ? "it is cut short" : stream_.msg);
    }
  }
  return size - stream_.avail_out;
}

}  // namespace fairledger
