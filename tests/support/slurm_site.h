#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "allocator/event.h"
#include "tests/support/random_history.h"

// A Slurm site in plain numbers, which both the allocator and its twin are told of. Times are seconds.
namespace fairledger::test {

struct Amounts {
  int cpus = 0;
  int mem = 0;
  int gpus = 0;
};

struct SiteJob {
  int id = 0;
  std::size_t user = 0;
  std::size_t partition = 0;
  std::size_t qos = 0;
  bool is_in_reservation = false;
  Amounts of_task;
  int tasks = 1;
  int nodes = 0;
  int limit = 0;
};

struct PlainSite {
  struct Node {
    Amounts size;
    int weight = 1;
  };
  struct Partition {
    std::set<int> nodes;
    int tier = 1;
    int factor = 1;
    int max_time = 0;
    bool prefers_least_loaded = false;
    int cpu_price = 1;
    int gpu_price = 0;
  };
  struct Qos {
    int priority = 0;
    std::optional<int> jobs_per_user, cpus_per_user, group_gpus;
  };
  struct Account {
    std::optional<std::size_t> parent;
    int share = 1;
    std::optional<int> group_cpus;
  };
  struct User {
    std::size_t account = 0;
    int share = 1;
  };
  struct Reservation {
    std::set<int> nodes;
    int from = 0;
    int to = 0;
  };
  enum class Preemption : std::uint8_t { none, by_qos, by_partition };  // by QOS, the last preempts the first

  static PlainSite random(Dice& dice);
  static AgentId node_name(int node);
  SiteJob random_job(Dice& dice, int id) const;

  // Its policy, its agents and one framework.
  std::vector<Event> events() const;
  JobSubmitted submission(const SiteJob& job) const;
  RoleId role_of(std::size_t account) const;

  std::vector<Node> nodes;
  std::vector<Partition> partitions;
  std::vector<Qos> all_qos;
  std::vector<Account> accounts;
  std::vector<User> users;
  Reservation reservation;
  Preemption preemption = Preemption::none;
  int age_weight = 0, share_weight = 0, size_weight = 0, partition_weight = 0, qos_weight = 0;
  int half_life = 0;
  int max_age = 0;
  bool is_classic = false;
  bool backfills = true;
  int most_tested = 0;
  int window_minutes = 0;
};

}  // namespace fairledger::test
