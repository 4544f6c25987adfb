#pragma once

#include <stop_token>

#include "allocator/time.h"
#include "daemon/follow/kubernetes/kubeconfig.h"

namespace fairledger::kubernetes {

// What one connection presents and trusts. All but the token are PEM.
struct Credentials {
  // Reads the files, and runs the plugin.
  static Credentials fetch(const Access& access, const std::stop_token& stop);

  std::string authority;
  std::string token;
  std::string certificate;
  std::string key;
  Instant good_until;
};

}  // namespace fairledger::kubernetes
