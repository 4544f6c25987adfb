#pragma once

#include <array>
#include <string>
#include <vector>

#include "replay/audit.h"

// Why jobs waited, second by second. docs/waits.md defines each reason.
namespace fairledger {

// In the order in which they are tried.
enum class WaitReason : std::uint8_t { not_eligible, limit, outage, resources, priority, unexplained };
constexpr std::size_t wait_reason_count = 6;
std::string_view to_text(WaitReason reason);

struct WaitByReason {
  Duration& operator[](WaitReason reason) { return lengths.at(static_cast<std::size_t>(reason)); }
  WaitByReason& operator+=(const WaitByReason& other);
  Duration total() const;
  // Those that have any time, the longest first.
  std::vector<std::pair<WaitReason, Duration>> ranked() const;

  std::array<Duration, wait_reason_count> lengths{};
};

// Times are summed over the jobs.
struct Waits {
  struct Why {
    friend auto operator<=>(const Why&, const Why&) = default;

    WaitReason reason = WaitReason::unexplained;
    std::string detail;  // the limit, the nodes that were out, or the job ahead
    RoleId role_ahead;   // of that job
    bool names_a_reservation = false;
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
  struct Job {
    JobId id;
    UserId user;
    Instant submit;
    WaitByReason wait;
  };

  Period period;
  std::uint64_t jobs = 0;                 // that waited; each run of a requeued job is one
  std::uint64_t started_past_limits = 0;  // though the recorded ones barred them
  WaitByReason wait;
  std::vector<std::pair<Why, Duration>> details;  // this and the next three have the largest first
  std::vector<Shortage> shortages;
  std::vector<Holder> held_by;
  std::vector<Job> longest;
  std::vector<Span> spans;  // only for one job

  std::vector<Instant> times;  // one more than there are steps
  std::vector<WaitByReason> steps;
};

}  // namespace fairledger
