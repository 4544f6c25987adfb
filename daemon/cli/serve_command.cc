#include "daemon/cli/commands.h"
#include "daemon/cli/names.h"
#include "daemon/serve.h"
#include "ledger/import/mesos/reader.h"
#include "ledger/import/settings/settings.h"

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

void check_one_source(const Arguments& arguments) {
  const bool is_kubernetes = arguments.follow_kubernetes || arguments.schedule_kubernetes;
  const std::array sources{arguments.follow_slurm, arguments.follow_mesos.has_value(), arguments.follow_kubernetes,
                           arguments.schedule_kubernetes};
  if (std::ranges::count(sources, true) > 1) {
    refuse(
        "a ledger holds one cluster, so --follow-slurm, --follow-mesos, --follow-kubernetes and --schedule-kubernetes "
        "do not go together");
  }
  if (!arguments.follow_mesos && arguments.mesos_credentials) {
    refuse("--mesos-credentials goes with --follow-mesos");
  }
  if (!arguments.follow_mesos && !is_kubernetes && (arguments.user_from || arguments.poll_every)) {
    refuse("--user-from and --poll-every go with --follow-mesos, --follow-kubernetes or --schedule-kubernetes");
  }
  if (!is_kubernetes && (arguments.kubeconfig || arguments.context || arguments.role_from)) {
    refuse("--kubeconfig, --context and --role-from go with --follow-kubernetes or --schedule-kubernetes");
  }
  if (is_kubernetes && !cluster_of(arguments).empty()) {
    refuse("the nodes come from Kubernetes, so they cannot be given too");
  }
  if (arguments.schedule_kubernetes && arguments.observed) {
    refuse("--schedule-kubernetes makes decisions of its own, so it does not go with --observed");
  }
}

std::optional<kubernetes::Options> kubernetes_options_of(const Arguments& arguments) {
  if (!arguments.follow_kubernetes && !arguments.schedule_kubernetes) {
    return std::nullopt;
  }
  kubernetes::Options options{.role_from = arguments.role_from, .user_from = arguments.user_from};
  const kubernetes::Payers refuses_a_bad_rule(kubernetes::PayerRule().with(options.role_from, options.user_from));
  options.renew_every = length_in("--poll-every", arguments.poll_every, options.renew_every);
  options.access = kubernetes::Access::find(arguments.kubeconfig, arguments.context);
  const kubernetes::Api refuses_a_bad_address(options.access);
  return options;
}

std::optional<mesos::FollowOptions> follow_options_of(const Arguments& arguments) {
  if (!arguments.follow_mesos) {
    return std::nullopt;
  }
  mesos::FollowOptions options{mesos::Master::at(*arguments.follow_mesos, arguments.mesos_credentials.value_or(""))};
  options.user_from = arguments.user_from.value_or(options.user_from);
  options.poll_every = length_in("--poll-every", arguments.poll_every, options.poll_every);
  mesos::Reader::check_user_from(options.user_from);
  return options;
}

std::optional<Duration> slurm_interval_of(const Arguments& arguments) {
  if (arguments.every && !arguments.follow_slurm) {
    refuse("--every goes with --follow-slurm");
  }
  return arguments.follow_slurm ? std::optional(length_in("--every", arguments.every, std::chrono::minutes(5)))
                                : std::nullopt;
}

}  // namespace

ExitStatus serve_command(const Arguments& arguments) {
  start_logging();
  check_one_source(arguments);
  if (arguments.rates) {
    read_rates_file(*arguments.rates);
  }
  const ServeOptions usual;
  serve({.ledger = arguments.ledger,
         .socket = arguments.socket.value_or(""),
         .tokens = arguments.tokens.value_or(""),
         .rates = arguments.rates.value_or(""),
         .http = http_options_of(arguments),
         .max_queries = count_in("--max-queries", arguments.max_queries, 1, 1024).value_or(usual.max_queries),
         .session_length = length_in("--session-length", arguments.session_length, usual.session_length),
         .allocator = {length_in("--stuck-after", arguments.stuck_after, usual.allocator.stuck_after),
                       length_in("--tick-every", arguments.tick_every, usual.allocator.tick_every)},
         .policy = arguments.follow_kubernetes || arguments.schedule_kubernetes
                       ? with_known_resources(patches_of(arguments), NameResolver())
                       : patches_of(arguments),
         .agents = cluster_of(arguments),
         .is_observed = arguments.observed,
         .follow = follow_options_of(arguments),
         .follow_slurm_every = slurm_interval_of(arguments),
         .kubernetes = kubernetes_options_of(arguments),
         .schedules_kubernetes = arguments.schedule_kubernetes});
  return ExitStatus::done;
}

}  // namespace fairledger::cli
