#include "replay/audit/passes.h"

#include <absl/container/flat_hash_set.h>
#include "ledger/history/named_nodes.h"
#include "replay/waits/reasons.h"

namespace fairledger::audit {
namespace {

// Slurm takes this long at most to see that a job has ended or arrived, and to come to it.
constexpr Duration reaction_time = std::chrono::minutes(2);

class TurnWatcher : public QueueObserver {
 public:
  TurnWatcher(RecordedQueue& queue, const AuditQuery& query, std::vector<Episode>& episodes)
      : queue_(queue),
        site_(queue.site()),
        query_(query),
        episodes_(episodes),
        knows_features_(!queue.record().feature_keys.empty()) {}

  bool watches_starts() const final { return true; }

  void note_wait(const WaitingClass& jobs, WaitId /*id*/, const Wait& /*wait*/, int sign) final {
    if (jobs.waits.size() == (sign > 0 ? 1 : 0)) {
      const site::JobClass& first = jobs.partitions.front();
      const JobSubmitted& job = first.job;
      const auto same = by_room_
                            .try_emplace({job.partition, job.resources, job.tasks, job.nodes, job.options.features,
                                          job.options.is_exclusive, job.reservation})
                            .first;
      if (sign > 0) {
        same->second.insert(&jobs);
      } else if (same->second.erase(&jobs); same->second.empty()) {
        by_room_.erase(same);
      }
    }
  }

  void note_start(const WaitingClass& jobs, WaitId id, RecordedRun& run) final {
    if (!site_.is_slurms()) {
      return;
    }
    Reasons& reasons = queue_.reasons();
    const std::vector<const WaitingClass*> crowded_out = crowded_out_by(run, reasons);
    if (crowded_out.empty()) {
      return;
    }

    const Contender own = reasons.contender(jobs, jobs.in(run.partition), id);
    std::vector<Contender> ahead;
    for (const WaitingClass* others : crowded_out) {
      const Contender other = reasons.contender(*others, reasons.nearest(*others), others->waits.begin()->first);
      if (other.rank < own.rank && others->nodes.meets(jobs.nodes)) {
        ahead.push_back(other);
      }
    }
    std::ranges::sort(ahead, std::less(), &Contender::rank);
    for (const Contender& other : ahead) {
      if (was_passed_over(other, own, reasons, run)) {
        site_.hold_on_trial(run, true);
        add_finding(run, own, other, site_.scarcest(*other.in_partition, reasons.open_nodes(*other.jobs)));
        site_.hold_on_trial(run, false);
        return;
      }
    }
  }

 private:
  // Waiting jobs that need the same room.
  using Room = std::tuple<Name, Resources, TaskCount, TaskCount, Name, bool, Name>;

  bool fit(const WaitingClass& jobs, const NodeSet& among) {
    return std::ranges::any_of(jobs.partitions,
                               [&](const site::JobClass& each) { return site_.fits(each, each.nodes & among); });
  }

  // Those that fit now, and will not once this run has started. Most starts have none.
  std::vector<const WaitingClass*> crowded_out_by(RecordedRun& run, Reasons& reasons) {
    std::vector<const absl::flat_hash_set<const WaitingClass*>*> fitting;
    for (const auto& [room, all] : by_room_) {
      const WaitingClass& jobs = **all.begin();
      const auto is_on_their_nodes = [&](const site::Part& part) { return jobs.nodes.contains(part.node); };
      if ((!site_.unplaced().empty() || run.parts.empty() || std::ranges::any_of(run.parts, is_on_their_nodes)) &&
          std::ranges::any_of(jobs.partitions,
                              [&](const site::JobClass& each) { return site_.fits(each, each.nodes); })) {
        fitting.push_back(&all);
      }
    }
    if (fitting.empty()) {
      return {};
    }
    NodeSet open_to_all = site_.nodes().present() - site_.nodes().draining();
    std::ranges::for_each(site_.reservations(), [&](const auto& reserved) { open_to_all -= reserved.nodes; });
    std::vector<const WaitingClass*> found;
    site_.hold_on_trial(run, true);
    for (const auto* all : fitting) {
      const WaitingClass& any = **all->begin();
      if (!any.spec->declared.reservation.empty() || !fit(any, open_to_all)) {
        std::ranges::copy_if(*all, std::back_inserter(found), [&](const WaitingClass* jobs) {
          return std::ranges::none_of(
              jobs->partitions, [&](const auto& each) { return site_.fits(each, reasons.open_nodes(*jobs, each)); });
        });
      }
    }
    site_.hold_on_trial(run, false);
    std::erase_if(found,
                  [&](const WaitingClass* jobs) { return reasons.common_reason(*jobs) != WaitReason::unexplained; });
    return found;
  }

  bool may_have_unrecorded_cause(const RecordedRun& run, const Contender& other) {
    if (other.jobs->spec->user == run.row->spec->user) {
      return true;  // a user may reorder their own jobs
    }
    NodeSet nodes;
    std::ranges::for_each(run.parts, [&](const site::Part& part) { nodes.set(part.node, true); });
    // How a job lies on several nodes is not recorded, so the room beside it is known only from what started there.
    const auto is_spread = [&](const RecordedRun* each) { return each != &run && each->parts.size() > 1; };
    if (!run.held.covers(other.jobs->asked) && std::ranges::any_of(site_.runs_on(nodes), is_spread)) {
      return true;
    }
    const Span* const later = other.wait->span;
    if (knows_features_ || !site_.rules().has_features || later == nullptr || later->place == nullptr) {
      return false;
    }
    // It may have asked for a feature of the nodes that it got in the end.
    return std::ranges::any_of(nodes_in(later->place->second.text(), later->place->first), [&](const AgentId& got) {
      return std::ranges::any_of(run.parts, [&](const site::Part& part) {
        return !std::ranges::includes(site_.rules().node(site_.nodes()[part.node].id).features,
                                      site_.rules().node(got).features);
      });
    });
  }

  bool was_passed_over(const Contender& other, const Contender& own, Reasons& reasons, const RecordedRun& run) {
    const Instant now = queue_.now();
    const Period& wait = other.wait->period;
    const WaitId id = other.jobs->waits.begin()->first;
    return wait.from + reaction_time <= now && std::min(wait.to, queue_.record().period.to) >= now + reaction_time &&
           reasons.job_ahead(*other.jobs, id) == nullptr && !may_have_unrecorded_cause(run, other) &&
           reasons.surely_outranks(other, own) &&
           reasons.job_ahead(*other.jobs, id, /*counts_near_ties=*/true) == nullptr;
  }

  void add_finding(const RecordedRun& run, const Contender& own, const Contender& delayed, const Kind& resource) {
    const Period period{queue_.now(),
                        std::min({delayed.wait->period.to, run.span->period.to, queue_.record().period.to})};
    Finding finding{.kind = Finding::Kind::out_of_turn,
                    .tenant = Name(run.tenant().name(query_.by)),
                    .period = period,
                    .resource = resource,
                    .turn = Finding::Turn{run.id, own.rank.priority, delayed.wait->job->shown_id(),
                                          Name(delayed.jobs->spec->tenant().name(query_.by)), delayed.rank.priority}};
    finding.used.add(run.held, period.length());
    finding.excess = finding.used;
    finding.shortfall.add(delayed.jobs->asked, period.length());
    finding.causes.at(static_cast<std::size_t>(Cause::others_tasks)) = finding.shortfall;
    finding.held_by.push_back(
        {finding.tenant, finding.used, {{run.user, finding.used}}, {{run.id, run.user, finding.used}}});
    const double harm = dominant_share(delayed.jobs->asked, site_.nodes().total()).approximate() *
                        std::chrono::duration<double>(period.length()).count();
    const auto is_asked_for = [&](const JobSpec& each) {
      return query_.only.has(each.declared.role, each.user) && query_.only.has_partition(each.declared.partition);
    };
    if (is_asked_for(*own.jobs->spec) || is_asked_for(*delayed.jobs->spec)) {
      episodes_.push_back({.kind = finding.kind,
                           .tenant = finding.tenant,
                           .period = period,
                           .harm = harm,
                           .finding = std::move(finding)});
    }
  }

  RecordedQueue& queue_;
  RecordedSite& site_;
  const AuditQuery& query_;
  std::vector<Episode>& episodes_;
  bool knows_features_;  // that the jobs asked for
  absl::flat_hash_map<Room, absl::flat_hash_set<const WaitingClass*>> by_room_;
};

}  // namespace

std::unique_ptr<QueueObserver> turn_watcher(RecordedQueue& queue, const AuditQuery& query,
                                            std::vector<Episode>& episodes) {
  return std::make_unique<TurnWatcher>(queue, query, episodes);
}

}  // namespace fairledger::audit
