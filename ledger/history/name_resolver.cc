#include "ledger/history/name_resolver.h"

#include "allocator/resource_text.h"
#include "allocator/site/spelling/values.h"
#include "allocator/text.h"

namespace fairledger {
namespace {

// These mean the same in every record, also in one that has none of them.
constexpr std::array<std::string_view, 7> our_resources{"cpus", "mem", "disk", "gpus", "billing", "nodes", "energy"};

// What Kubernetes, Slurm or people call one of ours.
Kind by_our_name(const Kind& name) {
  constexpr std::array<std::pair<std::string_view, std::string_view>, 5> others{{{"nvidia.com/gpu", "gpus"},
                                                                                 {"amd.com/gpu", "gpus"},
                                                                                 {"gpu", "gpus"},
                                                                                 {"memory", "mem"},
                                                                                 {"ephemeral-storage", "disk"}}};
  const std::string lower = lowercase(name.text());
  const auto* const found = std::ranges::find(others, lower, [](const auto& each) { return each.first; });
  if (found != others.end()) {
    return Kind(found->second);
  }
  return lower.starts_with("gpu/") ? Kind(fmt::format("gpus/{}", gpu_type_of(name))) : parse_resource_name(name.text());
}

}  // namespace

Kind parse_resource_name(std::string_view text) {
  const std::string lower = lowercase(trim(text));
  if (lower == "cpu" || lower == "node" || lower.starts_with("gres/")) {
    return slurm::kind_of_tres(trim(text));
  }
  return parse_kind(std::ranges::count(our_resources, lower) != 0 ? lower : trim(text)).plain();
}

const KnownNames& NameResolver::known() const {
  if (!known_) {
    known_ = known_names(*journal_);
  }
  return *known_;
}

std::set<Name> NameResolver::all_roles() const {
  std::set<Name> roles = known().roles;
  roles.insert(known().policy_roles.begin(), known().policy_roles.end());
  roles.insert(accepted_roles_.begin(), accepted_roles_.end());
  return roles;
}

std::set<Name> NameResolver::all_resources() const {
  std::set<Name> names = known().resources;
  names.insert(known().gpu_labels.begin(), known().gpu_labels.end());
  std::ranges::for_each(our_resources, [&](std::string_view name) { names.emplace(name); });
  return names;
}

void NameResolver::check_unknown(std::string_view what, const Name& name, const std::set<Name>& names) const {
  if (unknown_ == Unknown::refused) {
    refuse("unknown {} {}: it matches nothing in the record. {} --force takes one that is yet to come", what,
           quote(name.text()), nearest_names(name, names));
  }
}

std::optional<RoleId> NameResolver::find_path(const RoleId& role) const {
  // A role with work goes before one that is only spoken of.
  for (const KnownNames& names : {KnownNames{known().roles}, KnownNames{all_roles()}}) {
    if (RoleId path = names.role_named(role); names.roles.contains(path.name())) {
      return path;
    }
  }
  return std::nullopt;
}

std::optional<RoleId> NameResolver::find_role(const RoleId& role) const {
  const Name account = spelt_as_in(known().accounts, role.name());
  return !known().roles.contains(role.name()) && known().accounts.contains(account) ? RoleId(account) : find_path(role);
}

RoleId NameResolver::path(const RoleId& role) const {
  const std::optional<RoleId> found = role.empty() ? role : find_path(role);
  if (!found) {
    check_unknown("role", role.name(), all_roles());
  }
  return found.value_or(role);
}

RoleId NameResolver::role(const RoleId& role) const {
  const std::optional<RoleId> found = role.empty() ? role : find_role(role);
  return found ? *found : path(role);
}

std::optional<Kind> NameResolver::find_resource(const Kind& name) const {
  if (std::ranges::count(our_resources, name.text()) != 0) {
    return name;
  }
  const std::set<Name> names = all_resources();
  for (const Kind& spelling : {name, by_our_name(name)}) {
    if (const Name found = spelt_as_in(names, Name(spelling.text())); names.contains(found)) {
      return Kind(found.text());
    }
  }
  return std::nullopt;
}

Kind NameResolver::resource(const Kind& name) const {
  const std::optional<Kind> found = find_resource(name);
  if (!found) {
    check_unknown("resource", Name(name.text()), all_resources());
  }
  return found.value_or(by_our_name(name));
}

Kind NameResolver::limited(const Kind& name) const {
  Kind found = name.is_plain() ? resource(name) : name;
  if (is_gpu_type(found) && known().gpu_labels.contains(Name(found.text())) &&
      !known().resources.contains(Name(found.text()))) {
    refuse("{} is only a label of this ledger's nodes, which offer plain gpus, so no limit on it can bind",
           quote(found.text()));
  }
  return found;
}

Rates NameResolver::rates(Rates rates, const Rates& earlier, Instant record_end, Notes& unknown) const {
  const auto resolve_prices = [&](std::map<Kind, Money>& prices, bool has_begun) {
    for (const auto& [name, price] : std::exchange(prices, {})) {
      const std::optional<Kind> found = find_resource(name);
      if (!found && has_begun && !earlier.names(by_our_name(name))) {
        add_note(unknown, unknown_name_note("resource", Name(name.text()), all_resources()));
      }
      if (!prices.emplace(found.value_or(by_our_name(name)), price).second) {
        refuse("{} has a price already, under another name", quote(name.text()));
      }
    }
  };
  resolve_prices(rates.prices, /*has_begun=*/true);
  for (RateEntry& entry : rates.entries) {
    const bool has_begun = entry.period.from < record_end;
    resolve_prices(entry.prices, has_begun);
    const std::optional<RoleId> found = entry.role.empty() ? entry.role : find_role(entry.role);
    if (!found && has_begun && std::ranges::count(earlier.entries, entry.role, &RateEntry::role) == 0) {
      add_note(unknown, unknown_name_note("role", entry.role.name(), all_roles()));
    }
    entry.role = found.value_or(entry.role);
    entry.user = user(entry.user);
    entry.partition = partition(entry.partition);
    entry.qos = qos(entry.qos);
  }
  return rates;
}

}  // namespace fairledger
