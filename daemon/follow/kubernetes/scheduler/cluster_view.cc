#include "daemon/follow/kubernetes/scheduler/cluster_view.h"

#include "ledger/import/kubernetes/metering/gpu_names.h"
#include "ledger/import/kubernetes/pod_reader.h"
#include "ledger/import/kubernetes/pod_track.h"

namespace fairledger::kubernetes {

bool KnownPod::is_ours() const { return pod.placing.scheduler.text() == our_scheduler; }

void ClusterView::take(Message& message, const Moment& moment) {
  if (auto* const pod = std::get_if<Pod>(&message.object)) {
    take_pod(std::move(*pod), moment);
  } else if (auto* const node = std::get_if<Node>(&message.object)) {
    take_node(std::move(*node), moment);
  } else if (const auto* const space = std::get_if<Namespace>(&message.object)) {
    take_namespace(*space, moment);
  } else if (const auto* const slice = std::get_if<DeviceSlice>(&message.object)) {
    take_slice(*slice, moment);
  } else if (const auto* const claim = std::get_if<DeviceClaim>(&message.object)) {
    claims.see(*claim, devices);
  } else if (const auto* const volume = std::get_if<Volume>(&message.object)) {
    volumes_.see(*volume, moment);
  } else if (const auto* const volume_claim = std::get_if<VolumeClaim>(&message.object)) {
    volumes_.see(*volume_claim, moment);
  }
}

void ClusterView::take_slice(const DeviceSlice& slice, const Moment& moment) {
  devices.see(slice, moment.is_deleted, moment.arrival.value_or(Instant()));
  claims.review(devices);
  if (nodes.contains(slice.node)) {
    changed_nodes.insert(slice.node);
  }
}

void ClusterView::take_node(Node node, const Moment& moment) {
  KnownNode& known = nodes[node.name];
  node.state.allocatable.add(pods_kind(), node.most_pods);
  node.state.labels = devices.labels_of(node.name, node.state.labels, {});
  known.readiness_changed = moment.date(node.readiness_changed);
  known.state = moment.is_deleted ? std::nullopt : std::optional(std::move(node.state));
  known.seen = moment.arrival.value_or(Instant());
  if (known.state != known.journaled) {
    changed_nodes.insert(node.name);
    exclusions_.note_new_labels();
  }
}

void ClusterView::take_namespace(const Namespace& space, const Moment& moment) {
  if (moment.is_deleted) {
    namespaces.erase(space.name);
  } else {
    namespaces[space.name] = space;
    exclusions_.note_new_labels();
  }
}

void ClusterView::take_pod(Pod pod, const Moment& moment) {
  KnownPod& known = pods[pod.uid];
  if (known.pod.placing.gang != pod.placing.gang) {
    leave_gang(known.pod);
    known.group = {};
    known.has_first_claim = false;
    known.why_gang_waits.clear();
  }
  if (!pod.placing.gang.empty()) {
    gangs[{pod.space, pod.placing.gang}].insert(pod.uid);
  }
  const bool was_over = known.is_over();
  const bool was_bound = !known.pod.node.empty();
  known.pod = std::move(pod);
  known.is_gone = moment.is_deleted;
  if (!was_bound) {
    known.bound = moment.date(known.pod.scheduled.value_or(known.pod.created));
  }
  if (!was_over && known.is_over()) {
    constexpr auto time_to_nominate = std::chrono::seconds(3);
    known.ended = end_of(known.pod, moment, was_bound);
    known.lingers = known.pod.disruption == Disruption::preempted && known.entry == KnownPod::Entry::placed;
    known.lingers_until = Steady::now() + time_to_nominate;
  }
  known.seen = moment.arrival.value_or(Instant());
  note_change(known);
}

void ClusterView::end_list(Collection collection, const Period& unseen) {
  if (collection == Collection::nodes) {
    for (auto& [name, node] : nodes) {
      if (node.seen < unseen.to) {
        node.state.reset();
        changed_nodes.insert(name);
        exclusions_.note_new_labels();
      }
    }
  } else if (collection == Collection::slices) {
    changed_nodes.merge(devices.keep_since(unseen.to));
  } else if (collection == Collection::volumes) {
    volumes_.keep_volumes_since(unseen.to);
  } else if (collection == Collection::volume_claims) {
    volumes_.keep_claims_since(unseen.to);
  } else if (collection == Collection::pods) {
    end_pod_list(unseen);
  }
}

void ClusterView::end_pod_list(const Period& unseen) {
  for (auto& [uid, known] : pods) {
    if (known.seen < unseen.to) {
      if (!known.is_over()) {
        known.is_lost = true;
        known.ended = std::max(known.seen, unseen.from);
      }
      known.is_gone = true;
      note_change(known);
    }
  }
}

KnownPod* ClusterView::find(const JobId& uid) {
  const auto found = pods.find(uid);
  return found == pods.end() ? nullptr : &found->second;
}

void ClusterView::note_change(KnownPod& known) {
  recount(known);
  volumes_.note_use(known.pod, known.is_over(), !known.pod.node.empty() || known.entry == KnownPod::Entry::placed);
  if (known.is_ours() && known.pod.node.empty()) {
    known.volumes = volumes_.verdict_on(known.pod);
  }
  if (!known.pod.node.empty() && !known.pod.request[Kind(asks::claims)].is_zero()) {
    claims.note_run(known.pod.uid, {known.bound, known.is_over() ? known.ended : never});
  }
  changed_pods.insert(known.pod.uid);
  if (!known.pod.placing.gang.empty()) {
    changed_gangs.emplace(known.pod.space, known.pod.placing.gang);
  }
}

void ClusterView::recount(KnownPod& known) {
  const AgentId earlier_node = known.counted_on;
  if (!known.counted_on.empty()) {
    KnownNode& node = nodes[known.counted_on];
    node.used -= known.counted;
    node.pods.erase(known.pod.uid);
    if (!node.state && node.pods.empty()) {
      changed_nodes.insert(known.counted_on);
    }
  }
  known.counted_on = known.is_over() && !known.lingers                ? AgentId()
                     : known.pod.node.empty() && known.is_being_bound ? known.agent
                                                                      : known.place();
  if (!known.counted_on.empty()) {
    KnownNode& node = nodes[known.counted_on];
    known.counted = known.need();
    node.used += known.counted;
    node.pods.insert(known.pod.uid);
  }
  std::vector<AntiAffinity> terms;
  if (!known.counted_on.empty()) {
    terms = known.pod.placing.anti_affinities;
  }
  // Adding first keeps a pod that stays where it is from counting as a change.
  exclusions_.add(terms, known.counted_on);
  exclusions_.remove(std::exchange(known.counted_anti_affinities, std::move(terms)), earlier_node);
}

NodeConstraints ClusterView::exclusions_of(const KnownPod& known) const {
  const NodeLabels unknown;
  const auto space = namespaces.find(known.pod.space);
  return exclusions_.of(known.pod, space == namespaces.end() ? unknown : space->second.all_labels,
                        [&](const AgentId& name) -> const NodeLabels* {
                          const auto node = nodes.find(name);
                          if (node == nodes.end()) {
                            return nullptr;
                          }
                          const std::optional<Node::State>& state = node->second.state;
                          return state ? &state->labels : nullptr;
                        });
}

void ClusterView::review() {
  std::set<JobId> affected = volumes_.take_changed();
  affected.merge(claims.take_changed());
  for (const JobId& uid : affected) {
    if (KnownPod* const known = find(uid)) {
      note_change(*known);
    }
  }
  if (!exclusions_.take_has_changed()) {
    return;
  }
  for (auto& [uid, known] : pods) {
    if (known.entry == KnownPod::Entry::waiting && known.exclusions != exclusions_of(known)) {
      note_change(known);
    }
  }
}

void ClusterView::leave_gang(const Pod& pod) {
  if (const auto gang = gangs.find({pod.space, pod.placing.gang}); gang != gangs.end()) {
    gang->second.erase(pod.uid);
    changed_gangs.insert(gang->first);
    if (gang->second.empty()) {
      gangs.erase(gang);
    }
  }
}

void ClusterView::forget(const JobId& uid) {
  leave_gang(pods.at(uid).pod);
  claims.forget(uid);
  pods.erase(uid);
}

std::string_view ClusterView::objection_to(const KnownPod& known) const {
  const auto found = nodes.find(known.agent);
  const std::optional<Node::State> none;
  const std::optional<Node::State>& state = found == nodes.end() ? none : found->second.state;
  if (!state) {
    return "the node is gone";
  }
  if (!known.volumes.obstacle.empty()) {
    return known.volumes.obstacle;
  }
  if (state->is_cordoned || !known.volumes.constraints.admit(state->labels)) {
    return "the node has been cordoned, or no longer suits the pod";
  }
  if (!exclusions_of(known).are_met_by(state->labels)) {
    return "another pod's anti-affinity now keeps it off the node";
  }
  const KnownNode& node = found->second;
  const Resources used_by_others = known.counted_on == known.agent ? node.used - known.counted : node.used;
  const auto has_its_port = [&](const JobId& other) {
    return other != known.pod.uid && known.pod.constraints.shares_a_port_with(pods.at(other).pod.constraints);
  };
  const bool is_taken = !(state->allocatable - used_by_others).covers(known.need()) ||
                        (known.pod.constraints.has_ports() && std::ranges::any_of(node.pods, has_its_port));
  return is_taken ? "its room on the node has been taken" : "";
}

}  // namespace fairledger::kubernetes
