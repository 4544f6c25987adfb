#include "allocator/offers/policy_checks.h"

#include "allocator/resource_text.h"
#include "allocator/role_path.h"

namespace fairledger::internal {
namespace {

void check_chunks(const OfferPolicy& offers) {
  const Resources least = max(offers.min_chunk, {{Kind::cpus(), least_offered_cpus}});
  for (const auto& [name, amount] : offers.chunk.amount) {
    if (amount < least[name]) {
      refuse("policy key offers.chunk: {}:{} is below the minimum of {} (offers.min_chunk)", name.text(),
             to_text(amount), to_text(least[name]));
    }
  }
  if (!offers.max_chunk.admits(offers.chunk.amount)) {
    refuse("policy key offers.chunk: {} is above offers.max_chunk", to_text(offers.chunk.amount));
  }
  if (!offers.max_chunk.admits(least)) {
    refuse("policy key offers.max_chunk is below the minimum of {} (offers.min_chunk)", to_text(least));
  }
}

void check_role_quota(const RoleId& path, const RolePolicy& role, const Resources& promised_below) {
  if (!role.limit.admits(role.guarantee)) {
    refuse("policy key roles.{}.guarantee: {} is above the role's limit", path.text(), to_text(role.guarantee));
  }
  if (!role.limit.admits(promised_below)) {
    refuse("policy key roles.{}.limit is below the guarantees of its children, which add up to {}", path.text(),
           to_text(promised_below));
  }
  for (const auto& [name, amount] : role.guarantee) {
    if (promised_below[name] > amount) {
      refuse("policy key roles.{}.guarantee: {}:{} is below the guarantees of its children, which add up to {}",
             path.text(), name.text(), to_text(amount), to_text(promised_below[name]));
    }
  }
}

}  // namespace

void check_consistency(const Policy& policy) {
  check_chunks(policy.offers);
  std::map<RoleId, Resources> promised_below;
  // In reverse byte order every role comes before its ancestors.
  for (auto entry = policy.roles.rbegin(); entry != policy.roles.rend(); ++entry) {
    const auto& [path, role] = *entry;
    check_role_quota(path, role, promised_below[path]);
    if (!policy.offers.max_chunk.admits(role.unit)) {
      refuse("policy key roles.{}.unit: {} is above offers.max_chunk", path.text(), to_text(role.unit));
    }
    RoleId above = parent_of(path);
    while (!above.empty() && !policy.roles.contains(above)) {
      above = parent_of(above);
    }
    promised_below[above] += max(role.guarantee, promised_below[path]);
    for (const auto& [name, amount] : promised_below[above]) {
      if (amount > Amount::max()) {
        refuse("policy key roles.{}.guarantee: the guarantees of {} add up to more than 10^15", path.text(),
               name.text());
      }
    }
  }
}

}  // namespace fairledger::internal
