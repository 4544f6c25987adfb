#include "allocator/site/order/fair_share.h"
#include <span>
#include <utility>

namespace fairledger::site {

FairShares::FairShares(const Rules& rules, const DecayedUsage& usage) : rules_(rules), usage_(usage), nodes_(1) {
  accounts_[Rules::root()] = 0;
  for (const auto& [name, account] : rules.accounts) {
    const std::size_t node = node_of_account(name);
    for (const auto& [key, association] : account.users) {
      users_[{name, key.first, key.second}] = add_node(node, association, /*is_user=*/true);
    }
  }
}

std::size_t FairShares::add_node(std::size_t parent, const Association& association, bool is_user) {
  // The least weight stands for a share of 0.
  const bool has_none = association.shares_with_parent || association.share.millionths == 1;
  const std::int64_t own_share = has_none ? 0 : association.share.millionths;
  nodes_.push_back({parent, is_user, association.shares_with_parent, own_share});
  nodes_[parent].children.push_back(nodes_.size() - 1);
  nodes_[parent].shares_below += own_share;
  return nodes_.size() - 1;
}

// The children of an account with Share=parent stand in its place.
std::size_t FairShares::node_of_account(const Name& name) {
  if (const auto found = accounts_.find(name); found != accounts_.end()) {
    return found->second;
  }
  const std::size_t parent = node_of_account(rules_.parent_of(name));
  const Account& account = rules_.account(name);
  return accounts_[name] = account.shares_with_parent ? parent : add_node(parent, account, /*is_user=*/false);
}

std::size_t FairShares::leaf_of(const DecayedUsage::Entry& entry) {
  const Name account = rules_.account_of(entry.role);
  for (const Name& partition : {entry.partition, Name()}) {
    if (const auto found = users_.find({account, entry.user, partition}); found != users_.end()) {
      return found->second;
    }
  }
  const auto own = rules_.user_shares.find(entry.user);
  const Association association{.share = own == rules_.user_shares.end() ? Weight() : own->second};
  const std::size_t parent = node_of_account(account);
  return users_[{account, entry.user, {}}] = add_node(parent, association, /*is_user=*/true);
}

bool FairShares::update(Instant now) {
  while (leaves_.size() < usage_.entries().size()) {
    leaves_.push_back(leaf_of(usage_.entries()[leaves_.size()]));
  }
  const Instant tick = rules_.priority.tick_at(now);
  if (tick == tick_ && (nodes_.size() == nodes_at_tick_ || rules_.priority.fairshare == 0)) {
    return false;
  }
  tick_ = tick;
  if (std::exchange(nodes_at_tick_, nodes_.size()) != nodes_.size()) {
    std::ranges::for_each(nodes_,
                          [&](Node& node) { node.part = Factor::ratio(node.share, nodes_[node.parent].shares_below); });
    factor_of_rank_.clear();
    for (std::size_t rank = 0; rank <= users_.size(); ++rank) {
      factor_of_rank_.push_back(Factor::ratio(rank, users_.size()));
    }
  }
  if (rules_.priority.fairshare > 0) {
    amounts_.resize(leaves_.size());
    std::ranges::transform(usage_.entries(), amounts_.begin(), [&](const DecayedUsage::Entry& entry) {
      return DecayedUsage::at_tick(entry, tick, rules_.priority);
    });
    assume(amounts_);
  }
  return true;
}

void FairShares::assume(const std::vector<Int128>& amounts) {
  for (Node& node : nodes_) {
    node.usage = 0;
  }
  for (std::size_t place = 0; place < leaves_.size(); ++place) {
    nodes_[leaves_[place]].usage += amounts[place];
  }
  for (std::size_t index = nodes_.size() - 1; index > 0; --index) {
    nodes_[nodes_[index].parent].usage += nodes_[index].usage;
  }
  if (!rules_.priority.uses_fair_tree) {
    return apply_classic_formula(0, Factor::one(), Factor::one());
  }
  find_levels();
  last_rank_ = unranked_ = users_.size();
  to_rank_ = nodes_.front().children;
  rank(0, /*ties_with_last=*/false);
}

void FairShares::find_levels() {
  constexpr Int128 worst_level = Int128{1} << 126U;
  for (Node& node : nodes_) {
    if (node.shares_with_parent || (node.usage == 0 && node.share > 0)) {
      node.level = 0;
    } else if (node.part.bits > 0) {
      node.level =
          (Int128{Factor::ratio(node.usage, nodes_[node.parent].usage).bits} << Factor::places) / node.part.bits;
    } else {
      node.level = worst_level;
    }
  }
}

// The siblings from `first` on: depth first, best level first. Tied users get one rank, and tied accounts pool their
// children.
void FairShares::rank(std::size_t first, bool ties_with_last) {
  const std::size_t last = to_rank_.size();
  std::ranges::sort(std::span(to_rank_).subspan(first), {},
                    [&](std::size_t index) { return std::pair(nodes_[index].level, !nodes_[index].is_user); });
  for (std::size_t next = first; next < last;) {
    Node& node = nodes_[to_rank_[next]];
    const bool is_tied = next == first ? ties_with_last : nodes_[to_rank_[next - 1]].level == node.level;
    if (node.is_user) {
      last_rank_ = is_tied ? last_rank_ : unranked_;
      node.factor = factor_of_rank_[last_rank_];
      --unranked_;
      ++next;
      continue;
    }
    for (; next < last && nodes_[to_rank_[next]].level == node.level; ++next) {
      const std::vector<std::size_t>& children = nodes_[to_rank_[next]].children;
      to_rank_.insert(to_rank_.end(), children.begin(), children.end());
    }
    rank(last, is_tied);
    to_rank_.resize(last);
  }
}

// 2^-(usage / share), where usage takes in some of the parent's.
void FairShares::apply_classic_formula(std::size_t parent, Factor parent_share, Factor parent_usage) {
  for (const std::size_t index : nodes_[parent].children) {
    Node& node = nodes_[index];
    const Factor part = node.shares_with_parent ? Factor::one() : node.part;
    const Factor own = Factor::ratio(node.usage, nodes_.front().usage);
    const Factor effective = parent == 0 ? own : own * part.complement() + parent_usage * part;
    const Factor of_all = parent_share * part;
    node.factor = of_all.bits == 0
                      ? Factor()
                      : Factor::half_to_the(effective.bits, Int128{of_all.bits} * rules_.priority.dampening);
    apply_classic_formula(index, of_all, effective);
  }
}

}  // namespace fairledger::site
