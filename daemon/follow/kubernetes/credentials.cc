#include "daemon/follow/kubernetes/credentials.h"

#include <sys/mman.h>

#include <nlohmann/json.hpp>

#include "allocator/text.h"
#include "daemon/service/clock.h"
#include "daemon/service/command.h"
#include "ledger/import/input/input.h"
#include "ledger/text/time_text.h"

namespace fairledger::kubernetes {
namespace {

std::string output_of(const ExecPlugin& plugin, const std::stop_token& stop) {
  service::Command command{plugin.words.front(), plugin.words, plugin.environment, std::chrono::minutes(1)};
  for (const std::string& own : service::own_environment()) {
    const auto overrides = [&](const std::string& entry) {
      return entry.starts_with(own.substr(0, own.find('=') + 1));
    };
    if (std::ranges::none_of(plugin.environment, overrides)) {
      command.environment.push_back(own);
    }
  }
  service::CommandResult result;
  try {
    result = service::run(command, "", Descriptor(::memfd_create("credentials", MFD_CLOEXEC)),
                          [&] { return !stop.stop_requested(); });
  } catch (const Error& error) {
    refuse("{}{}", error.what(), plugin.install_hint.empty() ? "" : "; " + quote(trim(plugin.install_hint)));
  }
  if (result.status != 0) {
    refuse("it {}: {}", result.status ? fmt::format("ended with status {}", *result.status) : "did not end in time",
           quote(trim(result.messages)));
  }
  return std::string(Input(fmt::format("/proc/self/fd/{}", result.output.get())).rest());
}

void ask_plugin(const ExecPlugin& plugin, Credentials& credentials, const std::stop_token& stop) {
  const nlohmann::json printed = nlohmann::json::parse(output_of(plugin, stop), nullptr, /*allow_exceptions=*/false);
  const auto text = [&](const char* key) {
    const bool has_it =
        printed.contains("status") && printed["status"].contains(key) && printed["status"][key].is_string();
    return has_it ? printed["status"][key].get<std::string>() : "";
  };
  credentials.token = text("token");
  if (!text("clientKeyData").empty()) {
    credentials.certificate = text("clientCertificateData");
    credentials.key = text("clientKeyData");
  } else if (credentials.token.empty()) {
    refuse("it printed no ExecCredential with a token or a certificate");
  }
  // Not more often than once a second, whatever it says.
  const std::string expiry = text("expirationTimestamp");
  const Instant soon = service::Clock(Instant()).now() + std::chrono::seconds(1);
  credentials.good_until =
      expiry.empty() ? never : std::max(soon, TimeParser().parse(expiry) - std::chrono::seconds(1));
}

}  // namespace

Credentials Credentials::fetch(const Access& access, const std::stop_token& stop) {
  // A pod's token is replaced in its file well before it expires.
  Credentials credentials{access.authority.read(), std::string(trim(access.token.read())), access.certificate.read(),
                          access.key.read(), service::Clock(Instant()).now() + std::chrono::minutes(1)};
  if (access.exec && access.token.empty()) {
    within("the exec plugin " + quote(access.exec->words.front()),
           [&] { ask_plugin(*access.exec, credentials, stop); });
  }
  if (std::ranges::any_of(credentials.token, [](char byte) { return byte <= ' '; })) {
    refuse("the token has a space, a line break or a character that is not ASCII");
  }
  return credentials;
}

}  // namespace fairledger::kubernetes
