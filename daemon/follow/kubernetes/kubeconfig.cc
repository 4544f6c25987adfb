#include "daemon/follow/kubernetes/kubeconfig.h"

#include <absl/strings/escaping.h>

#include <nlohmann/json.hpp>

#include "allocator/text.h"
#include "daemon/service/command.h"
#include "ledger/import/input/input.h"
#include "ledger/import/kubernetes/objects/yaml.h"

namespace fairledger::kubernetes {
namespace {

using Json = nlohmann::json;
using Path = std::filesystem::path;

std::string variable(const std::string& name) {
  for (const std::string& entry : service::own_environment()) {
    if (entry.starts_with(name + "=")) {
      return entry.substr(name.size() + 1);
    }
  }
  return "";
}

const Json& part_at(const Json& table, const std::string& key) {
  static const Json none;
  return table.contains(key) ? table[key] : none;
}

std::string text_at(const Json& table, const std::string& key) {
  const Json& value = part_at(table, key);
  if (!value.is_null() && !value.is_string()) {
    refuse("{} is not text", key);
  }
  return value.is_null() ? "" : value.get<std::string>();
}

// A cluster, user or context, with the folder in which its relative paths start.
struct Section {
  std::string text(const std::string& key) const { return text_at(table, key); }

  TextOrFile text_or_file(const std::string& key) const {
    TextOrFile given;
    if (!absl::Base64Unescape(text(key + "-data"), &given.text)) {
      refuse("{}-data is not base64", key);
    }
    given.file = given.text.empty() && !text(key).empty() ? folder / text(key) : Path();
    return given;
  }

  Json table;
  Path folder;
};

// Of several files, the first that has a name or a current context counts.
class Kubeconfig {
 public:
  void add(const Path& path) {
    Input input(path);
    const std::string text(input.rest());
    const Json document =
        within(path.native(), [&] { return Json::parse(yaml_to_json(text), nullptr, /*allow_exceptions=*/false); });
    if (!document.is_object()) {
      refuse("{}: this is no kubeconfig", path.native());
    }
    files_.push_back({document, std::filesystem::absolute(path).parent_path()});
  }

  std::string current_context() const {
    const auto found =
        std::ranges::find_if(files_, [](const Section& file) { return !file.text("current-context").empty(); });
    if (found == files_.end()) {
      refuse("it has no current-context; name one with --context");
    }
    return found->text("current-context");
  }

  Section find(const std::string& kind, const std::string& name) const {
    std::string known;
    for (const Section& file : files_) {
      for (const Json& entry : part_at(file.table, kind + "s")) {
        if (text_at(entry, "name") == name) {
          return {part_at(entry, kind), file.folder};
        }
        known += (known.empty() ? "; it has " : ", ") + quote(text_at(entry, "name"));
      }
    }
    refuse("it has no {} {}{}", kind, quote(name), known);
  }

 private:
  std::vector<Section> files_;
};

ExecPlugin plugin_of(const Section& user, const Section& cluster, const Access& access) {
  const Json& exec = user.table["exec"];
  const std::string command = text_at(exec, "command");
  if (command.empty() || text_at(exec, "interactiveMode") == "Always") {
    refuse("exec needs a command that can run without a terminal");
  }
  ExecPlugin plugin{{command.find('/') == std::string::npos ? command : (user.folder / command).native()},
                    {},
                    text_at(exec, "installHint")};
  for (const Json& argument : part_at(exec, "args")) {
    plugin.words.push_back(text_at({{"args", argument}}, "args"));
  }
  Json spec{{"interactive", false}};
  if (text_at(exec, "provideClusterInfo") == "true") {
    spec["cluster"] = {{"server", access.server},
                       {"tls-server-name", cluster.text("tls-server-name")},
                       {"certificate-authority-data", absl::Base64Escape(access.authority.read())}};
  }
  const Json info{{"apiVersion", text_at(exec, "apiVersion")}, {"kind", "ExecCredential"}, {"spec", spec}};
  plugin.environment.push_back("KUBERNETES_EXEC_INFO=" + info.dump());
  for (const Json& entry : part_at(exec, "env")) {
    plugin.environment.push_back(text_at(entry, "name") + "=" + text_at(entry, "value"));
  }
  return plugin;
}

Access access_in(const Kubeconfig& config, const std::optional<std::string>& context_name) {
  const Section context = config.find("context", context_name ? *context_name : config.current_context());
  const Section cluster = config.find("cluster", context.text("cluster"));
  const Section user = context.text("user").empty() ? Section() : config.find("user", context.text("user"));
  if (lowercase(cluster.text("insecure-skip-tls-verify")) == "true") {
    refuse(
        "insecure-skip-tls-verify is set, and the server's certificate is always checked; give its "
        "certificate-authority instead");
  }
  for (const char* key : {"auth-provider", "username", "as"}) {
    if (!part_at(user.table, key).empty()) {
      refuse("the user has \"{}\", which is not supported; use a token, a client certificate or exec", key);
    }
  }
  Access access{
      .server = cluster.text("server"),
      .authority = cluster.text_or_file("certificate-authority"),
      .server_name = cluster.text("tls-server-name"),
      .proxy = cluster.text("proxy-url"),
      .token = {user.text("token"), user.text("tokenFile").empty() ? Path() : user.folder / user.text("tokenFile")},
      .certificate = user.text_or_file("client-certificate"),
      .key = user.text_or_file("client-key")};
  if (access.certificate.empty() != access.key.empty()) {
    refuse("client-certificate and client-key go together");
  }
  if (!part_at(user.table, "exec").empty()) {
    access.exec = plugin_of(user, cluster, access);
  }
  return access;
}

Access access_of_own_pod(const std::string& host) {
  const Path folder = "/var/run/secrets/kubernetes.io/serviceaccount";
  const bool is_ipv6 = host.find(':') != std::string::npos;
  return {
      .server = fmt::format("https://{}:{}", is_ipv6 ? "[" + host + "]" : host, variable("KUBERNETES_SERVICE_PORT")),
      .authority = {.file = folder / "ca.crt"},
      .token = {.file = folder / "token"}};
}

}  // namespace

std::string TextOrFile::read() const { return file.empty() ? text : std::string(Input(file).rest()); }

Access Access::find(const std::optional<std::string>& kubeconfig, const std::optional<std::string>& context) {
  std::string paths = kubeconfig.value_or(variable("KUBECONFIG"));
  if (const std::string host = variable("KUBERNETES_SERVICE_HOST"); paths.empty() && !context && !host.empty()) {
    return access_of_own_pod(host);
  }
  paths = paths.empty() ? variable("HOME") + "/.kube/config" : paths;
  Kubeconfig config;
  bool has_file = false;
  for (const std::string_view path : split(paths, kubeconfig ? "\n" : ":")) {
    if (kubeconfig || std::filesystem::exists(path)) {
      config.add(path);
      has_file = true;
    }
  }
  if (!has_file) {
    refuse("there is no kubeconfig at {}; name one with --kubeconfig", quote(paths));
  }
  return within(paths, [&] { return access_in(config, context); });
}

}  // namespace fairledger::kubernetes
