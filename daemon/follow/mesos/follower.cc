#include "daemon/follow/mesos/follower.h"

#include <absl/cleanup/cleanup.h>
#include <spdlog/spdlog.h>

#include <nlohmann/json.hpp>

#include "daemon/follow/mesos/subscription.h"
#include "daemon/service/clock.h"
#include "ledger/import/input/nesting.h"

namespace fairledger::mesos {
namespace {

using namespace std::chrono_literals;
using Steady = std::chrono::steady_clock;

Json parsed(std::string_view message) {
  check_json_nesting(message);
  return Json::parse(message);
}

class Follower : public follow::LiveSource {
 public:
  Follower(FollowOptions options, service::Metrics& metrics) : options_(std::move(options)), metrics_(metrics) {
    metrics_.set_mesos_connected(false);
  }

  InputFormat format() const override { return InputFormat::mesos; }
  std::string address() const override { return options_.master.url; }
  bool flush() override { return subscription_ && subscription_->flush(); }

  void follow(follow::Recorder& recorder, const std::stop_token& stop) override {
    const absl::Cleanup mark_disconnected = [this] { metrics_.set_mesos_connected(false); };
    Call stream(options_.master, "SUBSCRIBE");
    Steady::duration longest_silence = 75s;
    bool is_subscribed = false;
    for (Steady::time_point heard = Steady::now(); !stop.stop_requested();) {
      if (const std::optional<std::string> text = stream.next_message()) {
        if (is_subscribed) {
          subscription_->take(parsed(*text), clock_.now());
        } else {
          longest_silence = begin(parsed(*text), recorder);
          is_subscribed = true;
        }
        heard = Steady::now();
      } else if (Steady::now() - heard > longest_silence) {
        throw Error(Error::Kind::environment, "the master's heartbeats have stopped");
      }
      if (is_subscribed) {
        poll_roles_if_due(stop);
        recorder.note_current();
        recorder.save_if_due();
      }
    }
  }

 private:
  // Returns how long the master may be silent: five heartbeats, as Mesos advises, and for ever if it sends none.
  Steady::duration begin(const Json& subscribed, follow::Recorder& recorder) {
    if (text(member(subscribed, "type")) != "SUBSCRIBED") {
      refuse("the stream does not start with SUBSCRIBED");
    }
    recorder.save();
    subscription_.emplace(recorder, options_.user_from, subscribed, clock_.now());
    spdlog::info("Mesos: subscribed to {}", options_.master.url);
    metrics_.set_mesos_connected(true);

    next_poll_ = Steady::now();
    const Json& interval = member(member(subscribed, "subscribed"), "heartbeat_interval_seconds");
    return interval.is_number() && interval > 0 ? 5 * parse_seconds(interval.dump()) : std::chrono::years(1);
  }

  void poll_roles_if_due(const std::stop_token& stop) {
    if (Steady::now() >= next_poll_) {
      poll_roles(stop);
      next_poll_ = Steady::now() + options_.poll_every;
    }
  }

  void poll_roles(const std::stop_token& stop) {
    try {
      PolicyDocument roles;
      for (const char* type : {"GET_WEIGHTS", "GET_QUOTA"}) {
        const std::optional<PolicyDocument> part = policy_in(parsed(Call(options_.master, type).reply(10s, stop)));
        roles = roles.patched(part.value_or(PolicyDocument()));
      }
      subscription_->take_roles(roles, clock_.now());
      poll_failure_.clear();
    } catch (const std::exception& error) {
      if (poll_failure_ != error.what() && !stop.stop_requested()) {
        spdlog::warn("Mesos: cannot read the weights and quota: {}", error.what());
      }
      poll_failure_ = error.what();
    }
  }

  FollowOptions options_;
  service::Metrics& metrics_;
  std::optional<Subscription> subscription_;
  service::Clock clock_{Instant()};
  Steady::time_point next_poll_;
  std::string poll_failure_;
};

}  // namespace

std::unique_ptr<follow::LiveSource> live_source(FollowOptions options, service::Metrics& metrics) {
  return std::make_unique<Follower>(std::move(options), metrics);
}

}  // namespace fairledger::mesos
