#pragma once

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <algorithm>

#include "allocator/error.h"
#include "ledger/os/descriptor.h"

namespace fairledger::rpc {

// An address holds about 100 bytes, and a ledger's path may be longer. So this goes by its open folder.
class SocketAddress {
 public:
  explicit SocketAddress(const std::filesystem::path& path)
      : folder_(std::filesystem::absolute(path).parent_path(), O_PATH | O_DIRECTORY) {
    const std::string shortcut = fmt::format("/proc/self/fd/{}/{}", folder_.get(), path.filename().native());
    const std::string& name = path.native().size() < sizeof address_.sun_path ? path.native() : shortcut;
    if (name.size() >= sizeof address_.sun_path) {
      refuse("--socket: the name {} is too long for a socket", quote(path.filename().native()));
    }
    std::ranges::copy(name, std::begin(address_.sun_path));
  }

  // If these fail, errno says why.
  bool connect(const Descriptor& socket) const { return ::connect(socket.get(), generic(), sizeof address_) == 0; }
  bool bind(const Descriptor& socket) const { return ::bind(socket.get(), generic(), sizeof address_) == 0; }

 private:
  const sockaddr* generic() const { return reinterpret_cast<const sockaddr*>(&address_); }

  Descriptor folder_;
  sockaddr_un address_{AF_UNIX};
};

}  // namespace fairledger::rpc
