#include "replay/demand/workload_runs.h"

#include <algorithm>
#include <span>
#include "allocator/text.h"
#include "ledger/history/cluster_config.h"
#include "ledger/records/pod_owner.h"

namespace fairledger {
namespace {

// Kubernetes's times are cut to seconds, and come from several clocks.
constexpr Duration slack = std::chrono::seconds(2);

auto size_of(const Resources& resources) { return std::pair(resources[Kind::gpus()], resources[Kind::cpus()]); }

NodeConstraints tolerations_in(std::string_view constraints) {
  std::string words;
  for (const std::string_view word : split(constraints, " ")) {
    words.append(word.starts_with('~') ? fmt::format(" {}", word) : "");
  }
  return NodeConstraints(std::string(trim(words)));
}

}  // namespace

const ObservedJob* WorkloadRun::last_pod() const {
  if (pods.empty()) {
    return nullptr;
  }
  const PodSet& main = workload->sets.front();
  const auto size_of_pod = [](const ObservedJob& pod) { return size_of(pod.resources); };
  // What a pod pays for may differ from its request, as on a shared GPU.
  const auto size = std::ranges::count(pods, size_of(main.resources), size_of_pod) != 0
                        ? size_of(main.resources)
                        : size_of_pod(*std::ranges::max_element(pods, {}, size_of_pod));
  std::vector<const ObservedJob*> first;
  for (const ObservedJob& pod : pods) {
    if (size_of_pod(pod) == size && !pod.is_resize()) {
      first.push_back(&pod);
    }
  }
  std::ranges::stable_sort(first, {}, &ObservedJob::submit);
  first.resize(std::min(first.size(), static_cast<std::size_t>(main.count)));
  return first.empty() ? &pods.front() : *std::ranges::max_element(first, {}, [](const ObservedJob* pod) {
    return pod->start.value_or(pod->end.value_or(never));
  });
}

std::optional<Period> WorkloadRun::period() const {
  const ObservedJob* const last = last_pod();
  if (last == nullptr) {
    return attempt->admitted ? std::optional(Period{*attempt->admitted, end}) : std::nullopt;
  }
  std::optional<Period> run;
  for (const ObservedJob& pod : pods) {
    // A pod that was deleted unplaced has been replaced, unless that was the end of the attempt.
    if (pod.start && (last->start || (last->end && *last->end + slack < attempt->evicted.value_or(end)))) {
      const Instant from = std::max(last->start.value_or(last->end.value_or(never)), attempt->queued);
      run = {from, std::max({from, pod.end.value_or(end), run ? run->to : from})};
    }
  }
  return run;
}

ResourceTime WorkloadRun::used(Instant record_end) const {
  ResourceTime total;
  for (const ObservedJob& pod : pods) {
    total.add(pod.resources, pod.start ? pod.end.value_or(record_end) - *pod.start : Duration());
  }
  for (const PodSet& set : pods.empty() && attempt->admitted ? std::span(workload->sets) : std::span<const PodSet>()) {
    total.add(set.resources * set.count, std::min(end, record_end) - *attempt->admitted);
  }
  return total;
}

WorkloadRuns::WorkloadRuns(const ObservedHistory& history, const std::vector<TimedEvent>& config_changes)
    : workloads_(history.workloads()),
      unseen_(counted_note(note_codes::kueue_unseen,
                           "Kueue admits work on this cluster, and the record lacks its Workloads. So time in its "
                           "queues before a pod exists is missing from all waits, and no wait is put down to quota. "
                           "Record or import Kueue's objects too. Pods without their Workload: {count}.")) {
  rules_ = workloads_.empty() ? nullptr : Policy::from(ClusterConfig::before(config_changes).policy()).kueue;
  for (const ObservedWorkload& workload : workloads_) {
    Runs& runs = runs_.emplace_back();
    for (const ObservedWorkload::Attempt& attempt : workload.attempts) {
      runs.push_back({&workload, &attempt, attempt.left.value_or(workload.end.value_or(never))});
      if (!attempt.cluster_queue.empty()) {
        admitted_by_[workload.queue] = attempt.cluster_queue;
      }
    }
    by_name_[std::string(workload.job.text())].push_back(&runs);
    by_name_[fmt::format("{} {}", workload.space(), workload.object.text())].push_back(&runs);
    by_uid_[workload.uid] = &workload;
  }
}

bool WorkloadRuns::take(const ObservedJob& job) {
  const PodOwner owner = PodOwner::parse(job.details.owner.text());
  const Instant time = job.start.value_or(job.submit);
  const auto had_it = [&](const Runs* runs) {
    const ObservedWorkload& workload = *runs->front().workload;
    return job.submit <= workload.end.value_or(never) &&
           workload.created - slack <= job.start.value_or(job.end.value_or(never));
  };
  for (const auto& [mark, name] :
       {std::pair(' ', owner.workload.text()),
        {'/', owner.job.text()},
        {'/', owner.gang.text()},
        {'/', job.details.name.text().substr(std::min(job.space().size() + 1, job.details.name.text().size()))}}) {
    const auto named = workloads_.empty() || name.empty()
                           ? by_name_.end()
                           : by_name_.find(fmt::format("{}{}{}", job.space(), mark, name));
    if (named == by_name_.end()) {
      continue;
    }
    if (const auto found = std::ranges::find_if(named->second, had_it); found != named->second.end()) {
      // That is the last attempt that had begun, unless the one before it still had quota when the pod came.
      auto run = std::find_if((*found)->rbegin(), std::prev((*found)->rend()), [&](const WorkloadRun& each) {
        return each.attempt->reserved && *each.attempt->reserved - slack <= time &&
               each.attempt->queued - slack <= time &&
               job.end.value_or(never) >
                   each.attempt->queued + (time < *each.attempt->reserved ? 2 * slack : Duration());
      });
      run->pods.push_back(job);
      return true;
    }
  }
  if (owner.is_kueues && !job.is_resize()) {
    unseen_.count(job.role, job.user, job.shown_id());
  }
  return false;
}

const ObservedWorkload* WorkloadRuns::with_uid(const JobId& uid) const {
  const auto found = by_uid_.find(uid);
  return found == by_uid_.end() ? nullptr : found->second;
}

// A LocalQueue that the policy lacks is known by the ClusterQueue that has admitted its work.
Name WorkloadRuns::queue_of(const ObservedWorkload& workload) const {
  const auto known = admitted_by_.find(workload.queue);
  return known == admitted_by_.end() || (rules_ != nullptr && rules_->local_queues.contains(workload.queue))
             ? workload.queue
             : known->second;
}

JobSubmitted WorkloadRuns::declared(const Runs& runs) {
  const ObservedWorkload& workload = *runs.front().workload;
  const PodSet& main = workload.sets.front();
  JobSubmitted job{workload.job,           FrameworkId(workload.user.name()),
                   workload.role,          main.resources,
                   workload.user,          main.count,
                   /*gang=*/main.count > 1};
  PodTerms terms{.constraints = main.constraints,
                 .priority = workload.priority,
                 .queue = queue_of(workload),
                 .priority_class = workload.priority_class,
                 .sets = workload.sets};
  if (rules_ == nullptr || rules_->priority_of(terms) != workload.priority) {
    terms.priority_class = {};
  }
  for (const WorkloadRun& run : runs) {
    // Its pods have gained tolerations, and the labels of a flavor, which a replay chooses anew.
    if (const ObservedJob* const pod = run.last_pod()) {
      const std::string_view own = pod->details.constraints.text();
      job.resources = pod->resources;
      terms.constraints =
          rules_ == nullptr ? NodeConstraints(std::string(own)) : main.constraints.with(tolerations_in(own));
    }
  }
  job.pod = std::make_shared<const PodTerms>(std::move(terms));
  job.pod = terms_.try_emplace(kueue::request_key_of(job), job.pod).first->second;
  return job;
}

Notes WorkloadRuns::caveats() const {
  Notes notes;
  add_note(notes, unseen_);
  if (!workloads_.empty() && rules_ == nullptr) {
    notes.push_back(general_note(note_codes::kueue_unseen,
                                 "The record has Kueue's Workloads, and lacks its ClusterQueues. So no wait is put "
                                 "down to quota, and a replay knows of none. Import the queues too."));
  }
  return notes;
}

}  // namespace fairledger
