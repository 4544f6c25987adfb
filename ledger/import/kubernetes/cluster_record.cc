#include "ledger/import/kubernetes/cluster_record.h"

#include <nlohmann/json.hpp>

#include "allocator/resource_text.h"
#include "ledger/history/gpu_type.h"
#include "ledger/import/kubernetes/metering/gpu_names.h"

namespace fairledger::kubernetes {
namespace {

// By this, the limits that came from quotas are told from those that a user has set.
constexpr std::string_view quota_actor = "kubernetes";

// Format 2 did not say how a node's cards are shared.
bool lacks_cards(const NodeLabels& labels) { return labels.label(gpu_vendor_label) && !labels.label(cards_label); }

std::string tightest_of(const std::map<Name, Ceiling>& quotas) {
  Ceiling tightest;
  for (const auto& [name, limit] : quotas) {
    for (const auto& [kind, amount] : limit) {
      tightest.lower_to(kind, amount);
    }
  }
  std::string text;
  for (const auto& [kind, amount] : tightest) {
    text += fmt::format("{}{}:{}", text.empty() ? "" : ";", kind.text(), to_text(amount));
  }
  return text;
}

}  // namespace

ClusterRecord::ClusterRecord(const std::vector<TimedEvent>& recorded) {
  for (const auto& [time, event] : recorded) {
    follow(time, event);
  }
  news_ = {};
}

void ClusterRecord::follow(Instant time, const Event& event) {
  const auto changed = [&](const AgentId& id) -> KnownNode& {
    KnownNode& node = nodes_[id];
    node.changed = time;
    return node;
  };
  if (const auto* const added = std::get_if<AgentAdded>(&event)) {
    KnownNode& node = changed(added->agent);
    node.state = {added->resources};
    node.is_present = true;
  } else if (const auto* const updated = std::get_if<AgentUpdated>(&event)) {
    KnownNode& node = changed(updated->agent);
    node.state.allocatable = updated->resources.value_or(node.state.allocatable);
    node.state.is_cordoned = updated->draining.value_or(node.state.is_cordoned);
    if (updated->labels) {
      const Instant silent_since = node.silences.since();
      const bool is_first = node.labels.empty() || (lacks_cards(node.state.labels) && !lacks_cards(*updated->labels));
      if (node.silences.see(*updated->labels, time) || is_first ||
          gpu_type_in(node.state.labels) != gpu_type_in(*updated->labels)) {
        news_.nodes.insert(updated->agent);
        news_.since = std::min({news_.since, silent_since, node.silences.since(), is_first ? Instant() : time});
      }
      node.labels[time] = node.state.labels = *updated->labels;
    }
  } else if (const auto* const removed = std::get_if<AgentRemoved>(&event)) {
    changed(removed->agent).is_present = false;
  } else if (const auto* const policy = std::get_if<PolicyChanged>(&event);
             policy != nullptr && policy->actor == quota_actor) {
    const nlohmann::json roles = nlohmann::json::parse(policy->patch.json()).value("roles", nlohmann::json::object());
    for (const auto& [role, keys] : roles.items()) {
      const bool has_limit = keys.contains("limit") && keys["limit"].is_string();
      limits_[RoleId(role)] = {has_limit ? keys["limit"].get<std::string>() : "", time};
    }
  }
}

void ClusterRecord::change(Instant time, Event event) {
  follow(time, event);
  changes_.push_back({time, std::move(event)});
}

void ClusterRecord::update(const AgentId& node, Node::State state, Instant time) {
  const Node::State& old = nodes_[node].state;
  state.labels = devices_.labels_of(node, state.labels, old.labels);
  state.allocatable = in_cards(state.allocatable, state.labels);
  if (old != state) {
    change(time, update_between(node, old, state));
  }
}

void ClusterRecord::update_devices(const AgentId& node, Instant time) {
  if (has_node(node)) {
    Node::State state = nodes_[node].state;
    state.allocatable -= devices_in(state.labels);
    update(node, std::move(state), std::max(time, nodes_[node].changed));
  }
}

void ClusterRecord::see(const DeviceSlice& slice, const Moment& moment) {
  const Instant seen = moment.arrival.value_or(std::max(slice.created, moment.not_before));
  devices_.see(slice, moment.is_deleted, seen);
  claims_.review(devices_);
  update_devices(slice.node, moment.is_listed ? slice.created : seen);
}

void ClusterRecord::keep_slices_since(Instant time) {
  std::ranges::for_each(devices_.keep_since(time), [&](const AgentId& node) { update_devices(node, time); });
}

void ClusterRecord::see(const DeviceClaim& claim) {
  claims_.see(claim, devices_);
  news_.since = std::min(news_.since, claim.created);
}

MeterNews ClusterRecord::take_news() {
  news_.pods = claims_.take_changed();
  return std::exchange(news_, {});
}

void ClusterRecord::see(const Node& node, const Moment& moment) {
  const KnownNode& known = nodes_[node.name];
  const Instant seen = moment.arrival.value_or(std::max(node.latest, moment.not_before));
  if (known.is_present) {
    // A list shows a change without its time, unless a taint has one.
    const bool is_back = known.silences.since() != never && !node.state.labels.label(node_labels::silent_since);
    const Instant changed = is_back ? node.readiness_changed : node.changed;
    const bool is_dated = moment.is_listed && changed > known.changed;
    if (seen > known.changed || (seen == known.changed && !moment.is_listed)) {
      update(node.name, node.state, is_dated ? std::min(changed, seen) : seen);
    }
  } else if (node.created >= std::chrono::floor<std::chrono::seconds>(std::max(known.changed, Instant())) ||
             (moment.arrival && *moment.arrival > known.changed)) {
    const Instant joined = std::max(node.created, known.changed);
    change(joined, AgentAdded{node.name, in_cards(node.state.allocatable, node.state.labels)});
    if (const Instant changed = std::min(node.changed, seen); changed > joined) {
      update(node.name, {node.state.allocatable, false, node.labels_when_well}, joined);
      update(node.name, node.state, changed);
    }
    update(node.name, node.state, joined);
  }
  if (moment.is_deleted && known.is_present && seen >= known.changed) {
    change(seen, AgentRemoved{node.name});
  }
}

void ClusterRecord::keep_only(const std::set<AgentId>& present, Instant time) {
  for (const auto& [name, node] : nodes_) {
    if (node.is_present && node.changed < time && !present.contains(name)) {
      change(time, AgentRemoved{name});
    }
  }
}

bool ClusterRecord::has_node(const AgentId& node) const {
  const auto found = nodes_.find(node);
  return found != nodes_.end() && found->second.is_present;
}

const Silences& ClusterRecord::silences_of(const AgentId& node) const {
  static const Silences none;
  const auto found = nodes_.find(node);
  return found == nodes_.end() ? none : found->second.silences;
}

const NodeLabels& ClusterRecord::labels_at(const AgentId& node, Instant time) const {
  static const NodeLabels none;
  const auto found = nodes_.find(node);
  if (found == nodes_.end() || found->second.labels.empty()) {
    return none;
  }
  const std::map<Instant, NodeLabels>& all = found->second.labels;
  const auto after = all.upper_bound(time);
  const auto then = after == all.begin() ? after : std::prev(after);
  const auto complete = std::find_if(then, all.end(), [](const auto& each) { return !lacks_cards(each.second); });
  return (complete != all.end() && complete->second.label(cards_label) ? complete : then)->second;
}

void ClusterRecord::see(const Quota& quota, const Moment& moment) {
  if (moment.is_deleted) {
    quotas_[quota.space].erase(quota.name);
  } else {
    quotas_[quota.space][quota.name] = quota.limit;
  }
  QuotaNews& news = quota_news_[quota.space];
  news.own = std::max(news.own, quota.created);
  news.seen = std::max(news.seen, moment.arrival.value_or(std::max(quota.latest, moment.not_before)));
}

void ClusterRecord::forget_quotas(const NamespaceId& only, Instant time) {
  if (only.empty()) {
    quotas_.clear();
    quotas_restated_ = time;
  } else {
    quotas_.erase(only);
  }
}

void ClusterRecord::set_limit(const RoleId& role, const std::string& text, const QuotaNews& news) {
  const KnownLimit& known = limits_[role];
  if (known.text == text || news.seen < known.changed) {
    return;
  }
  const nlohmann::json patch{
      {"roles", {{role.text(), {{"limit", text.empty() ? nlohmann::json() : nlohmann::json(text)}}}}}};
  change(known.changed == Instant::min() ? std::min(news.own, news.seen) : news.seen,
         PolicyChanged{PolicyDocument::parse(patch.dump()), std::string(quota_actor), "a ResourceQuota"});
}

void ClusterRecord::settle_limits(const Payers& payers, const Namespaces& namespaces) {
  std::set<RoleId> stated;
  for (const auto& [space, news] : std::exchange(quota_news_, {})) {
    if (const RoleId role = payers.role_of_namespace(space, namespaces); !role.empty()) {
      set_limit(role, tightest_of(quotas_[space]), news);
      stated.insert(role);
    }
  }
  if (const std::optional<Instant> time = std::exchange(quotas_restated_, std::nullopt)) {
    for (const auto& [role, limit] : limits_) {
      if (!stated.contains(role) && limit.changed < *time) {
        set_limit(role, "", {*time, *time});
      }
    }
  }
}

}  // namespace fairledger::kubernetes
