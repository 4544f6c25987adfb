#pragma once

#include <array>
#include <cstdint>
#include <limits>
#include <vector>

// The ideal, infinitely divisible allocation that an audit measures against. docs/audit.md defines it.
namespace fairledger::audit {

// Thousandths of each resource, by its number.
using Vector = std::vector<double>;

constexpr double unbounded = std::numeric_limits<double>::infinity();

// A tenant, or a role that tenants lie under.
struct Claimant {
  // Gives each vector this many resources.
  void resize(std::size_t resources);

  Claimant* parent = nullptr;
  double weight = 1;
  bool has_quota = false;
  Vector guarantee;
  Vector limit;  // infinite where there is none

  Vector demand;  // a tenant's is given; then each is cut down to its limit
  Vector entitled;
  double guaranteed = 0;  // the part of the demand that guarantees cover

  // Scratch for one division.
  std::vector<Claimant*> children;
  std::uint64_t round = 0;
  double part = 0;
  double level_per_part = 0;  // its dominant share, over its weight, with all of its demand
  bool is_stopped = false;
  Vector promised;  // what its children's guarantees cover
};

class Divider {
 public:
  // Sets `entitled` of the tenants and of all above them. A resource that the cluster has none of binds nobody.
  void divide(const std::vector<Claimant*>& tenants, const Vector& capacity);

 private:
  struct Bend {
    double level;

    double slope_change;
  };

  void gather(Claimant& node) const;
  void hand_down(Claimant& node, const Vector& budget);
  void raise(const std::vector<Claimant*>& children, const Vector& budget, bool to_guarantees);
  std::pair<double, std::size_t> first_to_run_out(const std::vector<Claimant*>& children, const Vector& budget,
                                                  bool to_guarantees);

  Claimant root_;
  Vector capacity_;
  Vector budget_;
  std::size_t resources_ = 0;
  std::vector<Bend> bends_;
};

}  // namespace fairledger::audit
