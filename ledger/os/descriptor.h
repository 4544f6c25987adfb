#pragma once

#include <filesystem>
#include <string_view>
#include <utility>

namespace fairledger {

// An open file or socket, closed when this goes.
class Descriptor {
 public:
  Descriptor() = default;
  explicit Descriptor(int descriptor) : descriptor_(descriptor) {}
  // With the flags of open(2). Throws if that fails.
  Descriptor(const std::filesystem::path& path, int flags, unsigned mode = 0666);
  Descriptor(Descriptor&& other) noexcept : descriptor_(other.release()) {}
  Descriptor& operator=(Descriptor other) noexcept {
    std::swap(descriptor_, other.descriptor_);
    return *this;
  }
  ~Descriptor();

  bool is_open() const { return descriptor_ >= 0; }
  int get() const { return descriptor_; }
  int release() { return std::exchange(descriptor_, -1); }

  // An exclusive flock(2), which ends with the descriptor. False if another has it.
  bool try_lock() const;
  // At the start of the file.
  void write(std::string_view bytes) const;

 private:
  int descriptor_ = -1;
};

// Throws an `environment` Error with errno's text: "cannot open x: Permission denied".
[[noreturn]] void fail_to(std::string_view doing);

}  // namespace fairledger
