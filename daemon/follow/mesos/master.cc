#include "daemon/follow/mesos/master.h"

#include <spdlog/spdlog.h>

#include <nlohmann/json.hpp>

#include "allocator/error.h"
#include "allocator/text.h"
#include "daemon/follow/curl.h"
#include "daemon/follow/mesos/record_io.h"
#include "daemon/service/secrets.h"

namespace fairledger::mesos {
namespace {

using follow::Owned;
using follow::part_of;

[[noreturn]] void fail(const std::string& why) { throw Error(Error::Kind::environment, why); }

void read_credentials(const std::filesystem::path& path, Master& master) {
  const std::string text = service::read_private_file(path);
  const nlohmann::json json = nlohmann::json::parse(text, nullptr, /*allow_exceptions=*/false);
  const auto field = [&](const char* key) {
    return json.contains(key) && json[key].is_string() ? json[key].get<std::string>() : "";
  };
  const std::vector<std::string_view> words = split(text, " \t\r\n");
  const bool is_two_words = words.size() == 2 && !words[0].starts_with('{');
  master.principal = is_two_words ? words[0] : field("principal");
  master.secret = is_two_words ? words[1] : field("secret");
  if (master.principal.empty()) {
    refuse(R"({}: expected a principal and a secret with a space between them, or {{"principal": ..., "secret": ...}})",
           path.native());
  }
}

}  // namespace

Master Master::at(const std::string& url, const std::filesystem::path& credentials) {
  const Owned<CURLU, curl_url_cleanup> parsed(curl_url());
  const bool is_url = curl_url_set(parsed.get(), CURLUPART_URL, url.c_str(), CURLU_GUESS_SCHEME) == CURLUE_OK;
  if (const std::string scheme = part_of(parsed.get(), CURLUPART_SCHEME);
      !is_url || (scheme != "http" && scheme != "https")) {
    refuse("--follow-mesos: expected a master's address, as in http://master:5050");
  }
  Master master{"", part_of(parsed.get(), CURLUPART_USER, CURLU_URLDECODE),
                part_of(parsed.get(), CURLUPART_PASSWORD, CURLU_URLDECODE)};
  if (!master.secret.empty()) {
    spdlog::warn("every user of this machine can see a secret in --follow-mesos; use --mesos-credentials");
  }
  for (const CURLUPart part : {CURLUPART_USER, CURLUPART_PASSWORD, CURLUPART_QUERY, CURLUPART_FRAGMENT}) {
    curl_url_set(parsed.get(), part, nullptr, 0);
  }
  master.url = part_of(parsed.get(), CURLUPART_URL);
  master.url.erase(master.url.find_last_not_of('/') + 1);
  master.url += master.url.ends_with("/api/v1") ? "" : "/api/v1";
  if (!credentials.empty()) {
    read_credentials(credentials, master);
  }
  return master;
}

struct Call::Parts {
  // Takes what has come, after waiting a little for it.
  void receive() const {
    follow::poll(multi.get(), std::chrono::milliseconds(200), [](const follow::Transfer& /*done*/) {});
  }

  void check() const {
    if (transfer.result != CURLE_OK) {
      fail(transfer.cause());
    }
  }

  Owned<CURLM, curl_multi_cleanup> multi{curl_multi_init()};
  follow::Transfer transfer{2 * max_message_bytes};
};

Call::Call(const Master& master, std::string_view type) : parts_(std::make_unique<Parts>()) {
  follow::Transfer& transfer = parts_->transfer;
  transfer.add_header("Content-Type: application/json");
  transfer.set(CURLOPT_URL, master.url.c_str());
  transfer.set(CURLOPT_COPYPOSTFIELDS, fmt::format(R"({{"type": "{}"}})", type).c_str());
  transfer.set(CURLOPT_NOPROXY, "*");
  transfer.set(CURLOPT_FAILONERROR, 1L);
  // The leader is another host, and needs the same credentials. They never go from TLS to plain HTTP.
  transfer.set(CURLOPT_FOLLOWLOCATION, 1L);
  transfer.set(CURLOPT_MAXREDIRS, 5L);
  transfer.set(CURLOPT_UNRESTRICTED_AUTH, 1L);
  transfer.set(CURLOPT_REDIR_PROTOCOLS_STR, master.url.starts_with("https") ? "https" : "http,https");
  if (!master.principal.empty()) {
    transfer.set(CURLOPT_USERNAME, master.principal.c_str());
    transfer.set(CURLOPT_PASSWORD, master.secret.c_str());
  }
  transfer.start(parts_->multi.get());
}

Call::~Call() = default;

std::string Call::reply(Duration patience, const std::stop_token& stop) {
  for (const auto deadline = std::chrono::steady_clock::now() + patience; !parts_->transfer.result; parts_->receive()) {
    if (stop.stop_requested() || std::chrono::steady_clock::now() > deadline) {
      fail("the master did not answer");
    }
  }
  parts_->check();
  return std::move(parts_->transfer.body);
}

std::optional<std::string> Call::next_message() {
  if (std::optional<std::string> message = take_record(parts_->transfer.body)) {
    return message;
  }
  if (parts_->transfer.result) {
    parts_->check();
    fail("the master closed the stream");
  }
  parts_->receive();
  return take_record(parts_->transfer.body);
}

}  // namespace fairledger::mesos
