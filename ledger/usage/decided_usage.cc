#include "ledger/usage/recorded_use.h"

#include "ledger/history/gpu_type.h"
#include "ledger/history/holdings.h"
#include "ledger/usage/gpu_parts.h"
#include "ledger/usage/pod_notes.h"

namespace fairledger {
namespace {

class DecidedUsage {
 public:
  DecidedUsage(const JobChoice& choice, UsageTally& tally, UsageReport& report)
      : choice_(choice),
        tally_(tally),
        report_(report),
        holdings_(
            {.task_started = [this](const Holdings::Task& task) { note_gpu_type(task); },
             .task_ended = [this](const Holdings::Task& task, Instant time,
                                  const TaskEnded* how) { add(task, time, how == nullptr ? Name() : how->state); },
             .offer_closed = [this](const Holdings::Offered& offer, Instant time) { add(offer, time); }}) {}

  void follow(const Record& record) {
    holdings_.follow(record);
    if (const auto* const applied = std::get_if<AppliedEvent>(&record.body)) {
      std::visit([&](const auto& event) { take(event, record.time); }, applied->event);
    } else if (const auto* const metered = std::get_if<Metered>(&record.body)) {
      std::map<Instant, Resources>& steps = metered_[metered->task];
      steps.erase(steps.lower_bound(metered->from), steps.end());
      steps.emplace(metered->from, metered->held);
    } else if (const auto* const gap = std::get_if<Gap>(&record.body)) {
      add_downtime(Period{record.time, gap->until}.clipped_to(report_.period));
    }
  }

  // A later record may then meter a task anew.
  bool has_pods() const { return has_pods_; }

  void finish(Instant end) {
    for (const auto& [id, task] : holdings_.tasks()) {
      add(task, end, Name("RUNNING"));
    }
    for (const auto& [id, offer] : holdings_.offers()) {
      add(offer, end);
    }
    if (downtime_ >= least_noted_downtime) {
      const Zone& zone = report_.query.zone;
      report_.notes.push_back(general_note(
          "downtime", "Between {} and {} the allocator was down for {} in all. {}", zone.rfc3339(downtime_span_.from),
          zone.rfc3339(downtime_span_.to), format_duration(downtime_),
          has_pods_ ? "Pods count by their own times. Those that were deleted then count until it went down."
                    : "Tasks that ended then count until it was back."));
    }
    pod_notes_.add_to(report_);
  }

 private:
  using Slot = UsageTally::Slot;
  struct Job {
    Name partition;
    Name qos;
    Instant submitted;
    Name pod_name;
    absl::InlinedVector<std::pair<Slot, std::uint32_t>, 1> rows;  // that it is counted in, sorted
  };

  // A restart takes less.
  static constexpr Duration least_noted_downtime = std::chrono::minutes(1);

  void take(const auto& /*other*/, Instant /*time*/) {}

  void take(const JobSubmitted& job, Instant time) {
    if (job.is_pod()) {
      jobs_.try_emplace(job.job, Job{job.partition, job.qos, time, job.pod_terms().name});
    } else {
      jobs_[job.job] = {job.partition, job.qos, time};  // its id may have been an earlier job's
    }
  }

  void take(const AgentUpdated& updated, Instant /*time*/) {
    if (!updated.labels) {
      return;
    }
    has_pods_ |= updated.labels->label("@name").has_value();
    agents_gpu_types_.erase(updated.agent);
    if (const std::optional<Kind> type = gpu_type_in(*updated.labels); type && is_wanted(*type)) {
      agents_gpu_types_.emplace(updated.agent, *type);
    }
  }

  void take(const AgentRemoved& removed, Instant /*time*/) { agents_gpu_types_.erase(removed.agent); }

  // As in observed history, a node's type of GPU is a detail that is added up only where it is asked for.
  bool is_wanted(const Kind& gpu_type) const {
    const UsageQuery& query = report_.query;
    return by_gpu_type_ || tally_.is_itemised() || std::ranges::count(query.resources, gpu_type) != 0 ||
           (query.rates && query.rates->names(gpu_type));
  }

  // A label that changes later does not change what a task has.
  void note_gpu_type(const Holdings::Task& task) {
    const auto type = agents_gpu_types_.find(task.agent);
    if (type != agents_gpu_types_.end() && !names_gpu_type(task.group.resources)) {
      tasks_gpu_types_.insert_or_assign(task.group.task, type->second);
    }
  }

  void add_downtime(const Period& period) {
    if (!period.empty()) {
      downtime_ += period.length();
      downtime_span_.extend_to(period);
    }
  }

  static bool names_gpu_type(const Resources& held) {
    return std::ranges::any_of(held, [](const Resource& each) { return is_gpu_type(each.kind); });
  }

  // A typed GPU is one of `gpus`, also where a task names only its type.
  static Resources with_all_gpus(Resources held) {
    const Amount all = gpu_parts(held).front().all;
    if (names_gpu_type(held)) {
      held.add(Kind::gpus(), all - held[Kind::gpus()]);
    }
    return held;
  }

  void add(const Holdings::Task& task, Instant end, const Name& state) {
    const auto gpu_type = tasks_gpu_types_.extract(task.group.task);
    const auto metered = metered_.extract(task.group.task);
    Job alone;
    Job& job = task.group.job.empty() ? alone : jobs_[task.group.job];
    const Name& id = task.group.job.empty() ? task.group.task.name() : task.group.job.name();
    const Name label = choice_.takes_all() ? id : choice_.label_of(id, job.submitted);
    if (label.empty()) {
      return;
    }
    const JobGroup group{.partition = task.partition.empty() ? job.partition : task.partition,
                         .qos = job.qos,
                         .state = state,
                         .job = label,
                         .pod_name = job.pod_name,
                         .node = task.agent.name()};
    const Kind type = gpu_type ? gpu_type.mapped() : Kind();
    const Instant metered_from = metered ? metered.mapped().begin()->first : never;
    if (metered_from > task.started) {
      add_step(job, tenant_of(task), group, {task.started, std::min(end, metered_from)}, task.total().by_name(), type);
    }
    if (!metered) {
      return;
    }
    for (const auto& [from, held] : metered.mapped()) {
      const auto next = metered.mapped().upper_bound(from);
      const Period period{from, next == metered.mapped().end() ? end : std::min(end, next->first)};
      if (!period.empty() && !held.empty()) {
        add_step(job, tenant_of(task), group, period, held, type);
      }
    }
  }

  void note_pod(const Tenant& tenant, const JobGroup& group, const Resources& held, const Kind& gpu_type) {
    const PodNotes::Lacks lacks{.an_amount = !held[uncounted_kind()].is_zero(),
                                .a_request = held.size() == 1 && held.begin()->kind == pods_kind(),
                                .a_gpu_type = (by_gpu_type_ || tally_.is_itemised()) && !held[Kind::gpus()].is_zero() &&
                                              gpu_type.text().empty()};
    if (lacks.anything() && tally_.slot_of(tenant, group)) {
      pod_notes_.count(tenant, JobId(group.pod_name), lacks);
    }
  }

  void add_step(Job& job, const Tenant& tenant, const JobGroup& group, const Period& period, Resources held,
                const Kind& gpu_type) {
    if (!job.pod_name.empty() && !period.clipped_to(report_.period).empty()) {
      note_pod(tenant, group, held, gpu_type);
      held.set(uncounted_kind(), Amount());
    }
    held = tally_.is_itemised() ? with_all_gpus(std::move(held)) : std::move(held);
    if (!gpu_type.text().empty()) {
      held.add(gpu_type, held[Kind::gpus()]);
    }
    for_each_part(tenant, group, held, [&](Slot slot, const GpuPart& gpu_part) {
      tally_.split(slot, period, [&](UsageFigures& figures, const Period& part, std::uint32_t index) {
        add_to(figures.used, held, part, gpu_part);
        const std::pair row(slot, index);
        if (const auto* const place = std::ranges::lower_bound(job.rows, row);
            place == job.rows.end() || *place != row) {
          report_.total.jobs += job.rows.empty() ? 1U : 0U;
          job.rows.insert(place, row);
          ++figures.jobs;
        }
      });
    });
  }

  void add(const Holdings::Offered& offer, Instant end) {
    if (end <= offer.since || tally_.is_itemised()) {
      return;
    }
    const Resources held = offer.resources.by_name();
    for_each_part(tenant_of(offer), {.job = Name("none"), .node = offer.agent.name()}, held,
                  [&](Slot slot, const GpuPart& gpu_part) {
                    tally_.split(slot, {offer.since, end},
                                 [&](UsageFigures& figures, const Period& part, std::uint32_t /*index*/) {
                                   add_to(figures.offered_unused, held, part, gpu_part);
                                 });
                  });
  }

  template <class Visit>
  void for_each_part(const Tenant& tenant, JobGroup group, const Resources& held, Visit visit) {
    const auto visit_part = [&](const GpuPart& part) {
      group.gpu_type = part.type;
      if (const std::optional<Slot> slot = tally_.slot_of(tenant, group)) {
        visit(*slot, part);
      }
    };
    if (by_gpu_type_) {
      std::ranges::for_each(gpu_parts(held), visit_part);
    } else {
      visit_part({});
    }
  }

  static void add_to(ResourceTime& totals, const Resources& held, const Period& period, const GpuPart& part) {
    for (const auto& [name, amount] : held) {
      totals.add(name, part.of(name, AmountTime::of(amount, period.length())));
    }
  }

  const JobChoice& choice_;
  UsageTally& tally_;
  UsageReport& report_;
  bool by_gpu_type_ = report_.query.goes_by(UsageKey::gpu_type);
  Holdings holdings_;
  absl::flat_hash_map<JobId, Job> jobs_;
  absl::flat_hash_map<AgentId, Kind> agents_gpu_types_;
  absl::flat_hash_map<TaskId, Kind> tasks_gpu_types_;
  absl::flat_hash_map<TaskId, std::map<Instant, Resources>> metered_;
  PodNotes pod_notes_;
  bool has_pods_ = false;
  Duration downtime_{};
  Period downtime_span_ = Period::nothing();
};

}  // namespace

void add_decided_usage(const Journal& journal, LedgerSize size, const JobChoice& jobs, UsageTally& tally,
                       UsageReport& report, const Progress& progress) {
  DecidedUsage usage(jobs, tally, report);
  const bool needs_ends = report.query.goes_by(UsageKey::state);  // which may come after the period
  Instant end = earliest_time;
  journal.scan({.to = size, .progress = progress}, [&](LedgerSize /*position*/, const Record& record) {
    usage.follow(record);
    end = std::max(end, record.time);
    return record.time < report.period.to || needs_ends || usage.has_pods();
  });
  usage.finish(end);
  report.has_offers = true;
}

}  // namespace fairledger
