#include "allocator/queue/slurm/selection.h"

namespace fairledger::slurm {
namespace {

// A node that has room for the job's need.
struct Room {
  NodeIndex node;
  std::size_t rank;
  const site::Amounts* free;
};

using Rooms = absl::InlinedVector<Room, 128>;

class Selector {
 public:
  Selector(const site::Nodes& nodes, const site::Need& need, const site::Shape& shape, const Rooms& rooms)
      : nodes_(nodes),
        need_(need),
        shape_(shape),
        rooms_(rooms),
        has_gpus_(!shape.of_task[Kind::gpus()].is_zero()),
        missing_(shape.nodes > 0 ? shape.nodes : shape.tasks) {}

  // Best fit among runs of neighbouring nodes of the lowest weight: the smallest run that is enough, or else the
  // largest, and so on.
  Selection by_best_fit() {
    absl::InlinedVector<Run, 64> runs = runs_of_rooms();
    while (missing_ > 0) {
      expect(!runs.empty(), "the rooms suffice");
      auto* const best = std::ranges::min_element(runs, {}, [&](const Run& run) {
        const bool is_enough = run.worth >= missing_;
        return std::tuple(run.weight, !is_enough, is_enough ? run.cpus : -run.cpus);
      });
      take_from(*best);
      runs.erase(best);
    }
    return finish();
  }

  Selection by_least_load() {
    Rooms sorted = rooms_;
    std::ranges::stable_sort(sorted, {}, [&](const Room& room) {
      const Amount all = std::max(nodes_[room.node].capacity[site::KindIndex::cpus], Amount::thousandths(1));
      return std::pair(nodes_[room.node].weight, Fraction::of(all - (*room.free)[site::KindIndex::cpus], all));
    });
    for (auto* room = sorted.begin(); missing_ > 0; ++room) {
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
  std::int64_t cpus_of(const Room& room) const {
    return has_gpus_ ? 1 : (*room.free)[site::KindIndex::cpus].thousandths();
  }
  // In the unit of `missing_`: nodes if their number is fixed, or else tasks.
  TaskCount worth_of(const Room& room) const {
    return shape_.nodes > 0 ? 1 : std::min(need_.tasks_in(*room.free), shape_.tasks);
  }

  absl::InlinedVector<Run, 64> runs_of_rooms() const {
    absl::InlinedVector<Run, 64> runs;
    for (std::size_t index = 0; index < rooms_.size(); ++index) {
      const Room& room = rooms_[index];
      const std::int64_t weight = nodes_[room.node].weight;
      if (runs.empty() || rooms_[index - 1].rank + 1 != room.rank || runs.back().weight != weight) {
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
    chosen_.emplace_back(room.rank, NodeShare{room.node, std::min(worth_of(room), missing_)});
    missing_ -= chosen_.back().second.tasks;
  }

  Selection finish() {
    std::ranges::sort(chosen_, {}, [](const auto& each) { return each.first; });
    Selection selection;
    for (const auto& [rank, part] : chosen_) {
      const bool takes_a_further_task = shape_.nodes > 0 && std::ssize(selection) < shape_.tasks % shape_.nodes;
      selection.push_back(
          {part.node, shape_.nodes == 0 ? part.tasks : shape_.tasks / shape_.nodes + (takes_a_further_task ? 1 : 0)});
    }
    return selection;
  }

  const site::Nodes& nodes_;
  const site::Need& need_;
  const site::Shape& shape_;
  const Rooms& rooms_;

  bool has_gpus_;
  TaskCount missing_;
  absl::InlinedVector<std::pair<std::size_t, NodeShare>, 16> chosen_;  // with their ranks
};

}  // namespace

Selection select_nodes(const internal::Cluster& cluster, site::State& site, const JobClass& jobs,
                       const site::Shape& shape, const NodeSet& with_room,
                       absl::FunctionRef<const site::Amounts&(NodeIndex)> free_on) {
  Rooms rooms;

  const bool spreads = site.rules().prefers_least_loaded || jobs.terms->partition->prefers_least_loaded;
  // Nothing suits a job on one node better than a light node that it fills, and whose neighbours have no room.
  const Amount cpus = shape.of_task[Kind::cpus()] * shape.tasks;
  const bool may_stop =
      !spreads && shape.nodes == 1 && cluster.are_indexes_ranks() && shape.of_task[Kind::gpus()].is_zero();
  with_room.any_of([&](NodeIndex node) {
    rooms.push_back({node, cluster.are_indexes_ranks() ? node : cluster.at_index(node).rank, &free_on(node)});
    return may_stop && (*rooms.back().free)[site::KindIndex::cpus] == cpus &&
           site.nodes()[node].weight == site.nodes().least_weight() && !with_room.contains(node - 1) &&
           !with_room.contains(node + 1);
  });
  if (!std::ranges::is_sorted(rooms, {}, &Room::rank)) {
    std::ranges::sort(rooms, {}, &Room::rank);
  }
  Selector selector(site.nodes(), *jobs.need, shape, rooms);
  return spreads ? selector.by_least_load() : selector.by_best_fit();
}

}  // namespace fairledger::slurm
