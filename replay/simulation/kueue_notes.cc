#include "replay/simulation/kueue_notes.h"

#include <fmt/ranges.h>
#include <algorithm>
#include "allocator/site/kueue/rules.h"
#include "allocator/text.h"
#include "ledger/history/cluster_config.h"
#include "ledger/history/known_names.h"
#include "ledger/import/input/site.h"

namespace fairledger {
namespace {

template <class Member>
void check_members(std::string_view what, const std::map<Name, Member>& members, const std::set<Name>& known) {
  for (const auto& [name, member] : members) {
    if (member.groups.empty()) {
      check_known(what, name, known);
    }
    for (const auto& [cell, quota] : member.quotas) {
      if (!member.covers(cell)) {
        std::set<std::string> cells;
        for (const auto& [other, its_quota] : member.quotas) {
          if (member.covers(other)) {
            cells.insert(fmt::format("{}.{}", other.first.text(), other.second.text()));
          }
        }
        refuse("{} {} has no quota {}.{}; it has {}", what, quote(name.text()), cell.first.text(), cell.second.text(),
               cells.empty() ? "none" : fmt::to_string(fmt::join(cells, ", ")));
      }
    }
  }
}

void check_keys(const kueue::Rules& start, const kueue::Rules& after) {
  std::set<Name> queues;
  std::set<Name> cohorts;
  std::ranges::for_each(start.queues, [&](const auto& entry) { queues.insert(entry.first); });
  std::ranges::for_each(start.cohorts, [&](const auto& entry) { cohorts.insert(entry.first); });
  std::ranges::for_each(after.queues, [&](const auto& entry) { cohorts.insert(entry.second.parent); });
  std::ranges::for_each(after.cohorts, [&](const auto& entry) { cohorts.insert(entry.second.parent); });
  check_members("ClusterQueue", after.queues, queues);
  check_members("cohort", after.cohorts, cohorts);
}

}  // namespace

Notes kueue_caveats(const Demand& demand, const Scenario& scenario, const Policy& before, const Policy& after) {
  if (after.kueue == nullptr) {
    return {};
  }
  const Policy start = scenario.site == nullptr ? before : Policy::from(with_site(before.document, *scenario.site));
  check_keys(start.kueue == nullptr ? kueue::Rules() : *start.kueue, *after.kueue);
  if (std::ranges::none_of(demand.jobs, [](const JobRow& job) { return job.spec->is_kueues(); })) {
    return {
        general_note("no_effect", "No job of this history is a Workload of Kueue's, so quotas have no effect on any.")};
  }
  std::set<std::string> changed;
  const std::set<std::string> old = before.kueue == nullptr ? std::set<std::string>() : before.kueue->not_modelled;
  std::ranges::set_symmetric_difference(old, after.kueue->not_modelled, std::inserter(changed, changed.end()));
  return changed.empty()
             ? Notes()
             : Notes{general_note(
                   "unmodelled",
                   "The change touches settings of Kueue's that are not modelled, so their effect is missing: {}.",
                   fmt::join(changed, "; "))};
}

Notes kueue_unmodelled(const std::set<std::string>& settings) {
  return settings.empty()
             ? Notes()
             : Notes{general_note("unmodelled", "Settings of Kueue's that bear on admission, and are not modelled: {}.",
                                  fmt::join(settings, "; "))};
}

Notes resource_quota_caveats(const Demand& demand, const Policy& after) {
  std::set<std::string> raised;
  for (const TimedEvent& timed : demand.config_changes) {
    const auto* const change = std::get_if<PolicyChanged>(&timed.event);
    if (change == nullptr || change->actor != "kubernetes") {
      continue;
    }
    const Policy quotas = Policy::from(PolicyDocument().patched(change->patch));
    const Policy under = Policy::from(ClusterConfig::before(demand.config_changes).policy());
    for (const auto& [role, settings] : quotas.roles) {
      const auto limit_in = [&, &role = role](const Policy& policy) {
        return policy.roles.contains(role) ? policy.roles.at(role).limit : Ceiling();
      };
      const Ceiling limit = limit_in(after);
      const auto is_raised = [&](const auto& each) {
        const auto& [kind, amount] = each;
        return limit[kind].value_or(Amount::max()) > amount;
      };
      if (limit != limit_in(under) && std::ranges::any_of(settings.limit, is_raised)) {
        raised.insert(quote(role));
      }
    }
  }
  return raised.empty()
             ? Notes()
             : Notes{private_note("cannot_tell",
                                  "This replay cannot tell what raising the ResourceQuota of {} would do. A quota "
                                  "keeps pods from being made, so the record has them only from when it let them in, "
                                  "and here they come no sooner. The real gain may be far larger.",
                                  fmt::join(raised, ", "))};
}

}  // namespace fairledger
