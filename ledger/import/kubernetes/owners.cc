#include "ledger/import/kubernetes/owners.h"

#include <algorithm>
#include <charconv>

namespace fairledger::kubernetes {
namespace {

// A tenant can put any text into an annotation.
Name name_in(std::string_view text) {
  constexpr std::size_t longest = 253;
  const bool is_name = text.size() <= longest && std::ranges::all_of(text, [](unsigned char byte) {
                         return std::isalnum(byte) != 0 || byte == '-' || byte == '.' || byte == '_';
                       });
  return is_name ? Name(text) : Name();
}

Name first_of(const Field& metadata, std::initializer_list<std::string_view> keys) {
  for (const std::string_view key : keys) {
    if (const Field value = metadata["labels"][key] ? metadata["labels"][key] : metadata["annotations"][key]) {
      return name_in(value.text());
    }
  }
  return {};
}

}  // namespace

PodOwner owner_of(const Field& pod) {
  const Field metadata = pod["metadata"];
  PodOwner owner{
      first_of(metadata,
               {"jobset.sigs.k8s.io/jobset-name", "training.kubeflow.org/job-name", "batch.kubernetes.io/job-name"}),
      first_of(metadata, {"kueue.x-k8s.io/workload"}),
      first_of(metadata, {our_gang_label, "kueue.x-k8s.io/pod-group-name", "scheduling.x-k8s.io/pod-group",
                          "scheduling.k8s.io/group-name", "pod-group-name", "gang.scheduling.koordinator.sh/name"})};
  const Name size =
      first_of(metadata, {"pod-group.scheduling.sigs.k8s.io/min-available", "kueue.x-k8s.io/pod-group-total-count",
                          "gang.scheduling.koordinator.sh/min-available"});
  if (TaskCount count = 0; std::from_chars(size.text().begin(), size.text().end(), count).ptr == size.text().end()) {
    owner.gang_size = std::max<TaskCount>(count, 0);
  }
  metadata["ownerReferences"].for_each_item([&](const Field& each) {
    if (const std::string_view kind = each["kind"].text();
        owner.job.empty() && (kind.ends_with("Job") || kind == "RayCluster")) {
      owner.job = name_in(each["name"].text());
    }
  });
  owner.is_kueues =
      !owner.workload.empty() || pod["spec"]["schedulingGates"].item_with("name", "kueue.x-k8s.io/admission");
  metadata["labels"].for_each_member(
      [&](std::string_view key, const Field& /*value*/) { owner.is_kueues |= key.starts_with(kueue_prefix); });
  return owner;
}

}  // namespace fairledger::kubernetes
