#pragma once

#include "daemon/http/call.h"

namespace fairledger::http {

// Finds each request's route and its caller, and lets in those who may call it. docs/openapi.yaml describes them.
class Routes : public Handler {
 public:
  Routes(const service::Services& services, std::size_t max_queries)
      : services_(services), workers_(max_queries), sessions_(services.tokens) {}

  std::variant<Response, std::size_t> admit(const Request& request) override;
  Pending handle(Request request, const Respond& respond) override;
  void stop_queries() { workers_.stop(); }

 private:
  service::CallerPointer caller_of(const Request& request) const;

  const service::Services& services_;
  service::Workers workers_;
  Sessions sessions_;
};

}  // namespace fairledger::http
