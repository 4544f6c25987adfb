#include <algorithm>
#include <numeric>

#include "allocator/role_path.h"
#include "allocator/text.h"
#include "tests/support/twin.h"

namespace fairledger::test {
namespace {

template <class Path>
bool is_under(const Path& path, const Path& node) {
  return path.size() >= node.size() && std::equal(node.begin(), node.end(), path.begin());
}

}  // namespace

Twin::Path Twin::path_of(const Who& who) const {
  Path path;
  for (const Level level : policy_.levels) {
    if (level == Level::role) {
      for (const std::string_view segment : split(who.role.text(), "/")) {
        path.emplace_back(segment);
      }
    }
    path.emplace_back(level == Level::role ? "." : level == Level::user ? who.user.text() : who.framework.text());
  }
  if (!policy_.has_level(Level::role)) {
    path.emplace_back(who.role.text());
  }
  return path;
}

Weight Twin::weight_of(const Path& node) const {
  std::string role;
  std::size_t depth = 0;
  for (const Level level : policy_.levels) {
    for (; level == Level::role && node[depth] != "."; ++depth) {
      role += (role.empty() ? "" : "/") + node[depth];
      if (depth + 1 == node.size()) {
        return policy_.weight_of(RoleId(role));
      }
    }
    if (++depth == node.size()) {
      return level == Level::user ? policy_.weight_of(UserId(node.back()), RoleId(role)) : Weight();
    }
  }
  return {};
}

Resources Twin::held_under(const Path& node) const {
  Resources held;
  for (const Held& holding : holdings()) {
    held += is_under(path_of(holding.who), node) ? holding.resources.by_name() : Resources();
  }
  return held;
}

std::vector<Twin::Competitors> Twin::order() const {
  std::map<Path, Competitors> groups;
  for (const Who& recipient : recipients()) {
    if (wants_offers(recipient)) {
      groups[path_of(recipient)].push_back(recipient);
    }
  }
  std::map<Path, Fraction> shares;
  for (const auto& [node, grants] : grants_) {
    shares[node] = dominant_share(held_under(node), cluster());
  }
  std::vector<Competitors> sorted;
  for (auto& [path, members] : groups) {
    std::ranges::stable_sort(members, {},
                             [&](const Who& member) { return frameworks_.at(member.framework).declared.revocable; });
    sorted.push_back(members);
  }
  // Two groups compare as the siblings at which their paths part.
  std::ranges::sort(sorted, [&](const Competitors& first, const Competitors& second) {
    Path a = path_of(first.front());
    Path b = path_of(second.front());
    const auto shared = static_cast<std::size_t>(std::ranges::mismatch(a, b).in1 - a.begin());
    a.resize(std::min(a.size(), shared + 1)), b.resize(std::min(b.size(), shared + 1));
    const Int128 a_share = Int128{shares[a].numerator} * shares[b].denominator * weight_of(b).millionths;
    const Int128 b_share = Int128{shares[b].numerator} * shares[a].denominator * weight_of(a).millionths;
    return std::tie(a_share, grants_.at(a), a.back()) < std::tie(b_share, grants_.at(b), b.back());
  });
  return sorted;
}

Fraction Twin::fair_share(const Who& who) const {
  std::set<Path> contenders;
  for (const Who& other : recipients()) {
    const bool contends = wants_offers(other) || !held_under(path_of(other)).empty();
    for (Path node = path_of(other); contends && !node.empty(); node.pop_back()) {
      contenders.insert(node);
    }
  }
  Fraction share{1, 1};
  for (Path node = path_of(who); !node.empty(); node.pop_back()) {
    std::int64_t siblings = 0;
    for (const Path& other : contenders) {
      siblings += other.size() == node.size() && is_under(other, Path(node.begin(), node.end() - 1))
                      ? weight_of(other).millionths
                      : 0;
    }
    share = {share.numerator * weight_of(node).millionths, share.denominator * siblings};
    const std::int64_t divisor = std::gcd(share.numerator, share.denominator);
    share = {share.numerator / divisor, share.denominator / divisor};
  }
  return share;
}

Amount Twin::consumed(const RoleId& role, const Kind& name, const std::vector<Held>& held) const {
  Amount sum;
  for (const auto& [id, agent] : agents_) {
    for (const auto& [kind, amount] : agent.total) {
      sum += kind.plain() == name && !kind.is_revocable() && is_within(kind.reservation(), role.text()) ? amount
                                                                                                        : Amount();
    }
  }
  for (const Held& holding : held) {
    sum += is_within(holding.who.role.text(), role.text()) ? holding.resources[name] : Amount();
  }
  return sum;
}

// The empty role is the root.
Amount Twin::needed_below(const RoleId& role, const Kind& name, const std::vector<Held>& held) const {
  std::set<RoleId> children;
  for (const auto& [path, settings] : policy_.roles) {
    for (RoleId node = path; !node.empty() && !settings.guarantee[name].is_zero(); node = parent_of(node)) {
      if (parent_of(node) == role) {
        children.insert(node);
      }
    }
  }
  Amount sum;
  for (const RoleId& child : children) {
    sum += needed(child, name, held);
  }
  return sum;
}

Amount Twin::needed(const RoleId& role, const Kind& name, const std::vector<Held>& held) const {
  const Amount guarantee = policy_.roles.contains(role) ? policy_.roles.at(role).guarantee[name] : Amount();
  return std::max(guarantee.is_zero() ? guarantee : guarantee - consumed(role, name, held),
                  needed_below(role, name, held));
}

Amount Twin::claim(const RoleId& role, const Kind& name, const std::vector<Held>& held) const {
  return role.empty() ? Amount()
                      : needed(role, name, held) - needed_below(role, name, held) + claim(parent_of(role), name, held);
}

Amount Twin::under_limits(const RoleId& role, const Kind& name, const std::vector<Held>& held) const {
  Amount room = Amount::max();
  for (RoleId above = role; !above.empty(); above = parent_of(above)) {
    if (const auto limit = policy_.roles.contains(above) ? policy_.roles.at(above).limit[name] : std::nullopt) {
      const Amount left = *limit - consumed(above, name, held);
      const Amount own_below = claim(role, name, held) - claim(above, name, held);
      room = std::min({room, left, own_below + (left - needed_below(above, name, held))});
    }
  }
  return room;
}

Amount Twin::pool(const Kind& name, const std::vector<Held>& held) const {
  Amount sum;
  for (const auto& [id, agent] : agents_) {
    sum += free_on(id, held)[name];
  }
  return sum;
}

bool Twin::is_guaranteed(const RoleId& role, const Kind& name) const {
  return std::ranges::any_of(policy_.roles, [&](const auto& entry) {
    return is_within(role.text(), entry.first.text()) && !entry.second.guarantee[name].is_zero();
  });
}

// The part of `free` that the recipient may take, given what is `held`.
Resources Twin::room(const Who& who, const Resources& free, const std::vector<Held>& held,
                     const Resources* frozen_needed) const {
  Resources room = free.usable_by(who.role, frameworks_.at(who.framework).declared.revocable);
  for (const auto& [name, amount] : room.plain_part()) {
    const Amount beside_headroom = frozen_needed != nullptr
                                       ? pool(name, held) - (*frozen_needed)[name]
                                       : claim(who.role, name, held) + (pool(name, held) - needed({}, name, held));
    room.set(name, std::min({amount, beside_headroom, under_limits(who.role, name, held)}));
  }
  return room;
}

}  // namespace fairledger::test
