#include "replay/shares/growth.h"

#include <algorithm>
#include <cmath>

namespace fairledger::audit {
namespace {

// Shares that differ by less than this part differ by rounding alone.
constexpr double same_share = 1e-10;

inline PathPoint between(PathPoint from, PathPoint to, double part) {
  if (part >= 1) {
    return to;
  }
  if (from.share == to.share) {
    return {from.share, from.at_same_share + (to.at_same_share - from.at_same_share) * part};
  }
  return std::max(from, PathPoint{from.share + (to.share - from.share) * part});
}

}  // namespace

void Paths::reset(std::size_t columns, const Vector& share_per_amount) {
  columns_ = columns;
  share_per_amount_ = share_per_amount;
  pieces_.clear();
  growths_.clear();
}

void Paths::begin(const Vector& held, const Vector& bounds) {
  first_ = pieces_.size();
  held_ = held;
  bounds_ = &bounds;
  is_cut_short_ = false;
  run_out_.reset();
  point_ = {};
  for (std::size_t column = 0; column < share_per_amount_.size(); ++column) {
    point_.share = std::max(point_.share, held[column] * share_per_amount_[column]);
  }
}

double Paths::share_at(std::size_t column, std::span<const double> growth, double part) const {
  return (held_[column] + growth[column] * part) * share_per_amount_[column];
}

// Of those that are dominant now, the one that grows fastest.
std::size_t Paths::dominant_column(std::span<const double> growth) const {
  double most = 0;
  for (std::size_t column = 0; column < share_per_amount_.size(); ++column) {
    most = std::max(most, share_at(column, growth, 0));
  }
  std::size_t dominant = 0;
  double highest = -1;
  for (std::size_t column = 0; column < share_per_amount_.size(); ++column) {
    if (share_at(column, growth, 0) >= most * (1 - 1e-13) && share_at(column, growth, 1) > highest) {
      dominant = column;
      highest = share_at(column, growth, 1);
    }
  }
  return dominant;
}

void Paths::add_piece(std::span<const double> growth, double part, double share, PathPoint from, PathPoint to) {
  double size = 1e-9;  // work that binds nobody still takes a turn
  for (std::size_t column = 0; column < columns_; ++column) {
    growths_.push_back(growth[column] * part);
    size = column < share_per_amount_.size() ? std::max(size, growths_.back() * share_per_amount_[column]) : size;
  }
  const PathPoint start = point_;
  point_ = share > start.share * (1 + 10 * same_share) ? PathPoint{share}
                                                       : PathPoint{start.share, start.at_same_share + size};
  pieces_.push_back({start, point_, from, to});
}

bool Paths::add(std::span<const double> growth, PathPoint from, PathPoint to) {
  double end = 1;
  for (std::size_t column = 0; column < bounds_->size(); ++column) {
    const double room = std::max((*bounds_)[column] - held_[column], 0.0);
    if (growth[column] * end > room + 1e-13 * (*bounds_)[column]) {
      end = room / growth[column];
      run_out_ = column;
      is_cut_short_ = true;
    }
  }
  // A piece ends where another resource becomes dominant.
  const auto slope_of = [&](std::size_t column) { return growth[column] * share_per_amount_[column]; };
  std::size_t dominant = dominant_column(growth);
  for (double done = 0; done < end;) {
    double next = end;
    std::size_t next_dominant = dominant;
    for (std::size_t column = 0; column < share_per_amount_.size(); ++column) {
      if (const double gain = slope_of(column) - slope_of(dominant); gain > 0) {
        const double meets = std::max((share_at(dominant, growth, 0) - share_at(column, growth, 0)) / gain, done);
        next_dominant = meets < next ? column : next_dominant;
        next = std::min(next, meets);
      }
    }
    if (next > done) {
      add_piece(growth, next - done, share_at(dominant, growth, next), done == 0 ? from : between(from, to, done),
                between(from, to, next));
    }
    done = next;
    dominant = next_dominant;
  }
  for (std::size_t column = 0; column < columns_; ++column) {
    held_[column] += growth[column] * end;
  }
  return !is_cut_short_;
}

void Paths::weigh(const Path& path, double weight) {
  for (std::size_t index = path.first; index < path.last && weight != 1; ++index) {
    for (PathPoint* point : {&pieces_[index].from, &pieces_[index].to}) {
      *point = {point->share / weight, point->at_same_share / weight};
    }
  }
}

// Else rounding would decide which of two children at one share takes all.
void Paths::join_near_shares(std::span<const Path> children) {
  level_pieces_.clear();
  for (const Path& child : children) {
    for (std::size_t index = child.first; index < child.last; ++index) {
      if (pieces_[index].keeps_share()) {
        level_pieces_.push_back(&pieces_[index]);
      }
    }
  }
  std::ranges::sort(level_pieces_, {}, [](const Piece* piece) { return piece->from.share; });
  double share = -1;
  for (Piece* piece : level_pieces_) {
    share = piece->from.share > share * (1 + same_share) ? piece->from.share : share;
    piece->from.share = share;
    piece->to.share = share;
  }
}

void Paths::turn(const Bend& bend) {
  const Piece& piece = pieces_[bend.piece];
  Slope& slope = piece.keeps_share() ? at_same_share_ : by_share_;
  const double length =
      piece.keeps_share() ? piece.to.at_same_share - piece.from.at_same_share : piece.to.share - piece.from.share;
  slope.pieces += bend.sign;
  const double factor = bend.sign / length;
  for (std::size_t column = 0; column < columns_; ++column) {
    const double change = growths_[bend.piece * columns_ + column] * factor;
    double& sum = slope.by_column[column];
    sum = slope.pieces == 0 || sum + change < -1e-13 * change ? 0 : sum + change;  // without the residue of rounding
  }
}

std::optional<std::size_t> Paths::merge(std::span<const Path> children) {
  join_near_shares(children);
  std::optional<std::size_t> first_cut;
  PathPoint end{unbounded};
  bends_.clear();
  for (std::size_t child = 0; child < children.size(); ++child) {
    const auto& [first, last, is_cut_short] = children[child];
    for (std::size_t index = first; index < last; ++index) {
      bends_.push_back({pieces_[index].from, index, +1});
      bends_.push_back({pieces_[index].to, index, -1});
    }
    if (const PathPoint own_end = first == last ? PathPoint() : pieces_[last - 1].to; is_cut_short && own_end < end) {
      end = own_end;
      first_cut = child;
    }
  }
  std::ranges::sort(bends_, {}, [](const Bend& bend) { return std::pair(bend.point, bend.sign); });
  for (Slope* slope : {&by_share_, &at_same_share_}) {
    slope->by_column.assign(columns_, 0);
    slope->pieces = 0;
  }
  step_.resize(columns_);
  for (std::size_t index = 0; index + 1 < bends_.size() && bends_[index].point < end; ++index) {
    turn(bends_[index]);
    const PathPoint from = bends_[index].point;
    const PathPoint to = bends_[index + 1].point;
    const bool rises = from.share != to.share;
    const Slope& slope = rises ? by_share_ : at_same_share_;
    const double length = rises ? to.share - from.share : to.at_same_share - from.at_same_share;
    if (slope.pieces > 0 && length > 0) {
      std::ranges::transform(slope.by_column, step_.begin(), [&](double each) { return each * length; });
      if (!add(step_, from, to)) {
        return std::nullopt;
      }
    }
  }
  is_cut_short_ = first_cut.has_value();
  return first_cut;
}

std::optional<PathPoint> Paths::inner_point(const Path& path, PathPoint point) const {
  for (std::size_t index = path.last; index > path.first; --index) {
    const Piece& piece = pieces_[index - 1];
    const auto& [from, to, inner_from, inner_to] = piece;
    if (point >= to) {
      return inner_to;
    }
    if (piece.keeps_share() ? point > from : point.share > from.share) {
      return between(inner_from, inner_to,
                     piece.keeps_share()
                         ? (point.at_same_share - from.at_same_share) / (to.at_same_share - from.at_same_share)
                         : (point.share - from.share) / (to.share - from.share));
    }
  }
  return std::nullopt;
}

}  // namespace fairledger::audit
