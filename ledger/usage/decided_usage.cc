#include "ledger/usage/decided_usage.h"

#include "ledger/history/holdings.h"
#include "ledger/usage/gpu_parts.h"

namespace fairledger {
namespace {

class DecidedUsage {
 public:
  DecidedUsage(const JobChoice& choice, UsageTally& tally, UsageReport& report)
      : choice_(choice),
        tally_(tally),
        report_(report),
        holdings_(
            {.task_ended = [this](const Holdings::Task& task, Instant time, const TaskEnded*) { add(task, time); },
             .offer_closed = [this](const Holdings::Offered& offer, Instant time) { add(offer, time); }}) {}

  void follow(const Record& record) {
    holdings_.follow(record);
    const auto* const applied = std::get_if<AppliedEvent>(&record.body);
    const auto* const job = applied == nullptr ? nullptr : std::get_if<JobSubmitted>(&applied->event);
    if (job != nullptr && job->is_pod()) {
      jobs_.try_emplace(job->job, Job{job->partition, job->qos, record.time, job->pod_terms().name});
    } else if (job != nullptr) {
      jobs_[job->job] = {job->partition, job->qos, record.time};  // its id may have been an earlier job's
    }
  }

  void finish(Instant end) {
    for (const auto& [id, task] : holdings_.tasks()) {
      add(task, end);
    }
    for (const auto& [id, offer] : holdings_.offers()) {
      add(offer, end);
    }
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

  // A typed GPU is one of `gpus`, also where a task names only its type.
  static Resources with_all_gpus(Resources held) {
    const Amount all = gpu_parts(held).front().all;
    if (std::ranges::any_of(held, [](const Resource& each) { return is_gpu_type(each.kind); })) {
      held.add(Kind::gpus(), all - held[Kind::gpus()]);
    }
    return held;
  }

  void add(const Holdings::Task& task, Instant end) {
    Job alone;
    Job& job = task.group.job.empty() ? alone : jobs_[task.group.job];
    const Name& id = task.group.job.empty() ? task.group.task.name() : task.group.job.name();
    const Name label = choice_.takes_all() ? id : choice_.label_of(id, job.submitted);
    if (label.empty()) {
      return;
    }
    const Resources held = tally_.is_itemised() ? with_all_gpus(task.total().by_name()) : task.total().by_name();
    const JobGroup group{.partition = job.partition, .qos = job.qos, .job = label, .pod_name = job.pod_name};
    for_each_part(tenant_of(task), group, held, [&](Slot slot, const GpuPart& gpu_part) {
      tally_.split(slot, {task.started, end}, [&](UsageFigures& figures, const Period& part, std::uint32_t index) {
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
    for_each_part(tenant_of(offer), {.job = Name("none")}, held, [&](Slot slot, const GpuPart& gpu_part) {
      tally_.split(slot, {offer.since, end}, [&](UsageFigures& figures, const Period& part, std::uint32_t /*index*/) {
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
};

}  // namespace

void add_decided_usage(const Journal& journal, LedgerSize size, const JobChoice& jobs, UsageTally& tally,
                       UsageReport& report, const Progress& progress) {
  DecidedUsage usage(jobs, tally, report);
  Instant end = earliest_time;
  journal.scan({.to = size, .progress = progress}, [&](LedgerSize /*position*/, const Record& record) {
    usage.follow(record);
    end = std::max(end, record.time);
    return record.time < report.period.to;
  });
  usage.finish(end);
  report.has_offers = true;
}

}  // namespace fairledger
