#include <absl/container/btree_set.h>

#include <algorithm>
#include <set>
#include <span>

#include "replay/audit/feed.h"
#include "replay/demand/shared_details.h"

namespace fairledger::audit {
namespace {

class ObservedFeed : public Feed {
 public:
  ObservedFeed(const Journal& journal, const AuditQuery& query) {
    const ObservedHistory history(journal);
    period = audited_period(query, history.span(), HistoryKind::observed);
    notes = history.notes(period, query.zone);
    config_changes_ =
        config_changes_under(query.ideal.cluster.empty() ? config_changes_with_cluster(history, period, caveats, notes)
                                                         : history.config_changes(),
                             query.ideal);
    std::set<FrameworkId> frameworks;
    std::set<FrameworkId> unknown;
    std::uint64_t without_wait = 0;
    SharedDetails details(config_changes_);
    details.add_limited(config_changes_);
    std::ranges::for_each(query.resources, [&](const Kind& name) { details.add(name); });
    history.for_each_job(period, [&](ObservedJob& job) {
      if (job.held) {
        return;
      }
      job.resources += details.of(job);
      const FrameworkId framework = job.framework_or_user();
      const auto assumed = query.assumptions.find(framework);
      const bool is_backlogged =
          !job.queued && assumed != query.assumptions.end() && assumed->second != Assumption::satisfied;
      if (add(job, is_backlogged ? period.from : job.arrival(), history.span().to)) {
        frameworks.insert(framework);
        without_wait += job.queued && !job.wait_known ? 1U : 0U;
        if (!job.queued && assumed == query.assumptions.end()) {
          unknown.insert(framework);
        }
      }
    });
    std::ranges::stable_sort(changes_, {}, &Change::time);
    std::ranges::move(assumption_notes(query.assumptions, frameworks), std::back_inserter(notes));
    note_what_is_unknown(unknown, without_wait);
  }

  void play(ShareTracker& tracker, const OnRun& on_run, const Progress& progress) override {
    ConfigPlayer player(config_changes_);
    waiting_.clear();
    for (std::size_t done = 0; done < changes_.size() && changes_[done].time < tracker.period().to; ++done) {
      player.advance(tracker, changes_[done].time);
      apply(tracker, changes_[done]);
      if (progress && done % 4096 == 0) {
        progress(static_cast<double>(done) / static_cast<double>(changes_.size()));
      }
    }
    player.advance(tracker, tracker.period().to);
    if (on_run) {
      for (const Job& job : jobs_) {
        on_run(job.tenant, job.id, job.run, job.resources);
      }
    }
  }

  // The record does not say on which agents resources were free, so a job fits if the free total covers it.
  Obstacles obstacles(const ShareTracker& tracker, Instant /*now*/, const IsVictim& is_victim,
                      const Vector& free) const override {
    const auto is_free = [&](const Resource& need) {
      const auto r = static_cast<std::size_t>(std::ranges::find(tracker.names(), need.kind) - tracker.names().begin());
      return tracker.capacity()[r] == 0 || static_cast<double>(need.amount.thousandths()) <= free[r];
    };
    const auto fits = [&](std::uint32_t index) { return std::ranges::all_of(jobs_[index].resources, is_free); };
    const bool any_fits = std::ranges::any_of(tracker.active(), [&](const Party* party) {
      return party->index < waiting_.size() && is_victim(party->name.text()) &&
             std::ranges::any_of(waiting_[party->index], fits);
    });
    Obstacles found(tracker.size());
    if (!any_fits) {
      found.fragmented = free;
    }
    return found;
  }

 private:
  struct Job {
    Tenant tenant;
    JobId id;
    Resources resources;
    Period run;
  };
  enum class Step : std::uint8_t { arrives, stops_waiting, starts, lends_cpus, ends, ends_without_cpus };
  struct Change {
    Instant time;
    std::uint32_t job;
    Step step;
  };

  bool add(const ObservedJob& job, Instant arrival, Instant record_end) {
    const Period wait{arrival, job.start.value_or(job.end.value_or(record_end))};
    const Period run{wait.to, job.start ? job.end.value_or(record_end) : wait.to};
    if (wait.clipped_to(period).empty() && run.clipped_to(period).empty()) {
      return false;
    }
    const auto index = static_cast<std::uint32_t>(jobs_.size());
    jobs_.push_back(
        {{job.user, job.role, job.framework_or_user()}, job.alias.empty() ? job.job : job.alias, job.resources, run});
    if (!wait.empty()) {
      changes_.insert(changes_.end(), {{wait.from, index, Step::arrives}, {wait.to, index, Step::stops_waiting}});
    }
    if (!run.empty()) {
      changes_.push_back({run.from, index, Step::starts});
      if (job.suspended > Duration::zero()) {  // the record does not say when, so it is put at the end
        changes_.push_back({std::max(run.from, run.to - job.suspended), index, Step::lends_cpus});
      }
      changes_.push_back({run.to, index, job.suspended > Duration::zero() ? Step::ends_without_cpus : Step::ends});
    }
    return true;
  }

  void apply(ShareTracker& tracker, const Change& change) {
    const Job& job = jobs_[change.job];
    Party& party = tracker.party(job.tenant);
    const auto cpus = [&] {  // with what is billed for them
      Resources lent{{Kind::cpus(), job.resources[Kind::cpus()]}};
      lent.add(billing_kind(), job.resources[billing_kind()]);
      return lent;
    };
    waiting_.resize(tracker.parties().size());
    switch (change.step) {
      case Step::arrives:
        waiting_[party.index].insert(change.job);
        return tracker.change(party, &Party::waiting, job.resources, +1);
      case Step::stops_waiting:
        waiting_[party.index].erase(change.job);
        return tracker.change(party, &Party::waiting, job.resources, -1);
      case Step::starts:
        return tracker.change(party, &Party::use, job.resources, +1);
      case Step::lends_cpus:
        return tracker.change(party, &Party::use, cpus(), -1);
      case Step::ends:
        return tracker.change(party, &Party::use, job.resources, -1);
      case Step::ends_without_cpus:
        return tracker.change(party, &Party::use, job.resources - cpus(), -1);
    }
  }

  void note_what_is_unknown(const std::set<FrameworkId>& unknown, std::uint64_t without_wait) {
    const bool has_no_waits = without_wait > 0 && without_wait == jobs_.size();
    demand_known = unknown.empty() && !has_no_waits;
    if (!unknown.empty()) {
      caveats.insert(caveats.begin(), unknown_demand_note(unknown, "this audit cannot tell whether they starved"));
    }
    if (has_no_waits) {
      caveats.insert(
          caveats.begin(),
          "The history records no waits, so demand is unknown, and this audit cannot tell whether anyone starved.");
    } else if (without_wait > 0) {
      notes.push_back(
          fmt::format("Jobs with no recorded wait, which count as demand only while they run: {}.", without_wait));
    }
    caveats.emplace_back(
        "This is another scheduler's history. It is measured against an ideal weighted fair share at each instant, and "
        "not against that scheduler's own priority rules, such as Slurm's decay of past usage.");
  }

  std::vector<TimedEvent> config_changes_;
  std::vector<Job> jobs_;
  std::vector<Change> changes_;
  std::vector<absl::btree_set<std::uint32_t>> waiting_;  // by party
};

}  // namespace

std::unique_ptr<Feed> observed_feed(const Journal& journal, const AuditQuery& query) {
  return std::make_unique<ObservedFeed>(journal, query);
}

}  // namespace fairledger::audit
