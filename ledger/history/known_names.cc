#include "ledger/history/known_names.h"

#include <fmt/format.h>

#include <numeric>
#include <span>

#include "allocator/role_path.h"
#include "allocator/text.h"
#include "ledger/history/observed_history.h"

namespace fairledger {
namespace {

void add_role(KnownNames& names, RoleId role) {
  while (!role.empty() && names.roles.insert(role.name()).second) {
    role = parent_of(role);
  }
}

void add_observed_names(const ObservedHistory& history, const RoleScope& scope, KnownNames& names) {
  history.for_each_row({}, [&](RowNumber /*row*/, const ObservedJob& job) {
    if (!scope.has(job.role)) {
      return;
    }
    add_role(names, job.role);
    names.users.insert(job.user.name());
    names.qos.insert(job.details.qos);
    for (const std::string_view partition : split(job.details.partition.text(), ",")) {
      names.partitions.emplace(partition);
    }
  });
  for (const ObservedHistory::Import& import : history.imports()) {
    for (const RoleId& role : import.voided_at ? std::span<const RoleId>() : std::span(import.batch.accounts)) {
      add_role(names, role);
    }
  }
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

RoleId KnownNames::role_named(const RoleId& role) const {
  if (roles.contains(role.name())) {
    return role;
  }
  std::vector<std::string> quoted;
  RoleId found = role;
  for (const Name& path : roles) {
    if (own_name_of(path.text()) == role.text()) {
      found = RoleId(path);
      quoted.push_back(quote(path.text()));
    }
  }
  if (quoted.size() > 1) {
    refuse("several roles are named {}; give one of {}", quote(role), fmt::join(quoted, ", "));
  }
  return found;
}

RoleId known_role(const Journal& journal, const RoleId& role) {
  const KnownNames known = known_names(journal);
  RoleId path = known.role_named(role);
  check_known("role", path.name(), known.roles);
  return path;
}

RoleScope scope_of(const Journal& journal, const std::vector<RoleId>& roles) {
  std::vector<RoleId> roots = roles;
  if (!roles.empty() && journal.opening().kind == HistoryKind::observed) {
    const ObservedHistory history(journal);
    for (const RoleId& role : roles) {
      std::ranges::copy(history.paths_of(role), std::back_inserter(roots));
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
