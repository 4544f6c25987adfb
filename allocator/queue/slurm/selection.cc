#include "allocator/queue/slurm/selection.h"

#include <numeric>

namespace fairledger::slurm {
namespace {

class Selector {
 public:
  Selector(const Nodes& nodes, const Shape& shape, const std::vector<Room>& rooms)
      : nodes_(nodes),
        shape_(shape),
        rooms_(rooms),

        has_gpus_(!shape.of_task[Kind::gpus()].is_zero()),
        missing_(shape.nodes > 0 ? shape.nodes : shape.tasks) {}

  // Best fit among runs of neighbouring nodes of the lowest weight: the smallest run that is enough, or else the
  // largest, and so on.
  Selection by_best_fit() {
    std::vector<Run> runs = runs_of_rooms();
    while (missing_ > 0) {
      expect(!runs.empty(), "the rooms suffice");
      const auto best = std::ranges::min_element(runs, {}, [&](const Run& run) {
        const bool is_enough = run.worth >= missing_;
        return std::tuple(run.weight, !is_enough, is_enough ? run.cpus : -run.cpus);
      });
      take_from(*best);
      runs.erase(best);
    }
    return finish();
  }

  Selection by_least_load() {
    std::vector<Room> sorted = rooms_;
    std::ranges::stable_sort(sorted, {}, [&](const Room& room) {
      const Amount all = std::max(nodes_.agent(room.node).total[Kind::cpus()], Amount::thousandths(1));
      return std::pair(nodes_.weight_of(room.node), Fraction::of(all - (*room.free)[Kind::cpus()], all));
    });
    for (auto room = sorted.begin(); missing_ > 0; ++room) {
      take(*room);
    }
    return finish();
  }

 private:
  struct Run {
    std::size_t first;
    std::size_t last;
    std::int64_t weight;
    std::int64_t cpus = 0;
    TaskCount worth = 0;
  };

  // To a job with GPUs, Slurm counts only the cpus that go with them, so all rooms look alike.
  std::int64_t cpus_of(const Room& room) const { return has_gpus_ ? 1 : (*room.free)[Kind::cpus()].thousandths(); }
  // In the unit of `missing_`: nodes if their number is fixed, or else tasks.
  TaskCount worth_of(const Room& room) const {
    return shape_.nodes > 0 ? 1 : std::min(room.free->count_of(shape_.of_task), shape_.tasks);
  }

  std::vector<Run> runs_of_rooms() const {
    std::vector<Run> runs;
    for (std::size_t index = 0; index < rooms_.size(); ++index) {
      const Room& room = rooms_[index];
      const std::int64_t weight = nodes_.weight_of(room.node);
      if (runs.empty() || rooms_[index - 1].node + 1 != room.node || runs.back().weight != weight) {
        runs.push_back({index, index, weight});
      }
      runs.back().last = index;
      runs.back().cpus += cpus_of(room);
      runs.back().worth += worth_of(room);
    }
    return runs;
  }

  // The fullest node that is enough by itself, or else its nodes in order.
  void take_from(const Run& run) {
    const Room* fullest = nullptr;
    for (std::size_t index = run.first; index <= run.last; ++index) {
      const Room& room = rooms_[index];
      if (worth_of(room) >= missing_ && (fullest == nullptr || cpus_of(room) < cpus_of(*fullest))) {
        fullest = &room;
      }
    }
    if (fullest != nullptr) {
      take(*fullest);
    }
    for (std::size_t index = run.first; index <= run.last && missing_ > 0; ++index) {
      take(rooms_[index]);
    }
  }

  void take(const Room& room) {
    chosen_.push_back({room.node, std::min(worth_of(room), missing_)});
    missing_ -= chosen_.back().tasks;
  }

  Selection finish() {
    std::ranges::sort(chosen_, {}, &NodeShare::node);
    for (TaskCount index = 0; index < shape_.nodes; ++index) {
      chosen_[static_cast<std::size_t>(index)].tasks =
          shape_.tasks / shape_.nodes + (index < shape_.tasks % shape_.nodes ? 1 : 0);
    }
    return std::move(chosen_);
  }

  const Nodes& nodes_;
  const Shape& shape_;
  const std::vector<Room>& rooms_;

  bool has_gpus_;
  TaskCount missing_;
  Selection chosen_;
};

}  // namespace

Selection select_nodes(const Nodes& nodes, const Shape& shape, const std::vector<Room>& rooms) {
  Selector selector(nodes, shape, rooms);
  return shape.prefers_least_loaded ? selector.by_least_load() : selector.by_best_fit();
}

}  // namespace fairledger::slurm
