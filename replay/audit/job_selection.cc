#include "replay/job_selection.h"

#include <charconv>

#include "ledger/history/job_arrays.h"
#include "ledger/history/known_names.h"
#include "ledger/history/named_nodes.h"
#include "replay/audit/job_record.h"
#include "replay/demand/job_fold.h"

namespace fairledger {
namespace {

// Of either kind of history. In decided history each task is a run, with its job's id and submit time.
void for_each_run(const Journal& journal, const Period& period, const Progress& progress,
                  const std::function<void(const ObservedJob&)>& visit) {
  if (journal.opening().kind == HistoryKind::observed) {
    ObservedHistory(journal).for_each_row(
        period, [&](RowNumber /*row*/, const ObservedJob& job) { job.start ? visit(job) : void(); }, progress);
    return;
  }
  for (const JobRow& job : decided_jobs(journal, {period.from}, {}, progress)) {
    for (const auto& [count, run, holding, place] : job.recorded.spans) {
      if (holding != nullptr) {
        visit({.job = job.id,
               .user = holding->payer,
               .role = job.spec->declared.role,
               .agent = place->first,
               .submit = job.spec->queued ? job.submit : Instant(),
               .start = run.from,
               .end = holding->ending == Holding::Ending::still_running ? std::nullopt : std::optional(run.to),
               .details = {.state = holding->state},
               .from_kubernetes = job.spec->declared.is_pod()});
      }
    }
  }
}

// No other job has a pod's uid, so that takes in each resize, also a later one.
CreditedJob whole_pod(const JobId& uid) { return {uid, {Instant(), never}}; }

void select(JobSelection& selection, CreditedJob job, const RoleId& role, Instant start) {
  selection.role = selection.jobs.empty() || selection.role == role ? role : RoleId();
  selection.first_start = std::min(selection.first_start, start);
  selection.jobs.push_back(std::move(job));
}

[[noreturn]] void refuse_shared_id(std::string_view how_many, const JobId& id) {
  refuse("{} jobs have the id {}; choose one by its submit time, with --from and --to", how_many, quote(id));
}

// The tasks that an id such as 100, 100_*, 100_[0-2] or 100_0-2 stands for. The parts of a heterogeneous job, such as
// 100+1, go by their number too.
class ArrayChoice {
 public:
  explicit ArrayChoice(std::string_view id) : array_(id.substr(0, id.find('_'))) {
    const std::string_view tasks = id.substr(std::min(array_.size() + 1, id.size()));
    const bool is_range = !tasks.empty() && tasks.find_first_not_of("0123456789-,:%[]") == std::string_view::npos &&
                          tasks.find_first_of("-,[") != std::string_view::npos;
    is_array_ = !array_.empty() && array_.find_first_not_of("0123456789") == std::string::npos &&
                (array_ == id || tasks == "*" || is_range);
    if (is_array_ && is_range) {
      const auto range =
          TaskRange::parse(tasks.starts_with('[') ? std::string(id) : fmt::format("{}_[{}]", array_, tasks));
      tasks_.emplace(range.value().tasks.begin(), range->tasks.end());
    }
  }

  bool may_be_array() const { return is_array_; }
  bool has(std::string_view id) const {
    if (id.size() < array_.size() + 2 || !id.starts_with(array_) ||
        (id[array_.size()] != '_' && id[array_.size()] != '+')) {
      return false;
    }
    std::uint32_t task = 0;
    const auto [end, error] = std::from_chars(id.data() + array_.size() + 1, id.data() + id.size(), task);
    return error == std::errc() && end == id.data() + id.size() && (!tasks_ || tasks_->contains(task));
  }

 private:
  std::string array_;
  bool is_array_ = false;
  std::optional<std::set<std::uint32_t>> tasks_;  // none means all
};

JobSelection tasks_named(const Journal& journal, const JobId& id, const Period& submitted, const Progress& progress) {
  const ArrayChoice choice(id.text());
  std::map<JobId, std::vector<ObservedJob>> runs;
  bool names_a_job = false;
  if (choice.may_be_array()) {
    for_each_run(journal, submitted, progress, [&](const ObservedJob& run) {
      names_a_job |= submitted.contains(run.submit) && run.shown_id() == id;
      if (submitted.contains(run.submit) && choice.has(run.shown_id().text())) {
        runs[run.shown_id()].push_back(run);
      }
    });
  }
  JobSelection selection{.named = id};
  for (auto& [task, of_task] : runs) {
    std::ranges::sort(of_task, {}, &ObservedJob::submit);
    const auto is_other_job = [](const ObservedJob& a, const ObservedJob& b) {
      return a.submit != b.submit && !audit::is_next_run(a, b);
    };
    if (names_a_job || of_task.front().user != runs.begin()->second.front().user ||
        std::ranges::adjacent_find(of_task, is_other_job) != of_task.end()) {
      refuse_shared_id("several", id);
    }
    select(selection, {task, {of_task.front().submit, of_task.back().submit + Duration(1)}}, of_task.front().role,
           *of_task.front().start);
  }
  return selection;
}

}  // namespace

JobSelection jobs_named(const Journal& journal, const JobId& id, const Period& submitted, const Progress& progress) {
  if (JobSelection tasks = tasks_named(journal, id, submitted, progress); !tasks.jobs.empty()) {
    return tasks;
  }
  std::uint64_t matches = 0;
  const std::optional<Explanation::JobRecord> job = audit::find_job(journal, id, submitted, matches, progress);
  if (!job) {
    refuse("unknown job {}: none of that id was submitted{}", quote(id),
           submitted == Period() ? "" : " in this period");
  }
  if (matches > 1) {
    refuse_shared_id(std::to_string(matches), id);
  }
  if (!job->pods.empty()) {
    JobSelection selection{.named = id};
    std::ranges::for_each(job->pods, [&](const JobId& uid) {
      select(selection, whole_pod(uid), job->declared.role, job->start.value_or(job->first_submit));
    });
    return selection;
  }
  if (!job->queue.empty() || !job->longest_waiting.empty() || (!job->start && job->first_submit == job->submit)) {
    refuse("job {} never ran, so it costs nothing", quote(id));
  }
  const CreditedJob credited = job->uid.empty() ? CreditedJob{job->as_tasks.value_or(job->declared).job,
                                                              {job->first_submit, job->submit + Duration(1)}}
                                                : whole_pod(job->uid);
  return {{credited}, job->declared.role, credited.job, job->start.value_or(job->first_submit)};
}

JobSelection runs_of_incident(const Journal& journal, const Incident& incident, const Progress& progress) {
  std::map<std::pair<JobId, Instant>, std::pair<RoleId, Instant>> runs;
  std::set<Name> other_states;
  const auto is_on_its_nodes = [&](const ObservedJob& run) {
    return incident.nodes.empty() ||
           std::ranges::any_of(nodes_in(run.details.nodes.text(), run.agent),
                               [&](const AgentId& node) { return incident.nodes.contains(node); });
  };
  for_each_run(journal, {incident.ended.from - Duration(1), incident.ended.to}, progress, [&](const ObservedJob& run) {
    if (!incident.ended.contains(run.end.value_or(never)) || !is_on_its_nodes(run)) {
      return;
    }
    if (incident.states.contains(run.details.state)) {
      runs.try_emplace({run.from_kubernetes ? run.job : run.shown_id(), run.from_kubernetes ? never : run.submit},
                       run.role, *run.start);
    } else if (!run.details.state.empty()) {
      other_states.insert(run.details.state);
    }
  });
  if (runs.empty()) {
    refuse("no job ended in that state in this period{}. {}", incident.nodes.empty() ? "" : " on those nodes",
           nearest_names(*incident.states.begin(), other_states));
  }
  JobSelection selection;
  for (const auto& [run, facts] : runs) {
    const auto& [job, submit] = run;
    select(selection, submit == never ? whole_pod(job) : CreditedJob{job, {submit, submit + Duration(1)}}, facts.first,
           facts.second);
  }
  return selection;
}

}  // namespace fairledger
