#pragma once

#include "replay/waits.h"
#include "replay/waits/order_margin.h"

namespace fairledger::audit {

// Says why jobs wait, at the start of one stretch in which nothing is recorded. The site says whether they may start,
// and this adds what it cannot: whom the room was kept for, and for how long each answer holds.
class Reasons {
 public:
  using InPartition = WaitingClass::InPartition;

  Reasons(RecordedQueue& queue, Instant end) : queue_(queue), site_(queue.site()), now_(queue.now()), until_(end) {}

  // The partition in which the jobs come nearest to starting.
  const InPartition& nearest(const WaitingClass& jobs);
  // Their reason there. It is `unexplained` if they fit.
  WaitReason common_reason(const WaitingClass& jobs) { return answer_for(jobs, nearest(jobs)).reason; }
  // The same with the limit, or the nodes that are out.
  Waits::Why common_why(const WaitingClass& jobs);
  // For a job that fits: the job ahead of it for which the room is kept, or null. With `counts_near_ties`, any that may
  // be ahead.
  const Wait* job_ahead(const WaitingClass& jobs, WaitId id, bool counts_near_ties = false);

  // Whether one more of them would exceed a limit on running work there.
  bool is_at_a_limit(const WaitingClass& jobs, const InPartition& in_partition);
  // Of their large nodes, those that are not out, now or before the jobs could end.
  NodeSet open_nodes(const InPartition& jobs);
  NodeSet open_nodes(const WaitingClass& jobs);
  bool is_allocator_down();
  Contender contender(const WaitingClass& jobs, const InPartition& in_partition, WaitId id);

  // How long all answers so far hold.
  Instant until() const { return until_; }

 private:
  struct Answer {
    WaitReason reason;
    site::Reason cause;
  };

  void holds_until(Instant time) { until_ = time > now_ ? std::min(until_, time) : until_; }
  void note_limit(const site::Reason& cause);
  void note_coming_reservations(const InPartition& jobs);
  Answer answer_for(const WaitingClass& jobs, const InPartition& in_partition);
  const std::vector<Contender>& blocked();
  const Wait* job_ahead_of(const Contender& own, bool counts_near_ties);
  bool may_be_kept_for(const Wait& ahead, const Wait& wait);
  bool could_start_by(const InPartition& ahead, Duration within);

  RecordedQueue& queue_;
  RecordedSite& site_;
  Instant now_;
  // The stretch follows all that happens at its first instant, so a time limit that ends just as a reservation begins
  // is too long for it.
  Instant start_ = now_ + Duration(1);
  Instant until_;
  absl::flat_hash_map<const InPartition*, Answer> answers_;
  std::optional<std::vector<Contender>> blocked_;
  absl::flat_hash_map<std::pair<const InPartition*, Duration::rep>, bool> could_start_;
};

}  // namespace fairledger::audit
