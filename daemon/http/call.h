#pragma once

#include "daemon/http/kept_results.h"
#include "daemon/http/message.h"
#include "daemon/http/parameters.h"
#include "daemon/http/sessions.h"
#include "daemon/service/services.h"
#include "daemon/service/workers.h"

// What each route does. routes.cc says who may call which. A bad_input Error that one throws is a 400.
namespace fairledger::http {

// A request that has been let in, and all that is needed to answer it.
struct Call {
  const service::Services& services;
  service::Workers& workers;
  Sessions& sessions;
  Request request;
  Parameters parameters;
  service::CallerPointer caller;
  Respond respond;
  std::string choices;  // for the way back to the console
  KeptResults& kept_replays;
};

// allocation.cc
Pending post_events(Call& call);
Pending get_offers(Call& call);
Pending get_policy(Call& call);
Pending patch_policy(Call& call);
Pending get_metrics(Call& call);

// queries.cc. The command's flags are the parameters, and its input is the body.
Pending run_query(Call& call, std::vector<std::string> command, std::string_view usual_format = "json");
// With `as-of` its result is fixed, and is kept for a while.
Pending get_replay(Call& call);
// Answers from a worker. `is_wanted` turns false when the daemon stops, or the client hangs up.
Pending in_background(Call& call, std::function<Response(const std::function<bool()>& is_wanted)> work);

// console.cc
// The command, with an alert if the recorder is behind.
std::vector<std::string> status_query(const Call& call);
Pending get_console(Call& call);
Pending post_sign_in(Call& call);
Pending post_sign_out(Call& call);
Response response_to(const std::exception& error);

}  // namespace fairledger::http
