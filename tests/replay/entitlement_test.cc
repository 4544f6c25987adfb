// The audit's entitlement against a naive calculation in exact fractions, on seeded random trees.
#include <gmpxx.h>
#include <gtest/gtest.h>

#include <list>
#include <optional>

#include "replay/audit/ideal/entitlement.h"
#include "tests/support/random_history.h"

namespace fairledger::test {
namespace {

constexpr std::size_t resources = 3;
using Exact = mpq_class;
using Amounts = std::array<Exact, resources>;

struct Node {
  audit::Claimant claimant;
  std::list<Node> children;
  Amounts demand;
  Exact guaranteed;
  Exact part;
  Exact level_per_part;
};

void grow(Node& node, Dice& dice, int depth, std::vector<audit::Claimant*>& tenants) {
  for (int count = dice.roll(1, 4); count > 0; --count) {
    Node& child = node.children.emplace_back();
    audit::Claimant& claimant = child.claimant;
    claimant.resize(resources);
    claimant.parent = depth == 0 ? nullptr : &node.claimant;
    claimant.weight = dice.roll(1, 4);
    claimant.has_quota = dice.one_in(2);
    for (std::size_t r = 0; r < resources; ++r) {
      claimant.guarantee[r] = claimant.has_quota && dice.one_in(3) ? dice.roll(1, 40) : 0;
      claimant.limit[r] =
          claimant.has_quota && dice.one_in(4) ? claimant.guarantee[r] + dice.roll(0, 40) : audit::unbounded;
    }
    if (depth < 2 && dice.one_in(2)) {
      grow(child, dice, depth + 1, tenants);
      continue;
    }
    for (std::size_t r = 0; r < resources; ++r) {
      child.demand.at(r) = claimant.demand[r] = dice.one_in(3) ? 0 : dice.roll(1, 80);
    }
    tenants.push_back(&claimant);
  }
}

void gather(Node& node, const Amounts& capacity) {
  Amounts promised;
  for (Node& child : node.children) {
    gather(child, capacity);
    for (std::size_t r = 0; r < resources; ++r) {
      node.demand.at(r) += child.demand.at(r);
      promised.at(r) += child.demand.at(r) * child.guaranteed;
    }
  }
  for (std::size_t r = 0; r < resources; ++r) {
    if (node.claimant.has_quota && node.claimant.limit[r] != audit::unbounded &&
        node.demand.at(r) > node.claimant.limit[r]) {
      const Exact scale = node.claimant.limit[r] / node.demand.at(r);
      std::ranges::for_each(node.demand, [&](Exact& amount) { amount *= scale; });
    }
  }
  std::optional<Exact> own;
  for (std::size_t r = 0; r < resources; ++r) {
    if (node.demand.at(r) > 0) {
      const Exact covered = node.claimant.guarantee[r] / node.demand.at(r);
      own = covered > 0 && (!own || covered < *own) ? covered : own;
      node.guaranteed = std::max<Exact>(node.guaranteed, promised.at(r) / node.demand.at(r));
      node.level_per_part =
          std::max<Exact>(node.level_per_part, node.demand.at(r) / capacity.at(r) / node.claimant.weight);
    }
  }
  node.guaranteed = std::min<Exact>(1, std::max(node.guaranteed, own.value_or(0)));
}

// Progressive filling, one step at a time: the lowest rise together until something changes.
bool take_step(std::list<Node>& children, Amounts& left, bool to_guarantees) {
  const auto ceiling = [&](const Node& node) { return to_guarantees ? node.guaranteed : Exact(1); };
  const auto level = [](const Node* node) { return Exact(node->part * node->level_per_part); };
  std::vector<Node*> able;
  for (Node& child : children) {
    const bool is_blocked = !std::ranges::equal(
        child.demand, left, [](const Exact& wanted, const Exact& free) { return wanted == 0 || free > 0; });
    if (child.part < ceiling(child) && child.level_per_part > 0 && !is_blocked) {
      able.push_back(&child);
    }
  }
  if (able.empty()) {
    return false;
  }
  const Exact lowest = level(std::ranges::min(able, {}, level));
  std::vector<Exact> steps;
  Amounts rate;
  for (const Node* node : able) {
    steps.emplace_back((level(node) == lowest ? ceiling(*node) * node->level_per_part : level(node)) - lowest);
    for (std::size_t r = 0; r < resources && level(node) == lowest; ++r) {
      rate.at(r) += node->demand.at(r) / node->level_per_part;
    }
  }
  for (std::size_t r = 0; r < resources; ++r) {
    steps.push_back(rate.at(r) > 0 ? Exact(left.at(r) / rate.at(r)) : steps.front());
  }
  const Exact step = std::ranges::min(steps);
  std::ranges::for_each(
      able, [&](Node* node) { node->part += level(node) == lowest ? Exact(step / node->level_per_part) : Exact(0); });
  std::ranges::transform(left, rate, left.begin(),
                         [&](const Exact& free, const Exact& each) { return Exact(free - each * step); });
  return true;
}

void expect_division(Node& node, Amounts budget, std::uint64_t seed) {
  for (const bool to_guarantees : {true, false}) {
    while (take_step(node.children, budget, to_guarantees)) {
    }
  }
  for (Node& child : node.children) {
    Amounts entitled;
    for (std::size_t r = 0; r < resources; ++r) {
      entitled.at(r) = child.demand.at(r) * child.part;
      ASSERT_NEAR(child.claimant.entitled[r], entitled.at(r).get_d(), 1e-7) << "seed " << seed;
    }
    expect_division(child, entitled, seed);
  }
}

TEST(Entitlement, EqualsANaiveExactCalculationOnRandomTrees) {
  for (std::uint64_t seed = 0; seed < 5000 && !HasFailure(); ++seed) {
    Dice dice(seed);
    Node root;
    root.claimant.resize(resources);
    std::vector<audit::Claimant*> tenants;
    grow(root, dice, 0, tenants);
    const audit::Vector capacity{double(dice.roll(20, 200)), double(dice.roll(20, 200)), double(dice.roll(20, 200))};
    audit::Divider().divide(tenants, capacity);
    gather(root, {capacity[0], capacity[1], capacity[2]});
    expect_division(root, {capacity[0], capacity[1], capacity[2]}, seed);
  }
}

}  // namespace
}  // namespace fairledger::test
