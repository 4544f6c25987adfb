#pragma once

#include <absl/container/node_hash_map.h>
#include "allocator/queue/grants.h"
#include "allocator/site/kueue/rules.h"
#include "allocator/site/nodes.h"

namespace fairledger::kueue {

// Puts the pods that need no quota, or have it, on nodes as kube-scheduler would by default.
class PodPlacement {
 public:
  explicit PodPlacement(internal::Books& books) : books_(books) {}

  void note_agent(const internal::Agent& agent, bool goes);
  // `holder` is a task or an offer.
  void hold(const void* holder, const internal::Agent& agent, const Resources& resources);
  void release(const void* holder);

  // A job that has tasks waiting. Its pods have been there from `since` on.
  void add(internal::Job& job, NodeConstraints constraints, Instant since);
  void remove(const internal::Job& job);
  bool is_idle() const { return waiting_.empty(); }

  // By priority and then by age. A job that does not fit is passed over.
  void place(internal::Grants& grants, internal::Drafts& drafts);
  bool fits_empty_nodes(const internal::Job& job, const NodeConstraints& constraints);

 private:
  using Turn = std::tuple<std::int64_t, Instant, std::uint64_t>;
  struct Waiting {
    internal::Job* job;
    NodeConstraints constraints;
    std::shared_ptr<site::Need> need;
  };
  // Pods on one node, which are held there on trial.
  struct Trial {
    internal::Job* job;
    TaskCount pods;
    site::Part part;
  };

  std::optional<site::NodeIndex> best_node(const Waiting& waiting, std::uint64_t seed);
  bool try_pods(const Waiting& waiting, TaskCount count, std::deque<Trial>& trials);
  bool start(const Waiting& first, internal::Grants& grants, internal::Drafts& drafts);

  internal::Books& books_;
  site::Nodes nodes_;
  absl::node_hash_map<const void*, site::Part> parts_;
  absl::btree_map<Turn, Waiting> waiting_;
  absl::flat_hash_map<const internal::Job*, Turn> turns_;
};

}  // namespace fairledger::kueue
