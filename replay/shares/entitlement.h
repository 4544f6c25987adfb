#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "replay/shares/growth.h"

// The ideal, infinitely divisible allocation that an audit measures against: Hierarchical DRF, after Bhattacharya and
// others (2013). docs/audit.md defines it.
namespace fairledger::audit {

// A role, a tenant under it, or a leaf: one kind of a tenant's work.
struct Claimant {
  // Gives each vector this many resources.
  void resize(std::size_t resources);

  Claimant* parent = nullptr;
  double weight = 1;
  bool has_quota = false;
  Vector guarantee;
  Vector limit;  // infinite where there is none

  // Of a leaf:
  Vector running;
  Vector waiting;
  std::vector<std::size_t> groups;  // of nodes: those that have all the nodes that it may use

  Vector entitled;
  Vector demand;          // cut down to its limit
  double guaranteed = 0;  // the part of the demand that guarantees cover

  // Scratch for one division.
  std::vector<Claimant*> children;
  std::uint64_t division = 0;
  int guarantee_height = 0;    // the longest chain of guarantees from it down
  std::array<Vector, 2> work;  // of a leaf, by column: what runs, and what waits
  double progress = 0;         // through those, from 0 to 2
  std::uint8_t stages = 2;     // 1 if nothing waits
  Vector held;                 // by column
  Vector bounds;
  std::vector<std::size_t> run_out;
  Path path;
  Claimant* path_of = nullptr;  // itself, or the one below it whose path it shares
};

class Divider {
 public:
  // Sets `entitled` of the leaves and of all above them, and may scale down `waiting` that is far beyond the cluster. A
  // resource that binds nobody has an unbounded capacity.
  void divide(const std::vector<Claimant*>& leaves, const Vector& capacity, const std::vector<Vector>& groups = {});

 private:
  // What can run out: a resource, in the cluster or in a group of nodes.
  struct Column {
    std::size_t resource;
    std::optional<std::size_t> group;
    double capacity;
    bool is_of_waiting_work = false;
  };
  struct RunOut {
    Claimant* claimant = nullptr;
    std::size_t column = 0;
  };

  void link(const std::vector<Claimant*>& leaves);
  void gather(Claimant& node);
  bool choose_columns(const std::vector<Claimant*>& leaves, const std::vector<Vector>& groups);
  static void fill_with_one_resource(Claimant& node, double budget);
  void lay_out(Claimant& leaf) const;
  void set_bounds(Claimant& node);
  const Vector& sum_up(Claimant& node) const;
  RunOut trace(Claimant& node, const Claimant* guarantor);
  void trace_leaf(Claimant& leaf, const Claimant* guarantor);
  void grow(Claimant& node, PathPoint point) const;
  void hand_out(Claimant& node) const;

  Claimant root_;
  Vector capacity_;
  Vector share_per_amount_;
  std::vector<Column> columns_;
  std::vector<Column> scarce_columns_;
  bool has_limits_ = false;
  int guarantee_height_ = 0;          // of the guarantees that are being met; 0 once all are
  std::vector<std::size_t> run_out_;  // for the branch that is being traced
  std::vector<Path> child_paths_;
  std::vector<RunOut> child_ends_;
  Vector rest_;
  Paths paths_;
};

}  // namespace fairledger::audit
