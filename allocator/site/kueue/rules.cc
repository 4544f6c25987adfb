#include "allocator/site/kueue/rules.h"

#include <algorithm>
#include "allocator/policy_setting.h"
#include "allocator/resource_text.h"
#include "allocator/text.h"

namespace fairledger::kueue {
namespace {

using policy_setting::into;
using policy_setting::Json;
using policy_setting::scalar_text;
using policy_setting::Setting;

// The place of the value among the words, in any letter case.
std::size_t choice_among(std::initializer_list<std::string_view> words, std::string_view text) {
  const auto* const found = std::ranges::find(words, lowercase(text), lowercase);
  if (found == words.end()) {
    refuse("expected one of {}, not {}", fmt::join(words, ", "), quote(text));
  }
  return static_cast<std::size_t>(found - words.begin());
}

auto is_second_of(std::string_view first, std::string_view second) {
  return [=](const Json& value) { return choice_among({first, second}, scalar_text(value)) == 1; };
}

Preempts to_preempts(const Json& value) {
  return static_cast<Preempts>(
      choice_among({"Never", "LowerPriority", "LowerOrNewerEqualPriority", "Any"}, scalar_text(value)));
}

Name to_name(const Json& value) { return Name(scalar_text(value)); }

std::int32_t to_priority(const Json& value) {
  const std::optional<Int128> number = parse_decimal(scalar_text(value), 0);
  if (!number || *number < INT32_MIN || *number > INT32_MAX) {
    refuse("expected a priority, not {}", quote(scalar_text(value)));
  }
  return static_cast<std::int32_t>(*number);
}

Weight to_fair_weight(const Json& value) {
  const std::optional<Int128> count = parse_decimal(scalar_text(value), Weight::decimals);
  if (!count || *count < 0 || *count > Weight::max_millionths) {
    refuse("a weight is a number from 0 to 10^12, not {}", quote(scalar_text(value)));
  }
  return {static_cast<std::int64_t>(*count)};
}

// "cpus,mem,gpus:a100,h100;disk:default"
std::vector<ResourceGroup> to_groups(const Json& value) {
  std::vector<ResourceGroup> groups;
  const std::string text = policy_setting::to_string(value);
  for (const std::string_view part : split(text, ";")) {
    const std::vector<std::string_view> halves = split(part, ":");
    if (halves.size() != 2) {
      refuse("expected resources and flavors such as cpus,gpus:a100,h100, not {}", quote(part));
    }
    ResourceGroup& group = groups.emplace_back();
    std::ranges::transform(split(halves[0], ","), std::back_inserter(group.resources), parse_kind);
    std::ranges::for_each(split(halves[1], ","), [&](std::string_view flavor) { group.flavors.emplace_back(flavor); });
  }
  return groups;
}

std::vector<Strategy> to_strategies(const Json& value) {
  std::vector<Strategy> strategies;
  for (const std::string& word : policy_setting::to_list(value)) {
    strategies.push_back(
        static_cast<Strategy>(choice_among({"LessThanOrEqualToFinalShare", "LessThanInitialShare"}, word)));
  }
  if (strategies.empty()) {
    refuse("name at least one strategy");
  }
  return strategies;
}

auto into_quotas(Cohort& member, auto part) {
  return [&member, part](const Setting& table) {
    table.for_each([&](const std::string& flavor, const Setting& resources) {
      resources.for_each([&](const std::string& resource, const Setting& amount) {
        amount.as([&](const Json& value) {
          const Kind kind = parse_kind(resource);
          member.quotas[{Name(flavor), kind}].*part = parse_amount(kind, scalar_text(value));
        });
      });
    });
  };
}

auto into_not_modelled(Rules& rules) {
  return [&rules](const Setting& list) {
    std::ranges::copy(list.as(policy_setting::to_list), std::inserter(rules.not_modelled, rules.not_modelled.end()));
  };
}

Setting::Readers readers_of(Cohort& member, Rules& rules) {
  return {{"cohort", into(member.parent, to_name)},
          {"weight", into(member.weight, to_fair_weight)},
          {"resourceGroups", into(member.groups, to_groups)},
          {"nominalQuota", into_quotas(member, &Quota::nominal)},
          {"borrowingLimit", into_quotas(member, &Quota::borrowing_limit)},
          {"lendingLimit", into_quotas(member, &Quota::lending_limit)},
          {"notModelled", into_not_modelled(rules)}};
}

void read_queue(const Setting& table, ClusterQueue& queue, Rules& rules) {
  const auto looks_on = is_second_of("MayStopSearch", "TryNextFlavor");
  const auto is_stopped = [](const Json& value) {
    return choice_among({"None", "Hold", "HoldAndDrain"}, scalar_text(value)) > 0;
  };
  Setting::Readers readers = readers_of(queue, rules);
  readers.insert({{"queueingStrategy", into(queue.is_strict, is_second_of("BestEffortFIFO", "StrictFIFO"))},
                  {"stopPolicy", into(queue.is_stopped, is_stopped)},
                  {"withinClusterQueue", into(queue.within_queue, to_preempts)},
                  {"reclaimWithinCohort", into(queue.within_cohort, to_preempts)},
                  {"borrowWithinCohort", into(queue.preempts_while_borrowing, is_second_of("Never", "LowerPriority"))},
                  {"maxPriorityThreshold", into(queue.highest_victim_while_borrowing, to_priority)},
                  {"whenCanBorrow", into(queue.looks_on_if_borrowing, looks_on)},
                  {"whenCanPreempt", into(queue.looks_on_if_preempting, looks_on)},
                  {"preference", into(queue.prefers_preemption,
                                      is_second_of("BorrowingOverPreemption", "PreemptionOverBorrowing"))}});
  table.read(readers);
}

void read_flavor(const Setting& table, Flavor& flavor, Rules& rules) {
  const auto to_tolerations = [](const Json& value) { return NodeConstraints(policy_setting::to_string(value)); };
  table.read({{"nodeLabels", into(flavor.labels, policy_setting::to_string)},
              {"nodeTaints", into(flavor.taints, policy_setting::to_string)},
              {"tolerations", into(flavor.tolerations, to_tolerations)},
              {"notModelled", into_not_modelled(rules)}});
}

auto each_named(auto read) {
  return [read](const Setting& table) {
    table.for_each([&](const std::string& name, const Setting& entry) { read(Name(name), entry); });
  };
}

}  // namespace

bool Cohort::covers(const FlavorResource& what) const {
  return std::ranges::any_of(groups, [&](const ResourceGroup& group) {
    return std::ranges::count(group.flavors, what.first) != 0 && std::ranges::count(group.resources, what.second) != 0;
  });
}

bool Flavor::suits(const NodeConstraints& pod) const {
  const NodeLabels all(labels + " " + taints);
  return pod.only_about(all).with(tolerations).admit(all);
}

Rules Rules::from(const Setting& table) {
  Rules rules;
  table.read(
      {{"queue",
        each_named([&](const Name& name, const Setting& entry) { read_queue(entry, rules.queues[name], rules); })},
       {"cohort", each_named([&](const Name& name, const Setting& entry) {
          entry.read(readers_of(rules.cohorts[name], rules));
        })},
       {"flavor",
        each_named([&](const Name& name, const Setting& entry) { read_flavor(entry, rules.flavors[name], rules); })},
       {"localQueue",
        each_named([&](const Name& name, const Setting& entry) { rules.local_queues[name] = entry.as(to_name); })},
       {"priorityClass", each_named([&](const Name& name, const Setting& entry) {
          rules.priority_classes[name] = entry.as(to_priority);
        })},
       {"fairSharing", into(rules.shares_fairly, policy_setting::to_flag)},
       {"preemptionStrategies", into(rules.strategies, to_strategies)},
       {"notModelled", into_not_modelled(rules)}});
  return rules;
}

Name Rules::cluster_queue_of(const Name& queue) const {
  const auto local = local_queues.find(queue);
  const Name& name = local == local_queues.end() ? queue : local->second;
  return queues.contains(name) ? name : Name();
}

std::int32_t Rules::priority_of(const PodTerms& pod) const {
  const auto found = priority_classes.find(pod.priority_class);
  return found == priority_classes.end() ? pod.priority : found->second;
}

}  // namespace fairledger::kueue
