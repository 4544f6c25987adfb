#include "daemon/follow/kubernetes/scheduler/policy.h"

#include "allocator/site/rules/rules.h"
#include "ledger/import/input/payer_rule.h"

namespace fairledger::kubernetes {

PolicyDocument missing_defaults(const Policy& policy) {
  const PolicyDocument queue = PolicyDocument::parse(R"({"queue": {"priority_in_role": true, "hold_nodes": true}})");
  if (policy.kubernetes_cluster) {
    return policy.document.patch_to(queue.patched(policy.document));
  }
  // A pod seldom says when it will end, which a reservation goes by. Hence one comes only after a day.
  return queue.patched(
      PolicyDocument::parse(R"({"offers": {"chunk": "task", "interval_s": 0.05, "reserve_after_s": 86400},
                                "fairness": {"levels": ["role", "user"]}, "kubernetes": {"cluster": ""}})"));
}

void check_scheduler_policy(const Policy& before, const PolicyDocument& after) {
  const Policy policy = Policy::from(after);
  if (policy.offers.chunk.mode != Chunk::Mode::task) {
    refuse("a scheduler of pods needs offers.chunk = \"task\"");
  }
  if (policy.kubernetes_cluster != before.kubernetes_cluster) {
    refuse("kubernetes.cluster says which cluster the ledger is of, and cannot be set");
  }
  if (PayerRule::in(after) != PayerRule::in(before.document)) {
    refuse("the rule for payers is set with --role-from and --user-from");
  }
  if (policy.kueue != nullptr) {
    refuse("queue.scheduler = \"kueue\" is for `replay`, `run` and `explain`, and admits nothing on a live cluster");
  }
  if (policy.slurm != nullptr && policy.slurm->preempt_by != site::Rules::PreemptBy::nothing) {
    refuse("a scheduler of pods evicts nothing, so Slurm's preemption cannot be turned on");
  }
}

void check_clients_events(const std::vector<Event>& events, const Allocator& allocator) {
  PolicyDocument policy = allocator.policy().document;
  for (const Event& event : events) {
    const auto* const changed = std::get_if<PolicyChanged>(&event);
    if (changed == nullptr) {
      refuse("this daemon takes its nodes and pods from Kubernetes, so only the policy can be changed here");
    }
    policy = policy.patched(changed->patch);
  }
  check_scheduler_policy(allocator.policy(), policy);
}

}  // namespace fairledger::kubernetes
