#pragma once

#include <absl/container/inlined_vector.h>
#include <deque>
#include <memory>
#include "allocator/site/kueue/rules.h"

namespace fairledger::kueue {

// The number of a resource in a flavor.
using Cell = std::size_t;

struct Charge {
  Cell cell = 0;
  Amount amount;
};

// At most one for each cell.
class Charges : public absl::InlinedVector<Charge, 4> {
 public:
  using InlinedVector::InlinedVector;

  Amount of(Cell cell) const {
    const auto* const found = std::ranges::find(*this, cell, &Charge::cell);
    return found == end() ? Amount() : found->amount;
  }
  void add(const Charge& charge);
};

// A ClusterQueue or a cohort, with what it has in use. A cohort counts only what its members lend to it.
class Member {
 public:
  struct Account {
    Amount quota;  // its nominal quota, and for a cohort what its members lend
    Amount kept;   // that it does not lend
    std::optional<Amount> borrowing_limit;
    Amount potential;  // the most that it could have
    Amount usage;
    Amount lendable;  // by its cohort, of this resource in all flavors
    bool is_last_of_resource = false;
  };

  // What it could take now, with what it could borrow.
  Amount available(Cell cell) const { return Amount::thousandths(std::max<std::int64_t>(signed_available(cell), 0)); }
  bool has_room_for(const Charges& charges) const {
    return std::ranges::all_of(charges, [&](const Charge& charge) { return charge.amount <= available(charge.cell); });
  }
  bool would_borrow(const Charge& charge) const {
    return accounts[charge.cell].usage + charge.amount > accounts[charge.cell].quota;
  }
  bool borrows_any_of(const Charges& charges) const {
    return std::ranges::any_of(charges, [&](const Charge& charge) { return would_borrow({charge.cell}); });
  }
  // The lowest from itself up whose quota would cover the charge. The root, if none would.
  const Member& lender_of(Charge charge) const;
  // Its largest part of what its cohort can lend, by resource, over its weight.
  const WeightedShare& share() const;
  // The one from itself up that is a member of `cohort`. Null if it is not below that.
  const Member* branch_of(const Member& cohort) const;

  void take(const Charges& charges);
  void give_back(const Charges& charges);

  Name name;
  std::size_t index = 0;
  const ClusterQueue* queue = nullptr;  // null for a cohort
  Weight weight;
  Member* parent = nullptr;
  Member* root = nullptr;
  std::vector<Member*> children;
  std::vector<Member*> queues;  // of a root: all at or below it
  int height = 0;
  bool is_stopped = false;        // by its stopPolicy, a flavor that does not exist, or a cycle of cohorts
  std::vector<Account> accounts;  // by cell

 private:
  std::int64_t signed_available(Cell cell) const;

  mutable std::optional<WeightedShare> share_;
};

// Kueue's quotas at one moment. Its scheduler decides by them, and `explain` and `audit` drive them along the record.
class Quotas {
 public:
  // So that no sum of quotas or charges overflows.
  static constexpr Amount largest = Amount::units(100'000'000'000);

  explicit Quotas(std::shared_ptr<const Rules> rules);

  const Rules& rules() const { return *rules_; }
  std::deque<Member>& members() { return members_; }
  // `queue` is as a job names it. Null if there is none.
  Member* queue_named(const Name& queue) const;
  const std::vector<FlavorResource>& cells() const { return cells_; }
  std::optional<Cell> cell_of(const FlavorResource& what) const;

 private:
  Member& cohort_named(const Name& name);
  void join(Member& member, const Name& parent);
  void add_up(Member& member);
  void hand_down(Member& member, Member& root);

  std::shared_ptr<const Rules> rules_;
  std::vector<FlavorResource> cells_;  // by resource, and then by flavor
  std::deque<Member> members_;
  std::map<Name, Member*> queues_;
  std::map<Name, Member*> cohorts_;
};

}  // namespace fairledger::kueue
