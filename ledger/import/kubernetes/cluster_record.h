#pragma once

#include <map>
#include <set>
#include <vector>

#include "ledger/import/kubernetes/moment.h"
#include "ledger/import/kubernetes/payers.h"

namespace fairledger::kubernetes {

// Turns sightings of nodes and quotas into changes of agents and limits. What is older than a node's or a role's last
// change is passed over.
class ClusterRecord {
 public:
  explicit ClusterRecord(const std::vector<TimedEvent>& recorded);

  void see(const Node& node, const Moment& moment);
  // There were no other nodes at that time.
  void keep_only(const std::set<AgentId>& present, Instant time);
  bool has_node(const AgentId& node) const;

  // Quotas take effect at the next settle_limits().
  void see(const Quota& quota, const Moment& moment);
  // All quotas will be seen again, or those of one namespace.
  void forget_quotas(const NamespaceId& only, Instant time);
  void settle_limits(const Payers& payers, const Namespaces& namespaces);

  std::vector<TimedEvent> take_changes() { return std::exchange(changes_, {}); }

  // Null for a node that was never seen.
  const Traits* traits_at(const AgentId& node, Instant time) const;

 private:
  struct KnownNode {
    Node::State state;
    bool is_present = false;
    Instant changed = Instant::min();
    std::map<Instant, Traits> traits;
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
  void update(const AgentId& node, const Node::State& state, Instant time);
  void set_limit(const RoleId& role, const std::string& text, const QuotaNews& news);

  std::map<AgentId, KnownNode> nodes_;
  std::map<NamespaceId, std::map<Name, Ceiling>> quotas_;
  std::map<NamespaceId, QuotaNews> quota_news_;
  std::optional<Instant> quotas_restated_;
  std::map<RoleId, KnownLimit> limits_;
  std::vector<TimedEvent> changes_;
};

}  // namespace fairledger::kubernetes
