#include "daemon/cli/commands.h"
#include "daemon/cli/options.h"
#include "daemon/serve.h"
#include "ledger/import/mesos/reader.h"
#include "ledger/import/settings.h"

namespace fairledger::cli {
namespace {

http::ServerOptions http_options_of(const Arguments& arguments) {
  if (arguments.tls_cert.has_value() != arguments.tls_key.has_value()) {
    refuse("--tls-cert and --tls-key go together");
  }
  const http::ServerOptions usual;
  return {arguments.listen.value_or(usual.listen),
          arguments.tls_cert.value_or(""),
          arguments.tls_key.value_or(""),
          arguments.allow_plain_http,
          count_in("--max-connections", arguments.max_connections, 1, 1'000'000).value_or(usual.max_connections),
          length_in("--idle-timeout", arguments.idle_timeout, usual.idle_timeout)};
}

std::optional<mesos::FollowOptions> follow_options_of(const Arguments& arguments) {
  if (!arguments.follow_mesos) {
    if (arguments.mesos_credentials || arguments.user_from || arguments.poll_every) {
      refuse("--mesos-credentials, --user-from and --poll-every go with --follow-mesos");
    }
    return std::nullopt;
  }
  mesos::FollowOptions options{mesos::Master::at(*arguments.follow_mesos, arguments.mesos_credentials.value_or(""))};
  options.user_from = arguments.user_from.value_or(options.user_from);
  options.poll_every = length_in("--poll-every", arguments.poll_every, options.poll_every);
  mesos::Reader::check_user_from(options.user_from);
  return options;
}

std::optional<Duration> slurm_interval_of(const Arguments& arguments) {
  if (arguments.follow_slurm && arguments.follow_mesos) {
    refuse("a ledger holds one cluster, so --follow-slurm and --follow-mesos do not go together");
  }
  if (arguments.every && !arguments.follow_slurm) {
    refuse("--every goes with --follow-slurm");
  }
  return arguments.follow_slurm ? std::optional(length_in("--every", arguments.every, std::chrono::minutes(5)))
                                : std::nullopt;
}

}  // namespace

ExitStatus serve_command(const Arguments& arguments) {
  start_logging();
  if (arguments.rates) {
    read_rates_file(*arguments.rates);
  }
  serve({.ledger = arguments.ledger,
         .socket = arguments.socket.value_or(""),
         .tokens = arguments.tokens.value_or(""),
         .rates = arguments.rates.value_or(""),
         .http = http_options_of(arguments),
         .max_queries = count_in("--max-queries", arguments.max_queries, 1, 1024).value_or(ServeOptions().max_queries),
         .policy = patches_of(arguments),
         .agents = cluster_of(arguments),
         .is_observed = arguments.observed,
         .follow = follow_options_of(arguments),
         .follow_slurm_every = slurm_interval_of(arguments)});
  return ExitStatus::done;
}

}  // namespace fairledger::cli
