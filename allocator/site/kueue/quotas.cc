#include "allocator/site/kueue/quotas.h"

#include <algorithm>

namespace fairledger::kueue {
namespace {

auto by_resource(const FlavorResource& what) { return std::tie(what.second, what.first); }

void add_cells(const Cohort& member, std::vector<FlavorResource>& cells) {
  for (const auto& [resources, flavors] : member.groups) {
    for (const Name& flavor : flavors) {
      std::ranges::for_each(resources, [&](const Kind& resource) { cells.emplace_back(flavor, resource); });
    }
  }
}

// The part of a change of usage that lies beyond what the member keeps, and so counts in its cohort.
Amount beyond_kept(const Member::Account& account, Amount lower_usage, Amount change) {
  return change - (account.kept - lower_usage);
}

}  // namespace

void Charges::add(const Charge& charge) {
  if (auto* const found = std::ranges::find(*this, charge.cell, &Charge::cell); found != end()) {
    found->amount += charge.amount;
  } else {
    push_back(charge);
  }
}

std::int64_t Member::signed_available(Cell cell) const {
  const Account& account = accounts[cell];
  if (parent == nullptr) {
    return account.quota.thousandths() - account.usage.thousandths();
  }
  std::int64_t from_above = parent->signed_available(cell);
  if (account.borrowing_limit) {
    from_above = std::min(from_above, (account.quota + *account.borrowing_limit).thousandths() -
                                          std::max(account.usage, account.kept).thousandths());
  }
  return (account.kept - account.usage).thousandths() + from_above;
}

const Member& Member::lender_of(Charge charge) const {
  const Member* member = this;
  for (; member->parent != nullptr && member->would_borrow(charge); member = member->parent) {
    const Account& account = member->accounts[charge.cell];
    charge.amount = beyond_kept(account, account.usage, charge.amount);
  }
  return *member;
}

const WeightedShare& Member::share() const {
  if (share_) {
    return *share_;
  }
  Fraction largest;
  Amount borrowed;
  for (const Account& account : accounts) {
    borrowed += account.usage - account.quota;
    if (account.is_last_of_resource && !borrowed.is_zero()) {
      largest = account.lendable.is_zero() ? largest : std::max(largest, Fraction::of(borrowed, account.lendable));
      borrowed = {};
    }
  }
  return share_.emplace(WeightedShare{largest, largest.numerator == 0 ? Weight() : weight});
}

const Member* Member::branch_of(const Member& cohort) const {
  const Member* member = this;
  while (member != nullptr && member->parent != &cohort) {
    member = member->parent;
  }
  return member;
}

void Member::take(const Charges& charges) {
  for (auto [cell, amount] : charges) {
    for (Member* member = this; member != nullptr && !amount.is_zero(); member = member->parent) {
      Account& account = member->accounts[cell];
      amount = beyond_kept(account, std::exchange(account.usage, account.usage + amount), amount);
      member->share_.reset();
    }
  }
}

void Member::give_back(const Charges& charges) {
  for (auto [cell, amount] : charges) {
    for (Member* member = this; member != nullptr && !amount.is_zero(); member = member->parent) {
      Account& account = member->accounts[cell];
      account.usage -= amount;
      amount = beyond_kept(account, account.usage, amount);
      member->share_.reset();
    }
  }
}

Quotas::Quotas(std::shared_ptr<const Rules> rules) : rules_(std::move(rules)) {
  std::ranges::for_each(rules_->queues, [&](const auto& entry) { add_cells(entry.second, cells_); });
  std::ranges::for_each(rules_->cohorts, [&](const auto& entry) { add_cells(entry.second, cells_); });
  std::ranges::sort(cells_, {}, by_resource);
  cells_.erase(std::ranges::unique(cells_).begin(), cells_.end());
  for (const auto& [name, queue] : rules_->queues) {
    Member& member = *queues_.emplace(name, &members_.emplace_back()).first->second;
    std::tie(member.name, member.index, member.queue, member.weight) =
        std::tuple(name, members_.size() - 1, &queue, queue.weight);
    member.is_stopped = queue.is_stopped;
    for (const ResourceGroup& group : queue.groups) {
      // Without any flavors, they were not imported.
      member.is_stopped |= !rules_->flavors.empty() && !std::ranges::all_of(group.flavors, [&](const Name& flavor) {
        return rules_->flavors.contains(flavor);
      });
    }
    join(member, queue.parent);
  }
  std::ranges::for_each(rules_->cohorts, [&](const auto& entry) { cohort_named(entry.first); });
  for (Member& member : members_) {
    if (member.parent == nullptr) {
      add_up(member);
      hand_down(member, member);
    }
  }
}

Member& Quotas::cohort_named(const Name& name) {
  if (const auto known = cohorts_.find(name); known != cohorts_.end()) {
    return *known->second;
  }
  Member& member = *cohorts_.emplace(name, &members_.emplace_back()).first->second;
  std::tie(member.name, member.index) = std::tuple(name, members_.size() - 1);
  if (const auto stated = rules_->cohorts.find(name); stated != rules_->cohorts.end()) {
    member.weight = stated->second.weight;
    join(member, stated->second.parent);
  }
  return member;
}

void Quotas::join(Member& member, const Name& parent) {
  if (parent.empty()) {
    return;
  }
  Member& cohort = cohort_named(parent);
  if (&cohort == &member || cohort.branch_of(member) != nullptr) {
    member.is_stopped = true;
  } else {
    member.parent = &cohort;
    cohort.children.push_back(&member);
  }
}

void Quotas::add_up(Member& member) {
  member.accounts.resize(cells_.size());
  for (Member* child : member.children) {
    add_up(*child);
    member.height = std::max(member.height, child->height + 1);
    for (Cell cell = 0; cell < cells_.size(); ++cell) {
      member.accounts[cell].quota += child->accounts[cell].quota - child->accounts[cell].kept;
    }
  }
  const auto cohort = rules_->cohorts.find(member.name);
  const Cohort* const stated =
      member.queue != nullptr ? member.queue : (cohort == rules_->cohorts.end() ? nullptr : &cohort->second);
  if (stated == nullptr) {
    return;
  }
  for (const auto& [what, quota] : stated->quotas) {
    if (stated->covers(what)) {
      Member::Account& account = member.accounts[cell_of(what).value()];
      account.quota += std::min(quota.nominal, largest);
      account.kept = member.parent == nullptr ? Amount() : account.quota - quota.lending_limit.value_or(account.quota);
      account.borrowing_limit = quota.borrowing_limit;
    }
  }
}

void Quotas::hand_down(Member& member, Member& root) {
  member.root = &root;
  member.is_stopped |= root.is_stopped;
  for (Cell cell = 0; cell < cells_.size(); ++cell) {
    Member::Account& account = member.accounts[cell];
    account.potential = member.available(cell);
    account.is_last_of_resource = cell + 1 == cells_.size() || cells_[cell + 1].second != cells_[cell].second;
    if (member.parent != nullptr) {
      const bool goes_on = cell > 0 && !member.accounts[cell - 1].is_last_of_resource;
      account.lendable =
          (goes_on ? member.accounts[cell - 1].lendable : Amount()) + member.parent->accounts[cell].potential;
    }
  }
  if (member.queue != nullptr) {
    root.queues.push_back(&member);
  }
  std::ranges::for_each(member.children, [&](Member* child) { hand_down(*child, root); });
}

Member* Quotas::queue_named(const Name& queue) const {
  const auto found = queues_.find(rules_->cluster_queue_of(queue));
  return found == queues_.end() ? nullptr : found->second;
}

std::optional<Cell> Quotas::cell_of(const FlavorResource& what) const {
  const auto found = std::ranges::lower_bound(cells_, by_resource(what), {}, by_resource);
  return found != cells_.end() && *found == what ? std::optional(static_cast<Cell>(found - cells_.begin()))
                                                 : std::nullopt;
}

}  // namespace fairledger::kueue
