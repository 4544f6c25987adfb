#pragma once

#include "allocator/queue/slurm/factor.h"
#include "allocator/queue/slurm/limits.h"
#include "allocator/trace.h"

// Ordering: Slurm's multifactor priority.
namespace fairledger::slurm {

// Millionths of a point of priority.
using Points = std::int64_t;

// The parts of a priority that stay the same while the job waits.
struct FixedPoints {
  Points sum() const { return job_size + partition + qos + association + resources; }

  Points job_size = 0;
  Points partition = 0;
  Points qos = 0;
  Points association = 0;
  Points resources = 0;
};

struct ClusterSize {
  std::int64_t nodes = 0;
  Amount cpus;
};

// `in_partition` is all that the job's partition has.
FixedPoints fixed_points(const PrioritySettings& settings, const Terms& terms, const Request& request,
                         const ClusterSize& cluster, const Resources& in_partition);
Points fair_share_points(const PrioritySettings& settings, Factor fair_share);
// As of the last tick before `now`.
Points age_points(const PrioritySettings& settings, Instant submitted, Instant now);

// From 1 to 2^32 - 1.
std::int64_t priority_from(Points sum);
Priority priority_from(const FixedPoints& fixed, Points fair_share, Points age);

}  // namespace fairledger::slurm
