#include "replay/verify/rule_checker.h"

#include <algorithm>

#include "allocator/resource_text.h"
#include "allocator/role_path.h"
#include "ledger/proof/reexecution.h"
#include "replay/audit/feeds/recount.h"
#include "replay/verify/slurm_checks.h"

namespace fairledger::audit {
namespace {

constexpr std::size_t most_breaches = 5;

// What each branch of the tree of shares holds. A merged offer hides when its chunks were granted, so within a cycle
// this knows only the least and the most that a branch can have held.
class Branches {
 public:
  struct Branch {
    double weight = 1;
    Resources least;
    Resources most;
    std::map<Name, Branch> below;
  };
  using Path = std::vector<Branch*>;

  const Path& path_of(const Tenant& tenant, const Policy& policy) {
    Path& path = paths_[tenant];
    if (!path.empty()) {
      return path;
    }
    const auto descend = [&](const Name& name, Weight weight) {
      std::map<Name, Branch>& siblings = path.empty() ? top_ : path.back()->below;
      path.push_back(&siblings[name]);
      path.back()->weight = static_cast<double>(weight.millionths);
    };
    RoleId role;
    for (const Level level : policy.levels) {
      for (int depth = 1; level == Level::role && role != tenant.role; ++depth) {
        role = cut_to_depth(tenant.role, depth);
        descend(role.name(), policy.weight_of(role));
      }
      descend(level == Level::role ? Name() : Name(tenant.name(level)),
              level == Level::user ? policy.weight_of(tenant.user, role) : Weight());
    }
    return path;
  }

  void add(const Tenant& tenant, const Policy& policy, Resources Branch::*bound, const Resources& amounts, int sign) {
    const Resources by_name = amounts.by_name();
    for (Branch* branch : path_of(tenant, policy)) {
      if (sign > 0) {
        branch->*bound += by_name;
      } else {
        branch->*bound -= by_name;
      }
    }
  }

 private:
  std::map<Name, Branch> top_;
  absl::flat_hash_map<Tenant, Path> paths_;
};

class RuleChecker {
 public:
  void follow(const Record& record) {
    now_ = record.time;
    if (const auto* const cycle = std::get_if<Cycle>(&record.body)) {
      cycle_ = cycle->number;
      state_.follow_timeouts(now_, cycle->timeouts);
      std::ranges::for_each(slurm_.check(now_, *cycle), [&](const std::string& text) { breach(text); });
      slurm_.follow(record, state_.policy);
      return check(cycle->offers);
    }
    const auto* const applied = std::get_if<AppliedEvent>(&record.body);
    state_.follow(record);
    slurm_.follow(record, state_.policy);
    if (applied != nullptr && std::holds_alternative<PolicyChanged>(applied->event)) {
      branches_ = {};
      for (const auto& [id, task] : state_.holdings().tasks()) {
        count(tenant_of(task), task.total(), +1);
      }
      for (const auto& [id, offer] : state_.holdings().offers()) {
        count(tenant_of(offer), offer.resources, +1);
      }
    }
  }

  RuleCheck result;

 private:
  using Branch = Branches::Branch;
  // How many waiting jobs have each shape, number of tasks at once and constraints.
  using Needs = std::map<std::tuple<Resources, TaskCount, NodeConstraints>, std::int64_t>;

  static const NodeConstraints& constraints_of(const Recount::Job& job) {
    static const NodeConstraints none;
    return job.pod == nullptr ? none : job.pod->constraints;
  }

  void count(const Tenant& tenant, const Resources& amounts, int sign) {
    branches_.add(tenant, state_.policy, &Branch::least, amounts, sign);
    branches_.add(tenant, state_.policy, &Branch::most, amounts, sign);
  }
  void count(const Offer& offer, Resources Branch::*bound) {
    branches_.add(state_.holdings().tenant_of(offer), state_.policy, bound, offer.resources, +1);
  }

  void breach(const std::string& text) { result.breaches.push_back(fmt::format("cycle {}: {}", number(cycle_), text)); }

  bool any_above(const RoleId& role, const std::function<bool(const RolePolicy&)>& has) const {
    for (RoleId above = role; !above.empty() && !state_.policy.roles.empty(); above = parent_of(above)) {
      if (const auto found = state_.policy.roles.find(above);
          found != state_.policy.roles.end() && has(found->second)) {
        return true;
      }
    }
    return false;
  }

  void check(const std::vector<Offer>& offers) {
    const Resources needed = offers.empty() ? Resources() : state_.needed({});
    const Resources lacking = needed.empty() ? needed : needed - state_.pool();
    is_in_cycle_ = true;
    for (const Offer& offer : offers) {
      check_free(offer);
      state_.open(now_, offer);
    }
    is_in_cycle_ = false;
    result.turns_skipped += offers.size();
    result.has_slurms_cycles |= state_.policy.slurm != nullptr;
    result.has_other_cycles |= !state_.policy.models_a_scheduler();
    if (state_.policy.models_a_scheduler()) {  // which has its own limits and order, and no guarantees
      for (Resources Branch::*bound : {&Branch::least, &Branch::most}) {
        std::ranges::for_each(offers, [&](const Offer& offer) { count(offer, bound); });
      }
      return;
    }
    check_limits(offers);
    if (const Resources now_lacking = needed.empty() ? needed : state_.needed({}) - state_.pool();
        !lacking.covers(now_lacking)) {
      breach(fmt::format("its offers take {} of the headroom for guarantees", to_text(now_lacking - lacking)));
    }
    check_order(offers);
  }

  void check_free(const Offer& offer) {
    const auto agent = state_.agents.find(offer.agent);
    if (const Resources free = agent == state_.agents.end() ? Resources() : agent->second.free();
        !free.covers(offer.resources)) {
      breach(fmt::format("{} is offered twice: only {} is free", describe(offer),
                         free.empty() ? "nothing" : to_text(free)));
    }
    for (const auto& [id, count, partition] : offer.jobs) {
      const Recount::Job* const job = state_.waiting_job(id);
      // A flavor may add tolerations.
      const auto suits = state_.policy.kueue == nullptr ? &NodeConstraints::admit : &NodeConstraints::are_met_by;
      if (job != nullptr && agent != state_.agents.end() && !(constraints_of(*job).*suits)(agent->second.labels)) {
        breach(fmt::format("{} is against the constraints of job {}", describe(offer), quote(id)));
      }
    }
    for (const FrameworkId& framework : offer.frameworks) {
      if (!state_.wanting_offers.contains({framework, offer.role}) ||
          offer.resources.usable_by(offer.role, state_.frameworks.at(framework).revocable) != offer.resources) {
        breach(fmt::format("{} goes to one that wants no offers or may not use it", describe(offer)));
      }
    }
  }

  void check_limits(const std::vector<Offer>& offers) {
    std::map<RoleId, Resources> granted;
    for (const Offer& offer : offers) {
      for (RoleId role = offer.role; !role.empty() && !state_.policy.roles.empty(); role = parent_of(role)) {
        granted[role] += offer.resources.plain_part();
      }
    }
    for (const auto& [role, amounts] : granted) {
      const auto settings = state_.policy.roles.find(role);
      for (const auto& [name, limit] : settings == state_.policy.roles.end() ? Ceiling() : settings->second.limit) {
        if (!amounts[name].is_zero() && state_.consumed(role)[name] > limit) {
          breach(fmt::format("role {} is brought to {} {}, above its limit of {}", quote(role),
                             to_text(state_.consumed(role)[name]), name.text(), to_text(limit)));
        }
      }
    }
  }

  // The second stage goes agent by agent, except in task mode.
  void check_order(const std::vector<Offer>& offers) {
    const bool task_mode = state_.policy.offers.chunk.mode == Chunk::Mode::task;
    const auto is_untimed = [&](const Offer& offer) { return task_mode || offer.stage != Stage::fair_share; };
    const auto count_each = [&](std::span<const Offer> some, bool untimed, Resources Branch::*bound) {
      for (const Offer& offer : some) {
        if (is_untimed(offer) == untimed) {
          count(offer, bound);
        }
      }
    };
    count_each(offers, /*untimed=*/true, &Branch::most);
    for (auto first = offers.begin(); first != offers.end();) {
      const auto last =
          std::find_if(first, offers.end(), [&](const Offer& other) { return other.agent != first->agent; });
      count_each({first, last}, /*untimed=*/false, &Branch::most);
      for (const Offer& offer : std::span(first, last)) {
        const bool repeats =
            task_mode && &offer != offers.data() && (&offer)[-1].jobs == offer.jobs;  // a gang's next agent
        if (offer.stage == Stage::fair_share && !repeats) {
          check_turn(offer);
        }
      }
      count_each({first, last}, /*untimed=*/false, &Branch::least);
      first = last;
    }
    count_each(offers, /*untimed=*/true, &Branch::least);
  }

  double share_of(const Resources& held, const Branch& branch) const {
    return dominant_share(held, state_.cluster()).approximate() / branch.weight;
  }

  // Where chunks are of one size, all but the last were granted before the last.
  Resources granted_before_last_chunk(const Offer& offer) const {
    using enum Chunk::Mode;
    const Chunk::Mode mode = state_.policy.offers.chunk.mode;
    Resources before;
    if ((mode == fixed || mode == percent || mode == per_framework) && state_.agents.at(offer.agent).total.is_plain() &&
        offer.chunks > 0) {
      std::ranges::for_each(offer.resources, [&](const Resource& r) {
        before.add(r.kind, Fraction{offer.chunks - 1, offer.chunks}.rounded_down(r.amount));
      });
    }
    return before;
  }

  void check_turn(const Offer& offer) {
    const OfferPolicy& rules = state_.policy.offers;
    if (rules.max_per_cycle || offer.resources[Kind::cpus()] < least_offered_cpus ||
        any_above(offer.role, [](const RolePolicy& role) { return !role.guarantee.empty() || !role.unit.empty(); })) {
      return;
    }
    const Branches::Path winner = branches_.path_of(state_.holdings().tenant_of(offer), state_.policy);
    const Resources earlier = granted_before_last_chunk(offer);
    const auto has_lower_share = [&](const Tenant& rival) {
      const Branches::Path& path = branches_.path_of(rival, state_.policy);
      const auto [mine, theirs] = std::ranges::mismatch(winner, path);
      const bool may_have_its_share = rules.chunk.mode == Chunk::Mode::fair_share && !path.back()->most.empty();
      return mine != winner.end() && theirs != path.end() && !may_have_its_share &&
             share_of((*theirs)->most, **theirs) * (1 + 1e-9) < share_of((*mine)->least + earlier, **mine);
    };
    const bool compete = !state_.policy.has_level(Level::framework);
    const auto is_bound = [&](const RolePolicy& role) {
      return !role.limit.empty() || !role.unit.empty() || (compete && !role.guarantee.empty());
    };
    bool has_all_rivals = true;
    for (const Recount::FrameworkRole& framework_role : state_.wanting_offers) {
      if (any_above(framework_role.second, is_bound) || state_.is_filtered(framework_role, offer.agent, now_)) {
        has_all_rivals &= framework_role == Recount::FrameworkRole(offer.frameworks.front(), offer.role);
      } else if (has_taker(framework_role, offer, has_lower_share)) {
        breach(fmt::format("{} passes over framework {} in role {}, whose share is lower", describe(offer),
                           quote(framework_role.first), quote(framework_role.second)));
        break;
      }
    }
    --result.turns_skipped;
    std::uint64_t& count = has_all_rivals ? result.turns_checked : result.turns_checked_in_part;
    ++count;
  }

  // Whether a tenant of this framework and role that `is_meant` would have taken the offer.
  bool has_taker(const Recount::FrameworkRole& framework_role, const Offer& offer, const auto& is_meant) {
    const auto& [framework, role] = framework_role;
    const std::map<Tenant, Needs>& waiting = needs_[framework_role];
    if (state_.policy.offers.chunk.mode != Chunk::Mode::task) {
      return is_meant(Tenant{state_.frameworks.at(framework).own_user(), role, framework}) ||
             std::ranges::any_of(waiting, [&](const auto& entry) { return is_meant(entry.first); });
    }
    const Resources offered = offer.resources.plain_part();
    const auto fits = [&](const auto& need) {
      const auto& [shape, tasks, constraints] = need.first;
      return offered.count_of(shape) >= tasks && constraints.admit(state_.agents.at(offer.agent).labels);
    };
    const auto would_take = [&](const auto& entry) {
      return is_meant(entry.first) && std::ranges::any_of(entry.second, fits);
    };
    const auto is_to_it = [&](const auto& entry) { return entry.second.framework == framework_role.first; };
    // Its jobs may be on offer already.
    return std::ranges::any_of(waiting, would_take) && std::ranges::none_of(state_.holdings().offers(), is_to_it);
  }

  void count_need(const Recount::Job& job, TaskCount waiting, int change) {
    if (job.pod != nullptr && (!job.pod->group.empty() || job.pod->constraints.has_ports())) {
      return;  // one offer does not show whether it would have started
    }
    std::map<Tenant, Needs>& tenants = needs_[{job.tenant.framework, job.tenant.role}];
    Needs& needs = tenants[job.tenant];
    const auto need = needs.try_emplace({job.shape, job.gang ? waiting : 1, constraints_of(job)}).first;
    need->second += change;
    if (need->second == 0) {
      needs.erase(need);
    }
    if (needs.empty()) {
      tenants.erase(job.tenant);
    }
  }

  void note_waiting(const Recount::Job& job, TaskCount change) {
    count_need(job, job.waiting, change > 0 ? +1 : -1);
    if (change <= 0 && job.waiting + change > 0) {
      count_need(job, job.waiting + change, +1);
    }
  }

  Recount state_{{.changed =
                      [this](const Tenant& tenant, Recount::Holding /*holding*/, const Resources& amounts, int sign) {
                        if (!is_in_cycle_) {
                          count(tenant, amounts, sign);
                        }
                      },
                  .waiting_changed = std::bind_front(&RuleChecker::note_waiting, this)}};
  std::map<Recount::FrameworkRole, std::map<Tenant, Needs>> needs_;
  SlurmChecks slurm_;
  Branches branches_;
  Instant now_;
  CycleNumber cycle_{};
  bool is_in_cycle_ = false;
};

}  // namespace

RuleCheck check_rules(const Journal& journal, const Progress& progress) {
  RuleChecker checker;
  journal.scan({.progress = progress}, [&](LedgerSize /*position*/, const Record& record) {
    checker.follow(record);
    return checker.result.breaches.size() < most_breaches;
  });
  checker.result.breaches.resize(std::min(checker.result.breaches.size(), most_breaches));
  return std::move(checker.result);
}

}  // namespace fairledger::audit
