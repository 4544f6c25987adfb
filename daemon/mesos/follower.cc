#include "daemon/mesos/follower.h"

#include <spdlog/spdlog.h>

#include <nlohmann/json.hpp>

#include "daemon/mesos/recorder.h"
#include "daemon/service/clock.h"
#include "ledger/import/nesting.h"

namespace fairledger::mesos {
namespace {

using namespace std::chrono_literals;
using Steady = std::chrono::steady_clock;

Json parsed(std::string_view message) {
  check_json_nesting(message);
  return Json::parse(message);
}

// Each save is an import, which every later query has to read. So rare news is saved within a second, and constant
// news once a minute, or less often if saving has become slow.
class SavePace {
 public:
  bool allows_save() const { return Steady::now() >= std::max(not_before_, paid_until_ - burst); }
  bool is_stale() const { return Steady::now() >= not_before_ + 10min; }
  void put_off(Steady::duration pause) { not_before_ = Steady::now() + pause; }
  void count_save(Steady::duration took) {
    put_off(std::max<Steady::duration>(1s, 20 * took));
    paid_until_ = std::max(paid_until_, Steady::now()) + 1min;
  }

 private:
  static constexpr auto burst = 30min;
  Steady::time_point not_before_ = Steady::now();
  Steady::time_point paid_until_ = Steady::now();
};

class Follower {
 public:
  Follower(const FollowOptions& options, const std::filesystem::path& ledger, service::Metrics& metrics,
           std::stop_token stop)
      : options_(options),
        metrics_(metrics),
        stop_(std::move(stop)),
        recorder_(ledger, options.master.url, options.user_from) {}

  void run() {
    while (!stop_.stop_requested()) {
      metrics_.set_mesos_connected(false);
      try {
        follow_one_stream();
      } catch (const std::exception& error) {
        metrics_.set_mesos_connected(false);
        spdlog::warn("Mesos: {}; subscribing again in {}", error.what(), format_duration(backoff_));
        why_interrupted_ = why_interrupted_.empty() ? error.what() : why_interrupted_;
        try_save();
        pause(std::exchange(backoff_, std::min<Duration>(2 * backoff_, 30s)));
      }
    }
    recorder_.save();
  }

 private:
  void pause(Duration length) const {
    for (const auto end = Steady::now() + length; Steady::now() < end && !stop_.stop_requested();) {
      std::this_thread::sleep_for(50ms);
    }
  }

  void follow_one_stream() {
    Call stream(options_.master, "SUBSCRIBE");
    Steady::duration longest_silence = 75s;
    bool is_subscribed = false;
    for (Steady::time_point heard = Steady::now(); !stop_.stop_requested();) {
      if (const std::optional<std::string> text = stream.next_message()) {
        const Json message = parsed(*text);
        if (std::exchange(is_subscribed, true)) {
          recorder_.take(message, clock_.now());
        } else {
          longest_silence = begin(message);
        }
        heard = Steady::now();
      } else if (Steady::now() - heard > longest_silence) {
        throw Error(Error::Kind::environment, "the master's heartbeats have stopped");
      }
      if (is_subscribed) {
        do_chores();
      }
    }
  }

  // Returns how long the master may be silent: five heartbeats, as Mesos advises, and for ever if it sends none.
  Steady::duration begin(const Json& subscribed) {
    if (text(member(subscribed, "type")) != "SUBSCRIBED") {
      refuse("the stream does not start with SUBSCRIBED");
    }
    recorder_.begin(subscribed, clock_.now(), why_interrupted_);
    spdlog::info("Mesos: subscribed to {}", options_.master.url);
    metrics_.set_mesos_connected(true);
    why_interrupted_.clear();
    backoff_ = first_backoff;
    next_poll_ = Steady::now();
    const Json& interval = member(member(subscribed, "subscribed"), "heartbeat_interval_seconds");
    return interval.is_number() && interval > 0 ? 5 * parse_seconds(interval.dump()) : std::chrono::years(1);
  }

  void do_chores() {
    if (Steady::now() >= next_poll_) {
      poll_roles();
      next_poll_ = Steady::now() + options_.poll_every;
    }
    // Running tasks count up to the end of the record, so that has to move on even when nothing happens.
    if (pace_.allows_save() && Steady::now() >= next_look_) {
      next_look_ = Steady::now() + 200ms;
      if (recorder_.has_news() || (recorder_.has_running() && pace_.is_stale())) {
        try_save();
      }
    }
  }

  void poll_roles() {
    try {
      PolicyDocument roles;
      for (const char* type : {"GET_WEIGHTS", "GET_QUOTA"}) {
        const std::optional<PolicyDocument> part = policy_in(parsed(Call(options_.master, type).reply(10s, stop_)));
        roles = roles.patched(part.value_or(PolicyDocument()));
      }
      recorder_.take_roles(roles, clock_.now());
      poll_failure_.clear();
    } catch (const std::exception& error) {
      if (std::exchange(poll_failure_, error.what()) != error.what() && !stop_.stop_requested()) {
        spdlog::warn("Mesos: cannot read the weights and quota: {}", error.what());
      }
    }
  }

  // Another import may hold the ledger, or the disk be full for a while.
  void try_save() {
    const Steady::time_point start = Steady::now();
    try {
      recorder_.save();
      pace_.count_save(Steady::now() - start);
    } catch (const Error& error) {
      if (error.kind() != Error::Kind::environment) {
        throw;
      }
      spdlog::warn("Mesos: cannot save yet: {}", error.what());
      pace_.put_off(10s);
    }
  }

  static constexpr Duration first_backoff = 250ms;

  const FollowOptions& options_;
  service::Metrics& metrics_;
  std::stop_token stop_;
  Recorder recorder_;
  service::Clock clock_{Instant()};
  SavePace pace_;
  Duration backoff_ = first_backoff;
  Steady::time_point next_poll_;
  Steady::time_point next_look_;
  std::string why_interrupted_ = "the daemon was not running";
  std::string poll_failure_;
};

}  // namespace

std::jthread follow(FollowOptions options, std::filesystem::path ledger, service::Metrics& metrics,
                    std::function<void(const std::string&)> on_failure) {
  return std::jthread([options = std::move(options), ledger = std::move(ledger), &metrics,
                       on_failure = std::move(on_failure)](const std::stop_token& stop) {
    try {
      Follower(options, ledger, metrics, stop).run();
    } catch (const std::exception& error) {
      on_failure(error.what());
    }
  });
}

}  // namespace fairledger::mesos
