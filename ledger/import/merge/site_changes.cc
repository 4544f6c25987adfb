#include "ledger/import/merge/site_changes.h"

#include <nlohmann/json.hpp>

#include "ledger/history/cluster_config.h"
#include "ledger/import/input/sources.h"
#include "ledger/import/settings/settings.h"
#include "ledger/import/slurm/site_policy.h"

namespace fairledger {
namespace {

using Json = nlohmann::json;

Json json_of(const PolicyDocument& document) { return Json::parse(document.json()); }
PolicyDocument document_of(const Json& json) { return PolicyDocument::parse(json.dump()); }

using slurm::part_in;
using slurm::patch_between;

class ChangeList {
 public:
  ChangeList(const ObservedHistory& history, const std::vector<TimedEvent>& earlier, const ImportOptions& options,
             const Findings& findings, BatchEnd& batch, std::vector<std::string>& warnings)
      : history_(history),
        earlier_(earlier),
        options_(options),
        findings_(findings),
        batch_(batch),
        warnings_(warnings) {
    batch.site_parts.reset();
    batch.site_seen = options.since != Instant() ? options.since : findings.site.seen.value_or(Instant());
  }

  std::vector<TimedEvent> make() {
    add_default_policies();
    const bool has_nodes = !options_.cluster.empty() || findings_.site.has(SitePart::nodes);
    for (const auto& [time, event] : findings_.config_changes) {
      const bool is_policy = std::holds_alternative<PolicyChanged>(event);
      if (is_policy || !has_nodes) {
        events_.push_back({is_policy && time == Instant() ? options_.since : time, event});
      }
    }
    for (const SitePart part : {SitePart::settings, SitePart::partitions, SitePart::qos}) {
      if (findings_.site.has(part)) {
        replace_table(part, json_of(findings_.site.document_of(part)));
      }
    }
    add_accounts();
    if (findings_.site.has(SitePart::settings)) {
      add_scheduler();
    }
    add_given_policy();
    if (has_nodes) {
      add_nodes();
    } else if (!findings_.stated_cluster.empty() && times_stated(SitePart::nodes).empty()) {
      const bool is_first = ClusterConfig::before(earlier_).capacity().agents().empty() || findings_.span.is_nothing();
      replace_agents(findings_.stated_cluster, is_first ? Instant() : findings_.span.from, /*restates=*/true);
    }
    return std::move(events_);
  }

 private:
  // When a part that this import states holds.
  struct Holding {
    Instant from;
    std::optional<Instant> until;
    bool restates;  // also what is so already, so that it outlasts a void of the import that first said it
  };

  std::vector<Instant> times_stated(SitePart part) const {
    std::vector<Instant> times;
    for (const ObservedHistory::Import& import : history_.imports()) {
      const BatchEnd& batch = import.batch;
      if (import.voided_at) {
        continue;
      }
      if (batch.site_parts.test(static_cast<std::size_t>(part))) {
        times.push_back(batch.site_seen);
      } else if (part == SitePart::nodes && batch.gives_cluster) {  // format 1
        times.emplace_back();
      } else if (part == SitePart::accounts && !batch.accounts.empty()) {
        times.push_back(batch.accounts_since);
      }
    }
    std::ranges::sort(times);
    return times;
  }

  // A sighting holds from its time until the next, and the first also for all before it.
  Holding holding_of(SitePart part) {
    batch_.site_parts.set(static_cast<std::size_t>(part));
    const std::vector<Instant> times = times_stated(part);
    if (options_.since != Instant() || !findings_.site.seen) {
      return {options_.since, std::nullopt, times.size() < 2};
    }
    const auto next = std::ranges::upper_bound(times, batch_.site_seen);
    return {next == times.begin() ? Instant() : batch_.site_seen,
            next == times.end() ? std::nullopt : std::optional(*next), times.size() < 2};
  }

  ClusterConfig config_at(Instant time) const {
    if (events_.empty()) {
      return ClusterConfig::before(earlier_, time + Duration(1));
    }
    std::vector<TimedEvent> all = earlier_;
    all.insert(all.end(), events_.begin(), events_.end());
    return ClusterConfig::before(normalised(std::move(all)), time + Duration(1));
  }

  void add_patch(Instant time, const PolicyDocument& patch) {
    if (!patch.settings().empty() || patch.json().find("{}", 1) != std::string::npos) {
      events_.push_back({time, PolicyChanged{patch}});
    }
  }

  void warn_of_past(std::string_view what, const Holding& holding) {
    if (holding.from == Instant() && !findings_.site.seen && !history_.span().is_nothing()) {
      warnings_.push_back(fmt::format(
          "This changes {} for all of the recorded past. If that was not meant, undo it with `import --void {}`, and "
          "give the time of the change with --since.",
          what, number(batch_.import)));
    }
  }

  void add_default_policies() {
    for (const InputFormat format : findings_.formats) {
      const Source& source = source_of(format);
      const auto is_of_source = [&](const ObservedHistory::Import& import) {
        return !import.voided_at && import.batch.format == source.name;
      };
      const PolicyDocument patch = PolicyDocument::parse(source.default_policy);
      if (!patch.empty() && std::ranges::none_of(history_.imports(), is_of_source)) {
        events_.push_back({Instant(), PolicyChanged{patch, "", std::string(source.default_policy_reason)}});
      }
    }
  }

  // From the first sighting of the settings on, unless the user has chosen another.
  void add_scheduler() {
    const bool has_one = json_of(config_at(Instant()).policy()).contains("queue");
    if (!has_one ||
        (times_stated(SitePart::settings).size() < 2 && Policy::from(config_at(Instant()).policy()).slurm)) {
      add_patch(Instant(), slurm_scheduler_patch());
    }
  }

  void keep_unread(Json& table, const Json& before) const {
    for (const Site::Place& place : findings_.site.unread) {
      Json::json_pointer pointer;
      std::ranges::for_each(place, [&](const std::string& name) { pointer /= name; });
      if (before.contains(pointer) && !table.contains(pointer)) {
        table[pointer] = before[pointer];
      }
    }
  }

  // Returns whether that changes anything.
  bool replace_table(SitePart part, Json table, const Holding& holding) {
    const Json before = part_in(config_at(holding.from).policy(), part);
    keep_unread(table, before);
    const Json later = holding.until ? part_in(config_at(*holding.until).policy(), part) : Json();
    if (holding.restates && !table.empty()) {
      add_patch(holding.from, patch_between(before, table));
      add_patch(holding.from, before == table ? document_of({{"slurm", table}}) : PolicyDocument());
    } else if (before != table) {
      add_patch(holding.from, patch_between(before, table));
    }
    if (holding.until) {
      add_patch(*holding.until, patch_between(part_in(config_at(*holding.until).policy(), part), later));
    }
    return before != table;
  }

  void replace_table(SitePart part, const Json& table) {
    const bool was_stated = !times_stated(part).empty();
    const Holding holding = holding_of(part);
    if (replace_table(part, table, holding) && was_stated) {
      warn_of_past("the site's settings", holding);
    }
  }

  void add_accounts() {
    const std::optional<Accounts>& given = options_.accounts ? options_.accounts : findings_.site.accounts;
    if (!given) {
      return;
    }
    const Accounts& accounts = given->of_cluster(batch_.cluster);
    const bool was_stated = !times_stated(SitePart::accounts).empty();
    const Holding holding = holding_of(SitePart::accounts);
    const PolicyDocument policy = config_at(holding.from).policy();
    const Json before = part_in(policy, SitePart::accounts);
    const Json table = slurm::accounts_part(accounts, before);
    bool changes = !accounts.associations.empty() && replace_table(SitePart::accounts, table, holding);
    // The user who names the file means its weights, whatever was set since. So does a first table after format 1.
    if (options_.accounts || before.empty()) {
      Json roles = json_of(accounts.policy);
      if (before.empty() && was_stated && std::ranges::count(accounts.columns, "GrpTRES") != 0) {
        std::ranges::for_each(roles["roles"], [](Json& role) { role.emplace("limit", nullptr); });
      }
      given_ = document_of(roles);
      given_restates_ = holding.restates;
      given_from_ = holding.from;
      changes = json_of(policy.patched(given_))["roles"] != json_of(policy)["roles"] || (changes && !before.empty());
    }
    if (changes || holding.restates || holding.until || accounts.associations.empty()) {
      batch_.accounts = accounts.roles;
      batch_.accounts_since = holding.from;
      batch_.accounts_until = holding.until;
    }
    if (changes && was_stated) {
      warn_of_past("the accounts, their shares or their limits", holding);
    }
    batch_.notes.insert(batch_.notes.end(), accounts.notes.begin(), accounts.notes.end());
    note_other_clusters(*given, accounts);
    std::ranges::copy_if(accounts.capitalised, std::back_inserter(batch_.spellings), [&](const Name& name) {
      return !history_.spellings() || history_.spellings()->of(name) != name;
    });
  }

  void note_other_clusters(const Accounts& all, const Accounts& taken) {
    std::size_t left_out = all.roles.size();
    std::ranges::for_each(all.of_other_clusters, [&](const Accounts& each) { left_out += each.roles.size(); });
    if (left_out > taken.roles.size()) {
      batch_.notes.push_back(private_note("other_clusters",
                                          "Accounts of other clusters than {}, which were left out: {}.",
                                          quote(taken.cluster), left_out - taken.roles.size()));
    }
  }

  // One patch with that of the accounts, since the keys may make sense only together.
  void add_given_policy() {
    if (given_from_ != options_.since && !given_.empty()) {
      add_patch(given_from_, std::exchange(given_, {}));
    }
    if (given_.empty() && options_.policy.empty()) {
      return;
    }
    const PolicyDocument before = config_at(options_.since).policy();
    const PolicyDocument given = given_.patched_in_turn(options_.policy);
    const PolicyDocument after = with_settings(before.patched(given_), options_.policy);
    if (before != after || (!given.empty() && (given_restates_ || !options_.policy.empty()))) {
      events_.push_back(
          {options_.since, PolicyChanged{before.patched(given) == after ? given : before.patch_to(after)}});
    }
  }

  // From `time` on, these are all the agents. Returns whether that changes any.
  bool replace_agents(const std::vector<AgentAdded>& agents, Instant time, bool restates) {
    std::map<AgentId, Resources> gone = config_at(time).capacity().agents();
    bool changes = false;
    for (const AgentAdded& agent : agents) {
      const auto known = gone.extract(agent.agent);
      const bool is_new = !known || known.mapped() != agent.resources;
      if (is_new || restates) {
        events_.push_back({time, agent});
      }
      changes |= is_new;
    }
    for (const auto& [agent, resources] : gone) {
      events_.push_back({time, AgentRemoved{agent}});
    }
    return changes || !gone.empty();
  }

  void add_nodes() {
    std::vector<AgentAdded> agents = options_.cluster.empty() ? findings_.site.agents(batch_.notes) : options_.cluster;
    const Holding holding = holding_of(SitePart::nodes);
    const std::map<AgentId, Resources> before = config_at(holding.from).capacity().agents();
    const bool had_agents = !before.empty();
    for (const AgentId& id : findings_.site.unread_nodes) {
      if (before.contains(id)) {
        agents.push_back({id, before.at(id)});
      }
    }
    std::vector<AgentAdded> later;
    if (holding.until) {
      const ClusterConfig config = config_at(*holding.until);
      for (const auto& [id, resources] : config.capacity().agents()) {
        later.push_back({id, resources});
      }
    }
    if (replace_agents(agents, holding.from, holding.restates) && had_agents) {
      warn_of_past("the cluster's nodes, which moves no use but alters audits and replays,", holding);
    }
    if (holding.until) {
      replace_agents(later, *holding.until, /*restates=*/true);
    }
    if (options_.cluster.empty()) {
      replace_table(SitePart::nodes, json_of(findings_.site.document_of(SitePart::nodes)), holding);
    }
    add_partition_nodes(options_.cluster.empty() ? findings_.site.partition_nodes : options_.partitions, holding.from);
    batch_.gives_cluster = true;
    batch_.overrides_registrations = !options_.cluster.empty();
  }

  // Where no file defines the partitions, the lists of nodes say at least which nodes they have.
  void add_partition_nodes(const PartitionNodes& partitions, Instant time) {
    if (partitions.empty() || findings_.site.has(SitePart::partitions)) {
      return;
    }
    const PolicyDocument before = config_at(time).policy();
    add_patch(time, before.patch_to(with_partition_nodes(before, partitions)));
  }

  const ObservedHistory& history_;
  const std::vector<TimedEvent>& earlier_;
  const ImportOptions& options_;
  const Findings& findings_;
  BatchEnd& batch_;
  std::vector<std::string>& warnings_;
  std::vector<TimedEvent> events_;
  // The weights and limits of the accounts, where they are to be stated in full.
  PolicyDocument given_;
  Instant given_from_ = options_.since;
  bool given_restates_ = false;
};

}  // namespace

std::vector<TimedEvent> config_changes_of(const ObservedHistory& history, const std::vector<TimedEvent>& earlier,
                                          const ImportOptions& options, const Findings& findings, BatchEnd& batch,
                                          std::vector<std::string>& warnings) {
  return ChangeList(history, earlier, options, findings, batch, warnings).make();
}

std::vector<std::string> check_config_from(Instant time, const std::vector<TimedEvent>& changes) {
  const ClusterConfig before = ClusterConfig::before(changes, time);
  AllocatorState state{.policy = before.policy()};
  for (const auto& [id, total] : before.capacity().agents()) {
    state.agents.push_back({id, total});
  }
  Allocator allocator(state);
  for (const auto& [at, event] : changes) {
    if (at >= time) {
      allocator.apply(at, event);
    }
  }
  return allocator.warnings();
}

}  // namespace fairledger
