#pragma once

#include <nlohmann/json_fwd.hpp>

#include "ledger/import/input/site.h"

// The tables of a site within a policy.
namespace fairledger::slurm {

// The part's keys within `slurm`.
nlohmann::json part_in(const PolicyDocument& policy, SitePart part);

// What turns one table of a part into another. The roles follow the accounts.
PolicyDocument patch_between(const nlohmann::json& before, const nlohmann::json& after);

// The part that these accounts make. A file without some column says nothing of it, so there `before` stays.
nlohmann::json accounts_part(const Accounts& accounts, const nlohmann::json& before);

// A user's patch as it applies to this policy: Slurm's keys, names and values in their one spelling, and with what
// follows from it. Refuses an unknown key or a senseless value.
PolicyDocument resolved_patch(const PolicyDocument& policy, const PolicyDocument& patch);

}  // namespace fairledger::slurm
