#include "replay/audit/waits/out_of_turn.h"

#include "replay/audit/waits/reasons.h"

namespace fairledger::audit {
namespace {

// Slurm takes this long at most to see that a job has ended or arrived, and to come to it.
constexpr Duration reaction_time = std::chrono::minutes(2);

class TurnWatcher {
 public:
  TurnWatcher(const QueueRecord& record, const AuditQuery& query) : record_(record), query_(query), queue_(record) {}

  std::vector<Episode> play() {
    queue_.play({.waits = std::bind_front(&TurnWatcher::note_waiting, this),
                 .runs = std::bind_front(&TurnWatcher::note_run, this),
                 .starts = std::bind_front(&TurnWatcher::note_start, this)},
                record_.period.to);
    return std::move(episodes_);
  }

 private:
  struct Rival {
    Rank rank;
    const LikeJobs* likes;
    NodeSet usable;
  };

  // Waiting jobs that need the same room.
  using Shape = std::tuple<Name, Resources, TaskCount, TaskCount>;

  void note_waiting(const LikeJobs& likes, JobIndex /*job*/, int sign) {
    if (likes.jobs.size() == (sign > 0 ? 1 : 0)) {
      const slurm::Shape& shape = likes.need.shape;
      const auto same = by_shape_.try_emplace({likes.partition, shape.of_task, shape.tasks, shape.nodes}).first;
      if (sign > 0) {
        same->second.insert(&likes);
      } else if (same->second.erase(&likes); same->second.empty()) {
        by_shape_.erase(same);
      }
    }
  }

  // Those that fit now, and may not once this job has started. Most starts have none.
  std::vector<const LikeJobs*> crowded_out_by(JobIndex index) {
    RecordedNodes& nodes = queue_.nodes();
    std::vector<const absl::flat_hash_set<const LikeJobs*>*> shapes;
    const RecordedNodes::Run& run = nodes.start(index, record_.jobs[index]);
    for (const auto& [shape, all] : by_shape_) {
      const RecordedNodes::Need& need = (*all.begin())->need;
      if (nodes.may_have_taken_room(run, need) && (queue_.has_outages() || !nodes.fits(need, need.nodes))) {
        shapes.push_back(&all);
      }
    }
    nodes.end(index);
    std::vector<const LikeJobs*> found;
    for (const auto* all : shapes) {
      if (nodes.fits((*all->begin())->need)) {
        found.insert(found.end(), all->begin(), all->end());
      }
    }
    return found;
  }

  void note_start(JobIndex index) {
    starting_ = index;
    rivals_.clear();
    if (!queue_.rules().knows_order()) {
      return;
    }

    const LikeJobs& own = queue_.likes_of(index);
    const std::vector<const LikeJobs*> crowded_out = crowded_out_by(index);
    if (crowded_out.empty()) {
      return;
    }
    own_rank_ = queue_.rank_of(own, index);
    std::vector<std::pair<Rank, const LikeJobs*>> ahead;
    for (const LikeJobs* likes : crowded_out) {
      if (const Rank rank = queue_.rank_of(*likes, *likes->jobs.begin());
          rank < own_rank_ && likes->need.nodes.meets(own.need.nodes)) {
        ahead.emplace_back(rank, likes);
      }
    }
    std::ranges::sort(ahead, std::less(), [](const auto& each) { return each.first; });
    Reasons reasons(queue_, never);
    for (const auto& [rank, likes] : ahead) {
      const Period& wait = record_.jobs[rank.job].wait;
      const bool is_delayed = wait.from + reaction_time <= queue_.now() &&
                              std::min(wait.to, record_.period.to) >= queue_.now() + reaction_time;
      if (is_delayed && reasons.common_reason(*likes) == WaitReason::unexplained &&
          !reasons.job_ahead(*likes, rank.job) && queue_.is_surely_ahead(rank.job, index) &&
          !reasons.job_ahead(*likes, rank.job, /*counts_near_ties=*/true)) {
        rivals_.push_back({rank, likes, reasons.usable_nodes(*likes)});
        if (!queue_.has_outages()) {
          return;  // it will not fit, and only the first that does not is named
        }
      }
    }
  }

  void note_run(const RecordedNodes::Run& run, int sign) {
    if (sign < 0 || !starting_ || run.job != &record_.jobs[*starting_]) {
      return;
    }
    starting_.reset();
    for (const Rival& rival : rivals_) {
      if (!queue_.nodes().fits(rival.likes->need, rival.usable)) {
        return add_finding(run, rival);
      }
    }
  }

  void add_finding(const RecordedNodes::Run& run, const Rival& rival) {
    const RecordedJob& job = *run.job;
    const RecordedJob& delayed = record_.jobs[rival.rank.job];
    const Period period{queue_.now(), std::min({delayed.wait.to, job.run.to, record_.period.to})};
    Finding finding{.kind = Finding::Kind::out_of_turn,
                    .tenant = job.name(query_.by),
                    .period = period,
                    .resource = queue_.nodes().scarcest(rival.likes->need, rival.usable),
                    .turn = Finding::Turn{job.declared.job, own_rank_.priority, delayed.declared.job,
                                          delayed.name(query_.by), rival.rank.priority}};
    finding.used.add(job.given, period.length());
    finding.excess = finding.used;
    finding.shortfall.add(delayed.asked, period.length());
    finding.causes.at(static_cast<std::size_t>(Cause::others_tasks)) = finding.shortfall;
    finding.held_by.push_back({finding.tenant,
                               finding.used,
                               {{job.declared.user, finding.used}},
                               {{job.declared.job, job.declared.user, finding.used}}});
    const double harm = dominant_share(delayed.asked, queue_.nodes().cluster()).approximate() *
                        std::chrono::duration<double>(period.length()).count();
    const auto is_asked_for = [&](const RecordedJob& each) {
      return query_.only.has(each.declared.role, each.declared.user) &&
             query_.only.has_partition(each.declared.partition);
    };
    if (is_asked_for(job) || is_asked_for(delayed)) {
      episodes_.push_back({.kind = finding.kind,
                           .tenant = finding.tenant,
                           .period = period,
                           .harm = harm,
                           .finding = std::move(finding)});
    }
  }

  const QueueRecord& record_;
  const AuditQuery& query_;
  RecordedQueue queue_;
  absl::flat_hash_map<Shape, absl::flat_hash_set<const LikeJobs*>> by_shape_;
  std::optional<JobIndex> starting_;
  Rank own_rank_;

  std::vector<Rival> rivals_;
  std::vector<Episode> episodes_;
};

}  // namespace

std::vector<Episode> starts_out_of_turn(const QueueRecord& record, const AuditQuery& query) {
  return TurnWatcher(record, query).play();
}

}  // namespace fairledger::audit
