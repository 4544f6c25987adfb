#pragma once

#include <cstddef>
#include <limits>
#include <optional>
#include <span>
#include <vector>

// How the branches of a tree grow when each step goes to the lowest share. A branch grows along a path of straight
// pieces, and its parent's path is those of its children, merged by their shares. So no step need be taken by itself.
namespace fairledger::audit {

// Thousandths of each resource, by its number.
using Vector = std::vector<double>;

constexpr double unbounded = std::numeric_limits<double>::infinity();

// A point on a path. A branch can grow while its dominant share stays the same; of several such, the one that has grown
// least in that way goes first.
struct PathPoint {
  friend auto operator<=>(const PathPoint&, const PathPoint&) = default;

  double share = 0;
  double at_same_share = 0;
};

// Some of the pieces of a Paths.
struct Path {
  std::size_t first = 0;
  std::size_t last = 0;
  bool is_cut_short = false;  // something runs out at its end
};

// The paths of one round of growth. Amounts go by columns, of which the first count towards shares.
class Paths {
 public:
  // Forgets all paths. `share_per_amount` is of the first columns.
  void reset(std::size_t columns, const Vector& share_per_amount);

  // Starts the path of a branch that has `held`, and may come to `bounds`. That may be empty, and must outlive the
  // path. The path has as many of the columns as `held` does.
  void begin(const Vector& held, const Vector& bounds);
  // `from` and `to` are what inner_point() gives for this growth. Returns whether it stayed within the bounds.
  bool add(std::span<const double> growth, PathPoint from, PathPoint to);
  // Adds the growth of children, up to where one is cut short. Returns that child, unless a bound came first.
  std::optional<std::size_t> merge(std::span<const Path> children);
  Path finish() const { return {first_, pieces_.size(), is_cut_short_}; }
  // Of the path that was begun last.
  std::optional<std::size_t> column_run_out() const { return run_out_; }

  // It has pieces.
  PathPoint end_of(const Path& path) const { return pieces_[path.last - 1].to; }

  // Once, before it is merged.
  void weigh(const Path& path, double weight);
  // How far what lies below the branch has come when the branch is at `point`. Nothing if it has not moved.
  std::optional<PathPoint> inner_point(const Path& path, PathPoint point) const;

 private:
  struct Piece {
    bool keeps_share() const { return from.share == to.share; }

    PathPoint from;
    PathPoint to;
    PathPoint inner_from;
    PathPoint inner_to;
  };
  struct Bend {
    PathPoint point;
    std::size_t piece;
    int sign;
  };
  struct Slope {
    Vector by_column;
    int pieces = 0;
  };

  std::size_t dominant_column(std::span<const double> growth) const;
  void add_piece(std::span<const double> growth, double part, double share, PathPoint from, PathPoint to);
  void join_near_shares(std::span<const Path> children);
  void turn(const Bend& bend);

  std::size_t columns_ = 0;
  Vector share_per_amount_;
  std::vector<Piece> pieces_;
  Vector growths_;  // of each piece, by column, with room for more

  std::size_t first_ = 0;
  Vector held_;
  const Vector* bounds_ = nullptr;
  PathPoint point_;
  bool is_cut_short_ = false;
  std::optional<std::size_t> run_out_;

  std::vector<Bend> bends_;
  std::vector<Piece*> level_pieces_;
  Slope by_share_;
  Slope at_same_share_;
  Vector step_;
};

}  // namespace fairledger::audit
