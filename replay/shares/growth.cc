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

// Of those that are dominant now, the one that grows fastest.
std::size_t Paths::dominant_column(std::span<const double> growth) const {
  const std::span<const double> per_amount = share_per_amount_;
  double most = 0;
  for (std::size_t column = 0; column < per_amount.size(); ++column) {
    most = std::max(most, held_[column] * per_amount[column]);
  }
  most *= 1 - 1e-13;
  std::size_t dominant = 0;
  double highest = -1;
  for (std::size_t column = 0; column < per_amount.size(); ++column) {
    if (held_[column] * per_amount[column] >= most && (held_[column] + growth[column]) * per_amount[column] > highest) {
      dominant = column;
      highest = (held_[column] + growth[column]) * per_amount[column];
    }
  }
  return dominant;
}

void Paths::add_piece(std::span<const double> growth, double part, double share, PathPoint from, PathPoint to) {
  if (const std::size_t needed = (pieces_.size() + 1) * columns_; growths_.size() < needed) {
    growths_.resize(2 * needed);
  }
  const std::span own = std::span(growths_).subspan(pieces_.size() * columns_, held_.size());
  std::ranges::transform(growth.first(own.size()), own.begin(), [part](double amount) { return amount * part; });
  const PathPoint start = point_;
  if (share > start.share * (1 + 10 * same_share)) {
    point_ = {share};
  } else {
    double size = 1e-9;  // work that binds nobody still takes a turn
    for (std::size_t column = 0; column < share_per_amount_.size(); ++column) {
      size = std::max(size, own[column] * share_per_amount_[column]);
    }
    point_.at_same_share += size;
  }
  pieces_.push_back({start, point_, from, to});
}

bool Paths::add(std::span<const double> growth, PathPoint from, PathPoint to) {
  const std::span<const double> bounds = *bounds_;
  const std::span<const double> per_amount = share_per_amount_;
  const std::span<double> held = held_;
  double end = 1;
  for (std::size_t column = 0; column < std::min(bounds.size(), held.size()); ++column) {
    const double room = std::max(bounds[column] - held[column], 0.0);
    if (growth[column] * end > room + 1e-13 * bounds[column]) {
      end = room / growth[column];
      run_out_ = column;
      is_cut_short_ = true;
    }
  }
  // A piece ends where another resource becomes dominant.
  std::size_t dominant = dominant_column(growth);
  for (double done = 0; done < end;) {
    const double share = held[dominant] * per_amount[dominant];
    const double slope = growth[dominant] * per_amount[dominant];
    double next = end;
    std::size_t next_dominant = dominant;
    for (std::size_t column = 0; column < per_amount.size(); ++column) {
      if (const double gain = growth[column] * per_amount[column] - slope; gain > 0) {
        const double meets = std::max((share - held[column] * per_amount[column]) / gain, done);
        next_dominant = meets < next ? column : next_dominant;
        next = std::min(next, meets);
      }
    }
    if (next > done) {
      add_piece(growth, next - done, (held[dominant] + growth[dominant] * next) * per_amount[dominant],
                done == 0 ? from : between(from, to, done), between(from, to, next));
    }
    done = next;
    dominant = next_dominant;
  }
  std::ranges::transform(held, growth, held.begin(), [end](double sum, double amount) { return sum + amount * end; });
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
  const std::span<double> sums = slope.by_column;
  const auto growth = std::span<const double>(growths_).subspan(bend.piece * columns_, sums.size());
  const double factor = 1 / length;
  if (slope.pieces == 0) {
    std::ranges::fill(sums, 0);
  } else if (bend.sign > 0) {
    std::ranges::transform(sums, growth, sums.begin(),
                           [factor](double sum, double amount) { return sum + amount * factor; });
  } else {
    std::ranges::transform(sums, growth, sums.begin(), [factor](double sum, double amount) {
      const double rest = sum - amount * factor;
      return rest < 1e-13 * amount * factor ? 0 : rest;  // without the residue of rounding
    });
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
    slope->by_column.assign(held_.size(), 0);
    slope->pieces = 0;
  }
  step_.resize(held_.size());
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
