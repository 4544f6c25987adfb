#pragma once

#include "allocator/site/order/factor.h"
#include "allocator/site/rules/limits.h"
#include "allocator/trace.h"

// Ordering: Slurm's multifactor priority.
namespace fairledger::site {

// Millionths of a point of priority.
using Points = std::int64_t;
constexpr Points point = 1'000'000;

// The parts of a priority that stay the same while the job waits.
struct FixedPoints {
  Points sum() const { return job_size + partition + qos + association + resources + nice; }

  Points job_size = 0;
  Points partition = 0;
  Points qos = 0;
  Points association = 0;
  Points resources = 0;
  Points nice = 0;
};

// A job's place in the order. Lower goes first.
struct Rank {
  // The parts that go before the priority.
  auto standing() const { return std::tie(preemption_depth, has_reservation, tier); }
  friend bool operator<(const Rank& a, const Rank& b) {
    return std::tie(b.preemption_depth, b.has_reservation, b.tier, b.priority, a.arrival, a.serial) <
           std::tie(a.preemption_depth, a.has_reservation, a.tier, a.priority, b.arrival, b.serial);
  }

  int preemption_depth = 0;
  bool has_reservation = false;
  std::int64_t tier = 0;
  std::int64_t priority = 0;
  Instant arrival;
  std::uint64_t serial = 0;  // among the jobs that arrived together
};

struct ClusterSize {
  std::int64_t nodes = 0;
  Amount cpus;
};

// `in_partition` is all that the job's partition has.
FixedPoints fixed_points(const PrioritySettings& settings, const Terms& terms, const Request& request,
                         const ClusterSize& cluster, const Resources& in_partition, std::int32_t nice);
Points fair_share_points(const PrioritySettings& settings, Factor fair_share);
// As of the last tick before `now`. A job that does not gain age was submitted `never`.
Points age_points(const PrioritySettings& settings, Instant submitted, Instant now);

// From 1 to 2^32 - 1.
std::int64_t priority_from(Points sum);
Priority priority_from(const FixedPoints& fixed, Points fair_share, Points age);

}  // namespace fairledger::site
