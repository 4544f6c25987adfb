#pragma once

#include <array>
#include <string>
#include <vector>

#include "replay/audit.h"

// Why jobs waited, second by second. docs/waits.md defines each reason.
namespace fairledger {

// The first six in the order in which they are tried, and then those of Kueue's Workloads.
enum class WaitReason : std::uint8_t {
  not_eligible,
  limit,
  outage,
  resources,
  priority,
  unexplained,
  quota,
  borrowing_limit,
  lending_limit,
  borrowed,
  strict_fifo,
  admission_check,
  no_node
};
constexpr std::size_t wait_reason_count = 13;
std::string_view to_text(WaitReason reason);

struct WaitByReason {
  Duration& operator[](WaitReason reason) { return lengths.at(static_cast<std::size_t>(reason)); }
  WaitByReason& operator+=(const WaitByReason& other);
  Duration total() const;
  // Those that have any time, the longest first.
  std::vector<std::pair<WaitReason, Duration>> ranked() const;

  std::array<Duration, wait_reason_count> lengths{};
};

// A change to a job's request with which it could have started sooner: a shorter time limit, or else another partition.
struct Remedy {
  JobId job;
  std::optional<Duration> time_limit;
  Duration asked{};  // in its place, and then how long the job ran
  Duration ran{};
  Name partition;
  Duration sooner{};
};

// Times are summed over the jobs.
struct Waits {
  struct Why {
    friend auto operator<=>(const Why&, const Why&) = default;

    WaitReason reason = WaitReason::unexplained;
    std::string detail;  // the limit, the nodes that were out, or the job ahead
    RoleId role_ahead;   // of that job
    bool names_a_reservation = false;
    std::string without_others;  // the detail for a reader of some roles, if it may name another's queue or job
  };
  struct Span {
    Period period;
    Why why;
  };
  // The wait for `resources` in one partition, by the one that was scarcest. Amounts are averages over that wait.
  struct Shortage {
    Name partition;
    Name nodes;  // that could take the jobs, as Slurm lists them; empty if all could
    Kind resource;
    Duration length{};
    AmountSum capacity;  // of the nodes that the jobs could use
    AmountSum busy;
    AmountSum held_by_itself;
    Name largest_holder;  // of the others; may be empty
    AmountSum held_by_largest;
  };
  // Another tenant that held those nodes. Its users and jobs too count only there and then.
  struct Holder : Finding::Holder {
    ResourceTime used;
  };
  struct Eviction {
    JobId job;
    Instant time;
    Name reason;  // in Kueue's word
    JobId by;     // empty if there was none, or it is unknown
    RoleId role_of_by;
    ResourceTime lost;       // all that its pods had used since its admission
    std::int64_t count = 1;  // more stand for those that nobody saw
  };
  struct Job {
    JobId id;
    UserId user;
    Instant submit;
    WaitByReason wait;
    RoleId role;
  };

  Period period;
  std::uint64_t jobs = 0;                 // that waited; each run of a requeued job is one
  std::uint64_t started_past_limits = 0;  // though the recorded ones barred them
  WaitByReason wait;
  std::vector<std::pair<Why, Duration>> details;  // this and the next three have the largest first
  std::vector<Shortage> shortages;
  std::vector<Holder> held_by;
  std::vector<Job> longest;
  std::vector<Eviction> evictions;  // in their order
  std::vector<Span> spans;          // only for one job

  std::vector<Instant> times;  // one more than there are steps
  std::vector<WaitByReason> steps;
};

}  // namespace fairledger
