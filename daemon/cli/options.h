#pragma once

#include <optional>
#include <string_view>

#include "daemon/cli/arguments.h"
#include "ledger/history/role_scope.h"
#include "ledger/import/input/cluster_files.h"
#include "ledger/import/input/reading.h"
#include "replay/replay.h"

// What the flags that several commands share mean. Each refuses a bad value, and names the flag.
namespace fairledger::cli {

// Nothing if the flag was not given.
std::optional<std::uint64_t> count_in(std::string_view flag, const Arguments::Text& text, std::uint64_t least,
                                      std::uint64_t most = INT64_MAX);
std::optional<Instant> time_in(std::string_view flag, const Arguments::Text& text, const Zone& zone);
// Empty if it is not given.
Name name_in(std::string_view flag, const Arguments::Text& text);
// Above 0, and up to a day.
Duration length_in(std::string_view flag, const Arguments::Text& text, Duration usual);
// "50%", or "0.5". Nothing if it is neither.
std::optional<double> part_in(std::string_view text);
// Refuses one that the ledger does not have.
std::optional<CycleNumber> cycle_in(const Arguments& arguments, const Journal& journal);

Zone zone_of(const Arguments& arguments);
Period period_of(const Arguments& arguments);
Period period_of(const Arguments& arguments, const Zone& zone);
Journal journal_of(const Arguments& arguments);
// For a report whose figures grow with time. A daemon that allocates journals the time first.
Journal journal_up_to_now(const Arguments& arguments);
RoleScope scope_of(const Arguments& arguments, const Journal& journal);
// Under a scope, its whole path. A role or a user that the scope's work does not have is then refused.
RoleId role_of(const Arguments& arguments, const Journal& journal, const RoleScope& scope);
std::vector<PolicyDocument> patches_of(const Arguments& arguments);
NodeList nodes_of(const Arguments& arguments);
inline std::vector<AgentAdded> cluster_of(const Arguments& arguments) { return nodes_of(arguments).agents; }
std::vector<Kind> resources_of(const Arguments& arguments);
// A key of --by, in lower case, and with "role" for "account" and "namespace".
std::string own_key_for(std::string_view word);
// Of --state and of --node.
std::set<Name> states_of(const Arguments& arguments);
std::set<AgentId> node_names_of(const Arguments& arguments);
// Refuses a measurement, which nothing holds or waits for.
std::vector<Kind> held_resources_of(const Arguments& arguments);
ResourceChoice choice_of(const Arguments& arguments, const Opening& opening);
Scenario scenario_of(const Arguments& arguments);
Assumptions assumptions_of(const Arguments& arguments);
ReadOptions read_options_of(const Arguments& arguments);
std::optional<Accounts> accounts_of(const Arguments& arguments);

}  // namespace fairledger::cli
