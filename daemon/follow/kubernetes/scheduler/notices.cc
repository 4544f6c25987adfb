#include "daemon/follow/kubernetes/scheduler/notices.h"

#include <spdlog/spdlog.h>

#include <nlohmann/json.hpp>

#include "ledger/import/kubernetes/pod_reader.h"
#include "ledger/text/time_text.h"

namespace fairledger::kubernetes {
namespace {

constexpr std::size_t most_notices_queued = 10'000;
constexpr std::size_t notices_at_once = 4;

std::string whole_second_text(Instant time) { return to_rfc3339(std::chrono::floor<std::chrono::seconds>(time)); }

}  // namespace

std::string path_of(const Pod& pod) {
  return fmt::format("/api/v1/namespaces/{}/pods/{}", url_escaped(pod.space.text()), url_escaped(pod.name.text()));
}

Call Notices::event_for(const Pod& pod, std::string_view type, std::string_view reason, const std::string& message) {
  last_event_ = std::max(clock_.now(), last_event_ + Duration(1));
  const std::string now = whole_second_text(last_event_);
  const nlohmann::json event{
      {"metadata", {{"name", fmt::format("{}.{:x}", pod.uid.text(), last_event_.time_since_epoch().count())}}},
      {"involvedObject",
       {{"apiVersion", "v1"},
        {"kind", "Pod"},
        {"namespace", pod.space.text()},
        {"name", pod.name.text()},
        {"uid", pod.uid.text()}}},
      {"type", type},
      {"reason", reason},
      {"message", message},
      {"source", {{"component", our_scheduler}}},
      {"firstTimestamp", now},
      {"lastTimestamp", now},
      {"count", 1}};
  return {fmt::format("/api/v1/namespaces/{}/events", url_escaped(pod.space.text())), "POST", event.dump()};
}

void Notices::enqueue(std::deque<Notice>& queue, Notice notice) {
  if (queue.size() < most_notices_queued) {
    queue.push_back(std::move(notice));
  }
}

void Notices::say_bound(const Pod& pod, const AgentId& node) {
  enqueue(successes_, {event_for(pod, "Normal", "Scheduled", fmt::format("Assigned to {}", node.text()))});
}

void Notices::warn(const Pod& pod, std::string_view reason, const std::string& message) {
  enqueue(warnings_, {event_for(pod, "Warning", reason, message)});
}

void Notices::say_why_it_waits(const Pod& pod, const std::string& message) {
  nlohmann::json condition{
      {"type", "PodScheduled"}, {"status", "False"}, {"reason", "Unschedulable"}, {"message", message}};
  if (pod.placing.why_unscheduled.empty()) {
    condition["lastTransitionTime"] = whole_second_text(clock_.now());
  }
  // The version keeps this from landing on a pod that has been bound since.
  const nlohmann::json patch{{"metadata", {{"resourceVersion", pod.placing.version.text()}}},
                             {"status", {{"conditions", nlohmann::json::array({condition})}}}};
  enqueue(warnings_,
          {{path_of(pod) + "/status", "PATCH", patch.dump()}, event_for(pod, "Warning", "FailedScheduling", message)});
}

bool Notices::has_backlog() const { return warnings_.size() > 4 * notices_at_once; }

void Notices::step(bool is_busy) {
  std::erase_if(sending_, [&](const Sending& sending) {
    const Exchange& exchange = sending.exchange;
    if (exchange.has_succeeded() && sending.then) {
      warnings_.push_front({*sending.then});
    } else if (exchange.is_done() && exchange.status() == status::forbidden &&
               !std::exchange(has_warned_of_rights_, true)) {
      spdlog::warn("Kubernetes: cannot write a pod's condition or event: {}", exchange.failure());
    }
    return exchange.is_done();
  });
  while (sending_.size() < (is_busy ? 1 : notices_at_once) &&
         (!warnings_.empty() || (!is_busy && !successes_.empty()))) {
    std::deque<Notice>& queue = warnings_.empty() ? successes_ : warnings_;
    Notice notice = std::move(queue.front());
    queue.pop_front();
    sending_.emplace_back(api_, std::move(notice));
  }
}

void Notices::clear() {
  warnings_.clear();
  successes_.clear();
  sending_.clear();
}

}  // namespace fairledger::kubernetes
