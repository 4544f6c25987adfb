#include "daemon/cli/options.h"

#include <algorithm>
#include <charconv>

#include "allocator/resource_text.h"
#include "allocator/role_path.h"
#include "allocator/site/spelling/values.h"
#include "allocator/text.h"
#include "daemon/rpc/client.h"
#include "daemon/service/presence.h"
#include "ledger/history/known_names.h"
#include "ledger/history/provenance.h"
#include "ledger/import/folder.h"
#include "ledger/import/settings/settings.h"

namespace fairledger::cli {
namespace {

// Each flag may hold several pairs, with commas between them.
std::map<std::string, std::string> pairs_in(std::string_view flag, const Arguments::Texts& texts) {
  std::map<std::string, std::string> pairs;
  for (const std::string& text : texts) {
    const bool has_several = std::ranges::count(text, '=') > 1;
    for (const std::string_view pair : has_several ? split(text, ",") : std::vector<std::string_view>{text}) {
      const std::size_t equals = pair.find('=');
      if (equals == std::string_view::npos ||
          !pairs.emplace(trim(pair.substr(0, equals)), trim(pair.substr(equals + 1))).second) {
        refuse("{}: {} is not NAME=VALUE, or its name is given twice", flag, quote(pair));
      }
    }
  }
  return pairs;
}

}  // namespace

std::optional<std::uint64_t> count_in(std::string_view flag, const Arguments::Text& text, std::uint64_t least,
                                      std::uint64_t most) {
  if (!text) {
    return std::nullopt;
  }
  std::uint64_t count = 0;
  const auto [end, error] = std::from_chars(text->data(), text->data() + text->size(), count);
  if (error != std::errc() || end != text->data() + text->size() || count < least || count > most) {
    refuse("{}: expected a whole number {}, not {}", flag,
           most == INT64_MAX ? fmt::format("of at least {}", least) : fmt::format("from {} to {}", least, most),
           quote(*text));
  }
  return count;
}

Name name_in(std::string_view flag, const Arguments::Text& text) {
  if (text) {
    check_name(flag, *text);
  }
  return Name(text.value_or(""));
}

std::optional<Instant> time_in(std::string_view flag, const Arguments::Text& text, const Zone& zone) {
  return text ? std::optional(within(flag, [&] { return TimeParser(zone).parse(*text); })) : std::nullopt;
}

Duration length_in(std::string_view flag, const Arguments::Text& text, Duration usual) {
  const Duration length = text ? within(flag, [&] { return parse_duration(*text); }) : usual;
  if (length <= Duration::zero() || length > std::chrono::days(1)) {
    refuse("{}: expected a time above 0 and up to a day", flag);
  }
  return length;
}

std::optional<double> part_in(std::string_view text) {
  const bool is_percent = text.ends_with('%');
  const std::optional<Int128> millionths =
      parse_decimal(trim(text.substr(0, text.size() - (is_percent ? 1 : 0))), is_percent ? 4 : 6);
  return millionths && *millionths >= 0 ? std::optional(static_cast<double>(*millionths) / 1e6) : std::nullopt;
}

std::string own_key_for(std::string_view word) {
  std::string key = lowercase(trim(word));
  return key == "account" || key == "namespace" ? "role" : key;
}

std::set<Name> states_of(const Arguments& arguments) {
  std::set<Name> states;
  const std::string list = arguments.state.value_or("");
  std::ranges::for_each(split(list, ", "), [&](std::string_view state) { states.emplace(uppercase(state)); });
  if (arguments.state && states.empty()) {
    refuse("--state: name one, such as NODE_FAIL");
  }
  return states;
}

std::set<AgentId> node_names_of(const Arguments& arguments) {
  std::set<AgentId> nodes;
  if (arguments.node) {
    std::ranges::for_each(within("--node", [&] { return slurm::expand_hosts(*arguments.node); }),
                          [&](const std::string& name) { nodes.emplace(name); });
  }
  return nodes;
}

std::vector<Kind> resources_of(const Arguments& arguments) {
  std::vector<Kind> names;
  const std::string list = arguments.resources.value_or("");
  for (const std::string_view word : split(list, ",")) {
    const Kind name = within("--resources", [&] { return parse_resource_name(word); });
    if (std::ranges::count(names, name) == 0) {
      names.push_back(name);
    }
  }
  if (arguments.resources && names.empty()) {
    refuse("--resources: name some, as in cpus,billing,gpus/a100");
  }
  return names;
}

std::vector<Kind> held_resources_of(const Arguments& arguments) {
  std::vector<Kind> names = resources_of(arguments);
  if (const auto found = std::ranges::find_if(names, is_measurement); found != names.end()) {
    refuse("--resources: {} is measured, and not held, so only `usage` reports it", found->text());
  }
  return names;
}

ResourceChoice choice_of(const Arguments& arguments, const Opening& opening) {
  return resource_choice(opening, resources_of(arguments));
}

std::optional<CycleNumber> cycle_in(const Arguments& arguments, const Journal& journal) {
  const std::optional<std::uint64_t> cycle = count_in("--cycle", arguments.cycle, 1);
  if (cycle && *cycle > number(journal.cycles())) {
    refuse("there is no cycle {}: {}", *cycle,
           journal.opening().kind == HistoryKind::observed
               ? "imported history has no cycles"
               : fmt::format("the ledger has {}", number(journal.cycles())));
  }
  return cycle ? std::optional(CycleNumber(*cycle)) : std::nullopt;
}

Zone zone_of(const Arguments& arguments) {
  return arguments.zone ? within("--tz", [&] { return Zone(*arguments.zone); }) : Zone();
}

Period period_of(const Arguments& arguments) { return period_of(arguments, zone_of(arguments)); }

Period period_of(const Arguments& arguments, const Zone& zone) {
  const Period period{time_in("--from", arguments.from, zone).value_or(Period().from),
                      time_in("--to", arguments.to, zone).value_or(never)};
  if (period.empty()) {
    refuse("the period is empty: --to must be after --from");
  }
  return period;
}

Journal journal_of(const Arguments& arguments) {
  return Journal::read(arguments.ledger, count_in("--as-of", arguments.as_of, 1));
}

Journal journal_up_to_now(const Arguments& arguments) {
  if (const auto socket = arguments.as_of ? std::nullopt : service::Presence::socket_of_daemon(arguments.ledger)) {
    rpc::ask_for_tick(*socket);
  }
  return journal_of(arguments);
}

RoleScope scope_of(const Arguments& arguments, const Journal& journal) {
  std::vector<RoleId> roles;
  for (const std::string& role : arguments.within) {
    within("--within", [&] { check_role(role); });
    roles.emplace_back(role);
  }
  return scope_of(journal, roles);
}

RoleId role_of(const Arguments& arguments, const Journal& journal, const RoleScope& scope) {
  RoleId role(name_in("--role", arguments.role));
  if (scope.is_whole() || (!arguments.role && !arguments.user)) {
    return role;
  }
  const KnownNames known = known_names(journal, scope);
  role = role.empty() ? role : known.role_named(role);
  const bool is_own =
      known.roles.contains(role.name()) || std::ranges::count(scope.roots(), role) != 0;  // which may be idle
  if ((arguments.role && !is_own) || (arguments.user && !known.users.contains(Name(*arguments.user)))) {
    refuse_outside_scope("they have no such role or user");
  }
  return role;
}

std::vector<PolicyDocument> patches_of(const Arguments& arguments) {
  std::vector<PolicyDocument> patches;
  if (arguments.policy) {
    patches.push_back(read_policy_file(*arguments.policy));
    within(*arguments.policy, [&] { check_setting(patches.back()); });
  }
  for (const std::string& setting : arguments.settings) {
    within("--set", [&] { check_setting(patches.emplace_back(parse_setting(setting))); });
  }
  return patches;
}

NodeList nodes_of(const Arguments& arguments) {
  if (arguments.agent_count.has_value() != arguments.agent_resources.has_value() ||
      (arguments.nodes && arguments.agent_count)) {
    refuse("give the cluster either with --nodes, or with both --agent-count and --agent-resources");
  }
  if (arguments.nodes) {
    return read_node_list(*arguments.nodes);
  }
  const std::optional<std::uint64_t> count = count_in("--agent-count", arguments.agent_count, 1, max_agents);
  if (!count) {
    return {};
  }
  const Resources each =
      within("--agent-resources", [&] { return parse_resources(arguments.agent_resources.value_or("")); });
  if (each.empty()) {
    refuse("--agent-resources: an agent needs some resource, as in cpus:48");
  }
  return {uniform_agents(static_cast<std::int64_t>(*count), each)};
}

Scenario scenario_of(const Arguments& arguments) {
  NodeList nodes = nodes_of(arguments);
  Scenario scenario{.overrides = patches_of(arguments),
                    .cluster = std::move(nodes.agents),
                    .split_gangs = arguments.split_gangs,
                    .partitions = std::move(nodes.partitions)};
  if (arguments.site) {
    scenario.site = within("--site", [&] { return std::make_shared<const Site>(read_site(*arguments.site)); });
    scenario.site_name = *arguments.site;
    if (!scenario.cluster.empty() && !scenario.site->nodes.empty()) {
      refuse("--site has nodes, so it does not go with --nodes or --agent-count");
    }
  }
  for (const std::string& text : arguments.added_nodes) {
    const std::size_t colon = text.find(':');
    if (colon == std::string::npos) {
      refuse("--add-nodes: expected COUNT:NODE, as in 2:c01, not {}", quote(text));
    }
    const std::uint64_t count = count_in("--add-nodes", text.substr(0, colon), 1, max_agents).value();
    scenario.added_nodes.push_back(
        {static_cast<std::int64_t>(count), AgentId(trim(std::string_view(text).substr(colon + 1)))});
  }
  for (const std::string& list : arguments.removed_nodes) {
    for (const std::string& name : within("--remove-nodes", [&] { return slurm::expand_hosts(list); })) {
      scenario.removed_nodes.emplace(name);
    }
  }
  for (const std::string& text : arguments.routes) {
    scenario.routes.push_back(within("--route", [&] { return Route::parse(text); }));
  }
  for (const std::string& text : arguments.growths) {
    scenario.growths.push_back(within("--demand", [&] { return Growth::parse(text); }));
  }
  return scenario;
}

Assumptions assumptions_of(const Arguments& arguments) {
  Assumptions assumptions;
  for (const std::string& text : arguments.assumptions) {
    const auto [framework, assumption] = within("--assume", [&] { return parse_assumption(text); });
    assumptions[framework] = assumption;
  }
  return assumptions;
}

ReadOptions read_options_of(const Arguments& arguments) {
  ReadOptions options{.zone = arguments.zone ? std::optional(zone_of(arguments)) : std::nullopt,
                      .skip_bad_rows = arguments.skip_bad_rows,
                      .partition = arguments.partition.value_or(""),
                      .columns = pairs_in("--column", arguments.columns),
                      .scales = pairs_in("--scale", arguments.scales),
                      .user_from = arguments.user_from.value_or("user"),
                      .cluster = arguments.cluster.value_or(""),
                      .role_from = arguments.role_from};
  if (arguments.input_format) {
    options.format = within("--input-format", [&] { return parse_input_format(*arguments.input_format); });
  }
  if (arguments.header) {
    const std::vector<std::string_view> names = split(*arguments.header, ",|");
    options.header.assign(names.begin(), names.end());
  }
  return options;
}

std::optional<Accounts> accounts_of(const Arguments& arguments) {
  return arguments.accounts ? std::optional(read_accounts(*arguments.accounts)) : std::nullopt;
}

}  // namespace fairledger::cli
