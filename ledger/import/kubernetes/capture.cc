#include "ledger/import/kubernetes/captures.h"

namespace fairledger::kubernetes {

void Capture::add_page(Capture page) {
  is_paged = true;
  awaits_page &= page.awaits_page;
  clock = std::max(clock, page.clock);
  pods.merge(page.pods);
  std::ranges::move(page.nodes, std::back_inserter(nodes));
  std::ranges::move(page.quotas, std::back_inserter(quotas));
}

void Capture::take(const Message& message) {
  using Change = Message::Change;
  const auto* const pod = std::get_if<Pod>(&message.object);
  const auto* const node = std::get_if<Node>(&message.object);
  const auto* const quota = std::get_if<Quota>(&message.object);
  const auto known = pod == nullptr ? pods.end() : pods.find(pod->uid);
  const Instant own = pod != nullptr     ? pod->latest
                      : node != nullptr  ? node->latest
                      : quota != nullptr ? quota->latest
                                         : Instant();

  // A watch opens with all that exists, unless it resumes. A pod that is new has not run yet.
  if (!is_watch && message.change == Change::added) {
    opens_with_old_objects = pod == nullptr || pod->has_run || pod->scheduled;
  }
  // `--watch` without events shows itself by an object that comes again.
  is_in_opening &= known == pods.end() && (message.change == Change::none || message.change == Change::added);
  is_watch |= message.change != Change::none || (known != pods.end() && !is_list);
  if (message.arrival && !std::exchange(is_stamped, true)) {
    first_look = *message.arrival;
  } else if (!is_stamped && (is_in_opening || first_look == Instant())) {
    first_look = std::max(first_look, own);
  }

  const Moment moment{message.arrival, clock, is_list, message.change == Change::deleted};
  if (known != pods.end()) {
    known->second.see(*pod, moment);
  } else if (pod != nullptr) {
    pods.emplace(pod->uid, PodTrack::first_seen(*pod, moment));
  } else if (node != nullptr) {
    nodes.emplace_back(*node, moment);
    nodes.back().second.is_listed |= is_in_opening;
  } else if (quota != nullptr) {
    quotas.emplace_back(*quota, moment);
  }
  clock = std::max(clock, message.arrival.value_or(own));
}

}  // namespace fairledger::kubernetes
