#pragma once

#include <absl/functional/function_ref.h>

#include <absl/container/flat_hash_set.h>
#include "replay/waits/waiting_class.h"

namespace fairledger::audit {

// Whether jobs of one shape fit on some nodes.
struct RoomWatch {
  site::JobClass shape;  // only what a test of room reads
  NodeSet nodes;
  RecordedSite::Margin margin;
  bool fits = false;
  absl::flat_hash_set<const WaitingClass*> classes;
  Instant first_room;
  std::uint64_t first_room_in = 0;  // the round in which that was found

  std::size_t place = 0;
};

// Keeps the answers about room that waiting jobs have had, and finds those that a start or an end overturns. Most
// waiting jobs share their question with others, and most events change no answer.
class RoomWatches {
 public:
  explicit RoomWatches(RecordedSite& site) : site_(site) {}

  RoomWatch& watch(const WaitingClass& jobs, const WaitingClass::InPartition& in_partition, const NodeSet& nodes);
  // From when they would fit, by the time limits of what runs. Their number of nodes is fixed.
  Instant first_room(RoomWatch& watch);
  void drop(const WaitingClass& jobs);

  void note(const RecordedRun& run, int sign);
  void retest(absl::FunctionRef<void(const WaitingClass&)> overturned);

 private:
  using Key = std::tuple<const site::Need*, TaskCount, TaskCount, NodeSet, NodeSet>;

  // Since the last test.
  struct Changes {
    NodeSet nodes;
    bool any = false;
    bool bear_on_all = false;
  };

  static Key key_of(const site::JobClass& jobs, const NodeSet& nodes);
  bool test(const RoomWatch& watch);

  RecordedSite& site_;
  absl::node_hash_map<Key, RoomWatch> by_key_;
  site::IndexedList<RoomWatch, &RoomWatch::place> all_;
  std::uint64_t round_ = 1;
  Changes starts_;
  Changes ends_;
};

}  // namespace fairledger::audit
