#include "ledger/import/kubernetes/pod_reader.h"

#include <charconv>
#include "ledger/import/input/input.h"
#include "ledger/import/kubernetes/constraints.h"
#include "ledger/import/kubernetes/metering/gpu_sharing.h"
#include "ledger/import/kubernetes/owners.h"
#include "ledger/import/kubernetes/pod_request.h"
#include "ledger/import/kubernetes/wait_cause.h"

namespace fairledger::kubernetes {
namespace {

void read_times(const Field& object, Pod& pod) {
  const Field metadata = object["metadata"];
  const Field status = object["status"];
  const auto raise = [](Instant& latest, const Field& time) {
    latest = std::max(latest, time.time().value_or(latest));
  };
  Instant in_status = pod.created;
  Instant last_stop = pod.created;
  raise(in_status, status["startTime"]);
  status["conditions"].for_each_item([&](const Field& condition) {
    const Field time = condition["lastTransitionTime"];
    const std::string_view type = condition["status"].text() == "True" ? condition["type"].text() : "";
    raise(in_status, time);
    if (type == "PodScheduled") {
      pod.scheduled = time.time();
    } else if (type == "DisruptionTarget") {
      raise(last_stop, time);
      pod.disruption =
          condition["reason"].text() == "PreemptionByScheduler" ? Disruption::preempted : Disruption::evicted;
    }
  });
  Instant first_start = never;
  bool have_all_stopped = status["containerStatuses"].has_items();
  for (const std::string_view list : {"initContainerStatuses", "containerStatuses"}) {
    status[list].for_each_item([&](const Field& container) {
      const Field state = container["state"];
      have_all_stopped &= state["terminated"]["finishedAt"].time().has_value();
      pod.has_run |= state["running"] || state["terminated"];
      raise(last_stop, state["terminated"]["finishedAt"]);
      first_start = std::min(first_start, state["terminated"]["startedAt"].time().value_or(never));
      raise(in_status, state["running"]["startedAt"]);
    });
  }
  pod.is_clock_sound = have_all_stopped && first_start != never && first_start >= pod.scheduled.value_or(pod.created);
  // A node's clock may be far off, so the server's own times are believed where the object has them.
  const Instant written = std::max(last_write_in(metadata), pod.scheduled.value_or(pod.created));
  pod.latest = metadata["managedFields"].item_with("subresource", "status") ? written
                                                                            : std::max({written, in_status, last_stop});
  pod.finished = std::min(have_all_stopped ? last_stop : std::max(last_stop, in_status), pod.latest);
}

void read_placing(const Field& object, Pod& pod) {
  const Field spec = object["spec"];
  const Field labels = object["metadata"]["labels"];
  Placing& placing = pod.placing;
  placing.version = Name(object["metadata"]["resourceVersion"].text());
  object["metadata"]["ownerReferences"].for_each_item(
      [&](const Field& owner) { placing.owner = Name(owner["uid"].text()); });
  placing.unmodelled = unmodelled_in(object);
  placing.labels = labels_of(object["metadata"]);
  if (labels[our_gang_label]) {
    placing.gang = Name(labels[our_gang_label].text());
    placing.gang_size = pod.owner.gang_size > 0 ? std::optional(pod.owner.gang_size) : std::nullopt;
  }
  if (const std::int64_t seconds = spec["activeDeadlineSeconds"].integer().value_or(0); seconds > 0) {
    placing.deadline = std::chrono::seconds(std::min<std::int64_t>(seconds, INT32_MAX));
  }
  placing.why_unscheduled = object["status"]["conditions"].item_with("type", "PodScheduled")["message"].text();
}

void read_state(const Field& object, Pod& pod) {
  const Field metadata = object["metadata"];
  const std::string_view phase = object["status"]["phase"].text();
  const std::string_view reason = object["status"]["reason"].text();
  pod.phase = phase == "Succeeded" ? Phase::succeeded : phase == "Failed" ? Phase::failed : Phase::active;
  pod.has_run |= phase == "Running";
  if (pod.disruption == Disruption::none && (reason == "Evicted" || reason == "Preempting")) {
    pod.disruption = reason == "Evicted" ? Disruption::evicted : Disruption::preempted;
  }
  pod.placing.is_terminating = static_cast<bool>(metadata["deletionTimestamp"]);
  pod.placing.was_refused = pod.phase == Phase::failed && !pod.has_run && pod.disruption == Disruption::none &&
                            !pod.placing.is_terminating && reason != "DeadlineExceeded";
  const bool is_final = metadata["deletionGracePeriodSeconds"].integer() == 0 && !metadata["finalizers"].has_items();
  pod.is_removed = pod.placing.is_terminating && (is_final || pod.node.empty());
}

}  // namespace

Pod read_pod(const Field& object, const Payers& payers) {
  const Field metadata = object["metadata"];
  const Field spec = object["spec"];
  const std::optional<Instant> created = metadata["creationTimestamp"].time();
  if (!metadata["uid"] || !created) {
    refuse("it has no uid or no creationTimestamp, so it is a manifest, and not what `kubectl get` prints");
  }
  const Request request = request_of(spec, object["status"]);
  Pod pod{
      .uid = imported<JobId>("uid", metadata["uid"].text()),
      .space = imported<NamespaceId>("namespace", metadata["namespace"].text()),
      .name = imported<Name>("name", metadata["name"].text()),
      .payer = payers.words_in(object),
      .node = spec["nodeName"].text().empty() ? AgentId() : imported<AgentId>("nodeName", spec["nodeName"].text()),
      .request = with_gpu_shares(resources_of(request.held, Rounding::up), object),
      .request_is_granted = request.is_granted,
      .constraints = constraints_of(spec, gpu_vendor_in(request.held)),
      .priority = static_cast<std::int32_t>(
          std::clamp<std::int64_t>(spec["priority"].integer().value_or(0), INT32_MIN, INT32_MAX)),
      .is_gated = spec["schedulingGates"].has_items(),
      .created = *created,
      .placing = {.scheduler = Name(spec["schedulerName"].text()), .room = resources_of(request.room, Rounding::up)}};
  pod.owner = owner_of(object);
  spec["schedulingGates"].for_each_item(
      [&](const Field& gate) { pod.is_held |= !gate["name"].text().starts_with(kueue_prefix); });
  read_times(object, pod);
  read_state(object, pod);
  if (!pod.node.empty()) {
    pod.placing.anti_affinities = anti_affinities_of(spec, pod.space);
  } else {
    const Field condition = object["status"]["conditions"].item_with("type", "PodScheduled");
    pod.wait_cause = pod.is_gated ? Name() : cause_in(condition["message"].text());
    pod.placing.nominated = AgentId(object["status"]["nominatedNodeName"].text());
  }
  pod.placing.never_ends = spec["restartPolicy"].text() == "Always";
  pod.placing.volume_claims = volume_claims_of(object);
  if (pod.placing.scheduler.text() == our_scheduler) {
    read_placing(object, pod);
  }
  return pod;
}

}  // namespace fairledger::kubernetes
