#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "allocator/policy.h"
#include "ledger/history/name_resolver.h"
#include "ledger/records/rates.h"
#include "ledger/text/time_text.h"

// Settings that users write in TOML or on the command line.
namespace fairledger {

// As a patch. Its keys are checked when it is applied.
PolicyDocument read_policy_file(const std::string& path);

// "roles.eng/ui.weight=3" as a patch. A name with a dot is quoted, and the value "null" takes a key out.
PolicyDocument parse_setting(std::string_view setting);

// Refuses an unknown key or a senseless value, as far as each key can be judged alone.
void check_setting(const PolicyDocument& patch);

// The policy after a user's patches. Slurm's keys and names may be in any letter case, and the roles follow its
// accounts.
PolicyDocument with_settings(PolicyDocument policy, const std::vector<PolicyDocument>& patches);

// Refuses a change that sets something which bears on scheduling and is not modelled. Returns those that it takes away.
std::vector<std::string> check_modelled(const PolicyDocument& before, const PolicyDocument& after);

// One patch as with_settings() applies it, after check_modelled().
PolicyDocument modelled_patch(const PolicyDocument& policy, const PolicyDocument& patch);

// The key and the value of such a setting.
std::pair<std::string_view, std::string_view> split_setting(std::string_view setting);

// Its dates are in UTC; or in that zone.
Rates read_rates_file(const std::string& path);
Rates read_rates_in_zone(const std::string& path, const Zone& zone);

// With the resources of its roles' limits and guarantees as the record names them; and with its roles so, if asked.
PolicyDocument with_resolved_resources(const PolicyDocument& patch, const NameResolver& names);
PolicyDocument with_resolved_roles(const PolicyDocument& patch, const NameResolver& names);

}  // namespace fairledger
