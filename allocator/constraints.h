#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include <vector>
#include "allocator/name.h"
#include "allocator/resources.h"
#include "allocator/time.h"

// Where a job may run, by Kubernetes's rules. Both sides are words with spaces between them; docs/events.md lists them.
namespace fairledger {

// An agent's labels and taints: "zone=a ~gpu=yes:NoSchedule". An agent with none takes any job.
class NodeLabels {
 public:
  NodeLabels() = default;
  explicit NodeLabels(std::string text) : text_(std::move(text)) {}

  bool empty() const { return text_.empty(); }
  std::string_view text() const { return text_; }

  std::optional<std::string_view> label(std::string_view key) const;

  friend bool operator==(const NodeLabels&, const NodeLabels&) = default;

 private:
  std::string text_;
};

// A job's requirements, tolerations and host ports: "zone=a,b !spot ~gpu #TCP/80".
class NodeConstraints {
 public:
  NodeConstraints() = default;
  explicit NodeConstraints(std::string text) : text_(std::move(text)) {}

  bool empty() const { return text_.empty(); }
  std::string_view text() const { return text_; }

  bool admit(const NodeLabels& labels) const;
  // As admit(), but heedless of taints.
  bool are_met_by(const NodeLabels& labels) const;
  // These and further ones, which must have no alternatives.
  NodeConstraints with(const NodeConstraints& more) const;
  // Without the requirements on labels other than these, as Kueue holds a pod against a flavor.
  NodeConstraints only_about(const NodeLabels& labels) const;
  // Whether it asks for any label.
  bool has_requirements() const;
  bool has_ports() const { return text_.find('#') != std::string::npos; }
  // Whether two such jobs cannot share an agent.
  bool shares_a_port_with(const NodeConstraints& other) const;

  friend auto operator<=>(const NodeConstraints&, const NodeConstraints&) = default;

  template <class Hash>
  friend Hash AbslHashValue(Hash state, const NodeConstraints& constraints) {
    return Hash::combine(std::move(state), constraints.text_);
  }

 private:
  std::string text_;
};

// Like pods of one of Kueue's Workloads.
struct PodSet {
  TaskCount count = 1;
  Resources resources;  // of one pod
  NodeConstraints constraints;
  Resources quota;  // that all of them take, where that is not just what they request

  friend bool operator==(const PodSet&, const PodSet&) = default;
};

// What a pod has beyond any other job.
struct PodTerms {
  Name name;  // what people call it
  NodeConstraints constraints;
  std::int32_t priority = 0;     // for Kubernetes's order, and `queue.priority_in_role`
  Name group;                    // the waiting jobs of one framework, role and group start together or not at all
  bool has_first_claim = false;  // it goes before all others
  Name why_withheld;             // for reports, where its constraints are meant to admit no agent
  bool never_ends = false;       // by itself, so no agent is held until it does

  // Only Kueue's scheduler reads these.
  Name queue;                // a LocalQueue with its namespace, or a ClusterQueue
  Name priority_class;       // if the policy has it, that gives the priority
  std::vector<PodSet> sets;  // that take quota, if those are not just the job's tasks. The first stands for the tasks
  std::optional<Instant> first_queued;  // of one that was evicted, since it keeps its place

  friend bool operator==(const PodTerms&, const PodTerms&) = default;
};

// How a pod's row or task ends when the pod goes on in another, of a new size.
constexpr std::string_view resized_state = "RESIZED";

}  // namespace fairledger
