#include "daemon/serve.h"

#include <spdlog/sinks/stdout_sinks.h>
#include <spdlog/spdlog.h>
#include <sys/resource.h>

#include <csignal>

#include "daemon/follow/kubernetes/follower.h"
#include "daemon/follow/kubernetes/scheduler/policy.h"
#include "daemon/follow/kubernetes/scheduler/scheduler.h"
#include "daemon/follow/slurm/collect.h"
#include "daemon/http/routes.h"
#include "daemon/rpc/server.h"
#include "daemon/service/presence.h"
#include "ledger/history/known_names.h"
#include "ledger/import/importer.h"
#include "ledger/import/settings/settings.h"

namespace fairledger {
namespace {

void prepare_process() {
  // A write to a closed socket, or past a limit on file size, should fail and not kill.
  static_cast<void>(std::signal(SIGPIPE, SIG_IGN));
  static_cast<void>(std::signal(SIGXFSZ, SIG_IGN));
  if (rlimit files{}; ::getrlimit(RLIMIT_NOFILE, &files) == 0) {
    files.rlim_cur = files.rlim_max;
    ::setrlimit(RLIMIT_NOFILE, &files);
  }
}

// The ledger and the queries get their descriptors first. An HTTP connection may hold a result's file as well.
void fit_connections_to_descriptors(ServeOptions& options) {
  constexpr std::size_t most_for_ledger = 1024;
  constexpr std::size_t for_a_query = 8;
  constexpr std::size_t for_a_connection = 3;  // over HTTP and RPC
  rlimit files{};
  ::getrlimit(RLIMIT_NOFILE, &files);
  const std::size_t kept = std::min(files.rlim_cur / 2, most_for_ledger) +
                           for_a_query * (options.max_queries + http::Routes::max_status_queries);
  const std::size_t left = files.rlim_cur - std::min(files.rlim_cur, kept);
  http::ServerOptions& http = options.http;
  http.max_waiting_connections = std::min(http.max_waiting_connections, left / 4);
  const std::size_t fitting = (left - http.max_waiting_connections) / for_a_connection;
  if (fitting == 0 || http.max_waiting_connections == 0) {
    refuse("a limit of {} open files leaves none for connections; raise `ulimit -n`, or lower --max-queries",
           files.rlim_cur);
  }
  if (fitting < http.max_connections) {
    spdlog::warn("the limit of {} open files leaves room for {} connections", files.rlim_cur, fitting);
    http.max_connections = fitting;
  }
}

// Makes the ledger if it is missing.
HistoryKind kind_of_ledger(const ServeOptions& options) {
  const bool wants_observed = options.is_observed || options.follow || options.follow_slurm_every ||
                              (options.kubernetes && !options.schedules_kubernetes);
  if (!Journal::exists(options.ledger)) {
    check_modelled({}, Policy::from(with_settings({}, options.policy)).document);
    Journal::create(options.ledger, {wants_observed ? HistoryKind::observed : HistoryKind::decided}).commit();
  }
  const Opening opening = Journal::read(options.ledger).opening();
  if (opening.simulated || (wants_observed && opening.kind != HistoryKind::observed)) {
    refuse("{} holds {} history, which never shares a ledger with {}; name a new folder",
           quote(options.ledger.native()), opening.simulated ? "simulated" : "the allocator's own",
           wants_observed ? "observed history" : "real cycles");
  }
  if (options.schedules_kubernetes && opening.kind == HistoryKind::observed) {
    refuse("{} holds observed history, and a scheduler needs a ledger of its own; name a new folder",
           quote(options.ledger.native()));
  }
  return opening.kind;
}

// A scheduler of pods and other frameworks would undo each other's work.
void keep_to_one_use(JournalingAllocator& journal, Instant now, const ServeOptions& options) {
  const bool is_of_pods = journal.allocator().policy().kubernetes_cluster.has_value();
  if (is_of_pods && !options.schedules_kubernetes) {
    refuse("{} is a Kubernetes scheduler's ledger, so it is served with --schedule-kubernetes",
           quote(options.ledger.native()));
  }
  if (!options.schedules_kubernetes) {
    return;
  }
  if (!is_of_pods && journal.last_time() > earliest_time) {
    refuse("{} has other history, and a scheduler needs a ledger of its own; name a new folder",
           quote(options.ledger.native()));
  }
  if (const PolicyDocument defaults = kubernetes::missing_defaults(journal.allocator().policy()); !defaults.empty()) {
    value_or_throw(journal.apply(now, PolicyChanged{defaults, "", "the defaults of a scheduler of pods"}));
  }
}

// Journals the time since the last daemon was alive, and what the command line changes.
void resume(JournalingAllocator& journal, Instant now, std::optional<Instant> last_alive, const ServeOptions& options) {
  const Allocator& allocator = journal.allocator();
  if (const Period down{std::max(journal.last_time(), std::min(last_alive.value_or(earliest_time), now)), now};
      journal.last_time() > earliest_time && !down.empty()) {
    throw_unless_ok(journal.record_downtime(down));
  }
  keep_to_one_use(journal, now, options);
  const PolicyDocument& policy = allocator.policy().document;
  if (const PolicyDocument wanted = with_settings(policy, options.policy); wanted != policy) {
    check_modelled(policy, wanted);
    if (options.schedules_kubernetes) {
      kubernetes::check_scheduler_policy(allocator.policy(), wanted);
    }
    value_or_throw(journal.apply(now, PolicyChanged{policy.patch_to(wanted), "the daemon's command line"}));
  }
  if (!options.agents.empty()) {
    within("the cluster", [&] { throw_unless_ok(journal.follow_list(now, options.agents)); });
  }
  throw_unless_ok(journal.sync());
  std::ranges::for_each(allocator.warnings(), [](const std::string& warning) { spdlog::warn("{}", warning); });
}

class Daemon {
 public:
  explicit Daemon(const ServeOptions& options) : options_(options), server_(options.http), metrics_(options.ledger) {
    if (!options.tokens.empty()) {
      read_tokens();
    }
    const HistoryKind kind = kind_of_ledger(options);
    presence_.emplace(options.ledger);
    if (options.tokens.empty()) {
      read_tokens();
      spdlog::info("the operator's token is in {}", quote(operator_token().native()));
    }
    if (kind == HistoryKind::decided) {
      start_allocator();
    } else {
      start_observing();
    }
    warn_of_unmatched_roles();
  }

  void run() {
    const service::Services services{options_.ledger,           options_.rates, tokens_, metrics_,
                                     live_ ? &*live_ : nullptr, requests_,      saves_,  recorder_health_};
    const std::filesystem::path socket =
        options_.socket.empty() ? options_.ledger / "fairledger.sock" : options_.socket;
    const rpc::Server rpc(socket, services, options_.http.max_connections);
    http::Routes routes(services, options_.max_queries, options_.session_length);
    presence_->announce(server_.url(), std::filesystem::absolute(socket));
    spdlog::info("listening on {} and {}", server_.url(), quote(socket.native()));
    server_.run(routes, {.each_second = [&] { logging_errors([&] { presence_->record_alive(); }); },
                         .on_reload = [&] { logging_errors([&] { reload(routes); }); },
                         .on_stop = [&] { stop(routes); }});
    throw_unless_ok(failure_);
    spdlog::info("stopped");
  }

 private:
  std::filesystem::path operator_token() const { return options_.ledger / "operator.token"; }

  void read_tokens() {
    if (options_.tokens.empty()) {
      tokens_.read_operator(operator_token());
    } else {
      tokens_.read(options_.tokens);
    }
  }

  // A misspelt role would look to its reader like an idle one.
  void warn_of_unmatched_roles() const {
    std::optional<KnownNames> known;
    for (const service::CallerPointer& caller : tokens_.callers()) {
      for (const RoleId& role : caller->is_narrowed() ? caller->roles : std::set<RoleId>()) {
        if (!(known ? *known : known.emplace(known_names(Journal::read(options_.ledger)))).has_role(role)) {
          spdlog::warn("the token {} is for {}, which matches nothing in the ledger so far", quote(caller->name),
                       quote(role));
        }
      }
    }
  }

  void reload(http::Routes& routes) {
    within("the tokens stay as they were", [&] { read_tokens(); });
    routes.review_sessions();
    warn_of_unmatched_roles();
    spdlog::info("read the tokens again");
  }

  static void logging_errors(const std::function<void()>& work) {
    try {
      work();
    } catch (const std::exception& error) {
      spdlog::error("{}", error.what());
    }
  }

  // Called on the threads that write. `failure_` is read only after they have ended.
  void fail(const absl::Status& why) {
    std::call_once(has_failed_, [&] { failure_ = why; });
    server_.stop();
  }

  void start_allocator() {
    JournalingAllocator journal = value_or_throw(JournalingAllocator::open(options_.ledger));
    service::Clock clock(journal.last_time());
    const Instant journaled_until = journal.last_time() > earliest_time ? journal.allocator().now() : clock.now();
    const kubernetes::LastRun last_run{
        journaled_until,
        std::max(journaled_until, std::min(presence_->last_alive().value_or(earliest_time), clock.now()))};
    resume(journal, clock.now(), presence_->last_alive(), options_);
    service::LiveAllocator::Options options = options_.allocator;
    if (options_.kubernetes) {
      options.check_for_driver = kubernetes::check_clients_events;
    }
    live_.emplace(std::move(journal), clock, metrics_, options,
                  [this](const absl::Status& why) { fail(follow::unwritten(why)); });
    if (options_.kubernetes) {
      follower_ = kubernetes::schedule(*options_.kubernetes, options_.ledger, *live_, metrics_, last_run,
                                       [this](const absl::Status& why) { fail(why); });
    }
  }

  void start_observing() {
    if (!options_.policy.empty() || !options_.agents.empty()) {
      Importer(options_.ledger, {.policy = options_.policy, .cluster = options_.agents}).commit();
    }
    if (std::unique_ptr<follow::LiveSource> source = live_source()) {
      follower_ = follow::record(std::move(source), options_.ledger, recorder_health_,
                                 [this](const absl::Status& why) { fail(why); });
    }
  }

  std::unique_ptr<follow::LiveSource> live_source() {
    if (options_.kubernetes) {
      return kubernetes::live_source(*options_.kubernetes, metrics_, saves_);
    }
    if (options_.follow) {
      return mesos::live_source(*options_.follow, metrics_);
    }
    return options_.follow_slurm_every ? slurm::live_source(*options_.follow_slurm_every) : nullptr;
  }

  void stop(http::Routes& routes) {
    routes.stop_queries();
    follower_.request_stop();
    if (live_ && !live_->stop()) {
      spdlog::error("the allocator is stuck, so the daemon ends without it; nothing that it acknowledged is lost");
      std::_Exit(EXIT_FAILURE);
    }
    follower_ = {};
    logging_errors([&] { presence_->record_alive(); });
  }

  const ServeOptions& options_;
  http::Server server_;  // first, so that an address in use leaves no ledger behind
  service::Tokens tokens_;
  service::Metrics metrics_;
  service::RequestBudget requests_;
  service::SaveRequests saves_;
  service::RecorderHealth recorder_health_;
  std::once_flag has_failed_;
  absl::Status failure_;
  std::optional<service::Presence> presence_;
  std::optional<service::LiveAllocator> live_;
  std::jthread follower_;
};

}  // namespace

void start_logging() {
  spdlog::set_default_logger(spdlog::stderr_logger_mt("fairledger"));
  spdlog::set_pattern("%Y-%m-%dT%H:%M:%S.%eZ %l: %v", spdlog::pattern_time_type::utc);
}

void serve(ServeOptions options) {
  prepare_process();
  fit_connections_to_descriptors(options);
  Daemon(options).run();
}

}  // namespace fairledger
