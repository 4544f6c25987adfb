#include "replay/demand/outages.h"

#include <nlohmann/json.hpp>
#include <set>

#include "allocator/site/spelling/values.h"
#include "replay/demand/core_reservations.h"
#include "replay/demand/drain_starts.h"

namespace fairledger {
namespace {

PolicyDocument reservations_patch(const std::vector<Outage>& outages) {
  const auto seconds_text = [](Instant time) {
    const std::int64_t seconds = std::chrono::floor<std::chrono::seconds>(time).time_since_epoch().count();
    return std::to_string(std::clamp<std::int64_t>(seconds, 0, UINT32_MAX));
  };
  nlohmann::json patch = nlohmann::json::object();
  std::map<std::string, int> periods;
  for (const Outage& outage : outages) {
    if (outage.kind == Outage::Kind::reserved && !outage.nodes.empty()) {
      const std::string name = outage.name.empty() ? "reserved" : outage.name;
      const int number = ++periods[name];
      nlohmann::json& entry = patch["slurm"]["reservation"][number == 1 ? name : fmt::format("{}#{}", name, number)];
      entry = {{"Nodes", outage.nodes},
               {"StartTime", seconds_text(outage.period.from)},
               {"EndTime", seconds_text(outage.period.to)}};
      if (outage.has_flag("FLEX")) {
        entry["Flags"] = "flex";
      }
    }
  }
  return PolicyDocument::parse(patch.dump());
}

// Follows which agents there are, and how many outages each is in.
class Draining {
 public:
  explicit Draining(std::vector<TimedEvent>& events) : events_(events) {}

  void follow(TimedEvent timed) {
    events_.push_back(std::move(timed));
    const auto [time, event] = events_.back();
    if (const auto* const added = std::get_if<AgentAdded>(&event)) {
      present_.insert(added->agent);
      if (outages_[added->agent] > 0) {
        events_.push_back({time, AgentUpdated{added->agent, std::nullopt, true}});
      }
    } else if (const auto* const removed = std::get_if<AgentRemoved>(&event)) {
      present_.erase(removed->agent);
    }
  }

  void count(Instant time, const AgentId& agent, int change) {
    const bool was_out = outages_[agent] > 0;
    outages_[agent] += change;
    if (was_out != (outages_[agent] > 0) && present_.contains(agent)) {
      events_.push_back({time, AgentUpdated{agent, std::nullopt, !was_out}});
    }
  }

 private:
  std::vector<TimedEvent>& events_;
  std::set<AgentId> present_;
  std::map<AgentId, int> outages_;
};

}  // namespace

std::vector<TimedEvent> with_outages(std::vector<TimedEvent> config_changes, const std::vector<Outage>& outages) {
  if (outages.empty() || config_changes.empty()) {
    return config_changes;
  }
  const Instant start = config_changes.front().time;
  std::vector<std::tuple<Instant, int, AgentId>> edges;  // with -1 for a beginning, so that it sorts first
  for (const Outage& outage : outages) {
    const bool takes_no_job = outage.kind == Outage::Kind::down || outage.kind == Outage::Kind::drained;
    if (!takes_no_job || outage.nodes.empty() || outage.period.empty() || outage.period.to <= start) {
      continue;
    }
    for (const std::string& node : slurm::expand_hosts(outage.nodes)) {
      edges.emplace_back(std::max(outage.period.from, start), -1, AgentId(node));
      edges.emplace_back(outage.period.to, +1, AgentId(node));
    }
  }
  std::ranges::sort(edges);
  std::vector<TimedEvent> events;
  if (const PolicyDocument patch = reservations_patch(outages); !patch.empty()) {
    events.push_back({start, PolicyChanged{patch}});
  }
  Draining draining(events);
  auto edge = edges.begin();
  const auto take_edges_before = [&](Instant time) {
    for (; edge != edges.end() && std::get<Instant>(*edge) < time; ++edge) {
      draining.count(std::get<Instant>(*edge), std::get<AgentId>(*edge), -std::get<int>(*edge));
    }
  };
  for (TimedEvent& timed : config_changes) {
    take_edges_before(timed.time);
    draining.follow(std::move(timed));
  }
  take_edges_before(never);
  return events;
}

std::vector<TimedEvent> with_outages(std::vector<TimedEvent> config_changes, const ObservedHistory& history,
                                     Notes& notes) {
  std::vector<Outage> outages = history.outages();
  infer_starts_of_drains(outages, history, notes);
  const std::vector<CoreReservation> of_cores = take_core_reservations(outages, config_changes);
  return with_outages(without_reserved_cores(std::move(config_changes), of_cores, history), outages);
}

}  // namespace fairledger
