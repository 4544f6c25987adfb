#pragma once

#include <map>
#include <vector>

#include "allocator/site/order/decayed_usage.h"
#include "allocator/site/order/factor.h"

namespace fairledger::site {

// The fair-share factor of each user's association, by Fair Tree or by the classic formula.
class FairShares {
 public:
  // Both must outlive it.
  FairShares(const Rules& rules, const DecayedUsage& usage);

  // Works the factors out as of the last tick before `now`. Returns whether any may have changed.
  bool update(Instant now);
  // The same with other amounts of usage, by the places of their entries. The last update must have had as many.
  void assume(const std::vector<Int128>& amounts);
  // `place` is that of its entry in the usage.
  Factor factor_of(std::size_t place) const { return nodes_[leaves_[place]].factor; }

 private:
  struct Node {
    std::size_t parent = 0;
    bool is_user = false;
    bool shares_with_parent = false;
    std::int64_t share = 0;
    std::vector<std::size_t> children;
    Int128 shares_below = 0;
    Factor part;  // of its siblings' shares

    Int128 usage = 0;
    Int128 level = 0;  // its part of its siblings' usage over its part of their shares; lower goes first
    Factor factor;
  };

  std::size_t add_node(std::size_t parent, const Association& association, bool is_user);
  std::size_t node_of_account(const Name& name);
  std::size_t leaf_of(const DecayedUsage::Entry& entry);
  void find_levels();
  void rank(std::size_t first, bool ties_with_last);
  void apply_classic_formula(std::size_t parent, Factor parent_share, Factor parent_usage);

  const Rules& rules_;
  const DecayedUsage& usage_;
  std::vector<Node> nodes_;  // each after its parent
  std::map<Name, std::size_t> accounts_;
  std::map<std::tuple<Name, UserId, Name>, std::size_t> users_;
  std::vector<std::size_t> leaves_;
  Instant tick_ = never;
  std::size_t nodes_at_tick_ = 0;
  std::vector<Int128> amounts_;
  std::vector<Factor> factor_of_rank_;
  std::vector<std::size_t> to_rank_;  // a stack of groups of siblings
  std::size_t unranked_ = 0;
  std::size_t last_rank_ = 0;
};

}  // namespace fairledger::site
