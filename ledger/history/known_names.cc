#include "ledger/history/known_names.h"

#include <absl/container/flat_hash_set.h>
#include <fmt/format.h>

#include <nlohmann/json.hpp>
#include <numeric>
#include <span>

#include "allocator/role_path.h"
#include "allocator/text.h"
#include "ledger/history/gpu_type.h"
#include "ledger/history/observed_history.h"

namespace fairledger {
namespace {

void add_role(KnownNames& names, RoleId role) {
  while (!role.empty() && names.roles.insert(role.name()).second) {
    role = parent_of(role);
  }
}

void add_resources(std::set<Name>& names, const Resources& resources) {
  std::ranges::for_each(resources, [&](const Resource& each) { names.emplace(each.kind.plain().text()); });
}

void add_names_of_site(KnownNames& names, const Event& event) {
  const auto add_update = [&](const AgentUpdated& updated) {
    add_resources(names.resources, updated.resources.value_or(Resources()));
    if (const std::optional<Kind> type = updated.labels ? gpu_type_in(*updated.labels) : std::nullopt) {
      names.gpu_labels.emplace(type->text());
    }
  };
  const auto add_policy = [&](const PolicyChanged& changed) {
    const nlohmann::json roles = nlohmann::json::parse(changed.patch.json()).value("roles", nlohmann::json());
    for (const auto& [role, settings] : roles.items()) {
      names.policy_roles.emplace(role);
    }
  };
  std::visit(Overloaded{[&](const AgentAdded& added) { add_resources(names.resources, added.resources); },
                        [&](const JobSubmitted& job) { add_resources(names.resources, job.resources); }, add_update,
                        add_policy, [](const auto&) {}},
             event);
}

void add_names_of_block(const ObservedHistory& history, const JobBlock& block, RowNumber first_row,
                        const RoleScope& scope, KnownNames& names) {
  std::ranges::for_each(block.kinds, [&](const Kind& kind) { names.resources.emplace(kind.plain().text()); });
  std::ranges::for_each(block.shapes, [&](const Resources& shape) { add_resources(names.resources, shape); });
  const JobBlock::Texts& partitions = block.texts_of(&JobDetails::partition);
  const JobBlock::Texts& qos = block.texts_of(&JobDetails::qos);
  const std::vector<Instant> trees = history.account_changes();
  absl::flat_hash_set<std::array<std::int64_t, 5>> seen;
  for (std::size_t row = 0; row < block.size(); ++row) {
    const std::array<std::int64_t, 5> key{block.columns[JobBlock::role][row], block.columns[JobBlock::user][row],
                                          JobBlock::at(partitions.numbers, row), JobBlock::at(qos.numbers, row),
                                          std::ranges::upper_bound(trees, block.submit_of(row)) - trees.begin()};
    if (!history.standing()[first_row + row] || !seen.insert(key).second) {
      continue;
    }
    if (const RoleId role = history.nested(RoleId(block.name(JobBlock::role, row)), block.submit_of(row));
        scope.has(role)) {
      add_role(names, role);
      names.users.insert(block.name(JobBlock::user, row));
      names.qos.emplace(qos.value(key[3]));
      std::ranges::for_each(split(partitions.value(key[2]), ","),
                            [&](std::string_view partition) { names.partitions.emplace(partition); });
    }
  }
}

void add_observed_names(const ObservedHistory& history, const RoleScope& scope, KnownNames& names) {
  history.for_each_block({}, [&](const JobBlock& block, RowNumber first_row) {
    add_names_of_block(history, block, first_row, scope, names);
  });
  for (const ObservedHistory::Import& import : history.imports()) {
    for (const RoleId& role : import.voided_at ? std::span<const RoleId>() : std::span(import.batch.accounts)) {
      add_role(names, role);
      names.accounts.emplace(own_name_of(role.text()));
    }
  }
  std::ranges::for_each(history.stated_config_changes(),
                        [&](const TimedEvent& timed) { add_names_of_site(names, timed.event); });
  names.resources.merge(names.gpu_labels);
}

void add_decided_names(const Journal& journal, const RoleScope& scope, KnownNames& names) {
  const auto add = [&](const RoleId& role, const UserId& user) {
    if (scope.has(role)) {
      add_role(names, role);
      names.users.insert(user.name());
    }
  };
  const auto add_each = [&](const std::vector<RoleId>& roles, const UserId& user) {
    std::ranges::for_each(roles, [&](const RoleId& role) { add(role, user); });
  };
  const auto add_submitted = [&](const JobSubmitted& job) {
    add(job.role, job.user);
    names.partitions.insert(scope.has(job.role) ? job.partition : Name());
    names.qos.insert(scope.has(job.role) ? job.qos : Name());
  };
  journal.scan({.with_offers = false}, [&](LedgerSize /*position*/, const Record& record) {
    if (const auto* const applied = std::get_if<AppliedEvent>(&record.body)) {
      add_names_of_site(names, applied->event);
      const auto add_payers = [&](const Accept& accept) {
        std::ranges::for_each(applied->effects.payers, [&](const UserId& user) { add(accept.answer.role, user); });
      };
      std::visit(Overloaded{[&](const FrameworkAdded& added) { add_each(added.roles, added.own_user()); },
                            [&](const FrameworkUpdated& updated) { add_each(updated.roles, {}); }, add_submitted,
                            add_payers, [](const auto&) {}},
                 applied->event);
    }
    return true;
  });
}

// How many letters must be added, dropped or changed.
std::size_t edits_between(std::string_view a, std::string_view b) {
  std::vector<std::size_t> edits(b.size() + 1);
  std::iota(edits.begin(), edits.end(), 0);
  for (const char letter : a) {
    std::size_t diagonal = edits[0]++;
    for (std::size_t i = 1; i <= b.size(); ++i) {
      diagonal =
          std::exchange(edits[i], std::min({edits[i] + 1, edits[i - 1] + 1, diagonal + (letter == b[i - 1] ? 0 : 1)}));
    }
  }
  return edits.back();
}

}  // namespace

bool KnownNames::has_role(const RoleId& role) const {
  return roles.contains(role.name()) || policy_roles.contains(role.name()) ||
         accounts.contains(spelt_as_in(accounts, role.name()));
}

RoleId KnownNames::role_named(const RoleId& role) const {
  if (roles.contains(role.name())) {
    return role;
  }
  std::vector<Name> found;
  const std::string lower = lowercase(role.text());
  const std::array<std::function<bool(const Name&)>, 3> rules{
      [&](const Name& path) { return own_name_of(path.text()) == role.text(); },
      [&](const Name& path) { return lowercase(path.text()) == lower; },
      [&](const Name& path) { return lowercase(own_name_of(path.text())) == lower; }};
  for (const auto* rule = rules.begin(); rule != rules.end() && found.empty(); ++rule) {
    std::ranges::copy_if(roles, std::back_inserter(found), *rule);
  }
  if (found.size() > 1) {
    std::vector<std::string> quoted;
    std::ranges::transform(found, std::back_inserter(quoted), [](const Name& path) { return quote(path.text()); });
    refuse("several roles are named {}; give one of {}", quote(role), fmt::join(quoted, ", "));
  }
  return found.empty() ? role : RoleId(found.front());
}

Name spelt_as_in(const std::set<Name>& known, const Name& name) {
  const auto is_alike = [lower = lowercase(name.text())](const Name& each) { return lowercase(each.text()) == lower; };
  return known.contains(name) || std::ranges::count_if(known, is_alike) != 1 ? name
                                                                             : *std::ranges::find_if(known, is_alike);
}

RoleScope scope_of(const Journal& journal, const std::vector<RoleId>& roles) {
  std::vector<RoleId> roots = roles;
  if (!roles.empty() && journal.opening().kind == HistoryKind::observed) {
    const ObservedHistory history(journal);
    for (const RoleId& role : roles) {
      const RoleId account = history.spellings() ? RoleId(history.spellings()->of(role.name())) : role;
      std::ranges::copy(history.paths_of(account), std::back_inserter(roots));
    }
  }
  return RoleScope(std::move(roots));
}

KnownNames known_names(const Journal& journal, const RoleScope& scope) {
  KnownNames names;
  if (journal.opening().kind == HistoryKind::observed) {
    add_observed_names(ObservedHistory(journal), scope, names);
  } else {
    add_decided_names(journal, scope, names);
  }
  std::erase_if(names.roles, [&](const Name& role) { return !scope.has(RoleId(role)); });
  names.partitions.erase(Name());
  names.users.erase(Name());
  names.qos.erase(Name());
  return names;
}

void check_known(std::string_view what, const Name& name, const std::set<Name>& known) {
  if (!known.contains(name)) {
    refuse("unknown {} {}: the ledger has no work of it. {}", what, quote(name.text()), nearest_names(name, known));
  }
}

Note unknown_name_note(std::string_view what, const Name& name, const std::set<Name>& known) {
  return general_note("unknown_name", "The ledger has never seen a {} {}.{}{}", what, quote(name.text()),
                      known.empty() ? "" : " ", nearest_names(name, known));
}

std::string nearest_names(const Name& unknown, const std::set<Name>& known) {
  constexpr std::size_t most_named = 3;
  const std::string wanted = lowercase(unknown.text());
  std::multimap<std::size_t, std::string_view> by_edits;
  for (const Name& name : known) {
    const std::string text = lowercase(name.text());
    by_edits.emplace(std::min(edits_between(wanted, text), edits_between(own_name_of(wanted), own_name_of(text))),
                     name.text());
  }
  std::vector<std::string> nearest;
  for (auto next = by_edits.begin(); next != by_edits.end() && nearest.size() < most_named; ++next) {
    nearest.push_back(quote(next->second));
  }
  return nearest.empty() ? "" : fmt::format("The nearest names: {}.", fmt::join(nearest, ", "));
}

}  // namespace fairledger
