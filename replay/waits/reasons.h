#pragma once

#include <absl/container/btree_set.h>

#include "replay/waits/order_margin.h"
#include "replay/waits/room_watches.h"

namespace fairledger::audit {

// Says why jobs wait now. The site says whether they may start, and this adds what it cannot: whom the room was kept
// for. It keeps each answer until a start, an end or the passing of time could change it, and says which those are.
class Reasons {
 public:
  using InPartition = WaitingClass::InPartition;

  Reasons(RecordedSite& site, const QueueRecord& record, const Policy& policy, const WaitingClasses& waiting)
      : site_(site), record_(record), policy_(policy), waiting_(waiting) {}

  // The partition in which the jobs come nearest to starting.
  const InPartition& nearest(const WaitingClass& jobs);
  // Their reason there. It is `unexplained` if they fit.
  WaitReason common_reason(const WaitingClass& jobs) { return answer_for(jobs, nearest(jobs)).reason; }
  // The same with the limit, or the nodes that are out.
  Waits::Why common_why(const WaitingClass& jobs);
  // Whether one more of them would exceed a limit on running work there.
  bool is_at_a_limit(const WaitingClass& jobs, const InPartition& in_partition);
  // Of their large nodes, those that are not out, now or before the jobs could end.
  const NodeSet& open_nodes(const WaitingClass& jobs, const InPartition& in_partition);
  NodeSet open_nodes(const WaitingClass& jobs);
  bool is_allocator_down() const { return is_allocator_down_; }

  // In a review: the classes for which any of the above, or the number of jobs, may have changed. Oldest first.
  const std::vector<const WaitingClass*>& changed() const { return changed_; }
  // Those that share a limit on running work with the jobs, and the jobs too, some more than once.
  void for_each_rival(const WaitingClass& jobs, absl::FunctionRef<void(const WaitingClass*)> visit) const;
  // Adds the rivals of each, and theirs in turn. Oldest first.
  std::vector<const WaitingClass*> with_their_rivals(std::vector<const WaitingClass*> classes) const;

  // The rest holds only for this stretch.
  // Whether any jobs lack room. If not, none is ahead of one that fits. Kueue's pods keep no room.
  bool is_any_blocked() { return policy_.kueue == nullptr && !blocked().empty(); }
  // For a job that fits: the job ahead of it for which the room is kept, or null. With `counts_near_ties`, any that may
  // be ahead.
  const Wait* job_ahead(const WaitingClass& jobs, WaitId id, bool counts_near_ties = false);
  Contender contender(const WaitingClass& jobs, const InPartition& in_partition, WaitId id);
  bool surely_outranks(const Contender& first, const Contender& second) {
    return margin_.surely_outranks(first, second, now_);
  }

  // The queue calls these.
  void note_new(const WaitingClass& jobs);
  void note_other_number(const WaitingClass& jobs) { unreviewed_.insert(&jobs); }
  // Before their oldest job leaves.
  void unlist(const WaitingClass& jobs);
  void note_gone(const WaitingClass& jobs);
  void note_run(const RecordedRun& run, int sign);
  void note_config_change();
  void catch_up(Instant now);
  void begin_review();
  // How long all answers so far hold.
  Instant until() const;

 private:
  using Answer = KnownReasons::Answer;
  enum class Common : std::uint8_t { none, licences, any_run };
  // What a start or an end changes beside the room: a limit's counter, an array's jobs, or something that all share.
  struct Tally {
    friend bool operator==(const Tally&, const Tally&) = default;
    template <class Hash>
    friend Hash AbslHashValue(Hash state, const Tally& tally) {
      return Hash::combine(std::move(state), tally.counter, tally.array, tally.common);
    }

    const site::Counter* counter = nullptr;
    JobId array;
    Common common = Common::none;
  };

  struct GoesFirst {
    bool operator()(const Contender& a, const Contender& b) const {
      return a.jobs == b.jobs && !(a.rank < b.rank) && !(b.rank < a.rank) ? a.in_partition < b.in_partition
                                                                          : a.rank < b.rank;
    }
  };
  using Blocked = absl::btree_set<Contender, GoesFirst>;

  // The stretch follows all that happens at its first instant, so a time limit that ends just as a reservation begins
  // is too long for it.
  Instant start() const { return now_ + Duration(1); }
  static void for_each_tally(const WaitingClass& jobs, absl::FunctionRef<void(const Tally&)> visit);
  void forget_answers(const WaitingClass& jobs);
  void forget_all(const WaitingClass& jobs);
  void holds_until(const WaitingClass& jobs, Instant time);
  void holds_until(Instant time) { until_ = time > now_ ? std::min(until_, time) : until_; }
  void note_limit(const WaitingClass& jobs, const InPartition& in_partition, const site::Reason& cause);
  void note_coming_reservations(const WaitingClass& jobs, const InPartition& in_partition);
  const NodeSet& usable_nodes(const WaitingClass& jobs, const InPartition& in_partition);
  const Answer& answer_for(const WaitingClass& jobs, const InPartition& in_partition);
  Answer work_out(const WaitingClass& jobs, const InPartition& in_partition);

  const Blocked& blocked();
  const Wait* job_ahead_of(const Contender& own, bool counts_near_ties);
  bool may_be_kept_for(const Wait& ahead, const Wait& wait);
  bool could_start_by(const Contender& ahead, Duration within);

  RecordedSite& site_;
  const QueueRecord& record_;
  const Policy& policy_;
  const WaitingClasses& waiting_;
  Instant now_ = Instant::min();
  bool has_site_changed_ = false;
  bool is_allocator_down_ = false;
  Instant next_downtime_edge_ = Instant::min();

  RoomWatches rooms_{site_};
  absl::flat_hash_map<Tally, absl::flat_hash_set<const WaitingClass*>> by_tally_;
  absl::btree_set<std::pair<Instant, const WaitingClass*>> deadlines_;
  absl::flat_hash_set<const WaitingClass*> unreviewed_;
  std::vector<const WaitingClass*> changed_;

  Blocked blocked_;
  absl::flat_hash_set<const WaitingClass*> unlisted_;  // which may belong there
  std::uint64_t order_version_ = 0;
  Instant until_ = never;
  absl::flat_hash_map<std::pair<const InPartition*, Duration::rep>, bool> could_start_;
  OrderMargin margin_{site_};
};

}  // namespace fairledger::audit
