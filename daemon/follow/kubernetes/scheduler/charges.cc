#include "daemon/follow/kubernetes/scheduler/charges.h"

#include "ledger/import/kubernetes/metering/gpu_names.h"
#include "ledger/import/kubernetes/pod_track.h"

namespace fairledger::kubernetes {
namespace {

Name own_state_of(const KnownPod& known) {
  if (known.is_lost) {
    return Name(lost_state);
  }
  return known.pod.placing.was_refused ? Name("REFUSED") : known.is_over() ? final_state_of(known.pod) : Name();
}

// Kubernetes's own times are in whole seconds, so ours are better where they are that close.
Instant nearest_to(Instant own, Instant ours) {
  return std::chrono::abs(own - ours) <= std::chrono::seconds(1) ? ours : own;
}

Period run_of(const KnownPod& known, Instant now) {
  const Instant bound = nearest_to(known.bound, known.placed);
  const Instant from = bound < known.placed
                           ? std::clamp(bound, std::min(known.charged_from, known.placed), known.placed)
                           : std::min(bound, now);
  return {from, known.is_over() ? std::max(from, std::min(known.ended, now)) : never};
}

Instant cut_off_of(const KnownPod& known, const ClusterView& view, const Period& run) {
  const auto node = view.nodes.find(known.agent);
  return node == view.nodes.end() ? never : node->second.silences.cut_off(run, own_state_of(known).text());
}

HeldOverTime charges_of(const KnownPod& known, const ClusterView& view, const HeldOverTime& journaled, Instant now) {
  const Pod& pod = known.pod;
  HeldOverTime charges;
  Period run = run_of(known, now);
  if (pod.name.empty()) {
    charges = journaled;  // it went while we were down, so the journal has all that is known of it
    run.from = known.placed;
    run.to = std::max(known.placed, known.ended);
  } else if (pod.node.empty()) {
    return known.is_ours() ? journaled : HeldOverTime();  // a nominated pod keeps room, and pays nothing
  } else {
    const Resources held = metered(pod.request, known.node_labels) + Resources{{pods_kind(), Amount::units(1)}};
    const Amount claims = pod.request[Kind(asks::claims)];
    const HeldOverTime claimed = claims.is_zero() ? HeldOverTime() : view.claims.held_by(pod.uid, claims);
    if (pod.request[Kind(asks::for_others)].is_zero()) {
      charges[run.from] = held + held_at(claimed, run.from);
    }
    for (auto step = claimed.upper_bound(run.from); step != claimed.end(); ++step) {
      charges[std::min(step->first, now)] = held + step->second;
    }
  }
  const bool ends_with_its_task = !known.lingers && run.to != never && nearest_to(run.to, now) == now;
  if (const Instant end = std::min(ends_with_its_task ? never : run.to, cut_off_of(known, view, run)); end != never) {
    charges.erase(charges.lower_bound(end), charges.end());
    charges[std::min(end, now)] = {};
  }
  return charges;
}

}  // namespace

Name ending_of(const KnownPod& known, const ClusterView& view) {
  const bool is_cut_off = cut_off_of(known, view, {known.placed, known.is_over() ? known.ended : never}) != never;
  return is_cut_off || !known.is_over() ? Name(node_fail_state) : own_state_of(known);
}

std::vector<Metered> new_charges(KnownPod& known, const ClusterView& view, Instant now) {
  const HeldOverTime journaled = known.charges.value_or(HeldOverTime{{known.placed, known.job.resources}});
  const HeldOverTime charges = charges_of(known, view, journaled, now);
  Instant differs = never;
  for (const HeldOverTime* steps : {&journaled, &charges}) {
    for (const auto& [step, held] : *steps) {
      const Instant time = std::max(step, known.settled_until);
      differs = held_at(journaled, time) == held_at(charges, time) ? differs : std::min(differs, time);
    }
  }
  if (differs == never) {
    return {};
  }
  const TaskId task(known.pod.uid.name());
  std::vector<Metered> records{{task, differs, held_at(charges, differs)}};
  for (auto step = charges.upper_bound(differs); step != charges.end(); ++step) {
    records.push_back({task, step->first, step->second});
  }
  known.charges = charges;
  return records;
}

}  // namespace fairledger::kubernetes
