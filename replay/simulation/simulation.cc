#include "replay/simulation/simulation.h"

#include <fmt/format.h>

#include <algorithm>
#include <random>

#include "allocator/site/rules/rules.h"
#include "ledger/text/amount_text.h"
#include "replay/simulation/dependencies.h"
#include "replay/simulation/frameworks.h"
#include "replay/simulation/starting_state.h"

namespace fairledger {
namespace {

struct Due {
  Instant time;
  std::size_t index;

  friend auto operator<=>(const Due&, const Due&) = default;
};

// Things that happen at known times.
class Schedule {
 public:
  explicit Schedule(std::vector<Due> all) : all_(std::move(all)) { std::ranges::sort(all_); }

  Instant next() const { return done_ < all_.size() ? all_[done_].time : never; }
  double part_done() const { return static_cast<double>(done_) / static_cast<double>(all_.size() + 1); }
  template <class Visit>
  void take_until(Instant time, Visit visit) {
    while (next() <= time) {
      visit(all_[done_++].index);
    }
  }

 private:
  std::vector<Due> all_;
  std::size_t done_ = 0;
};

template <class Items, class TimeOf>
Schedule schedule_of(const Items& items, TimeOf time_of) {
  std::vector<Due> all;
  for (std::size_t index = 0; index < items.size(); ++index) {
    if (const Instant time = time_of(items[index]); time != never) {
      all.push_back({time, index});
    }
  }
  return Schedule(std::move(all));
}

Schedule arrivals_of(const Demand& demand, std::uint64_t nudge) {
  std::mt19937_64 random(nudge);  // its output, unlike a distribution's, is the same everywhere
  return schedule_of(demand.jobs, [&](const JobRow& job) {
    const Instant time = job.release();
    const bool moves = nudge != 0 && time >= demand.resumes_at.value_or(time) && random() % 2 == 1 &&
                       job.spec->declared.pod_terms().group.empty();
    return job.is_absent || job.is_chained
               ? never
               : std::min(time + std::chrono::seconds(moves ? 1 : 0), std::max(job.withdrawn, job.arrival));
  });
}

Simulation inputs_of(const Demand& demand, const Scenario& scenario) {
  expect(!scenario.changes_jobs() || demand.changed != nullptr, "the demand is made for the scenario");
  Simulation simulation{.changed = scenario.changes_jobs() ? demand.changed : nullptr,
                        .config_changes = config_changes_under(demand.config_changes, scenario)};
  simulation.demand = simulation.changed == nullptr ? &demand : simulation.changed.get();
  if (const auto plain =
          uses_slurms_scheduler(simulation.config_changes) ? nullptr : without_slurms_options(*simulation.demand)) {
    simulation.changed = plain;
    simulation.demand = plain.get();
  }
  return simulation;
}

class Simulator {
 public:
  Simulator(const Demand& demand, const Scenario& scenario, JournalingAllocator* journal)
      : result_(inputs_of(demand, scenario)),
        demand_(*result_.demand),
        scenario_(scenario),
        start_(starting_state(demand_, scenario, result_.config_changes)),
        engine_(start_.allocator, journal),
        frameworks_(engine_, demand_, scenario.nudge),
        dependencies_(demand_),
        config_schedule_(schedule_of(result_.config_changes, std::mem_fn(&TimedEvent::time))),
        arrivals_(arrivals_of(demand_, scenario.nudge)),
        withdrawals_(schedule_of(demand_.jobs, std::mem_fn(&JobRow::withdrawn))),
        ongoing_ends_(schedule_of(start_.ongoing, std::mem_fn(&OngoingTask::end))) {
    launches_directly_ = journal == nullptr && launches_directly(demand_, result_.config_changes);
    if (demand_.resumes_at) {
      resume(*demand_.resumes_at);
    }
  }

  Simulation run(const Progress& progress) {
    for (std::uint64_t step = 1;; ++step) {
      const Instant event_time =
          std::min({config_schedule_.next(), arrivals_.next(), withdrawals_.next(), ongoing_ends_.next(),
                    frameworks_.workload().next_end(), frameworks_.next_resubmission(), dependencies_.next_release()});
      const Instant cycle_time = next_cycle(/*is_idle=*/event_time == never);
      if (event_time == never && cycle_time == never) {
        return finish();
      }
      advance(std::min(event_time, cycle_time));
      if (event_time <= cycle_time) {
        take_events();
      } else {
        run_cycle();
      }
      frameworks_.settle();
      for (const JobIndex job : frameworks_.workload().take_ended()) {
        dependencies_.job_is_over(job, engine_.now);
      }
      if (progress && step % 256 == 0) {
        progress(arrivals_.part_done());
      }
    }
  }

 private:
  bool is_gang(std::size_t index) const { return demand_.jobs[index].spec->declared.gang && !scenario_.split_gangs; }

  void resume(Instant time) {
    engine_.now = engine_.changed_at = time;
    const AllocatorState state = engine_.allocator().state();
    for (const AllocatorState::Framework& framework : state.frameworks) {
      frameworks_.adopt(framework.declared);
    }
    config_schedule_.take_until(time - Duration(1), [](std::size_t /*index*/) {});
    arrivals_.take_until(time - Duration(1), [&](std::size_t index) { frameworks_.adopt_job(index, is_gang(index)); });
    frameworks_.adopt_offers(state.offers);
    frameworks_.settle();
  }

  // The first multiple of the interval at which something has changed.
  Instant next_cycle(bool is_idle) const {
    // Kueue looks at a new Workload at once, so a later one of the same second cannot go before it.
    if (has_new_job_ && engine_.allocator().policy().kueue != nullptr) {
      return std::max(engine_.now, last_cycle_ + Duration(1));
    }
    // With nothing running and nothing to come, only timeouts can still help a job, and they may never do so. Slurm's
    // scheduler then has only the deadlines that can, but for the decay of a spent budget.
    constexpr int patience = 1000;
    const OfferPolicy& policy = engine_.allocator().policy().offers;
    const bool is_modelled = engine_.allocator().policy().models_a_scheduler();
    const site::Rules* const slurm = engine_.allocator().policy().slurm.get();
    const bool waits_in_vain = slurm != nullptr && is_idle && idle_cycles_ > patience && slurm->has_budgets;
    const bool waits_for_deadline = !is_idle || ((policy.timeout || is_modelled) && frameworks_.has_queued_jobs());
    const Instant due = std::min(engine_.changed_at, waits_for_deadline ? engine_.allocator().next_deadline() : never);
    if (due == never || waits_in_vain ||
        (is_idle && policy.timeout && !is_modelled &&
         (idle_cycles_ > patience || due > engine_.now + *policy.timeout))) {
      return never;
    }
    return policy.first_cycle_from(std::max({due, engine_.now, last_cycle_ + Duration(1)}));
  }

  void advance(Instant time) {
    result_.hoarded.add(frameworks_.kept(/*by_greedy=*/false), time - engine_.now);
    result_.kept_by_greedy.add(frameworks_.kept(/*by_greedy=*/true), time - engine_.now);
    engine_.now = time;
  }

  void take_events() {
    const Instant now = engine_.now;
    model::Workload& workload = frameworks_.workload();
    idle_cycles_ = 0;
    workload.end_due_tasks();
    ongoing_ends_.take_until(now, [&](std::size_t index) { frameworks_.end_ongoing(start_.ongoing[index].task); });
    const bool config_is_due = config_schedule_.next() <= now;
    config_schedule_.take_until(
        now, [&](std::size_t index) { frameworks_.apply_config_change(result_.config_changes[index].event); });
    frameworks_.resubmit_due_jobs();
    has_new_job_ |= arrivals_.next() <= now;
    arrivals_.take_until(now, [&](std::size_t index) { frameworks_.submit(index, is_gang(index)); });
    while (dependencies_.next_release() <= now) {
      if (const JobIndex index = dependencies_.take_next(); demand_.jobs[index].withdrawn >= now) {
        frameworks_.submit(index, is_gang(index));
      }
    }
    withdrawals_.take_until(now, [&](std::size_t index) {
      if (model::LiveJob* const job = workload.find(demand_.jobs[index].id)) {
        workload.withdraw(*job);
      } else {
        dependencies_.job_is_over(index, now);
      }
    });
    if (config_is_due) {
      gather_warnings(engine_.allocator(), result_.warnings);
    }
  }

  void run_cycle() {
    last_cycle_ = engine_.now;
    has_new_job_ = false;
    idle_cycles_ = frameworks_.workload().next_end() == never ? idle_cycles_ + 1 : 0;
    if (launches_directly_) {
      frameworks_.launch_directly();
    } else if (!engine_.has_journal() && engine_.allocator().policy().models_a_scheduler()) {
      frameworks_.launch_by_node();
    } else {
      frameworks_.answer(engine_.cycle());
    }
  }

  // Of the jobs whose turn in a chain never came, some would have been refused anyway.
  void sort_out_unreleased() {
    model::Workload& workload = frameworks_.workload();
    for (JobIndex index = 0; !demand_.chains.empty() && index < demand_.jobs.size(); ++index) {
      if (const JobRow& job = demand_.jobs[index];
          workload.awaits_release(index) && !job.is_absent && job.withdrawn == never) {
        frameworks_.submit(index, is_gang(index));
        if (model::LiveJob& live = *workload.find(job.id); live.startable) {
          workload.withdraw(live);
          result_.unreleased.push_back(index);
        }
      }
    }
  }

  Simulation finish() {
    sort_out_unreleased();
    frameworks_.workload().for_each([&](model::LiveJob& job) {
      std::vector<std::size_t>& unfinished = job.startable ? result_.stuck : result_.never_startable;
      if (const std::string rule = job.startable ? "" : engine_.allocator().why_never_starts(job.id()); !rule.empty()) {
        result_.refused[rule].push_back(job.index);
      } else {
        unfinished.push_back(job.index);
      }
    });
    result_.lost = frameworks_.lost_jobs();
    result_.results = frameworks_.workload().take_results();
    result_.holdings = frameworks_.workload().holdings;
    result_.preempted_ongoing = frameworks_.preempted_ongoing();
    const bool is_slurms = uses_slurms_scheduler(result_.config_changes);
    for (JobIndex index = 0; index < demand_.jobs.size(); ++index) {
      const JobRow& job = demand_.jobs[index];
      JobResult& result = result_.results[index];
      result.is_absent = job.is_absent;

      if (!is_slurms && job.spec->declared.options.array_limit > 0) {
        result.eligible = std::max(result.eligible, job.recorded.eligible);
      }
    }
    std::ranges::for_each(result_.unreleased, [&](JobIndex index) { result_.results[index].eligible = never; });
    if (is_slurms) {
      model::set_eligible_in_arrays(demand_, result_.results);
    }
    return std::move(result_);
  }

  Simulation result_;
  const Demand& demand_;
  const Scenario& scenario_;
  StartingState start_;
  model::Engine engine_;
  model::Frameworks frameworks_;
  model::Dependencies dependencies_;
  Schedule config_schedule_;
  Schedule arrivals_;
  Schedule withdrawals_;
  Schedule ongoing_ends_;
  Instant last_cycle_ = earliest_time;
  int idle_cycles_ = 0;
  bool has_new_job_ = false;  // since the last cycle
  bool launches_directly_ = false;
};

}  // namespace

bool launches_directly(const Demand& demand, const std::vector<TimedEvent>& config_changes) {
  const auto is_even = [&](const JobRow& job) {
    return TaskLengths::of(job, demand.span.to).runs.size() == 1 && job.spec->declared.pod == nullptr;
  };
  if (demand.jobs.empty() || !std::ranges::all_of(demand.jobs, is_even)) {
    return false;
  }
  const Instant first_job = std::max(demand.jobs.front().arrival, demand.resumes_at.value_or(Instant::min()));
  const auto is_plain = [](const Event& event) {
    const auto* const added = std::get_if<AgentAdded>(&event);
    const auto* const updated = std::get_if<AgentUpdated>(&event);
    return (added == nullptr || added->resources.is_plain()) &&
           (updated == nullptr || (!updated->labels && updated->resources.value_or(Resources()).is_plain()));
  };
  PolicyDocument document;
  Policy policy;
  Instant now = never;
  for (const auto& [time, event] : config_changes) {
    if (time > std::exchange(now, time) && !internal::DirectLaunch::suits(policy)) {
      return false;
    }
    if (const auto* const change = std::get_if<PolicyChanged>(&event)) {
      document = document.patched(change->patch);
      const Policy before = std::exchange(policy, Policy::from(document));
      if (time > first_job && policy.levels != before.levels) {
        return false;
      }
    } else if (is_config_change(event) && (time > first_job || !is_plain(event))) {
      return false;
    }
  }
  return internal::DirectLaunch::suits(policy);
}

void gather_warnings(const Allocator& allocator, std::vector<std::string>& warnings) {
  constexpr std::size_t most = 10;
  for (std::string& warning : allocator.warnings()) {
    if (warnings.size() < most && std::ranges::find(warnings, warning) == warnings.end()) {
      warnings.push_back(std::move(warning));
    }
  }
}

Simulation simulate(const Demand& demand, const Scenario& scenario, JournalingAllocator* journal,
                    const Progress& progress) {
  expect(journal == nullptr || !demand.resumes_at, "a journaled simulation starts from an empty cluster");
  return Simulator(demand, scenario, journal).run(progress);
}

Notes idle_notes(const Simulation& simulation, std::string_view where) {
  Notes notes;
  if (!simulation.hoarded.empty()) {
    notes.push_back(
        private_note("hoarding", "Hoarding for gangs{} kept {} idle.", where, describe(simulation.hoarded)));
  }
  if (!simulation.kept_by_greedy.empty()) {
    notes.push_back(private_note("greedy_frameworks", "Greedy frameworks{} kept {} idle.", where,
                                 describe(simulation.kept_by_greedy)));
  }
  return notes;
}

Notes circle_notes(const Simulation& simulation, std::string_view where) {
  const auto jobs = std::ranges::count_if(simulation.results, &JobResult::was_in_circle);
  if (jobs == 0) {
    return {};
  }
  return {private_note("preemption_loop",
                       "Workloads{} evict each other in a circle: {} of them lost a run to the same rival five times "
                       "or more. Kueue would go round until other work changed the shares. The replay ends each circle "
                       "after a few turns, so it understates the evictions, the delay and the work that is lost.",
                       where, jobs)};
}

Notes unfinished_notes(const Demand& demand, const Simulation& simulation, std::string_view where) {
  const std::string subject = fmt::format("{}s{}", capitalised(demand.words.job), where);
  Notes notes;
  const auto note = [&](const std::vector<std::size_t>& jobs, std::string_view what) {
    constexpr std::size_t most_named = 10;
    std::vector<std::string> names;
    for (std::size_t i = 0; i < std::min(jobs.size(), most_named); ++i) {
      names.push_back(quote(demand.jobs[jobs[i]].id));
    }
    if (!jobs.empty()) {
      notes.push_back(private_note("unfinished_jobs", "{} {}: {} ({}{}).", subject, what, jobs.size(),
                                   fmt::join(names, ", "), jobs.size() > most_named ? ", ..." : ""));
    }
  };
  const bool is_kueue = uses_kueue(simulation.config_changes);
  note(simulation.never_startable, "that can never start, since they fit neither the cluster nor their quota");
  for (const auto& [rule, jobs] : simulation.refused) {
    note(jobs, fmt::format("that {} would refuse or never start ({})", is_kueue ? "Kueue" : "Slurm", rule));
  }
  note(simulation.stuck, uses_slurms_scheduler(simulation.config_changes)
                             ? "still waiting at the end, as behind a spent GrpTRESMins or for nodes that stay out"
                         : is_kueue
                             ? "still waiting at the end, as behind a Workload that is never admitted or never placed"
                             : "left unfinished at the end, because no offer ever fitted them");
  note(simulation.unreleased, "that depend on a job that never ends");
  note(simulation.lost, fmt::format("that lost their {}, and were not run again", demand.words.agent));
  if (!simulation.preempted_ongoing.empty()) {
    notes.push_back(private_note("unfinished_jobs",
                                 "{} that ran before the period, are preempted, and are not run again: {}.", subject,
                                 simulation.preempted_ongoing.size()));
  }
  return notes;
}

}  // namespace fairledger
