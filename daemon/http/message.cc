#include "daemon/http/message.h"

#include "ledger/text/json_writer.h"

namespace fairledger::http {

Response Response::error(Status status, std::string_view message) {
  Response response{.status = status, .cause = std::string(message)};
  JsonWriter(response.body).begin_object().key("error").text(message).end_object();
  response.body += '\n';
  if (status == Status::unauthorized) {
    response.headers.emplace_back("WWW-Authenticate", "Bearer");
  } else if (status == Status::too_many) {
    response.headers.emplace_back("Retry-After", "1");
  }
  return response;
}

}  // namespace fairledger::http
