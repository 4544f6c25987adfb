#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "allocator/resources.h"
#include "allocator/share.h"
#include "allocator/time.h"

namespace fairledger {

namespace site {
struct Rules;
}
namespace kueue {
struct Rules;
}

// A JSON object as text: a whole policy, or a merge patch (RFC 7386) on one.
class PolicyDocument {
 public:
  PolicyDocument() = default;
  // Refuses what is no JSON object. Two spellings of one object give equal documents.
  static PolicyDocument parse(std::string_view json);

  const std::string& json() const { return json_; }
  bool empty() const { return json_ == "{}"; }

  // This policy after `patch`.
  PolicyDocument patched(const PolicyDocument& patch) const;
  PolicyDocument patched_in_turn(const std::vector<PolicyDocument>& patches) const;
  // The patch that turns this policy into `target`.
  PolicyDocument patch_to(const PolicyDocument& target) const;
  // Each value with its dotted key, as `--set` spells them: "offers.chunk=25%".
  std::vector<std::string> settings() const;

  friend bool operator==(const PolicyDocument&, const PolicyDocument&) = default;

 private:
  explicit PolicyDocument(std::string json) : json_(std::move(json)) {}

  std::string json_ = "{}";
};

struct Chunk {
  enum class Mode : std::uint8_t { agent, fixed, percent, per_framework, fair_share, task };

  Mode mode = Mode::agent;
  Resources amount;  // if fixed
  Fraction part;     // if percent
};

enum class Level : std::uint8_t { role, user, framework };
std::string_view to_text(Level level);

struct OfferPolicy {
  // Cycles fall on multiples of the interval.
  Instant first_cycle_from(Instant time) const {
    return time + (interval - time.time_since_epoch() % interval) % interval;
  }

  Chunk chunk;
  Resources min_chunk{{Kind::cpus(), Amount::thousandths(100)}, {Kind::mem(), Amount::units(32)}};
  Ceiling max_chunk;
  std::vector<Kind> whole_units{Kind::gpus()};
  bool grow_after_decline = true;
  Duration interval = std::chrono::seconds(1);
  Duration reserve_after = std::chrono::hours(1);
  std::optional<std::int64_t> max_per_cycle;
  std::optional<Duration> timeout;
  bool shuffle = false;
  std::uint64_t seed = 0;
};

struct RolePolicy {
  Weight weight;
  Resources guarantee;
  Ceiling limit;
  Resources unit;
  std::map<UserId, Weight> users;
  bool flatten = false;  // in an audit, its children compete at its parent's level, as under Slurm's Share=parent
};

// A checked policy. docs/policy.md says what each key means.
// Grows when the same events would give other decisions. A ledger says which rules made its cycles.
constexpr std::uint32_t rules_version = 2;

struct Policy {
  // Refuses an unknown key or a senseless value, by name.
  static Policy from(const PolicyDocument& document, std::uint32_t rules = rules_version);

  // The same for a patch, as far as each key can be judged alone.
  static void check_keys(const PolicyDocument& patch);

  // Whether its scheduler is Slurm's or Kueue's, which preempt, and make an offer for each job on each agent.
  bool models_a_scheduler() const { return slurm != nullptr || kueue != nullptr; }
  bool has_level(Level level) const;
  Weight weight_of(const RoleId& role) const;
  // The user's weight in `role`, or else their own. `role` may be empty.
  Weight weight_of(const UserId& user, const RoleId& role) const;
  // The unit of the role, or of its nearest ancestor that has one. Empty if there is none.
  Resources unit_of(const RoleId& role) const;

  PolicyDocument document;
  std::uint32_t rules = rules_version;  // by which it is read
  OfferPolicy offers;
  std::vector<Level> levels{Level::role, Level::framework};
  std::map<RoleId, RolePolicy> roles;
  std::map<UserId, Weight> users;
  // Null unless `queue.scheduler` is slurm. Offers are then cut for tasks, whatever `offers.chunk` says.
  std::shared_ptr<const site::Rules> slurm;
  // Likewise for kueue.
  std::shared_ptr<const kueue::Rules> kueue;
  // `queue.scheduler` is kubernetes: priority, then age, and no fair share. Offers are cut for tasks here too.
  bool goes_by_priority = false;
  // For our own scheduler, in task mode.
  bool has_priority_in_role = false;
  bool holds_nodes = false;
  // Set if the ledger is that of a Kubernetes scheduler: its cluster's identity, which is empty until that is known.
  std::optional<std::string> kubernetes_cluster;
};

// `wanted`, by name, with the names of `unit` raised to the fewest whole units that cover them, and at least one.
Resources in_whole_units(const Resources& wanted, const Resources& unit);

// `wanted`, by name, with the names of the unit set to exactly `count` units.
Resources with_units(Resources wanted, const Resources& unit, std::int64_t count);

// Mesos offers nothing that has less than both of these.
constexpr Amount least_offered_cpus = Amount::thousandths(10);
constexpr Amount least_offered_mem = Amount::units(32);
bool is_worth_offering(const Resources& resources);

}  // namespace fairledger
