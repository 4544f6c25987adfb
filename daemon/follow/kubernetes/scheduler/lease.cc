#include "daemon/follow/kubernetes/scheduler/lease.h"

#include <absl/time/clock.h>
#include <sys/stat.h>
#include <unistd.h>

#include <nlohmann/json.hpp>

#include "allocator/text.h"
#include "ledger/import/input/input.h"
#include "ledger/os/descriptor.h"

namespace fairledger::kubernetes {
namespace {

constexpr std::string_view leases_path = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases";
constexpr std::string_view lease_name = "fairledger-scheduler";
constexpr std::chrono::seconds renewal_interval{2};

// No two daemons have one folder at once, since it is locked.
std::string holder_name_for(const std::filesystem::path& ledger) {
  std::array<char, HOST_NAME_MAX + 1> host{};
  struct stat folder {};
  if (::gethostname(host.data(), HOST_NAME_MAX) != 0 || ::stat(ledger.c_str(), &folder) != 0) {
    fail_to("name this scheduler");
  }
  return fmt::format("{}_{}_{:x}-{:x}", host.data(), trim(Input("/proc/sys/kernel/random/boot_id").rest()),
                     folder.st_dev, folder.st_ino);
}

}  // namespace

Lease::Lease(Api& api, const std::filesystem::path& ledger) : api_(api), name_(holder_name_for(ledger)) {}

Call Lease::claim_for(const std::string& holder) const {
  const nlohmann::json lease{
      {"metadata", {{"name", lease_name}, {"resourceVersion", version_}}},
      {"spec",
       {{"holderIdentity", holder},
        {"leaseDurationSeconds", length.count()},
        {"renewTime", absl::FormatTime("%Y-%m-%dT%H:%M:%E6SZ", absl::Now(), absl::UTCTimeZone())}}}};
  return {version_.empty() ? std::string(leases_path) : fmt::format("{}/{}", leases_path, lease_name),
          version_.empty() ? "POST" : "PUT", lease.dump(), longest_bind};
}

void Lease::step() {
  if (exchange_ != nullptr && exchange_->is_done()) {
    take_answer(*std::exchange(exchange_, nullptr));
  }
  if (exchange_ == nullptr && Steady::now() >= ask_at_) {
    asked_at_ = Steady::now();
    is_claiming_ = std::exchange(claims_next_, false);
    exchange_ = std::make_unique<Exchange>(
        api_, is_claiming_ ? claim_for(name_) : Call{fmt::format("{}/{}", leases_path, lease_name)});
  }
}

void Lease::take_answer(Exchange& exchange) {
  const Steady::time_point now = Steady::now();
  ask_at_ = now + renewal_interval;
  if (is_claiming_ && (exchange.status() == status::conflict || exchange.status() == status::not_found)) {
    held_until_ = {};
    ask_at_ = now + std::chrono::milliseconds(200);
    return;
  }
  nlohmann::json lease = nlohmann::json::object();
  if (exchange.status() != status::not_found) {
    within("cannot take the scheduler's lease", [&] { exchange.throw_if_failed(); });
    lease = nlohmann::json::parse(exchange.take_body());
  }
  const auto field = [&](const char* path, const auto& usual) {
    return lease.value(nlohmann::json::json_pointer(path), usual);
  };
  const std::string version = field("/metadata/resourceVersion", std::string());
  // A lease that was deleted may still be believed in by its holder, so it runs out like any other.
  if (std::exchange(version_, version) != version && !version.empty()) {
    holder_ = field("/spec/holderIdentity", std::string());
    expires_ = now + std::chrono::seconds(field("/spec/leaseDurationSeconds", length.count()));
  }
  if (is_claiming_) {
    held_until_ = asked_at_ + length - longest_bind;
    claims_next_ = true;
  } else if (other_holder().empty() || now >= expires_) {
    ask_at_ = now;
    claims_next_ = true;
  } else {
    held_until_ = {};
  }
}

void Lease::release() {
  api_.heed({});
  if (exchange_ != nullptr && is_held()) {
    api_.finish(*exchange_);
    take_answer(*std::exchange(exchange_, nullptr));
  }
  if (is_held()) {
    held_until_ = {};
    Call call = claim_for("");
    call.timeout = std::chrono::seconds(2);
    api_.finish(Exchange(api_, call));
  }
}

}  // namespace fairledger::kubernetes
