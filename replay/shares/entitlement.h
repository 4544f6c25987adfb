#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include <absl/container/inlined_vector.h>
#include "allocator/time.h"
#include "replay/shares/growth.h"

// The ideal, infinitely divisible allocation that an audit measures against: Hierarchical DRF, after Bhattacharya and
// others (2013). docs/audit.md defines it.
namespace fairledger::audit {

// How far an entitlement that is carried on from a division may be off, as a part of it.
struct Drift {
  double part = 0;
  double tolerated = 0;    // on average over time, in this step
  double most = 0;         // at any time
  double allowance_s = 0;  // at that drift, which it has saved up

  Instant allowance_at = never;
  std::uint64_t listed_in = 0;  // the number of the step
  std::uint64_t begun_in = 0;
  double share_at_division = 0;
  Vector contended;  // what the work at or below it got that wanted more
  double contended_share = 0;
  bool is_contended = false;
  double unsure_share = 0;  // by which work below it has grown that may have passed its fair level
};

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

  // The weighted share that its children had come to at each of Divider::shortages(), until all of them had stopped.
  absl::InlinedVector<double, 8> levels;
  double first_level = 0;  // the same when growth first had to pause
  bool is_early = false;   // it is taken to have all that it wants by then

  // Kept by CarriedShares.
  Drift drift;

  // Scratch for one division.
  std::vector<Claimant*> children;
  std::uint64_t division = 0;
  int guarantee_height = 0;        // the longest chain of guarantees from it down
  std::array<Vector, 2> work;      // of a leaf, by column: what runs, and what waits
  double progress = 0;             // through those, from 0 to 2
  std::uint8_t stages = 2;         // 1 if nothing waits
  Vector held;                     // by column
  std::vector<Claimant*> growing;  // its children that are not done
  Vector held_by_done;             // by the others
  Vector bounds;
  std::vector<std::size_t> run_out;
  bool is_done = false;       // nothing below it can grow any more in this phase
  bool is_summed_up = false;  // since it last grew
  Path path;
  Claimant* path_of = nullptr;  // itself, or the one below it whose path it shares
};

class Divider {
 public:
  // Sets `entitled` of the leaves and of all above them, and may scale down `waiting` that is far beyond the cluster. A
  // resource that binds nobody has an unbounded capacity. A claimant belongs to one divider for good.
  void divide(const std::vector<Claimant*>& leaves, const Vector& capacity, const std::vector<Vector>& groups = {});

  // What can run out: a resource, in the cluster or in a group of nodes.
  struct Column {
    std::size_t resource;
    std::optional<std::size_t> group;
    double capacity;
    bool is_of_waiting_work = false;
  };

  // What ran out in the last division, in that order.
  const std::vector<Column>& shortages() const { return shortages_; }
  // Its children are those that took part in the last division.
  Claimant& root() { return root_; }
  // Whether the node did.
  bool has_divided(const Claimant& node) const { return node.division == root_.division; }

 private:
  struct RunOut {
    Claimant* claimant = nullptr;
    std::size_t column = 0;
  };

  void link(const std::vector<Claimant*>& leaves);
  void gather(Claimant& node);
  bool choose_columns(const std::vector<Claimant*>& leaves, const std::vector<Vector>& groups);
  static void note_levels(Claimant& node);
  double share_of(const Vector& amounts) const;

  bool fill(const std::vector<Claimant*>& leaves);
  void mark_early(Claimant& node, double level, bool is_early);
  bool check_early(Claimant& node, double level) const;
  void add_demand(const Claimant& node, Vector& by_column) const;
  void fill_with_one_resource(Claimant& node, double budget) const;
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
  std::size_t common_columns_ = 0;  // the first ones; the rest bind only within a tenant
  std::vector<Column> shortages_;
  Vector wanted_;
  std::vector<std::size_t> column_of_;  // by group and resource; 0 if there is none
  bool has_early_ = false;
  bool has_limits_ = false;
  int guarantee_height_ = 0;          // of the guarantees that are being met; 0 once all are
  std::vector<std::size_t> run_out_;  // for the branch that is being traced
  std::vector<Path> child_paths_;
  std::vector<RunOut> child_ends_;
  Vector rest_;
  Paths paths_;
};

}  // namespace fairledger::audit
