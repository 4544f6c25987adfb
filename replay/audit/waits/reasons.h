#pragma once

#include "replay/audit/waits/recorded_queue.h"
#include "replay/waits.h"

namespace fairledger::audit {

// Says why jobs wait, at the start of one stretch in which nothing is recorded.
class Reasons {
 public:
  Reasons(RecordedQueue& queue, Instant end) : queue_(queue), until_(end) {}

  // The reason that like jobs have in common. It is `unexplained` if they fit.
  WaitReason common_reason(const LikeJobs& likes);
  // The limit, or the nodes that are out.
  std::string detail_of(const LikeJobs& likes);
  // For a job that fits: the job ahead of it for which the room is kept. With `counts_near_ties`, any that may be
  // ahead.
  std::optional<JobIndex> job_ahead(const LikeJobs& likes, JobIndex job, bool counts_near_ties = false);

  // The limit on running work that one more of them would pass, or null.
  const slurm::AppliedLimit* limit_on(const LikeJobs& likes);
  // Of their nodes, those that are not out, now or before the jobs could end.
  NodeSet usable_nodes(const LikeJobs& likes);
  bool is_allocator_down();

  // How long all answers so far hold.
  Instant until() const { return until_; }

 private:
  struct Blocked {
    Rank rank;
    const LikeJobs* likes;
  };

  void holds_until(Instant time);
  const std::vector<Blocked>& blocked();
  bool may_be_kept_for(const LikeJobs& ahead, const RecordedJob& job);
  bool could_start_by(const LikeJobs& ahead, Duration within);

  RecordedQueue& queue_;
  Instant until_;
  absl::flat_hash_map<const LikeJobs*, WaitReason> known_;
  std::optional<std::vector<Blocked>> blocked_;
  absl::flat_hash_map<std::pair<const LikeJobs*, Duration::rep>, bool> could_start_;
};

}  // namespace fairledger::audit
