#include "replay/waits/room_watches.h"

namespace fairledger::audit {

RoomWatches::Key RoomWatches::key_of(const site::JobClass& jobs, const NodeSet& nodes) {
  return {jobs.need.get(), jobs.shape.tasks, jobs.shape.nodes, jobs.nodes, nodes};
}

bool RoomWatches::test(const RoomWatch& watch) {
  return site_.is_kept(watch.margin) && site_.fits_on_nodes(watch.shape, watch.nodes);
}

RoomWatch& RoomWatches::watch(const WaitingClass& jobs, const WaitingClass::InPartition& in_partition,
                              const NodeSet& nodes) {
  auto& own = in_partition.known.watches;
  if (auto* const found = std::ranges::find(own, nodes, &RoomWatch::nodes); found != own.end()) {
    return **found;
  }
  const auto [place, is_new] = by_key_.try_emplace(key_of(in_partition, nodes));
  RoomWatch& watch = place->second;
  if (is_new) {
    watch.shape.shape = in_partition.shape;
    watch.shape.need = in_partition.need;
    watch.shape.nodes = in_partition.nodes;
    watch.nodes = nodes;
    watch.margin = site_.margin_of(in_partition, nodes);
    watch.fits = test(watch);
    all_.add(watch);
  }
  watch.classes.insert(&jobs);
  return *own.emplace_back(&watch);
}

Instant RoomWatches::first_room(RoomWatch& watch) {
  if (std::exchange(watch.first_room_in, round_) != round_) {
    watch.first_room = site_.nodes().earliest_room(*watch.shape.need, watch.nodes, watch.shape.shape.nodes);
  }
  return watch.first_room;
}

void RoomWatches::drop(const WaitingClass& jobs) {
  absl::InlinedVector<RoomWatch*, 4> unused;
  for (const WaitingClass::InPartition& each : jobs.partitions) {
    for (RoomWatch* watch : std::exchange(each.known.watches, {})) {
      if (watch->classes.erase(&jobs) != 0 && watch->classes.empty()) {
        unused.push_back(watch);
      }
    }
  }
  for (RoomWatch* watch : unused) {
    all_.remove(*watch);
    by_key_.erase(key_of(watch->shape, watch->nodes));
  }
}

void RoomWatches::note(const RecordedRun& run, int sign) {
  Changes& changes = sign > 0 ? starts_ : ends_;
  changes.any = true;
  changes.bear_on_all |= run.parts.empty() || site_.has_unplaced_runs();
  std::ranges::for_each(run.parts, [&](const site::Part& part) { changes.nodes.set(part.node); });
}

// A start can only take room, and an end only give it.
void RoomWatches::retest(absl::FunctionRef<void(const WaitingClass&)> overturned) {
  for (RoomWatch* watch : all_) {
    const Changes& changes = watch->fits ? starts_ : ends_;
    if (changes.any && (changes.bear_on_all || changes.nodes.meets(watch->nodes)) && test(*watch) != watch->fits) {
      watch->fits = !watch->fits;
      std::ranges::for_each(watch->classes, [&](const WaitingClass* jobs) { overturned(*jobs); });
    }
  }
  ++round_;
  for (Changes* changes : {&starts_, &ends_}) {
    changes->nodes.clear();
    changes->any = changes->bear_on_all = false;
  }
}

}  // namespace fairledger::audit
