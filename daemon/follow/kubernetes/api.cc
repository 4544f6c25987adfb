#include "daemon/follow/kubernetes/api.h"

#include <nlohmann/json.hpp>

#include "allocator/error.h"
#include "daemon/follow/curl.h"
#include "daemon/service/clock.h"

namespace fairledger::kubernetes {

using follow::Owned;
using follow::part_of;

namespace {

// Far more than comes between two polls, unless an answer that is not read as it comes has no end.
constexpr std::size_t most_unread_bytes = std::size_t{256} << 20U;

void present(const Credentials& credentials, follow::Transfer& transfer) {
  if (!credentials.authority.empty()) {
    transfer.set(CURLOPT_CAINFO, nullptr);
    transfer.set(CURLOPT_CAPATH, nullptr);
  }
  for (auto [option, pem] : {std::pair(CURLOPT_CAINFO_BLOB, credentials.authority),
                             {CURLOPT_SSLCERT_BLOB, credentials.certificate},
                             {CURLOPT_SSLKEY_BLOB, credentials.key}}) {
    if (curl_blob blob{pem.data(), pem.size(), CURL_BLOB_COPY}; !pem.empty()) {
      transfer.set(option, &blob);
    }
  }
  if (!credentials.token.empty()) {
    transfer.add_header("Authorization: Bearer " + credentials.token);
  }
}

bool is_untrusted(CURLcode result) {
  return result == CURLE_PEER_FAILED_VERIFICATION || result == CURLE_SSL_CACERT_BADFILE;
}

}  // namespace

struct Api::Parts {
  const Credentials& fresh_credentials() {
    if (!credentials || clock.now() >= credentials->good_until) {
      credentials = Credentials::fetch(access, stop);
    }
    return *credentials;
  }

  Access access;
  std::string address;
  std::string url;  // with the name that the certificate must have
  bool is_local = false;
  Owned<curl_slist, curl_slist_free_all> real_host;
  std::optional<Credentials> credentials;
  std::stop_token stop;
  service::Clock clock{Instant()};
  Owned<CURLM, curl_multi_cleanup> multi{curl_multi_init()};
};

Exchange::Exchange(Api& api, const Call& call) : transfer_(std::make_unique<follow::Transfer>(most_unread_bytes)) {
  Api::Parts& parts = *api.parts_;
  follow::Transfer& transfer = *transfer_;
  present(parts.fresh_credentials(), transfer);
  if (!call.body.empty()) {
    transfer.add_header(call.method == "PATCH" ? "Content-Type: application/strategic-merge-patch+json"
                                               : "Content-Type: application/json");
    transfer.set(CURLOPT_COPYPOSTFIELDS, call.body.c_str());
  }
  transfer.set(CURLOPT_URL, (parts.url + call.path).c_str());
  transfer.set(CURLOPT_CUSTOMREQUEST, call.method.c_str());
  transfer.set(CURLOPT_CONNECT_TO, parts.real_host.get());
  // Each watch has a connection of its own, so one that has died takes no other with it.
  transfer.set(CURLOPT_HTTP_VERSION, long{CURL_HTTP_VERSION_1_1});
  transfer.set(CURLOPT_USERAGENT, "fairledger");
  transfer.set(CURLOPT_TIMEOUT_MS,
               static_cast<long>(std::chrono::ceil<std::chrono::milliseconds>(call.timeout).count()));
  if (!parts.access.proxy.empty() || parts.is_local) {
    transfer.set(CURLOPT_PROXY, parts.access.proxy.c_str());
  }
  transfer.start(parts.multi.get());
}

Exchange::~Exchange() = default;

bool Exchange::is_done() const { return transfer_->result.has_value(); }
bool Exchange::has_succeeded() const { return transfer_->result == CURLE_OK && status() / 100 == status::ok / 100; }
bool Exchange::has_timed_out() const { return transfer_->result == CURLE_OPERATION_TIMEDOUT; }
std::string Exchange::take_body() { return std::exchange(transfer_->body, {}); }
long Exchange::status() const { return transfer_->status(); }

std::string Exchange::failure() const {
  const CURLcode result = transfer_->result.value_or(CURLE_OK);
  const std::string cause = transfer_->cause();
  if (is_untrusted(result)) {
    return fmt::format(
        "the server's certificate is not trusted ({}); check the kubeconfig's server and certificate-authority", cause);
  }
  if (result == CURLE_SSL_CERTPROBLEM) {
    return fmt::format("the client's certificate or key cannot be used ({})", cause);
  }
  if (result != CURLE_OK) {
    return has_timed_out() ? "the server has fallen silent" : cause;
  }
  if (status() == status::unauthorized) {
    return "the server does not accept the credentials (401 Unauthorized); the token or the client's certificate is "
           "wrong, or has expired";
  }
  const nlohmann::json answer = nlohmann::json::parse(transfer_->body, nullptr, /*allow_exceptions=*/false);
  std::string message = answer.contains("message") && answer["message"].is_string() ? answer["message"] : "";
  std::ranges::replace_if(
      message, [](char byte) { return byte < ' '; }, '?');
  constexpr std::size_t longest_message = 500;
  return fmt::format("{} ({}): {}", status() == status::forbidden ? "a right is missing" : "the server has refused",
                     status(), message.substr(0, longest_message));
}

void Exchange::throw_if_failed() const {
  const CURLcode result = transfer_->result.value_or(CURLE_OK);
  const bool is_users = status() == status::unauthorized || status() == status::forbidden || is_untrusted(result) ||
                        result == CURLE_SSL_CERTPROBLEM;
  if (!has_succeeded()) {
    throw Error(is_users ? Error::Kind::bad_input : Error::Kind::environment, failure());
  }
}

Api::Api(Access access) : parts_(std::make_unique<Parts>()) {
  const Owned<CURLU, curl_url_cleanup> url(curl_url());
  if (curl_url_set(url.get(), CURLUPART_URL, access.server.c_str(), CURLU_DEFAULT_SCHEME) != CURLUE_OK) {
    refuse("the kubeconfig's server is no address such as https://host:6443");
  }
  const std::string host = part_of(url.get(), CURLUPART_HOST);
  const std::string scheme = part_of(url.get(), CURLUPART_SCHEME);
  parts_->is_local = host == "localhost" || host == "127.0.0.1" || host == "[::1]";
  if (scheme != "https" && (scheme != "http" || !parts_->is_local)) {
    refuse("the kubeconfig's server must be https, unless it is on this machine, as `kubectl proxy` is");
  }
  for (const CURLUPart part : {CURLUPART_USER, CURLUPART_PASSWORD, CURLUPART_QUERY, CURLUPART_FRAGMENT}) {
    curl_url_set(url.get(), part, nullptr, 0);
  }
  const auto without_slash = [&] {
    const std::string text = part_of(url.get(), CURLUPART_URL);
    return text.substr(0, text.find_last_not_of('/') + 1);
  };
  parts_->address = without_slash();
  if (!access.server_name.empty()) {
    parts_->real_host.reset(curl_slist_append(nullptr, fmt::format("::{}:", host).c_str()));
    curl_url_set(url.get(), CURLUPART_HOST, access.server_name.c_str(), 0);
  }
  parts_->url = without_slash();
  parts_->access = std::move(access);
  constexpr long idle_connections = 64;
  curl_multi_setopt(parts_->multi.get(), CURLMOPT_MAXCONNECTS, idle_connections);
}

Api::~Api() = default;

const std::string& Api::address() const { return parts_->address; }
void Api::heed(std::stop_token stop) { parts_->stop = std::move(stop); }

void Api::poll(Duration patience) {
  follow::poll(parts_->multi.get(), patience, [&](const follow::Transfer& done) {
    if (done.status() == status::unauthorized) {
      parts_->credentials.reset();
    }
  });
}

void Api::finish(const Exchange& exchange) {
  while (!exchange.is_done()) {
    if (parts_->stop.stop_requested()) {
      throw Error(Error::Kind::environment, "the daemon is stopping");
    }
    poll(std::chrono::milliseconds(100));
  }
}

std::string url_escaped(std::string_view text) {
  const Owned<char, curl_free> escaped(curl_easy_escape(nullptr, std::string(text).c_str(), 0));
  return escaped.get();
}

}  // namespace fairledger::kubernetes
