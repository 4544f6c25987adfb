#include "allocator/books/quota.h"

#include "allocator/role_path.h"

namespace fairledger::internal {

Quota::Quota(const Policy& policy) {
  for (const auto& [path, role] : policy.roles) {  // ancestors come first
    if (!role.guarantee.empty() || !role.limit.empty()) {
      QuotaAccount* const parent = account_of(path);
      QuotaAccount& account = accounts_[path];
      account = {.parent = parent, .guarantee = role.guarantee, .limit = role.limit};
      change(&account, {}, {});
    }
  }
}

QuotaAccount* Quota::account_of(const RoleId& role) {
  for (RoleId path = role; in_force() && !path.empty(); path = parent_of(path)) {
    if (const auto found = accounts_.find(path); found != accounts_.end()) {
      return &found->second;
    }
  }
  return nullptr;
}

void Quota::change(QuotaAccount* account, const Resources& more, const Resources& less) {
  for (; account != nullptr; account = account->parent) {
    account->consumed += more;
    account->consumed -= less;
    Resources needed = max(account->guarantee - account->consumed, account->needed_below);
    if (needed != account->needed) {
      Resources& sum = account->parent == nullptr ? needed_ : account->parent->needed_below;
      sum += needed;
      sum -= account->needed;
      account->needed = std::move(needed);
    }
  }
}

void Quota::consume(QuotaAccount* account, const Resources& held) {
  if (account != nullptr) {
    change(account, held.plain_part(), {});
  }
}

void Quota::restore(QuotaAccount* account, const Resources& held) {
  if (account != nullptr) {
    change(account, {}, held.plain_part());
  }
}

void Quota::add_reservations(const Resources& total) {
  for (const auto& [kind, amount] : total) {
    if (!kind.is_plain() && !kind.is_revocable()) {
      change(account_of(RoleId(kind.reservation())), {{kind.plain(), amount}}, {});
    }
  }
}

void Quota::remove_reservations(const Resources& total) {
  for (const auto& [kind, amount] : total) {
    if (!kind.is_plain() && !kind.is_revocable()) {
      change(account_of(RoleId(kind.reservation())), {}, {{kind.plain(), amount}});
    }
  }
}

Resources Quota::claim(const QuotaAccount* account) {
  Resources claim;
  for (; account != nullptr; account = account->parent) {
    if (!account->needed.empty()) {
      claim += account->needed - account->needed_below;
    }
  }
  return claim;
}

bool Quota::guarantees(const QuotaAccount* account, const Kind& name) {
  return account != nullptr && (!account->guarantee[name].is_zero() || guarantees(account->parent, name));
}

Ceiling Quota::room_under_limits(const QuotaAccount* account) {
  Ceiling room;
  Resources claim_below;
  for (; account != nullptr; account = account->parent) {
    for (const auto& [name, limit] : account->limit) {
      const Amount left = limit - account->consumed[name];
      room.lower_to(name, std::min(left, claim_below[name] + (left - account->needed_below[name])));
    }
    if (account->parent != nullptr) {
      claim_below += account->needed - account->needed_below;
    }
  }
  return room;
}

Ceiling Quota::room_beside_headroom(const Resources& pool, const Resources& needed, const Resources& claim) {
  Ceiling room;
  for (const auto& [name, amount] : needed) {
    room.lower_to(name, claim[name] + (pool[name] - amount));
  }
  return room;
}

Ceiling Quota::allowance(const QuotaAccount* account, const Resources& pool) const {
  Ceiling room = room_under_limits(account);
  for (const auto& [name, amount] : room_beside_headroom(pool, needed_, claim(account))) {
    room.lower_to(name, amount);
  }
  return room;
}

}  // namespace fairledger::internal
