// The policy as JSON: patching it, and reading it into a Policy.
#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <nlohmann/json.hpp>

#include "allocator/offers/policy_checks.h"
#include "allocator/policy.h"
#include "allocator/policy_setting.h"
#include "allocator/resource_text.h"
#include "allocator/role_path.h"
#include "allocator/site/kueue/rules.h"
#include "allocator/site/rules/rules.h"
#include "allocator/text.h"

namespace fairledger {
namespace {

using namespace policy_setting;  // NOLINT(google-build-using-namespace)

constexpr int max_nesting = 16;

Json difference(const Json& from, const Json& to) {
  Json patch = Json::object();
  for (const auto& [key, value] : from.items()) {
    if (!to.contains(key)) {
      patch[key] = nullptr;
    }
  }
  for (const auto& [key, value] : to.items()) {
    if (!from.contains(key)) {
      patch[key] = value;
    } else if (from[key] != value) {
      patch[key] = value.is_object() && from[key].is_object() ? difference(from[key], value) : value;
    }
  }
  return patch;
}

void list_settings(const Json& table, const std::string& path, std::vector<std::string>& settings) {
  for (const auto& [key, value] : table.items()) {
    if (value.is_object()) {
      list_settings(value, dotted(path, key), settings);
      continue;
    }
    std::vector<std::string> parts;
    for (const Json& part : value.is_array() ? value : Json::array({value})) {
      parts.push_back(scalar_text(part));
    }
    settings.push_back(fmt::format("{}={}", dotted(path, key), fmt::join(parts, ",")));
  }
}

Weight to_weight(const Json& value) {
  const std::optional<Int128> count = parse_decimal(scalar_text(value), Weight::decimals);
  if (!count || *count <= 0 || *count > Weight::max_millionths) {
    refuse("a weight is a number from 0.000001 to 10^12, not {}", quote(scalar_text(value)));
  }
  return {static_cast<std::int64_t>(*count)};
}

std::int64_t to_count(const Json& value) {
  if (!value.is_number_integer() || value.get<std::int64_t>() < 1) {
    refuse("expected a whole number of at least 1, not {}", quote(scalar_text(value)));
  }
  return value.get<std::int64_t>();
}

std::uint64_t to_seed(const Json& value) {
  if (!value.is_number_unsigned()) {
    refuse("expected a whole number of at least 0, not {}", quote(scalar_text(value)));
  }
  return value.get<std::uint64_t>();
}

Duration to_duration(const Json& value) {
  const Duration duration = parse_seconds(scalar_text(value));
  if (duration < Duration::zero()) {
    refuse("{} seconds is negative", scalar_text(value));
  }
  return duration;
}

Duration to_period(const Json& value) {
  const Duration duration = to_duration(value);
  if (duration < std::chrono::milliseconds(1)) {
    refuse("expected at least 0.001 seconds, not {}", scalar_text(value));
  }
  return duration;
}

Ceiling to_ceiling(const Json& value) { return parse_ceiling(to_string(value)); }

Resources to_amounts(const Json& value) {
  Resources amounts;
  for (const auto& [name, amount] : to_ceiling(value)) {
    amounts.add(name, amount);
  }
  return amounts;
}

Resources to_positive_amounts(const Json& value) {
  const Ceiling given = to_ceiling(value);
  if (given.empty() || std::ranges::any_of(given, &Amount::is_zero, &Resource::amount)) {
    refuse("every amount must be above zero in {}", quote(scalar_text(value)));
  }
  return to_amounts(value);
}

Ceiling to_positive_ceiling(const Json& value) {
  to_positive_amounts(value);
  return to_ceiling(value);
}

Chunk to_chunk(const Json& value) {
  const std::string text = lowercase(trim(scalar_text(value)));
  const std::map<std::string_view, Chunk::Mode> named{{"agent", Chunk::Mode::agent},
                                                      {"per-framework", Chunk::Mode::per_framework},
                                                      {"fair-share", Chunk::Mode::fair_share},
                                                      {"task", Chunk::Mode::task}};
  if (named.contains(text)) {
    return {.mode = named.at(text)};
  }
  if (text.ends_with('%')) {
    constexpr std::int64_t whole = 100'000'000;
    const std::optional<Int128> part = parse_decimal(trim(std::string_view(text).substr(0, text.size() - 1)), 6);
    if (!part || *part <= 0 || *part > whole) {
      refuse("a percentage must be above 0% and at most 100%, not {}", quote(text));
    }
    return {.mode = Chunk::Mode::percent, .part = {static_cast<std::int64_t>(*part), whole}};
  }
  if (text.find(':') == std::string::npos) {
    refuse(R"({} is not agent, task, per-framework, fair-share, a percentage, or an amount such as "cpus:1")",
           quote(text));
  }
  return {.mode = Chunk::Mode::fixed, .amount = to_positive_amounts(value)};
}

std::vector<Kind> to_names(const Json& value) {
  std::vector<Kind> names;
  for (const std::string& name : to_list(value)) {
    names.push_back(parse_kind(name).plain());
  }
  return names;
}

bool to_shuffle(const Json& value) {
  const std::string order = lowercase(to_string(value));
  if (order != "id" && order != "shuffle") {
    refuse("expected id or shuffle, not {}", quote(order));
  }
  return order == "shuffle";
}

std::vector<Level> to_levels(const Json& value) {
  const std::map<std::string, Level> known{
      {"role", Level::role}, {"user", Level::user}, {"framework", Level::framework}};
  std::vector<Level> levels;
  for (const std::string& name : to_list(value)) {
    const auto level = known.find(lowercase(name));
    if (level == known.end()) {
      refuse("{} is not role, user or framework", quote(name));
    }
    if (std::ranges::count(levels, level->second) != 0) {
      refuse("{} is given twice", quote(name));
    }
    levels.push_back(level->second);
  }
  if (levels.empty()) {
    refuse("name at least one of role, user and framework");
  }
  return levels;
}

void read_offers(const Setting& table, OfferPolicy& offers) {
  table.read({{"chunk", into(offers.chunk, to_chunk)},
              {"min_chunk", into(offers.min_chunk, to_amounts)},
              {"max_chunk", into(offers.max_chunk, to_positive_ceiling)},
              {"whole_units", into(offers.whole_units, to_names)},
              {"grow_after_decline", into(offers.grow_after_decline, to_flag)},
              {"interval_s", into(offers.interval, to_period)},
              {"reserve_after_s", into(offers.reserve_after, to_duration)},
              {"max_per_cycle", into(offers.max_per_cycle, to_count)},
              {"timeout_s", into(offers.timeout, to_period)},
              {"agent_order", into(offers.shuffle, to_shuffle)},
              {"seed", into(offers.seed, to_seed)}});
}

void read_users(const Setting& table, std::map<UserId, Weight>& users) {
  table.for_each([&](const std::string& name, const Setting& user) {
    user.as([&](const Json&) { check_name("user", name); });
    user.read({{"weight", [&](const Setting& weight) { users[UserId(name)] = weight.as(to_weight); }}});
  });
}

void read_roles(const Setting& table, std::map<RoleId, RolePolicy>& roles) {
  table.for_each([&](const std::string& path, const Setting& setting) {
    setting.as([&](const Json&) { check_role(path); });
    RolePolicy& role = roles[RoleId(path)];
    setting.read({{"weight", into(role.weight, to_weight)},
                  {"guarantee", into(role.guarantee, to_amounts)},
                  {"limit", into(role.limit, to_ceiling)},
                  {"unit", into(role.unit, to_positive_amounts)},
                  {"flatten", into(role.flatten, to_flag)},
                  {"users", [&](const Setting& users) { read_users(users, role.users); }}});
  });
}

enum class Scheduler : std::uint8_t { drf, slurm, kubernetes, kueue };

Scheduler to_scheduler(const Json& value) {
  constexpr std::array<std::string_view, 4> names{"drf", "slurm", "kubernetes", "kueue"};
  const std::string name = lowercase(to_string(value));
  const auto* const found = std::ranges::find(names, name);
  if (found == names.end()) {
    refuse("expected drf, slurm, kubernetes or kueue, not {}", quote(name));
  }
  return static_cast<Scheduler>(found - names.begin());
}

// All but what lies under `slurm`, whose keys can be judged only together.
Policy read_policy(const PolicyDocument& document, Scheduler& scheduler) {
  Policy policy;
  policy.document = document;
  const Json value = Json::parse(document.json());
  Setting{value, ""}.read(
      {{"offers", [&](const Setting& table) { read_offers(table, policy.offers); }},
       {"fairness",
        [&](const Setting& table) {
          table.read({{"levels", into(policy.levels, to_levels)}});
        }},
       {"roles", [&](const Setting& table) { read_roles(table, policy.roles); }},
       {"queue",
        [&](const Setting& table) {
          table.read({{"scheduler", into(scheduler, to_scheduler)},
                      {"priority_in_role", into(policy.has_priority_in_role, to_flag)},
                      {"hold_nodes", into(policy.holds_nodes, to_flag)}});
        }},
       {"kubernetes",
        [&](const Setting& table) {
          std::string rule;  // which only the readers of pods use
          table.read({{"cluster", into(policy.kubernetes_cluster, to_string)},
                      {"role_from", into(rule, to_string)},
                      {"user_from", into(rule, to_string)}});
        }},
       {"kueue",
        [&](const Setting& table) { policy.kueue = std::make_shared<const kueue::Rules>(kueue::Rules::from(table)); }},
       {"slurm", [](const Setting& table) { table.for_each([](const auto&... /*entry*/) {}); }},
       {"users", [&](const Setting& table) { read_users(table, policy.users); }}});
  return policy;
}

}  // namespace

PolicyDocument PolicyDocument::parse(std::string_view json) {
  const auto bound_depth = [](int depth, Json::parse_event_t, const Json&) {
    if (depth > max_nesting) {
      refuse("the policy is nested more than {} deep", max_nesting);
    }
    return true;
  };
  const Json value = Json::parse(json, bound_depth, /*allow_exceptions=*/false);
  if (!value.is_object()) {
    refuse("a policy or a patch is a JSON object, not {}", quote(json));
  }
  return PolicyDocument(value.dump());
}

PolicyDocument PolicyDocument::patched(const PolicyDocument& patch) const { return patched_in_turn({patch}); }

PolicyDocument PolicyDocument::patched_in_turn(const std::vector<PolicyDocument>& patches) const {
  Json value = Json::parse(json_);
  for (const PolicyDocument& patch : patches) {
    value.merge_patch(Json::parse(patch.json_));
  }
  return PolicyDocument(value.dump());
}

PolicyDocument PolicyDocument::patch_to(const PolicyDocument& target) const {
  return PolicyDocument(difference(Json::parse(json_), Json::parse(target.json_)).dump());
}

std::vector<std::string> PolicyDocument::settings() const {
  std::vector<std::string> settings;
  list_settings(Json::parse(json_), "", settings);
  return settings;
}

Policy Policy::from(const PolicyDocument& document, std::uint32_t rules) {
  Scheduler scheduler = Scheduler::drf;
  Policy policy = read_policy(document, scheduler);
  internal::check_consistency(policy);
  policy.rules = rules;
  policy.goes_by_priority = scheduler == Scheduler::kubernetes;
  if (scheduler == Scheduler::slurm) {
    policy.slurm = std::make_shared<const site::Rules>(site::Rules::of(policy));
  }
  if (scheduler != Scheduler::kueue) {
    policy.kueue = nullptr;
  } else if (policy.kueue == nullptr) {
    policy.kueue = std::make_shared<const kueue::Rules>();
  }
  if (scheduler != Scheduler::drf) {
    policy.offers.chunk = {.mode = Chunk::Mode::task};
  }
  return policy;
}

void Policy::check_keys(const PolicyDocument& patch) {
  Scheduler scheduler = Scheduler::drf;
  read_policy(PolicyDocument().patched(patch), scheduler);
}

}  // namespace fairledger
