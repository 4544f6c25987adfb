#include "daemon/serve.h"

#include <spdlog/sinks/stdout_sinks.h>
#include <spdlog/spdlog.h>
#include <sys/resource.h>

#include <csignal>

#include "daemon/follow/slurm/collect.h"
#include "daemon/http/routes.h"
#include "daemon/rpc/server.h"
#include "daemon/service/presence.h"
#include "ledger/import/importer.h"
#include "ledger/import/settings.h"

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

// Makes the ledger if it is missing.
HistoryKind kind_of_ledger(const ServeOptions& options) {
  const bool wants_observed = options.is_observed || options.follow || options.follow_slurm_every;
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
  return opening.kind;
}

// Journals the time since the last daemon was alive, and what the command line changes.
void resume(JournalingAllocator& journal, Instant now, std::optional<Instant> last_alive, const ServeOptions& options) {
  const Allocator& allocator = journal.allocator();
  if (const Period down{std::max(journal.last_time(), std::min(last_alive.value_or(earliest_time), now)), now};
      journal.last_time() > earliest_time && !down.empty()) {
    throw_unless_ok(journal.record_downtime(down));
  }
  const PolicyDocument& policy = allocator.policy().document;
  if (const PolicyDocument wanted = with_settings(policy, options.policy); wanted != policy) {
    check_modelled(policy, wanted);
    value_or_throw(journal.apply(now, PolicyChanged{policy.patch_to(wanted), "the daemon's command line"}));
  }
  for (const AgentAdded& agent : options.agents) {
    if (!allocator.has_agent(agent.agent)) {
      value_or_throw(journal.apply(now, agent));
    }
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
  }

  void run() {
    const service::Services services{options_.ledger, options_.rates, tokens_, metrics_, live_ ? &*live_ : nullptr};
    const std::filesystem::path socket =
        options_.socket.empty() ? options_.ledger / "fairledger.sock" : options_.socket;
    const rpc::Server rpc(socket, services, options_.http.max_connections);
    http::Routes routes(services, options_.max_queries);
    presence_->announce(server_.url(), std::filesystem::absolute(socket));
    spdlog::info("listening on {} and {}", server_.url(), quote(socket.native()));
    server_.run(routes, {.each_second = [&] { logging_errors([&] { presence_->record_alive(); }); },
                         .on_reload = [&] { logging_errors([&] { reload(); }); },
                         .on_stop = [&] { stop(routes); }});
    within("the ledger could not be written", [&] { throw_unless_ok(failure_); });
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

  void reload() {
    within("the tokens stay as they were", [&] { read_tokens(); });
    spdlog::info("read the tokens again");
  }

  static void logging_errors(const std::function<void()>& work) {
    try {
      work();
    } catch (const std::exception& error) {
      spdlog::error("{}", error.what());
    }
  }

  // Called on the writing thread. `failure_` needs no lock, since it is read only after that thread has ended.
  void fail(const absl::Status& why) {
    failure_ = why;
    server_.stop();
  }

  void start_allocator() {
    JournalingAllocator journal = value_or_throw(JournalingAllocator::open(options_.ledger));
    service::Clock clock(journal.last_time());
    resume(journal, clock.now(), presence_->last_alive(), options_);
    live_.emplace(std::move(journal), clock, metrics_, [this](const absl::Status& status) { fail(status); });
  }

  void start_observing() {
    if (!options_.policy.empty() || !options_.agents.empty()) {
      Importer(options_.ledger, {.policy = options_.policy, .cluster = options_.agents}).commit();
    }
    if (options_.follow || options_.follow_slurm_every) {
      follower_ = follow::record(options_.follow ? mesos::live_source(*options_.follow, metrics_)
                                                 : slurm::live_source(options_.follow_slurm_every.value()),
                                 options_.ledger, [this](const absl::Status& why) { fail(why); });
    }
  }

  void stop(http::Routes& routes) {
    routes.stop_queries();
    follower_ = {};
    if (live_) {
      live_->stop();
    }
    logging_errors([&] { presence_->record_alive(); });
  }

  const ServeOptions& options_;
  http::Server server_;  // first, so that an address in use leaves no ledger behind
  service::Tokens tokens_;
  service::Metrics metrics_;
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

void serve(const ServeOptions& options) {
  prepare_process();
  Daemon(options).run();
}

}  // namespace fairledger
