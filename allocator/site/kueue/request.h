#pragma once

#include "allocator/event.h"
#include "allocator/site/kueue/quotas.h"

namespace fairledger::kueue {

// What keeps a Workload from its quota. Of several flavors, the one whose hold comes last here gives the reason.
enum class Hold : std::uint8_t {
  none,
  unknown_queue,
  stopped,
  uncovered,
  no_flavor,
  own_quota,
  borrowing_limit,
  lending_limit,
  borrowed
};

struct Reason {
  explicit operator bool() const { return hold != Hold::none; }
  friend bool operator==(const Reason&, const Reason&) = default;

  Hold hold = Hold::none;
  Cell cell = 0;
  const Member* member = nullptr;  // that has the limit, has borrowed most, or else holds most of the cohort's
};

// What a Workload asks of its ClusterQueue.
struct Request {
  struct Option {
    Name flavor;
    Charges charges;
  };
  // One group of resources of one pod set, which must get one of its options.
  struct Part {
    std::size_t set = 0;
    absl::InlinedVector<Option, 2> options;
  };
  // For each part, the place of an option.
  using Choice = absl::InlinedVector<std::size_t, 4>;

  // It lasts as long as the quotas.
  static Request of(const JobSubmitted& job, const Quotas& quotas);

  // Why it cannot be admitted now without preemption. Nothing if it can.
  Reason why_not() const;
  // The same if no quota were in use.
  Reason why_never() const;
  // As a job's partition and a ledger keep them: "h100", or by pod set and resource as in "cpus=spot,gpus=h100;spot".
  Name flavors_in(const Choice& choice, const Quotas& quotas) const;

  Member* queue = nullptr;
  std::int32_t priority = 0;
  absl::InlinedVector<Part, 1> parts;
  Hold refusal = Hold::none;
  Kind uncovered;
};

// Jobs with equal keys make equal requests.
inline auto request_key_of(const JobSubmitted& job) {
  const PodTerms& pod = job.pod_terms();
  std::vector<std::tuple<TaskCount, Resources, NodeConstraints, Resources>> sets;
  std::ranges::for_each(
      pod.sets, [&](const PodSet& set) { sets.emplace_back(set.count, set.resources, set.constraints, set.quota); });
  return std::tuple(pod.queue, pod.priority, pod.priority_class, job.tasks, job.resources, pod.constraints,
                    std::move(sets));
}
using RequestKey = decltype(request_key_of({}));

// The text for each pod set's flavor of each resource.
Name flavors_text(const std::vector<std::map<Kind, Name>>& by_set);
// What a job takes that was admitted to these flavors.
Charges charges_of(const JobSubmitted& job, const Name& flavors, const Quotas& quotas);
// The same for what some pods of its first set hold.
Charges charges_of(const Resources& held, const Member& queue, const Name& flavors, const Quotas& quotas);
// Where its tasks may run then.
NodeConstraints constraints_in(const JobSubmitted& job, const Name& flavors, const Rules& rules);

// In Kueue's words. With `names_others` it may name another queue.
std::string to_text(const Reason& reason, const Request& request, const Quotas& quotas, bool names_others = true);

}  // namespace fairledger::kueue
