#pragma once

#include "daemon/http/call.h"
#include "daemon/http/kept_results.h"

namespace fairledger::http {

// Finds each request's route and its caller, and lets in those who may call it. docs/openapi.yaml describes them.
class Routes : public Handler {
 public:
  // Status and metrics have workers of their own, so that reports never lock them out.
  static constexpr std::size_t max_status_queries = 4;

  Routes(const service::Services& services, std::size_t max_queries, Duration session_length)
      : services_(services), workers_(max_queries), sessions_(services.tokens, services.ledger, session_length) {}

  std::string caller_name(const Request& request) override;
  std::variant<Response, Admission> admit(const Request& request) override;
  Pending handle(Request request, const Respond& respond) override;
  // After the tokens have changed.
  void review_sessions() { sessions_.review_tokens(); }
  void stop_queries() {
    workers_.stop();
    status_workers_.stop();
  }

 private:
  service::CallerPointer caller_of(const Request& request) const;

  const service::Services& services_;
  KeptResults kept_replays_;  // which workers write to
  service::Workers workers_;
  service::Workers status_workers_{max_status_queries};

  Sessions sessions_;
};

}  // namespace fairledger::http
