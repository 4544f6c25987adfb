#include <algorithm>
#include <numeric>
#include "allocator/site/kueue/request.h"
#include "allocator/text.h"
#include "ledger/import/input/input.h"
#include "ledger/import/kubernetes/constraints.h"
#include "ledger/import/kubernetes/kueue_readers.h"
#include "ledger/import/kubernetes/pod_request.h"

namespace fairledger::kubernetes {
namespace {

struct StatedSet {
  PodSet set;
  Field pod_template;
  std::map<Kind, Name> flavors;
};

StatedSet read_set(const Field& stated, const Field& admission) {
  const Field spec = stated["template"]["spec"];
  const Field assignment =
      admission["podSetAssignments"].item_with("name", stated["name"] ? stated["name"].text() : "main");
  const Quantities request = request_of(spec, {}).held;
  const TaskCount count = assignment["count"].integer().value_or(stated["count"].integer().value_or(1));
  StatedSet read{{std::clamp<TaskCount>(count, 0, max_tasks_of_a_job), resources_of(request, Rounding::up),
                  constraints_of(spec, gpu_vendor_in(request))},
                 stated["template"]};
  Resources quota = resources_of(quantities_in(assignment["resourceUsage"]), Rounding::up);
  quota.set(pods_kind(), {});
  read.set.quota = quota == read.set.resources * read.set.count ? Resources() : quota;
  assignment["flavors"].for_each_member([&](std::string_view resource, const Field& flavor) {
    read.flavors[kind_named(resource)] = imported<Name>("flavor", flavor.text());
  });
  return read;
}

// A group of pods has many owners, and gives the Workload its name.
std::string_view owners_name(const Field& metadata) {
  std::vector<std::string_view> names;
  metadata["ownerReferences"].for_each_item([&](const Field& owner) { names.push_back(owner["name"].text()); });
  return names.size() == 1 && !metadata["annotations"]["kueue.x-k8s.io/is-group-workload"] ? names.front()
                                                                                           : metadata["name"].text();
}

// Kueue's reasons are words, and a tenant may write any to its own Workload.
Name word_in(std::string_view text) {
  constexpr std::size_t longest = 64;
  return Name(text.substr(
      0, std::min<std::size_t>(
             longest, static_cast<std::size_t>(
                          std::ranges::find_if_not(
                              text, [](unsigned char byte) { return std::isalnum(byte) != 0 || byte == '-'; }) -
                          text.begin()))));
}

void read_conditions(const Field& status, Workload& workload) {
  ObservedWorkload::Attempt& now = workload.now;
  const auto time_if = [&](std::string_view type, std::string_view state) {
    const Field condition = status["conditions"].item_with("type", type);
    return condition["status"].text() == state ? condition["lastTransitionTime"].time() : std::nullopt;
  };
  const auto reason_of = [&](std::string_view type) {
    return word_in(status["conditions"].item_with("type", type)["reason"].text());
  };
  now.reserved = time_if("QuotaReserved", "True");
  now.admitted = time_if("Admitted", "True");
  now.evicted = time_if("Evicted", "True");
  now.queued = time_if("Requeued", "True").value_or(Instant());
  now.left = time_if("QuotaReserved", "False");
  now.reason = reason_of(now.evicted ? "Evicted" : "Requeued");
  workload.may_queue &= !time_if("Requeued", "False");
  workload.finished = time_if("Finished", "True");
  workload.facts.state = Name(uppercase(workload.finished ? reason_of("Finished").text() : ""));
  // Once it has quota again, the message still has the cause, after "Previously:".
  constexpr std::string_view lead = "(UID: ";
  const std::string_view message = status["conditions"].item_with("type", "Preempted")["message"].text();
  if (const std::size_t uid = message.find(lead); uid != std::string_view::npos && now.reason.text() == "Preempted") {
    now.by = JobId(word_in(message.substr(uid + lead.size())));
    now.reason = time_if("Preempted", "True") ? reason_of("Preempted") : now.reason;
  }
  status["conditions"].for_each_item([&](const Field& each) {
    workload.latest = std::max(workload.latest, each["lastTransitionTime"].time().value_or(Instant()));
  });
}

void read_past(const Field& status, Workload& workload) {
  constexpr std::int64_t most = INT32_MAX;
  std::int64_t& evictions = workload.facts.evictions;
  status["schedulingStats"]["evictions"].for_each_item(
      [&](const Field& each) { evictions += std::clamp<std::int64_t>(each["count"].integer().value_or(0), 0, most); });
  evictions = std::max<std::int64_t>(evictions, status["conditions"].item_with("type", "Evicted") ? 1 : 0);
  for (const std::string_view key :
       {"accumulatedPastExecutionTimeSeconds", /*as v1beta1 spells it*/ "accumulatedPastExexcutionTimeSeconds"}) {
    workload.past_runs += std::chrono::seconds(std::clamp<std::int64_t>(status[key].integer().value_or(0), 0, most));
  }
}

}  // namespace

Workload read_workload(const Field& object, const Payers& payers) {
  const Field metadata = object["metadata"];
  const Field spec = object["spec"];
  const Field admission = object["status"]["admission"];
  const std::optional<Instant> created = metadata["creationTimestamp"].time();
  if (!metadata["uid"] || !created || !spec["podSets"].has_items()) {
    refuse("it has no uid, creationTimestamp or podSets, so it is not what `kubectl get` prints");
  }
  std::vector<StatedSet> sets;
  spec["podSets"].for_each_item([&](const Field& set) { sets.push_back(read_set(set, admission)); });
  std::ranges::stable_sort(sets, std::greater(), [](const StatedSet& each) {
    return std::tuple(each.set.resources[Kind::gpus()] * each.set.count,
                      each.set.resources[Kind::cpus()] * each.set.count, each.set.count);
  });
  const auto space = imported<NamespaceId>("namespace", metadata["namespace"].text());
  const auto in_space = [&](std::string_view what, std::string_view name) {
    return imported<Name>(what, fmt::format("{}/{}", space.text(), name));
  };
  Workload workload{{.uid = imported<JobId>("uid", metadata["uid"].text()),
                     .job = JobId(in_space("owner", owners_name(metadata))),
                     .object = imported<Name>("name", metadata["name"].text()),
                     .queue = in_space("queueName", spec["queueName"].text()),
                     .priority_class = Name(spec["priorityClassRef"] ? spec["priorityClassRef"]["name"].text()
                                                                     : spec["priorityClassName"].text()),
                     .priority = static_cast<std::int32_t>(
                         std::clamp<std::int64_t>(spec["priority"].integer().value_or(0), INT32_MIN, INT32_MAX)),
                     .created = *created},
                    payers.words_in(sets.front().pod_template, space.text(), spec["queueName"].text()),
                    !spec["active"] || spec["active"].flag()};
  workload.latest = last_write_in(metadata);
  read_conditions(object["status"], workload);
  read_past(object["status"], workload);
  std::vector<std::map<Kind, Name>> flavors;
  for (StatedSet& each : sets) {
    workload.facts.sets.push_back(std::move(each.set));
    flavors.push_back(std::move(each.flavors));
  }
  if (admission) {
    workload.now.cluster_queue = imported<Name>("clusterQueue", admission["clusterQueue"].text());
    workload.now.flavors = kueue::flavors_text(flavors);
  }
  return workload;
}

}  // namespace fairledger::kubernetes
