#include "daemon/follow/kubernetes/scheduler/binder.h"

#include <spdlog/spdlog.h>

#include <nlohmann/json.hpp>

#include "daemon/follow/kubernetes/scheduler/lease.h"

namespace fairledger::kubernetes {
namespace {

constexpr std::size_t binds_at_once = 32;
constexpr int most_tries = 3;
// So many times a gang's pod is placed again at once, which keeps room for it. After that it waits like any other.
constexpr int failures_with_room_kept = 5;

}  // namespace

void Binder::add(const std::vector<JobId>& placed) {
  std::map<GangId, std::size_t> places;
  std::vector<std::pair<Steady::time_point, Binds>> all;
  for (const JobId& uid : placed) {
    const KnownPod& known = view_.pods.at(uid);
    const Name& gang = known.pod.placing.gang;
    const std::size_t place =
        gang.empty() ? all.size() : places.try_emplace({known.pod.space, gang}, all.size()).first->second;
    all.resize(std::max(all.size(), place + 1));
    all[place].first = std::max(all[place].first, known.bind_after);
    all[place].second.push_back({uid, known.agent});
  }
  delayed_.insert(all.begin(), all.end());
}

KnownPod* Binder::pod_of(const Bind& bind) {
  KnownPod* const known = view_.find(bind.uid);
  return known != nullptr && known->awaits_bind() && known->agent == bind.node ? known : nullptr;
}

void Binder::step(bool may_bind) {
  std::erase_if(sending_, [&](const Sending& sending) {
    if (sending.exchange.is_done()) {
      take_answer(sending);
    }
    return sending.exchange.is_done();
  });
  while (!delayed_.empty() && delayed_.begin()->first <= Steady::now()) {
    queue_.push_back(std::move(delayed_.extract(delayed_.begin()).mapped()));
  }
  while (may_bind && sending_.size() < binds_at_once && !queue_.empty()) {
    if (queue_.front().size() == 1) {
      send(queue_.front().front());
      queue_.pop_front();
    } else {
      Binds binds = std::move(queue_.front());
      queue_.pop_front();
      begin(std::move(binds));
    }
  }
}

void Binder::begin(Binds binds) {
  std::erase_if(binds, [&](const Bind& bind) { return pod_of(bind) == nullptr; });
  bool can_all = true;
  for (const Bind& bind : binds) {
    KnownPod& known = *pod_of(bind);
    can_all &= view_.objection_to(known).empty();
    known.is_being_bound = true;
    view_.recount(known);
  }
  for (const Bind& bind : binds) {
    if (can_all) {
      queue_.push_front({bind});
    } else {
      fail(*pod_of(bind), "there is no longer room for its whole gang", /*is_pods_fault=*/false);
    }
  }
}

void Binder::send(const Bind& bind) {
  KnownPod* const known = pod_of(bind);
  if (known == nullptr) {
    return;
  }
  if (const std::string_view objection = view_.objection_to(*known); !objection.empty()) {
    fail(*known, std::string(objection), /*is_pods_fault=*/false);
    return;
  }
  // The uid keeps this from binding a new pod of the same name.
  const nlohmann::json binding{{"apiVersion", "v1"},
                               {"kind", "Binding"},
                               {"metadata", {{"name", known->pod.name.text()}, {"uid", bind.uid.text()}}},
                               {"target", {{"kind", "Node"}, {"name", bind.node.text()}}}};
  sending_.emplace_back(api_, Call{path_of(known->pod) + "/binding", "POST", binding.dump(), Lease::longest_bind},
                        bind);
  known->is_being_bound = true;
  view_.recount(*known);
}

void Binder::take_answer(const Sending& sending) {
  const Exchange& exchange = sending.exchange;
  if (exchange.has_succeeded()) {
    metrics_.count_bind(true);
    if (const KnownPod* const known = view_.find(sending.bind.uid)) {
      notices_.say_bound(known->pod, sending.bind.node);
    }
    return;
  }
  KnownPod* const known = pod_of(sending.bind);
  if (known == nullptr) {
    return;
  }
  // Otherwise it may have been bound after all, or deleted, which the watch will show. Until then its room is kept.
  const long code = exchange.status();
  const bool is_refused = code >= status::bad_request && code < status::server_error && code != status::unauthorized &&
                          code != status::not_found && code != status::conflict && code != status::too_many_requests;
  if (is_refused || sending.bind.tries + 1 == most_tries) {
    spdlog::warn("Kubernetes: cannot bind {}: {}", quote(known->pod.full_name()), exchange.failure());
    fail(*known, exchange.failure(), /*is_pods_fault=*/true);
  } else {
    delayed_.emplace(Steady::now() + std::chrono::seconds(1),
                     Binds{{sending.bind.uid, sending.bind.node, sending.bind.tries + 1}});
  }
}

void Binder::fail(KnownPod& known, const std::string& cause, bool is_pods_fault) {
  metrics_.count_bind(false);
  if (is_pods_fault) {
    constexpr int most_doublings = 5;
    const bool keeps_room = !known.pod.placing.gang.empty() && known.failed_binds < failures_with_room_kept;
    (keeps_room ? known.bind_after : known.queue_after) =
        Steady::now() + std::chrono::seconds(1 << std::min(known.failed_binds++, most_doublings));
    notices_.warn(known.pod, "FailedBinding",
                  fmt::format("The pod could not be bound to {}: {}", known.agent.text(), cause));
  }
  known.bind_has_failed = true;
  known.is_being_bound = false;
  view_.note_change(known);
}

void Binder::give_up() {
  for (auto& [time, binds] : std::exchange(delayed_, {})) {
    queue_.push_back(std::move(binds));
  }
  for (const Binds& binds : std::exchange(queue_, {})) {
    for (const Bind& bind : binds) {
      if (KnownPod* const known = pod_of(bind)) {
        fail(*known, "another daemon holds the lease", /*is_pods_fault=*/false);
      }
    }
  }
}

}  // namespace fairledger::kubernetes
