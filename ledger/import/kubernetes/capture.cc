#include "ledger/import/kubernetes/captures.h"

namespace fairledger::kubernetes {

void Capture::add_page(Capture page) {
  is_paged = true;
  awaits_page &= page.awaits_page;
  clock = std::max(clock, page.clock);
  pods.merge(page.pods);
  workloads.merge(page.workloads);
  std::ranges::move(page.queues, std::back_inserter(queues));
  std::ranges::move(page.nodes, std::back_inserter(nodes));
  std::ranges::move(page.quotas, std::back_inserter(quotas));
}

void Capture::take(const Message& message) {
  using Change = Message::Change;
  const auto* const pod = std::get_if<Pod>(&message.object);
  const auto* const workload = std::get_if<Workload>(&message.object);
  const bool is_known =
      (pod != nullptr && pods.contains(pod->uid)) || (workload != nullptr && workloads.contains(workload->facts.uid));
  const Instant own = std::visit(
      [](const auto& object) {
        if constexpr (requires { object.latest; }) {
          return object.latest;
        } else {
          return Instant();
        }
      },
      message.object);
  // A watch opens with all that exists, unless it resumes. A pod that is new has not run yet.
  if (!is_watch && message.change == Change::added) {
    opens_with_old_objects =
        workload != nullptr ? workload->now.reserved.has_value() : pod == nullptr || pod->has_run || pod->scheduled;
  }
  // `--watch` without events shows itself by an object that comes again.
  is_in_opening &= !is_known && (message.change == Change::none || message.change == Change::added);
  is_watch |= message.change != Change::none || (is_known && !is_list);
  if (message.arrival && !std::exchange(is_stamped, true)) {
    first_look = *message.arrival;
  } else if (!is_stamped && (is_in_opening || first_look == Instant())) {
    first_look = std::max(first_look, own);
  }
  keep(message, {message.arrival, clock, is_list, message.change == Change::deleted});
  clock = std::max(clock, message.arrival.value_or(own));
}

void Capture::keep(const Message& message, const Moment& moment) {
  std::visit(Overloaded{[&](const Pod& pod) {
                          if (const auto known = pods.find(pod.uid); known != pods.end()) {
                            known->second.see(pod, moment);
                          } else {
                            pods.emplace(pod.uid, PodTrack::first_seen(pod, moment));
                          }
                        },
                        [&](const Node& node) { nodes.emplace_back(node, moment).second.is_listed |= is_in_opening; },
                        [&](const Quota& quota) { quotas.emplace_back(quota, moment); },
                        [&](const Workload& workload) { workloads[workload.facts.uid].see(workload, moment); },
                        [&](const QueueSettings& settings) { queues.emplace_back(settings, moment); },
                        [](const auto& /*other*/) {}},
             message.object);
}

}  // namespace fairledger::kubernetes
