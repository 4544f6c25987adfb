#include "ledger/os/descriptor.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include "allocator/error.h"

namespace fairledger {

void fail_to(std::string_view doing) {
  throw Error(Error::Kind::environment, fmt::format("cannot {}: {}", doing, std::system_category().message(errno)));
}

Descriptor::Descriptor(const std::filesystem::path& path, int flags, unsigned mode)
    : descriptor_(::open(path.c_str(), flags | O_CLOEXEC, mode)) {
  if (!is_open()) {
    fail_to("open " + quote(path.native()));
  }
}

Descriptor::~Descriptor() {
  if (is_open()) {
    ::close(descriptor_);
  }
}

bool Descriptor::try_lock() const {
  const bool is_locked = ::flock(descriptor_, LOCK_EX | LOCK_NB) == 0;
  if (!is_locked && errno != EWOULDBLOCK) {
    fail_to("lock a file");
  }
  return is_locked;
}

void Descriptor::write(std::string_view bytes) const {
  for (std::size_t done = 0; done < bytes.size();) {
    const ssize_t count = ::pwrite(descriptor_, bytes.data() + done, bytes.size() - done, static_cast<off_t>(done));
    if (count < 0) {
      fail_to("write a file");
    }
    done += static_cast<std::size_t>(count);
  }
}

}  // namespace fairledger
