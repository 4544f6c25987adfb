#include "ledger/import/kubernetes/metering/meter.h"

#include "allocator/resource_names.h"
#include "ledger/history/gpu_type.h"
#include "ledger/import/kubernetes/metering/gpu_names.h"
#include "ledger/records/observed_job.h"

namespace fairledger::kubernetes {

Resources held_at(const HeldOverTime& held, Instant time) {
  const auto after = held.upper_bound(time);
  return after == held.begin() ? Resources() : std::prev(after)->second;
}

Resources metered(const Resources& request, const NodeLabels& node) {
  const auto is_of_gpus = [](const Resource& each) {
    return each.kind == Kind::gpus() || each.kind.text() == shared_gpus || each.kind.text().starts_with('@');
  };
  if (std::ranges::none_of(request, is_of_gpus)) {
    return request;
  }
  if (!request[Kind(asks::for_others)].is_zero()) {
    return {};
  }
  Resources held;
  for (const Resource& each : request) {
    held.add(each.kind, is_of_gpus(each) ? Amount() : each.amount);
  }
  const auto cards_in = [&](std::string_view kind, Amount of_one_card) {
    const Amount asked = request[Kind(kind)];
    if (!asked.is_zero() && of_one_card.is_zero()) {
      held.set(uncounted_kind(), Amount::units(1));
    }
    return of_one_card.is_zero() ? Amount() : Fraction::of(asked, of_one_card).rounded_down(Amount::units(1));
  };
  const Amount memory = amount_in(node, node_labels::card_memory);
  const Amount cards = cards_in("gpus", std::max(amount_in(node, node_labels::units_of_card), Amount::units(1))) +
                       cards_in(shared_gpus, amount_in(node, node_labels::replicas_of_card)) +
                       request[Kind(asks::part)] + cards_in(asks::memory, memory) +
                       std::max(request[Kind(asks::part_or_memory)], cards_in(asks::memory_or_part, memory));
  held.add(Kind::gpus(), cards);
  return held;
}

bool Silences::see(const NodeLabels& labels, Instant time) {
  const bool is_silent = labels.label(node_labels::silent_since).has_value();
  if (is_silent == (since() != never)) {
    return false;
  }
  if (is_silent) {
    const Instant stated(std::chrono::seconds(amount_in(labels, node_labels::silent_since) / Amount::units(1)));
    const Instant from = stated == Instant() ? time : std::min(stated, time);
    periods_.push_back({periods_.empty() ? from : std::max(from, periods_.back().to), never});
  } else {
    periods_.back().to = std::max(time, periods_.back().from);
  }
  return true;
}

Instant Silences::cut_off(const Period& run, std::string_view state) const {
  // A node that is back takes a moment to report the pods that it has lost.
  constexpr Duration time_to_report = std::chrono::minutes(2);
  const bool was_lost = state == "FAILED" || state == "EVICTED" || state == lost_state;
  for (const Period& silence : periods_) {
    if (state != "SUCCEEDED" && run.to > silence.from && run.from < silence.to &&
        (run.to <= silence.to || (was_lost && run.to - time_to_report <= silence.to))) {
      return std::max(silence.from, run.from);
    }
  }
  return never;
}

}  // namespace fairledger::kubernetes
