#pragma once

#include <map>
#include <set>
#include <vector>

#include "ledger/import/kubernetes/metering/claims.h"
#include "ledger/import/kubernetes/objects/moment.h"
#include "ledger/import/kubernetes/payers.h"

namespace fairledger::kubernetes {

// Which pods may have to be metered again.
struct MeterNews {
  bool empty() const { return nodes.empty() && pods.empty(); }
  bool bears_on(const JobId& pod, const AgentId& node) const { return nodes.contains(node) || pods.contains(pod); }

  std::set<AgentId> nodes;
  std::set<JobId> pods;
  Instant since = never;  // none that ended before this
};

// Turns sightings of nodes, devices and quotas into changes of agents and limits. What is older than a node's or a
// role's last change is passed over.
class ClusterRecord {
 public:
  explicit ClusterRecord(const std::vector<TimedEvent>& recorded);

  void see(const Node& node, const Moment& moment);
  // There were no other nodes at that time.
  void keep_only(const std::set<AgentId>& present, Instant time);
  bool has_node(const AgentId& node) const;

  void see(const DeviceSlice& slice, const Moment& moment);
  // There were no other slices than those seen since then.
  void keep_slices_since(Instant time);
  void see(const DeviceClaim& claim);
  Claims& claims() { return claims_; }
  const Claims& claims() const { return claims_; }

  // Quotas take effect at the next settle_limits().
  void see(const Quota& quota, const Moment& moment);
  // All quotas will be seen again, or those of one namespace.
  void forget_quotas(const NamespaceId& only, Instant time);
  void settle_limits(const Payers& payers, const Namespaces& namespaces);

  std::vector<TimedEvent> take_changes() { return std::exchange(changes_, {}); }

  MeterNews take_news();

  // These are empty for a node that was never seen.
  const NodeLabels& labels_at(const AgentId& node, Instant time) const;
  const Silences& silences_of(const AgentId& node) const;

 private:
  struct KnownNode {
    Node::State state;
    bool is_present = false;
    Instant changed = Instant::min();
    std::map<Instant, NodeLabels> labels;
    Silences silences;
  };
  struct KnownLimit {
    std::string text;
    Instant changed = Instant::min();
  };
  struct QuotaNews {
    Instant own;  // by the quotas' own times
    Instant seen;
  };

  void follow(Instant time, const Event& event);
  void change(Instant time, Event event);
  void update(const AgentId& node, Node::State state, Instant time);
  void update_devices(const AgentId& node, Instant time);
  void set_limit(const RoleId& role, const std::string& text, const QuotaNews& news);

  std::map<AgentId, KnownNode> nodes_;
  std::map<NamespaceId, std::map<Name, Ceiling>> quotas_;
  std::map<NamespaceId, QuotaNews> quota_news_;
  std::optional<Instant> quotas_restated_;
  std::map<RoleId, KnownLimit> limits_;
  NodeDevices devices_;
  Claims claims_;
  std::vector<TimedEvent> changes_;
  MeterNews news_;
};

}  // namespace fairledger::kubernetes
