#include "replay/simulation/setting_notes.h"

#include <fmt/format.h>

#include "allocator/site/kueue/rules.h"
#include "allocator/site/rules/rules.h"
#include "allocator/site/spelling/support.h"
#include "allocator/text.h"
#include "ledger/import/settings/settings.h"
#include "replay/simulation/kueue_notes.h"

namespace fairledger {
namespace {

Policy last_policy_of(const std::vector<TimedEvent>& config_changes) {
  return Policy::from(ClusterConfig::before(config_changes).policy());
}

// Why the setting, in small letters, changes nothing under this policy. Empty if it may.
std::string_view why_idle(const std::string& setting, const Policy& policy) {
  const std::string key = setting.substr(0, setting.find('='));
  const auto ends_in = [&](std::initializer_list<std::string_view> ends) {
    return std::ranges::any_of(ends, [&](std::string_view end) { return key.ends_with(end); });
  };
  if (policy.goes_by_priority && ((key.starts_with("offers.") && key != "offers.interval_s") ||
                                  key.starts_with("fairness.") || ends_in({".weight"}))) {
    return "under Kubernetes's order, which has no fair share; add --set queue.scheduler=drf";
  }
  if (policy.kueue == nullptr && key.starts_with("kueue.")) {
    return "without --set queue.scheduler=kueue";
  }
  if (policy.kueue != nullptr && !key.starts_with("kueue.") && key != "queue.scheduler" && key != "offers.interval_s") {
    return "under Kueue, whose keys begin with kueue; --set queue.scheduler=drf chooses our own scheduler";
  }
  if (policy.kueue != nullptr && !policy.kueue->shares_fairly && ends_in({".weight", ".preemptionstrategies"})) {
    return "on what Kueue admits without --set kueue.fairSharing=true";
  }
  if (policy.slurm == nullptr) {
    const bool is_mirrored = key.starts_with("slurm.account.") && ends_in({"share", "shares", ".grptres"});
    return key.starts_with("slurm.") && !is_mirrored ? "without --set queue.scheduler=slurm" : "";
  }
  if ((key.starts_with("offers.") && key != "offers.interval_s") || key.starts_with("fairness.") ||
      ends_in({".guarantee", ".unit"})) {
    return "under Slurm's scheduler; --set queue.scheduler=drf chooses the other";
  }
  if (key.starts_with("slurm.") && ends_in({".default", ".defaulttime", ".defaultqos", ".defqos"})) {
    return "on a job that was recorded with its partition, QOS and time limit";
  }
  const bool is_limit = (key.starts_with("slurm.qos.") || key.starts_with("slurm.account.")) &&
                        (key.find(".max") != std::string::npos || key.find(".grp") != std::string::npos);
  if ((is_limit || ends_in({".limit"})) && !policy.slurm->enforces_limits) {
    return "while AccountingStorageEnforce lacks limits";
  }
  const bool preempts = policy.slurm->preempt_by != site::Rules::PreemptBy::nothing;
  return ends_in({".preempt", ".preemptmode"}) && !preempts ? "while PreemptType is preempt/none" : "";
}

void note_new_names(const Demand& demand, const Scenario& scenario, const site::Rules& before, const site::Rules& after,
                    Notes& notes) {
  const auto note_new = [&](std::string_view what, const auto& old_table, const auto& table, const auto& is_used) {
    for (const auto& [name, settings] : table) {
      if (!old_table.contains(name) &&
          std::ranges::none_of(demand.jobs, [&, &name = name](const JobRow& job) { return is_used(name, job); })) {
        notes.push_back(private_note("unknown_name", "No job of this history has {} {}; is it spelt right?", what,
                                     quote(name.text())));
      }
    }
  };
  note_new("partition", before.partitions, after.partitions, [&](const Name& name, const JobRow& job) {
    return after.partition_of(job.spec->declared) == name ||
           std::ranges::count(scenario.routes, name, &Route::partition) != 0;
  });
  note_new("QOS", before.all_qos, after.all_qos, [&](const Name& name, const JobRow& job) {
    return after.qos_of(job.spec->declared, job.spec->user) == name ||
           after.partition(after.partition_of(job.spec->declared)).qos == name;
  });
  note_new("account", before.accounts, after.accounts, [&](const Name& name, const JobRow& job) {
    Name above = after.account_of(job.spec->declared.role);
    while (!above.empty() && above != name) {
      above = after.parent_of(above);
    }
    return above == name || !after.account(name).is_slurms;
  });
}

}  // namespace

Notes setting_caveats(const Demand& demand, const Scenario& scenario) {
  if (scenario.overrides.empty() && scenario.site == nullptr) {
    return {};
  }
  const Policy before = last_policy_of(demand.config_changes);
  const Policy after = last_policy_of(config_changes_under(demand.config_changes, scenario));
  Notes notes;
  if (const std::vector<std::string> gone = check_modelled(before.document, after.document); !gone.empty()) {
    notes.push_back(private_note(
        "unmodelled", "The change takes away settings that are not modelled, so their effect is missing: {}{}.",
        fmt::join(gone.begin(), gone.begin() + std::min<std::ptrdiff_t>(std::ssize(gone), 5), ", "),
        gone.size() > 5 ? ", ..." : ""));
  }
  for (const PolicyDocument& patch : scenario.overrides) {
    for (const std::string& setting : patch.settings()) {
      if (const std::string_view why = why_idle(lowercase(setting), after); !why.empty()) {
        notes.push_back(private_note("no_effect", "{} has no effect {}.", quote(setting), why));
      }
    }
  }
  add_notes(notes, kueue_caveats(demand, scenario, before, after));
  add_notes(notes, resource_quota_caveats(demand, after));
  if (after.slurm != nullptr && !scenario.overrides.empty()) {
    const Policy start = scenario.site == nullptr ? before : Policy::from(with_site(before.document, *scenario.site));
    note_new_names(demand, scenario, site::Rules::of(start), *after.slurm, notes);
  }
  return notes;
}

Notes unmodelled_notes(const Demand& demand) {
  const Policy policy = last_policy_of(demand.config_changes);
  if (policy.kueue != nullptr) {
    return kueue_unmodelled(policy.kueue->not_modelled);
  }
  std::set<std::string> names;
  for (const slurm::Unmodelled& each : slurm::unmodelled_settings(policy.document)) {
    names.insert(each.name);
  }
  return names.empty() || policy.slurm == nullptr
             ? Notes()
             : Notes{general_note("unmodelled",
                                  "Settings of the site that bear on scheduling, and are not modelled: {}.",
                                  fmt::join(names, ", "))};
}

}  // namespace fairledger
