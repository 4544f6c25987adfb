#include <algorithm>

#include "allocator/role_path.h"
#include "ledger/history/provenance.h"
#include "ledger/import/settings/settings.h"
#include "replay/audit/feeds/declared_demand.h"
#include "replay/audit/feeds/feed.h"
#include "replay/audit/feeds/recount.h"

namespace fairledger::audit {
namespace {

void add(Vector& sum, const Vector& more) { std::ranges::transform(sum, more, sum.begin(), std::plus()); }

class DecidedFeed : public Feed {
 public:
  DecidedFeed(const Journal& journal, const AuditQuery& query) : journal_(journal), query_(query) {
    period = audited_period(query, decided_span(journal), HistoryKind::decided);
    notes = opening_notes(journal);
    find_start();
    note_frameworks();
  }

  void play(ShareTracker& tracker, const OnRun& on_run, const Progress& progress) override {
    const auto changed = [&](const Tenant& tenant, Recount::Holding holding, const Resources& amounts, int sign) {
      Party& party = tracker.party(tenant);
      tracker.change(party, holding == Recount::Holding::offered ? &Party::offered : &Party::use, amounts, sign);
      if (answer_) {
        Resources& sum = sign < 0 ? answer_->given_up : answer_->taken;
        sum += amounts.by_name();
        answer_->party = sign < 0 ? &party : answer_->party;
      }
    };
    const auto ended = [&](const Holdings::Task& task, Instant end) {
      if (on_run) {
        const JobId job = task.group.job.empty() ? JobId(task.group.task.name()) : task.group.job;
        on_run({tenant_of(task), job, {task.started, end}, task.total()});
      }
    };
    const auto waits = [&](const Recount::Job& job, TaskCount change) { demand_->change(job, change); };
    Recount& state = state_.emplace(Recount::Listener{changed, ended, waits});
    demand_.emplace(state, tracker);
    now_ = Instant::min();
    declined_.clear();
    declaring_.clear();
    for (const AllocatorState::Framework& framework : start_state_.frameworks) {
      if (framework.has_declared_jobs) {
        declaring_.insert(framework.declared.framework);
      }
    }
    wanting_more_.clear();
    down_until_ = Instant::min();
    state.start_from(start_state_);
    take_policy(tracker);
    journal_.scan({.from = start_, .progress = progress}, [&](LedgerSize /*position*/, const Record& record) {
      advance(tracker, std::min(record.time, tracker.period().to));
      if (record.time < tracker.period().to) {
        follow(tracker, record);
      }
      return record.time < tracker.period().to;
    });
    advance(tracker, tracker.period().to);
    std::ranges::for_each(state.holdings().tasks(),
                          [&](const auto& entry) { ended(entry.second, tracker.period().to); });
  }

  Obstacles obstacles(const ShareTracker& tracker, Instant now, const IsVictim& is_victim,
                      const Vector& free) const override {
    const std::vector<Want> wants = wants_of(tracker, is_victim);
    Obstacles found(tracker.size());
    found.is_down = now < down_until_;
    if (found.is_down || wants.empty()) {
      return found;
    }
    found.refused = refused(tracker, wants, now);
    if (std::ranges::all_of(free, [](double amount) { return amount == 0; })) {
      return found;
    }
    if (has_reservation(wants, now)) {
      found.held_back = free;
      return found;
    }
    sort_free(tracker, wants, found);
    for (const auto& [party, resources] : declined_) {
      if (!is_victim(party->name)) {
        found.declined[party->name] = resources;
      }
    }
    const Ceiling allowance = allowance_of(wants.front().framework_role.second);
    for (std::size_t r = 0; r < tracker.size(); ++r) {
      if (const std::optional<Amount> allowed = allowance[tracker.names()[r]]) {
        found.held_back[r] = std::max(found.held_back[r], free[r] - static_cast<double>(allowed->thousandths()));
      }
    }
    return found;
  }

 private:
  // A waiting job, or with none, a framework that takes what it gets.
  struct Want {
    Recount::FrameworkRole framework_role;
    const Recount::Job* job;

    TaskCount slots(const Resources& piece) const {
      const Resources names = piece.by_name();
      if (job != nullptr) {
        return names.count_of(job->shape);
      }
      return names[Kind::cpus()] >= least_offered_cpus || names[Kind::mem()] >= least_offered_mem ? 1 : 0;
    }
    TaskCount needed() const { return job == nullptr ? 1 : job->next_tasks(); }
  };

  // What an answer does to the open offers.
  struct AnswerSums {
    const Party* party = nullptr;
    Resources given_up;
    Resources taken;
  };

  // Whether a framework without jobs wants more follows from its last answer, which a snapshot does not have.
  bool has_all_last_answers() const {
    std::set<Recount::FrameworkRole> unknown;
    for (const auto& [declared, suppressed, has_declared_jobs, longest_run] : start_state_.frameworks) {
      for (const RoleId& role :
           has_declared_jobs || journal_.opening().simulated ? std::vector<RoleId>() : declared.roles) {
        if (std::ranges::count(suppressed, role) == 0) {
          unknown.emplace(declared.framework, role);
        }
      }
    }
    const auto strike_off = [&](const auto& event) {
      if constexpr (requires { event.answer; }) {
        unknown.erase({event.answer.framework, event.answer.role});
      }
    };
    journal_.scan({.from = start_, .with_offers = false}, [&](LedgerSize /*position*/, const Record& record) {
      const auto* const applied = std::get_if<AppliedEvent>(&record.body);
      if (applied != nullptr && record.time <= period.from && !applied->effects.lost) {
        std::visit(strike_off, applied->event);
      }
      return record.time <= period.from && !unknown.empty();
    });
    return unknown.empty();
  }

  void find_start() {
    const LedgerSize near = journal_.seek(period.from);
    for (LedgerSize back = 0;; back = 2 * (near - start_) + 1) {
      auto snapshot = back < near ? journal_.snapshot_before(near - back) : std::nullopt;
      std::tie(start_, start_state_) = std::move(snapshot).value_or(std::pair<LedgerSize, AllocatorState>());
      if (start_ == 0 || has_all_last_answers()) {
        return;
      }
    }
  }

  void note_frameworks() {
    std::set<FrameworkId> all;
    std::set<FrameworkId> declaring;
    for (const AllocatorState::Framework& framework : start_state_.frameworks) {
      all.insert(framework.declared.framework);
      if (framework.has_declared_jobs) {
        declaring.insert(framework.declared.framework);
      }
    }
    const auto note = Overloaded{[&](const FrameworkAdded& added) { all.insert(added.framework); },
                                 [&](const JobSubmitted& job) { declaring.insert(job.framework); }, [](const auto&) {}};
    const bool is_known = journal_.opening().simulated && query_.assumptions.empty();  // a model declares all its jobs
    journal_.scan({.from = start_, .to = is_known ? 0 : UINT64_MAX, .with_offers = false},
                  [&](LedgerSize /*position*/, const Record& record) {
                    const auto* const applied = std::get_if<AppliedEvent>(&record.body);
                    if (applied != nullptr && record.time < period.to) {
                      std::visit(note, applied->event);
                    }
                    return record.time < period.to;
                  });
    std::ranges::move(assumption_notes(query_.assumptions, all), std::back_inserter(notes));
    if (!journal_.opening().simulated && all.size() > declaring.size()) {
      notes.push_back(general_note(
          "assumed_demand",
          "A framework that has declared no jobs is taken to want more for as long as it neither suppresses nor "
          "declines."));
    }
  }

  void take_policy(ShareTracker& tracker) {
    tracker.set_policy(Policy::from(with_settings(state_->policy.document, query_.ideal.overrides)));
    std::ranges::for_each(state_->frameworks, [&](const auto& entry) { review(tracker, entry.first); });
  }

  void advance(ShareTracker& tracker, Instant time) {
    if (std::exchange(now_, time) != time) {
      demand_->settle();
    }
    tracker.advance(std::min(time, down_until_));
    tracker.advance(time);
  }

  // What the answer gives back is free again, but nobody else can get it before the next cycle.
  void follow_answer(const Record& record) {
    answer_ = AnswerSums{};
    state_->follow(record);
    if (const Resources declined = answer_->given_up - answer_->taken; !declined.empty()) {
      declined_[answer_->party] += declined;
    }
    answer_.reset();
  }

  void follow(ShareTracker& tracker, const Record& record) {
    if (const auto* const cycle = std::get_if<Cycle>(&record.body)) {
      declined_.clear();
      demand_->settle();
      state_->follow_timeouts(record.time, cycle->timeouts);
      for (const Offer& offer : cycle->offers) {
        if (offer.chunks == 1) {
          tracker.note_single_grant(tracker.party(state_->holdings().tenant_of(offer)), offer.resources);
        }
        state_->open(record.time, offer);
      }
      return;
    }
    const auto* const applied = std::get_if<AppliedEvent>(&record.body);
    if (applied == nullptr) {
      const auto* const downtime = std::get_if<Gap>(&record.body);
      down_until_ = downtime == nullptr ? down_until_ : downtime->until;
      return;
    }
    const Event& event = applied->event;
    if (std::holds_alternative<Accept>(event) || std::holds_alternative<Decline>(event)) {
      follow_answer(record);
    } else {
      state_->follow(record);
    }
    if (const auto* const job = std::get_if<JobSubmitted>(&event)) {
      declaring_.insert(job->framework);
    } else if (const auto* const removed = std::get_if<FrameworkRemoved>(&event)) {
      declaring_.erase(removed->framework);
    } else if (std::holds_alternative<PolicyChanged>(event)) {
      take_policy(tracker);
    } else if (is_config_change(event)) {
      demand_->note_agent_change();
    }
    std::visit([&](const auto& each) { review_sender(tracker, each); }, event);
  }

  void review_sender(ShareTracker& tracker, const auto& event) {
    if constexpr (requires { event.answer; }) {
      review(tracker, event.answer.framework);
    } else if constexpr (requires { event.framework; }) {
      review(tracker, event.framework);
    }
  }

  // Works out again in which roles a framework that has declared no jobs wants more. In task mode, it wants nothing.
  void review(ShareTracker& tracker, const FrameworkId& id) {
    if (journal_.opening().simulated) {
      return;
    }
    for (auto entry = wanting_more_.lower_bound({id, {}}); entry != wanting_more_.end() && entry->first.first == id;
         entry = wanting_more_.erase(entry)) {
      tracker.change_wanting_more(*entry->second, -1);
    }
    const auto framework = state_->frameworks.find(id);
    if (framework == state_->frameworks.end() || declaring_.contains(id)) {
      return;
    }
    const auto assumed = query_.assumptions.find(id);
    for (const RoleId& role : framework->second.roles) {
      const Recount::FrameworkRole framework_role{id, role};
      bool wants_more = false;
      if (assumed != query_.assumptions.end()) {
        wants_more = assumed->second != Assumption::satisfied;
      } else if (state_->wanting_offers.contains(framework_role) &&
                 state_->policy.offers.chunk.mode != Chunk::Mode::task) {
        wants_more = !state_->subscriptions.at(framework_role).has_declined;
      }
      if (wants_more) {
        Party& party = tracker.party({framework->second.own_user(), role, id});
        wanting_more_[framework_role] = &party;
        tracker.change_wanting_more(party, +1);
      }
    }
  }

  std::vector<Want> wants_of(const ShareTracker& tracker, const IsVictim& is_victim) const {
    constexpr std::size_t most_of_a_subscription = 8;  // its oldest jobs
    std::vector<Want> wants;
    for (const auto& [framework_role, party] : wanting_more_) {
      if (is_victim(party->name)) {
        wants.push_back({framework_role, nullptr});
      }
    }
    for (const auto& [framework_role, subscription] : state_->subscriptions) {
      const std::size_t most = wants.size() + most_of_a_subscription;
      for (auto job = subscription.jobs.begin(); job != subscription.jobs.end() && wants.size() < most; ++job) {
        if (is_victim(Name(job->second.tenant.name(tracker.by())))) {
          wants.push_back({framework_role, &job->second});
        } else if (tracker.by() != Level::user) {
          break;
        }
      }
    }
    return wants;
  }

  // Refusing a piece that it could not use is not a tenant's fault.
  Vector refused(const ShareTracker& tracker, const std::vector<Want>& wants, Instant now) const {
    if (std::ranges::none_of(wants,
                             [&](const Want& want) { return state_->wanting_offers.contains(want.framework_role); })) {
      return tracker.capacity();
    }
    std::map<AgentId, Resources> pieces;
    for (const Want& want : wants) {
      for (const auto& [agent, filters] : state_->subscriptions.at(want.framework_role).filters) {
        for (const auto& [user, amounts, expires] : filters) {
          if (expires > now && (user.empty() || want.job == nullptr || user == want.job->tenant.user) &&
              want.slots(amounts) >= want.needed()) {
            pieces[agent] = max(pieces[agent], amounts);
          }
        }
      }
    }
    Vector sum(tracker.size());
    std::ranges::for_each(pieces, [&](const auto& entry) { add(sum, tracker.vector_of(entry.second)); });
    return sum;
  }

  // Whether, in task mode, another's job has waited long enough for free resources to be kept for it.
  bool has_reservation(const std::vector<Want>& wants, Instant now) const {
    const OfferPolicy& rules = state_->policy.offers;
    const Recount::Job* oldest = nullptr;
    for (const Recount::FrameworkRole& framework_role : state_->wanting_offers) {
      const auto& jobs = state_->subscriptions.at(framework_role).jobs;
      if (!jobs.empty() && (oldest == nullptr || jobs.begin()->second.submitted < oldest->submitted)) {
        oldest = &jobs.begin()->second;
      }
    }
    return rules.chunk.mode == Chunk::Mode::task && oldest != nullptr &&
           oldest->submitted + rules.reserve_after <= now &&
           std::ranges::find(wants, oldest, &Want::job) == wants.end();
  }

  void sort_free(const ShareTracker& tracker, const std::vector<Want>& wants, Obstacles& found) const {
    std::vector<Resources> pieces;
    std::vector<TaskCount> slots(wants.size());
    for (const auto& [id, agent] : state_->agents) {
      if (agent.held == agent.total) {
        continue;
      }
      Resources usable;
      for (const Want& want : agent.total.is_plain() ? std::span(wants).first(1) : std::span(wants)) {
        usable = max(usable, agent.free().usable_by(want.framework_role.second,
                                                    state_->frameworks.at(want.framework_role.first).revocable));
      }
      add(found.held_back, tracker.vector_of(agent.total - agent.held - usable));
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
      if (!is_of_use) {
        add(found.fragmented, tracker.vector_of(piece));
      }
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

  std::optional<Recount> state_;
  std::optional<DeclaredDemand> demand_;
  Instant now_;
  std::set<FrameworkId> declaring_;
  std::optional<AnswerSums> answer_;                       // while one is followed
  absl::flat_hash_map<const Party*, Resources> declined_;  // since the last cycle
  std::map<Recount::FrameworkRole, Party*> wanting_more_;
  Instant down_until_;
};

}  // namespace

std::unique_ptr<Feed> decided_feed(const Journal& journal, const AuditQuery& query) {
  return std::make_unique<DecidedFeed>(journal, query);
}

}  // namespace fairledger::audit
