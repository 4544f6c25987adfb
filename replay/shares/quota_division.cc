#include "replay/shares/quota_division.h"

#include <algorithm>

namespace fairledger::audit {
namespace {

double count_of(Amount amount) { return static_cast<double>(amount.thousandths()); }

}  // namespace

QuotaDivision::QuotaDivision(std::shared_ptr<const kueue::Rules> rules)
    : quotas_(std::move(rules)),
      standings_(quotas_.cells().size(), std::vector<Standing>(quotas_.members().size())),
      wants_(quotas_.members().size()),
      given_(wants_.size()),
      is_listed_(wants_.size()) {
  for (const kueue::Member& member : quotas_.members()) {
    for (kueue::Cell cell = 0; cell < standings_.size(); ++cell) {
      const kueue::Member::Account& account = member.accounts[cell];
      if (!account.kept.is_zero() || (member.queue == nullptr && account.borrowing_limit)) {
        trees_[{member.root->index, cell}].has_only_own_limits = false;
      }
    }
  }
}

void QuotaDivision::change(const kueue::Member& queue, const kueue::Charges& charges, double Standing::*figure,
                           int sign) {
  for (const auto& [cell, amount] : charges) {
    standings_[cell][queue.index].*figure += sign * count_of(amount);
    standings_[cell][queue.root->index].*figure += queue.root == &queue ? 0 : sign * count_of(amount);
    Tree& tree = trees_[{queue.root->index, cell}];
    if (tree.changed.empty()) {
      unsettled_.emplace_back(queue.root, cell);
    }
    tree.changed.push_back(&queue);
  }
}

// For a cohort, that is what its members want beyond what they keep.
double QuotaDivision::want(const kueue::Member& member, kueue::Cell cell) {
  const kueue::Member::Account& account = member.accounts[cell];
  double wanted = member.queue == nullptr ? 0 : of(member, cell).running + of(member, cell).waiting;
  for (const kueue::Member* child : member.children) {
    wanted += std::max(want(*child, cell) - count_of(child->accounts[cell].kept), 0.0);
  }
  return wants_[member.index] =
             account.borrowing_limit ? std::min(wanted, count_of(account.quota + *account.borrowing_limit)) : wanted;
}

void QuotaDivision::give(const kueue::Member& member, kueue::Cell cell, double amount) {
  if (member.queue != nullptr) {
    return std::exchange(standings_[cell][member.index].entitled, amount) == amount ? void() : list(member);
  }
  // One of weight 0 gets only what no other wants.
  const auto weight_of = [&](const kueue::Member* child) {
    return quotas_.rules().shares_fairly ? std::max(static_cast<double>(child->weight.millionths), 1e-6) : 1;
  };
  std::vector<const kueue::Member*> borrowers;
  for (const kueue::Member* child : member.children) {
    given_[child->index] = std::min(wants_[child->index], count_of(child->accounts[cell].quota));
    amount -= std::max(given_[child->index] - count_of(child->accounts[cell].kept), 0.0);
    if (wants_[child->index] > given_[child->index]) {
      borrowers.push_back(child);
    }
  }
  while (!borrowers.empty()) {
    double weights = 0;
    std::ranges::for_each(borrowers, [&](const kueue::Member* child) { weights += weight_of(child); });
    const double level = std::max(amount, 0.0) / weights;
    const auto is_met = [&](const kueue::Member* child) {
      const double lacks = wants_[child->index] - given_[child->index];
      const bool is_enough = lacks <= level * weight_of(child);
      amount -= is_enough ? lacks : 0;
      given_[child->index] += is_enough ? lacks : 0;
      return is_enough;
    };
    if (std::erase_if(borrowers, is_met) == 0) {
      std::ranges::for_each(std::exchange(borrowers, {}),
                            [&](const kueue::Member* child) { given_[child->index] += level * weight_of(child); });
    }
  }
  std::ranges::for_each(member.children, [&](const kueue::Member* child) { give(*child, cell, given_[child->index]); });
}

void QuotaDivision::list(const kueue::Member& queue) {
  if (!is_listed_[queue.index]) {
    is_listed_[queue.index] = true;
    changed_.push_back(&queue);
  }
}

const std::vector<const kueue::Member*>& QuotaDivision::settle() {
  std::ranges::for_each(changed_, [&](const kueue::Member* queue) { is_listed_[queue->index] = false; });
  changed_.clear();
  for (const auto& [root, cell] : unsettled_) {
    Tree& tree = trees_[{root->index, cell}];
    const double quota = count_of(root->accounts[cell].quota);
    const bool is_contended = !tree.has_only_own_limits || of(*root, cell).running + of(*root, cell).waiting > quota;
    const bool bears_on_others = std::exchange(tree.was_contended, is_contended) || is_contended;
    if (bears_on_others) {
      give(*root, cell, std::min(want(*root, cell), quota));
    }
    for (const kueue::Member* queue : tree.changed) {
      bears_on_others ? void() : give(*queue, cell, want(*queue, cell));
      list(*queue);
    }
    tree.changed.clear();
  }
  unsettled_.clear();
  return changed_;
}

}  // namespace fairledger::audit
