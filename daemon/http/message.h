#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "allocator/time.h"
#include "daemon/service/byte_budget.h"
#include "ledger/os/descriptor.h"

// HTTP as plain values, between the server that carries it and the routes that answer it.
namespace fairledger::http {

enum class Status : std::uint16_t {
  ok = 200,
  see_other = 303,
  bad_request = 400,
  unauthorized = 401,
  forbidden = 403,
  not_found = 404,
  method_not_allowed = 405,
  too_large = 413,
  too_many = 429,
  header_too_large = 431,
  internal_error = 500,
  unavailable = 503,
};

struct Request {
  std::string method;
  std::string target;  // the path and the query
  std::string authorization;
  std::string cookie;
  std::string idempotency_key;
  std::string body;
  bool is_tls = false;  // up to the daemon, or to a proxy before it
  std::string host;
  bool wants_page = false;                  // it is a browser's
  std::optional<std::uint64_t> body_bytes;  // as the header announces
};

struct Response {
  // {"error": message}
  static Response error(Status status, std::string_view message);

  Status status = Status::ok;
  std::string body;
  std::string content_type = "application/json";
  std::vector<std::pair<std::string, std::string>> headers;
  std::shared_ptr<const Descriptor> file;  // the body instead, if set
  std::string cause;                       // of an error
};

// Any thread may call it. Only the first call counts.
using Respond = std::function<void(Response)>;

// What the server holds while a response is to come.
struct Pending {
  std::shared_ptr<void> interest;  // if set, it is held until the response is sent, or the client hangs up
  std::optional<Duration> patience;
  std::function<void()> on_timeout;  // is to respond
};

struct Admission {
  std::size_t max_body_bytes = 0;
  std::shared_ptr<service::ByteBudget::Claim> room;  // for the body, if that counts
};

// Called on the server's thread alone.
class Handler {
 public:
  virtual ~Handler() = default;

  // These two come before the body is read. The name is empty for a request with no token.
  virtual std::string caller_name(const Request& request) = 0;
  virtual std::variant<Response, Admission> admit(const Request& request) = 0;
  virtual Pending handle(Request request, const Respond& respond) = 0;
};

}  // namespace fairledger::http
