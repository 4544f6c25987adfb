#pragma once

#include <absl/container/flat_hash_map.h>

#include <memory>

#include "allocator/queue/slurm/fair_share.h"
#include "allocator/queue/slurm/priority.h"
#include "replay/audit/waits/recorded_nodes.h"

namespace fairledger::audit {

// A job's place in the site's order. Lower goes first.
struct Rank {
  friend bool operator<(const Rank& a, const Rank& b) {
    return std::tie(b.standing, b.priority, a.job) < std::tie(a.standing, a.priority, b.job);
  }

  std::tuple<int, bool, std::int64_t> standing;  // as a preemptor, by having a reservation, and by its tier
  std::int64_t priority = 0;
  JobIndex job = 0;
};

// The site's limits and priorities, as the recorded runs leave them.
class RecordedRules {
 public:
  // What follows from the rules for jobs that are alike. It lasts until the policy changes.
  struct Standing {
    const slurm::Terms* terms = nullptr;
    slurm::Request request;
    slurm::FixedPoints fixed;
    std::size_t usage_place = 0;
    bool has_reservation = false;
  };

  // The first policy starts from the usage of the `past`, which must outlive it.
  explicit RecordedRules(const PastUse& past) : past_(past) {}

  void set_policy(const PolicyDocument& document, const RecordedNodes& nodes, Instant now);
  // When a run starts or ends.
  void count(const RecordedNodes::Run& run, const RecordedNodes& nodes, int sign, Instant now);

  const Policy& policy() const { return policy_; }
  const slurm::Rules& rules() const { return *rules_; }
  bool knows_order() const { return policy_.slurm != nullptr; }

  Standing standing_of(const JobSubmitted& job, const RecordedNodes::Need& need, const RecordedNodes& nodes,
                       Instant now);
  // Where the order is unknown, jobs go by their arrival.
  Rank rank_of(const Standing& standing, JobIndex index, Instant arrival, Instant now);
  // Whether `first` has the higher priority even if usage, and the time at which Slurm worked it out, are a little off.
  // A near tie of two accounts can move a user by many ranks.
  bool is_surely_ahead(const Standing& of_first, const RecordedJob& first, const Standing& of_second,
                       const RecordedJob& second, Instant now) const;
  // In the site's own words.
  std::string text_of(const slurm::AppliedLimit& limit) const;
  std::string refusal_of(const Standing& standing) const;

 private:
  const PastUse& past_;
  Policy policy_;
  std::shared_ptr<const slurm::Rules> rules_;
  std::optional<slurm::Limits> limits_;
  slurm::DecayedUsage usage_;
  std::optional<slurm::FairShares> fair_shares_;
  absl::flat_hash_map<JobId, int> runs_of_job_;
};

}  // namespace fairledger::audit
