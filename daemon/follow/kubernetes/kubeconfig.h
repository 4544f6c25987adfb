#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace fairledger::kubernetes {

// Text that is given as it is, or in a file that may be replaced while we run.
struct TextOrFile {
  bool empty() const { return text.empty() && file.empty(); }
  std::string read() const;

  std::string text;
  std::filesystem::path file;
};

// A program that prints credentials.
struct ExecPlugin {
  std::vector<std::string> words;
  std::vector<std::string> environment;  // beyond ours
  std::string install_hint;
};

// Where a cluster is, and who we are to it.
struct Access {
  // From the file, or else from $KUBECONFIG, the account of the pod that we run in, or ~/.kube/config.
  static Access find(const std::optional<std::string>& kubeconfig, const std::optional<std::string>& context);

  std::string server;
  TextOrFile authority;  // empty for the system's
  std::string server_name;
  std::string proxy;

  TextOrFile token;
  TextOrFile certificate;
  TextOrFile key;
  std::optional<ExecPlugin> exec;
};

}  // namespace fairledger::kubernetes
