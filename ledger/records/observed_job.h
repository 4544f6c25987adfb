#pragma once

#include <array>
#include <optional>

#include "allocator/resources.h"
#include "allocator/time.h"
#include "ledger/records/measured_use.h"

namespace fairledger {

// What some sources say of a job beyond its times and amounts. Any part may be empty.
struct JobDetails {
  Name cluster;
  Name partition;  // a job that waits may name several, with commas
  Name qos;
  Name state;  // its first word, in capitals
  Name nodes;  // as Slurm lists them: "c[01-04]"
  Name reservation;
  Name name;
  Name reason;  // why it waited, when the scheduler last said
  std::optional<std::int64_t> priority;
  Resources other;      // beside `resources`: typed GPUs, billing, nodes, licences and measurements
  Resources requested;  // of every kind, where that is not what it was given

  Name constraints;  // of a pod, as allocator/constraints.h has them
  Name features;     // sacct's Constraints
  Name options;      // as stated_options.h has them
  Name owner;        // of a pod, as pod_owner.h has it

  Name wckey;
  Name exit_code;  // as sacct has it: the status, a colon and the signal
  MeasuredUse measured;

  friend bool operator==(const JobDetails&, const JobDetails&) = default;
};

// Of a pod that was gone when next looked for. It ends where it was last seen.
constexpr std::string_view lost_state = "LOST";

// Its texts, with their keys in the log. The order is part of the ledger format.
struct JobText {
  std::string_view key;
  Name JobDetails::*member;
};
inline constexpr std::array<JobText, 14> job_texts{{{"cluster", &JobDetails::cluster},
                                                    {"partition", &JobDetails::partition},
                                                    {"qos", &JobDetails::qos},
                                                    {"state", &JobDetails::state},
                                                    {"nodes", &JobDetails::nodes},
                                                    {"reservation", &JobDetails::reservation},
                                                    {"name", &JobDetails::name},
                                                    {"reason", &JobDetails::reason},
                                                    {"wishes", &JobDetails::constraints},
                                                    {"features", &JobDetails::features},
                                                    {"options", &JobDetails::options},
                                                    {"owner", &JobDetails::owner},
                                                    {"wckey", &JobDetails::wckey},
                                                    {"exit_code", &JobDetails::exit_code}}};

// What another scheduler did with one job, or with one run of it. It is known by its id and its submit time.
struct ObservedJob {
  JobId job;
  JobId alias;  // what people call it, if that differs: "37_4" for a task of an array
  UserId user;
  RoleId role;
  FrameworkId framework;  // empty if the source has none
  AgentId agent;

  Instant submit;
  std::optional<Instant> eligible;  // when it began to wait, if that was later
  std::optional<Instant> start;     // none: it has not run
  std::optional<Instant> end;       // none: it still runs, or still waits
  Duration suspended{};             // its cpus were lent out for this long
  std::optional<Duration> time_limit;

  Resources resources;  // of all its tasks together, by name
  TaskCount tasks = 0;  // 0: it is known only by its totals

  bool wait_known = true;  // if not, `start` stands in for `submit` or the reverse
  bool queued = true;      // if not, the source has tasks but no queue, so demand is unknown

  bool held = false;  // it was never eligible, and so is no demand
  bool from_slurm = false;
  JobDetails details;
  bool from_kubernetes = false;

  // What reports call it.
  JobId shown_id() const {
    if (from_kubernetes && !details.name.empty()) {
      return JobId(details.name);
    }
    return alias.empty() ? job : alias;
  }

  // Of a pod.
  std::string_view space() const { return details.name.text().substr(0, details.name.text().find('/')); }
  // A further row of a pod, which is neither a job of its own nor one that waited.
  bool is_resize() const { return from_kubernetes && !wait_known; }

  Resources all_resources() const { return resources + details.other; }
  Instant arrival() const { return eligible.value_or(submit); }
  // An imported history has a framework for each user.
  FrameworkId framework_or_user() const { return framework.empty() ? FrameworkId(user.name()) : framework; }

  friend bool operator==(const ObservedJob&, const ObservedJob&) = default;
};

}  // namespace fairledger
