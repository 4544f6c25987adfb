#pragma once

#include <string>
#include <vector>

#include "allocator/event.h"

// What a scenario changes about the jobs themselves.
namespace fairledger {

struct Demand;
struct Scenario;

// Sends some jobs to another partition.
struct Route {
  enum class Subject : std::uint8_t { time_limit, cpus, gpus, mem, nodes, account, user, partition, qos };
  struct Condition {
    Subject subject = Subject::time_limit;
    bool takes_less = false, takes_equal = false, takes_more = false;
    std::int64_t bound = 0;  // microseconds, or thousandths of an amount
    Name name;
  };

  // "time_limit<=2h,cpus<8:short".
  static Route parse(std::string_view text);
  bool takes(const JobSubmitted& job, const UserId& user) const;

  std::string text;
  std::vector<Condition> conditions;  // that must all hold
  Name partition;
};

// More or fewer jobs than there were.
struct Growth {
  // "130%", or for one account "physics=130%".
  static Growth parse(std::string_view text);

  std::string text;
  Name account;  // with all below it; empty for all jobs
  Fraction part;
};

// Gives the demand its `changed` one, and the rows that this adds. Refuses a route to an unknown partition, and an
// account that has no jobs.
void change_jobs(Demand& demand, const Scenario& scenario);

// For a scheduler that knows none of Slurm's options: each job asks for what it was given, and a task of an array comes
// when the array's limit really let it. Null if that changes nothing.
std::shared_ptr<const Demand> without_slurms_options(const Demand& demand);

}  // namespace fairledger
