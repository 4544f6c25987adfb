#include <algorithm>

#include "allocator/role_path.h"
#include "ledger/provenance.h"
#include "replay/audit/feed.h"
#include "replay/audit/recount.h"

namespace fairledger::audit {
namespace {

void add(Vector& sum, const Vector& more) { std::ranges::transform(sum, more, sum.begin(), std::plus()); }

class DecidedFeed : public Feed {
 public:
  DecidedFeed(const Journal& journal, const AuditQuery& query) : journal_(journal), query_(query) {
    if (!query.ideal.cluster.empty()) {
      refuse("this ledger records its agents; to try another cluster, use `replay`");
    }
    period = audited_period(query, decided_span(journal), HistoryKind::decided);
    notes = opening_notes(journal);
    if (auto snapshot = journal.snapshot_before(journal.seek(period.from))) {
      std::tie(start_, start_state_) = *std::move(snapshot);
    }
    find_frameworks();
  }

  void play(Scene& scene, const OnRun& on_run, const Progress& progress) override {
    const auto changed = [&](const Tenant& tenant, Recount::Holding holding, const Resources& amounts, int sign) {
      constexpr std::array figures{&Party::waiting, &Party::offered, &Party::use};
      scene.change(scene.party(tenant), figures.at(static_cast<std::size_t>(holding)), amounts, sign);
    };
    const auto ended = [&](const Recount::Task& task, Instant end) {
      on_run ? on_run(task.tenant, task.job, {task.started, end}, task.held) : void();
    };
    Recount& state = state_.emplace(Recount::Listener{changed, ended});
    wanting_more_.clear();
    down_until_ = Instant::min();
    state.start_from(start_state_);
    take_setting(scene);
    std::ranges::for_each(start_state_.frameworks,
                          [&](const AllocatorState::Framework& f) { review(scene, f.declared.framework); });
    journal_.scan({.from = start_, .progress = progress}, [&](LedgerSize /*position*/, const Record& record) {
      advance(scene, std::min(record.time, scene.period().to));
      if (record.time < scene.period().to) {
        follow(scene, record);
      }
      return record.time < scene.period().to;
    });
    advance(scene, scene.period().to);
    std::ranges::for_each(state.tasks, [&](const auto& entry) { ended(entry.second, scene.period().to); });
  }

  Obstacles obstacles(Scene& scene, Instant now, const IsVictim& is_victim, const Vector& free) const override {
    const std::vector<Want> wants = wants_of(scene, is_victim);
    if (now < down_until_ || wants.empty()) {
      return {.is_down = now < down_until_};
    }
    Obstacles found{.refused = refused(scene, wants, now)};
    if (std::ranges::all_of(free, [](double amount) { return amount == 0; })) {
      return found;
    }
    if (has_reservation(wants, now)) {
      found.held_back = free;
      return found;
    }
    sort_free(scene, wants, found);
    const Ceiling allowance = allowance_of(wants.front().post.second);
    for (std::size_t r = 0; r < scene.size(); ++r) {
      if (const std::optional<Amount> allowed = allowance[scene.names()[r]]) {
        found.held_back[r] = std::max(found.held_back[r], free[r] - static_cast<double>(allowed->thousandths()));
      }
    }
    return found;
  }

 private:
  // A waiting job, or with none, a framework that takes what it gets.
  struct Want {
    Recount::Post post;
    const Recount::Job* job;

    TaskCount slots(const Resources& piece) const {
      const Resources names = piece.by_name();
      return job != nullptr ? names.count_of(job->shape)
             : names[Kind::cpus()] >= least_offered_cpus || names[Kind::mem()] >= least_offered_mem ? 1
                                                                                                    : 0;
    }
    TaskCount needed() const { return job == nullptr ? 1 : job->next_tasks(); }
  };

  void find_frameworks() {
    std::set<FrameworkId> all;
    for (const AllocatorState::Framework& framework : start_state_.frameworks) {
      all.insert(framework.declared.framework);
      if (framework.has_declared_jobs) {
        declaring_.insert(framework.declared.framework);
      }
    }
    const bool is_known = journal_.opening().simulated && query_.assumptions.empty();  // a model declares all its jobs
    journal_.scan({.from = start_, .to = is_known ? 0 : UINT64_MAX, .with_offers = false}, [&](LedgerSize /*position*/,
                                                                                               const Record& record) {
      if (const auto* const applied = std::get_if<AppliedEvent>(&record.body)) {
        std::visit(Overloaded{[&](const FrameworkAdded& added) { all.insert(added.framework); },
                              [&](const JobSubmitted& job) { declaring_.insert(job.framework); }, [](const auto&) {}},
                   applied->event);
      }
      return record.time < period.to;
    });
    std::ranges::move(assumption_notes(query_.assumptions, all), std::back_inserter(notes));
    if (!journal_.opening().simulated && all.size() > declaring_.size()) {
      notes.emplace_back(
          "A framework that declares no jobs is taken to want more for as long as it neither suppresses nor declines.");
    }
  }

  void take_setting(Scene& scene) const {
    scene.set_capacity(state_->cluster);
    if (scene.policy().document != state_->policy.document || !query_.ideal.overrides.empty()) {
      scene.set_policy(Policy::from(state_->policy.document.patched_in_turn(query_.ideal.overrides)));
    }
  }

  void advance(Scene& scene, Instant time) const {
    scene.advance(std::min(time, down_until_));
    scene.advance(time);
  }

  void follow(Scene& scene, const Record& record) {
    if (const auto* const cycle = std::get_if<Cycle>(&record.body)) {
      state_->follow(cycle->timeouts, record.time);
      for (const Offer& offer : cycle->offers) {
        if (offer.chunks == 1) {
          scene.note_single_grant(scene.party(state_->tenant_of(offer)), offer.resources);
        }
        state_->open(offer);
      }
      return;
    }
    state_->follow(record);
    if (const auto* const downtime = std::get_if<Gap>(&record.body)) {
      down_until_ = downtime->until;
    } else if (const auto* const applied = std::get_if<AppliedEvent>(&record.body)) {
      is_setting(applied->event) ? take_setting(scene)
                                 : std::visit(
                                       [&](const auto& event) {
                                         if constexpr (requires { event.answer; }) {
                                           review(scene, event.answer.framework);
                                         } else if constexpr (requires { event.framework; }) {
                                           review(scene, event.framework);
                                         }
                                       },
                                       applied->event);
    }
  }

  // Works out again in which roles a framework that declares no jobs wants more.
  void review(Scene& scene, const FrameworkId& id) {
    if (journal_.opening().simulated || declaring_.contains(id)) {
      return;
    }
    for (auto entry = wanting_more_.lower_bound({id, {}}); entry != wanting_more_.end() && entry->first.first == id;
         entry = wanting_more_.erase(entry)) {
      scene.change_wanting_more(*entry->second, -1);
    }
    const auto framework = state_->frameworks.find(id);
    const auto assumed = query_.assumptions.find(id);
    for (const RoleId& role : framework == state_->frameworks.end() ? std::vector<RoleId>() : framework->second.roles) {
      const Recount::Post post{id, role};
      if (assumed != query_.assumptions.end() ? assumed->second != Assumption::satisfied
                                              : state_->awake.contains(post) && !state_->desks.at(post).has_declined) {
        scene.change_wanting_more(*(wanting_more_[post] = &scene.party({framework->second.own_user(), role, id})), +1);
      }
    }
  }

  std::vector<Want> wants_of(const Scene& scene, const IsVictim& is_victim) const {
    constexpr std::size_t most_of_a_desk = 8;  // its oldest jobs
    std::vector<Want> wants;
    for (const auto& [post, party] : wanting_more_) {
      if (is_victim(party->name.text())) {
        wants.push_back({post, nullptr});
      }
    }
    for (const auto& [post, desk] : state_->desks) {
      const std::size_t most = wants.size() + most_of_a_desk;
      for (auto job = desk.jobs.begin(); job != desk.jobs.end() && wants.size() < most; ++job) {
        if (is_victim(job->second.tenant.name(scene.by()))) {
          wants.push_back({post, &job->second});
        } else if (scene.by() != Level::user) {
          break;
        }
      }
    }
    return wants;
  }

  // Refusing a piece that it could not use is not a tenant's fault.
  Vector refused(Scene& scene, const std::vector<Want>& wants, Instant now) const {
    if (std::ranges::none_of(wants, [&](const Want& want) { return state_->awake.contains(want.post); })) {
      return scene.capacity();
    }
    std::map<AgentId, Resources> pieces;
    for (const Want& want : wants) {
      for (const auto& [agent, filters] : state_->desks.at(want.post).filters) {
        for (const auto& [user, amounts, expires] : filters) {
          if (expires > now && (user.empty() || want.job == nullptr || user == want.job->tenant.user) &&
              want.slots(amounts) >= want.needed()) {
            pieces[agent] = max(pieces[agent], amounts);
          }
        }
      }
    }
    Vector sum{};
    std::ranges::for_each(pieces, [&](const auto& entry) { add(sum, scene.vector_of(entry.second)); });
    return sum;
  }

  // Whether, in task mode, another's job has waited long enough for free resources to be kept for it.
  bool has_reservation(const std::vector<Want>& wants, Instant now) const {
    const OfferPolicy& rules = state_->policy.offers;
    const Recount::Job* oldest = nullptr;
    for (const Recount::Post& post : state_->awake) {
      const auto& jobs = state_->desks.at(post).jobs;
      if (!jobs.empty() && (oldest == nullptr || jobs.begin()->second.submitted < oldest->submitted)) {
        oldest = &jobs.begin()->second;
      }
    }
    return rules.chunk.mode == Chunk::Mode::task && oldest != nullptr &&
           oldest->submitted + rules.reserve_after <= now &&
           std::ranges::find(wants, oldest, &Want::job) == wants.end();
  }

  void sort_free(Scene& scene, const std::vector<Want>& wants, Obstacles& found) const {
    std::vector<Resources> pieces;
    std::vector<TaskCount> slots(wants.size());
    for (const auto& [id, agent] : state_->agents) {
      if (agent.held == agent.total) {
        continue;
      }
      Resources usable;
      for (const Want& want : agent.total.is_plain() ? std::span(wants).first(1) : std::span(wants)) {
        usable =
            max(usable, agent.free().usable_by(want.post.second, state_->frameworks.at(want.post.first).revocable));
      }
      add(found.held_back, scene.vector_of(agent.total - agent.held - usable));
      for (std::size_t i = 0; i < wants.size(); ++i) {
        slots[i] += std::min(wants[i].slots(usable), wants[i].needed());
      }
      pieces.push_back(std::move(usable));
    }
    for (const Resources& piece : pieces) {
      bool is_of_use = false;
      for (std::size_t i = 0; i < wants.size(); ++i) {
        is_of_use |= slots[i] >= wants[i].needed() && wants[i].slots(piece) > 0;
      }
      add(found.fragmented, is_of_use ? Vector() : scene.vector_of(piece));
    }
  }

  Ceiling allowance_of(const RoleId& role) const {
    Ceiling allowance;
    for (const auto& [name, amount] : state_->needed_for_others(role)) {
      allowance.lower_to(name, state_->pool()[name] - amount);
    }
    for (const auto& [above, settings] : state_->policy.roles) {
      for (const auto& [name, limit] : is_within(role.text(), above.text()) ? settings.limit : Ceiling()) {
        allowance.lower_to(name, limit - state_->consumed(above)[name]);
      }
    }
    return allowance;
  }

  const Journal& journal_;
  const AuditQuery& query_;
  LedgerSize start_ = 0;
  AllocatorState start_state_;
  std::set<FrameworkId> declaring_;

  std::optional<Recount> state_;
  std::map<Recount::Post, Party*> wanting_more_;
  Instant down_until_;
};

}  // namespace

std::unique_ptr<Feed> decided_feed(const Journal& journal, const AuditQuery& query) {
  return std::make_unique<DecidedFeed>(journal, query);
}

}  // namespace fairledger::audit
