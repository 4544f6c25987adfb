// The audit's entitlement against a naive filling in small steps, on seeded random trees.
#include <gtest/gtest.h>

#include <list>
#include <set>

#include "replay/shares/entitlement.h"
#include "tests/support/random_history.h"

namespace fairledger::test {
namespace {

using audit::Vector;

constexpr std::size_t resources = 3;
constexpr double step = 5e-5;  // of the cluster

struct Branch {
  audit::Claimant claimant;
  Branch* parent = nullptr;
  std::list<Branch> children;
  int guarantee_height = 0;

  Vector held;
  double progress = 0;  // of a leaf: through what it runs, and then through what waits
  bool can_grow = false;
};

// The nodes of the first group lie within those of the second.
struct RandomSite {
  explicit RandomSite(Dice& dice) {
    for (std::size_t r = 0; r < resources; ++r) {
      capacity[r] = dice.roll(60, 300);
      groups[1][r] = capacity[r] * dice.roll(3, 7) / 10;
      groups[0][r] = groups[1][r] * dice.roll(2, 8) / 10;
      groups[2][r] = capacity[r] - groups[1][r];
    }
    add_roles(root, dice, 0);
  }

  Branch& add_branch(Branch& parent) {
    Branch& child = parent.children.emplace_back();
    child.parent = &parent;
    child.claimant.resize(resources);
    child.claimant.parent = &parent == &root ? nullptr : &parent.claimant;
    return child;
  }

  void add_tenant(Branch& role, Dice& dice) {
    Branch& tenant = add_branch(role);
    for (int kinds = dice.roll(1, 2); kinds > 0; --kinds) {
      audit::Claimant& leaf = leaves.emplace_back(&add_branch(tenant))->claimant;
      leaf.groups = dice.pick(std::vector<std::vector<std::size_t>>{{}, {}, {0, 1}, {1}, {2}});
      const int state = dice.roll(1, 3);
      for (std::size_t r = 0; r < resources; ++r) {
        const bool is_needed = r == 0 || !dice.one_in(3);
        leaf.running[r] = is_needed && state != 1 ? dice.roll(3, 20) : 0;
        leaf.waiting[r] = is_needed && state != 2 ? dice.roll(10, 90) : 0;
      }
    }
  }

  void add_roles(Branch& parent, Dice& dice, int depth) {
    for (int count = dice.roll(depth == 0 ? 2 : 1, 3); count > 0; --count) {
      Branch& role = add_branch(parent);
      audit::Claimant& own = role.claimant;
      own.weight = dice.roll(1, 3);
      own.has_quota = dice.one_in(3);
      for (std::size_t r = 0; own.has_quota && r < resources; ++r) {
        own.guarantee[r] = dice.one_in(3) ? dice.roll(1, 30) : 0;
        own.limit[r] = dice.one_in(3) ? own.guarantee[r] + dice.roll(0, 40) : audit::unbounded;
      }
      if (depth < 2 && dice.one_in(2)) {
        add_roles(role, dice, depth + 1);
      } else {
        add_tenant(role, dice);
      }
      role.guarantee_height += std::ranges::max(own.guarantee) > 0 ? 1 : 0;
      parent.guarantee_height = std::max(parent.guarantee_height, role.guarantee_height);
    }
  }

  Vector capacity = Vector(resources);
  std::vector<Vector> groups{3, Vector(resources)};
  Branch root;
  std::vector<Branch*> leaves;
};

class NaiveFilling {
 public:
  // Ties go to the first sibling, or with a negative `bias` to the last.
  NaiveFilling(RandomSite& site, double bias) : site_(site), bias_(bias) {}

  std::vector<Vector> run() {
    clear(site_.root);
    for (int phase = 1; phase <= site_.root.guarantee_height + 1; ++phase) {
      phase_ = phase <= site_.root.guarantee_height ? phase : 0;
      run_out_.clear();
      allow(site_.root);
      while (site_.root.can_grow) {
        grow(lowest_leaf());
      }
    }
    std::vector<Vector> held;
    std::ranges::transform(site_.leaves, std::back_inserter(held), &Branch::held);
    return held;
  }

 private:
  static void clear(Branch& branch) {
    branch.held.assign(resources, 0);
    branch.progress = 0;
    std::ranges::for_each(branch.children, clear);
  }
  static void allow(Branch& branch) {
    branch.can_grow = true;
    std::ranges::for_each(branch.children, allow);
  }
  static bool is_in(const Branch& leaf, std::size_t group) {
    return group == SIZE_MAX || std::ranges::count(leaf.claimant.groups, group) != 0;
  }

  double share_of(const Vector& amounts) const {
    return std::max({amounts[0] / site_.capacity[0], amounts[1] / site_.capacity[1], amounts[2] / site_.capacity[2]});
  }

  Branch& lowest_leaf() {
    Branch* branch = &site_.root;
    while (!branch->children.empty()) {
      double lowest = audit::unbounded;
      double bias = 0;
      for (Branch& child : std::exchange(branch, nullptr)->children) {
        bias += bias_;
        if (const double share = share_of(child.held) / child.claimant.weight + bias;
            child.can_grow && share < lowest) {
          lowest = share;
          branch = &child;
        }
      }
    }
    return *branch;
  }

  // Once something has run out, it stays so.
  bool has_room(const void* owner, std::size_t group, std::size_t r, double total, double bound) {
    if (total > bound) {
      run_out_.emplace(owner, group, r);
    }
    return total < bound - 2 || !run_out_.contains({owner, group, r});
  }

  bool has_room_on_nodes(const Branch& leaf, std::size_t group, std::size_t r, double more) {
    const double size = group == SIZE_MAX ? site_.capacity[r] : site_.groups[group][r];
    double all = more;
    double own = more;  // what waits never takes the place of the tenant's own running work
    for (const Branch* other : site_.leaves) {
      all += is_in(*other, group) ? other->held[r] : 0;
      if (other->parent == leaf.parent && is_in(*other, group)) {
        own += std::max(other->held[r], other->claimant.running[r]);
      }
    }
    return has_room(nullptr, group, r, all, size) && (leaf.progress < 1 || has_room(leaf.parent, group, r, own, size));
  }

  bool may_take(const Branch& leaf, const Vector& work, double part) {
    bool is_wanted = phase_ == 0;
    for (std::size_t r = 0; r < resources; ++r) {
      for (const Branch* above = leaf.parent; above != &site_.root && work[r] > 0; above = above->parent) {
        const audit::Claimant& quota = above->claimant;
        const bool guarantees = above->guarantee_height == phase_ && quota.guarantee[r] > 0;
        is_wanted |= guarantees;
        if (quota.has_quota &&
            !has_room(above, 0, r, above->held[r] + work[r] * part, guarantees ? quota.guarantee[r] : quota.limit[r])) {
          return false;
        }
      }
    }
    for (const std::size_t group : {SIZE_MAX, std::size_t{0}, std::size_t{1}, std::size_t{2}}) {
      for (std::size_t r = 0; r < resources && is_wanted && is_in(leaf, group); ++r) {
        is_wanted = work[r] == 0 || has_room_on_nodes(leaf, group, r, work[r] * part);
      }
    }
    return is_wanted;
  }

  void grow(Branch& leaf) {
    const Vector& work = leaf.progress < 1 ? leaf.claimant.running : leaf.claimant.waiting;
    const double end = leaf.progress < 1 ? 1 : 2;
    const double reached = share_of(work) == 0 ? end : std::min(end, leaf.progress + step / share_of(work));
    if (leaf.progress == 2 || (share_of(work) > 0 && !may_take(leaf, work, reached - leaf.progress))) {
      for (Branch* branch = &leaf; branch != nullptr; branch = branch->parent) {
        branch->can_grow = std::ranges::any_of(branch->children, &Branch::can_grow);
      }
      return;
    }
    for (Branch* branch = &leaf; branch != nullptr; branch = branch->parent) {
      for (std::size_t r = 0; r < resources; ++r) {
        branch->held[r] += work[r] * (reached - leaf.progress);
      }
    }
    leaf.progress = reached;
  }

  RandomSite& site_;
  double bias_;
  int phase_ = 0;
  std::set<std::tuple<const void*, std::size_t, std::size_t>> run_out_;
};

double largest_difference(const std::vector<Vector>& one, const std::vector<Vector>& other, const Vector& capacity) {
  double largest = 0;
  for (std::size_t leaf = 0; leaf < one.size(); ++leaf) {
    for (std::size_t r = 0; r < resources; ++r) {
      largest = std::max(largest, std::abs(one[leaf][r] - other[leaf][r]) / capacity[r]);
    }
  }
  return largest;
}

std::vector<Vector> entitlements(RandomSite& site, audit::Divider& divider) {
  std::vector<audit::Claimant*> leaves;
  std::ranges::transform(site.leaves, std::back_inserter(leaves), [](Branch* leaf) { return &leaf->claimant; });
  divider.divide(leaves, site.capacity, site.groups);
  std::vector<Vector> entitled;
  std::ranges::transform(leaves, std::back_inserter(entitled), &audit::Claimant::entitled);
  return entitled;
}

std::vector<Vector> entitlements(RandomSite& site) {
  audit::Divider divider;
  return entitlements(site, divider);
}

TEST(Entitlement, EqualsANaiveFillingOnRandomTrees) {
  constexpr std::uint64_t seeds = 100;
  std::uint64_t compared = 0;
  for (std::uint64_t seed = 0; seed < seeds; ++seed) {
    Dice dice(seed);
    RandomSite site(dice);
    const std::vector<Vector> naive = NaiveFilling(site, 1.5 * step).run();
    // Where a tie decides, the definition has more than one answer.
    if (largest_difference(naive, NaiveFilling(site, -1.5 * step).run(), site.capacity) < 0.004) {
      ++compared;
      EXPECT_LT(largest_difference(naive, entitlements(site), site.capacity), 0.004) << "seed " << seed;
    }
  }
  EXPECT_GT(compared, seeds * 8 / 10);
}

// One resource takes a shorter way, and a second that nobody needs must change nothing.
TEST(Entitlement, IsTheSameWithOneResource) {
  for (std::uint64_t seed = 0; seed < 2000 && !HasFailure(); ++seed) {
    Dice dice(seed);
    RandomSite site(dice);
    std::vector<audit::Claimant*> leaves;
    for (Branch* leaf : site.leaves) {
      audit::Claimant& work = *leaves.emplace_back(&leaf->claimant);
      work.running = {work.running[0], 0, 0};
      work.waiting = {work.waiting[0], 0, 0};
      work.groups.clear();
      for (Branch* above = leaf; above != nullptr; above = above->parent) {
        above->claimant.has_quota = false;
      }
    }
    audit::Divider divider;
    const std::vector<Vector> with_three = entitlements(site, divider);
    divider.divide(leaves, {site.capacity[0]});
    for (std::size_t leaf = 0; leaf < leaves.size(); ++leaf) {
      EXPECT_NEAR(leaves[leaf]->entitled[0], with_three[leaf][0], 1e-6) << "seed " << seed;
    }
  }
}

// A divider that has divided before starts many tenants off with all they want. New claimants have no such past.
TEST(Entitlement, DoesNotDependOnEarlierDivisions) {
  const auto large_site = [](std::uint64_t seed, int changes, const auto& after_each) {
    Dice dice(seed);
    auto site = std::make_unique<RandomSite>(dice);
    while (site->leaves.size() < 150) {
      Branch& role = site->add_branch(site->root);
      for (int tenants = dice.roll(1, 20); tenants > 0; --tenants) {
        site->add_tenant(site->add_branch(role), dice);
      }
    }
    for (Branch* leaf : site->leaves) {
      const double size = dice.one_in(5) ? 0.5 : 0.001 * dice.roll(1, 30);
      for (Vector* amounts : {&leaf->claimant.running, &leaf->claimant.waiting}) {
        std::ranges::for_each(*amounts, [&](double& amount) { amount *= size; });
      }
      for (Branch* above = leaf; above != nullptr; above = above->parent) {
        above->claimant.has_quota = false;
      }
    }
    for (int change = 0; change < changes; ++change) {
      const double factor = dice.roll(1, 40) / 10.0;
      std::ranges::for_each(dice.pick(site->leaves)->claimant.running, [&](double& amount) { amount *= factor; });
      after_each(*site);
    }
    return site;
  };
  std::ptrdiff_t early = 0;
  for (std::uint64_t seed = 0; seed < 1000 && !HasFailure(); ++seed) {
    audit::Divider divider;
    std::vector<Vector> carried;
    const auto site = large_site(seed, 5, [&](RandomSite& each) { carried = entitlements(each, divider); });
    early += std::ranges::count_if(site->leaves, [](const Branch* leaf) { return leaf->claimant.is_early; });
    const auto fresh = large_site(seed, 5, [](RandomSite& /*each*/) {});
    EXPECT_LT(largest_difference(carried, entitlements(*fresh), site->capacity), 1e-7) << "seed " << seed;
  }
  EXPECT_GT(early, 1000 * 20);
}

TEST(Entitlement, NeverPassesACapacity) {
  for (std::uint64_t seed = 0; seed < 20'000 && !HasFailure(); ++seed) {
    Dice dice(seed);
    RandomSite site(dice);
    const std::vector<Vector> entitled = entitlements(site);
    std::vector<Vector> room = site.groups;
    room.push_back(site.capacity);
    for (std::size_t leaf = 0; leaf < entitled.size(); ++leaf) {
      std::vector<std::size_t> groups = site.leaves[leaf]->claimant.groups;
      groups.push_back(site.groups.size());
      for (const std::size_t group : groups) {
        std::ranges::transform(room[group], entitled[leaf], room[group].begin(), std::minus());
        EXPECT_GT(std::ranges::min(room[group]), -1e-6) << "seed " << seed;
      }
    }
  }
}

// Both hold half of the GPUs, and so can take CPUs without a rise in their shares.
TEST(Entitlement, TenantsThatTieWhileTheirSharesStayTheSameGrowAlike) {
  std::array<audit::Claimant, 2> tenants;
  std::array<audit::Claimant, 4> work;
  std::vector<audit::Claimant*> leaves;
  for (std::size_t index = 0; index < work.size(); ++index) {
    audit::Claimant& leaf = *leaves.emplace_back(&work.at(index));
    leaf.resize(2);
    leaf.parent = &tenants.at(index / 2);
    leaf.parent->resize(2);
    leaf.weight = index % 2 == 0 ? 1 : 1000;
    leaf.waiting[index % 2] = index == 0 ? 70 : 100;
    leaf.groups = {0};
  }
  audit::Divider().divide(leaves, {100, 3}, {{30, 3}});
  EXPECT_NEAR(tenants[0].entitled[0], 15, 1e-9);
  EXPECT_NEAR(tenants[1].entitled[0], 15, 1e-9);
}

}  // namespace
}  // namespace fairledger::test
