#include "ledger/text/event_json.h"

#include "allocator/resource_text.h"
#include "ledger/text/json_writer.h"

namespace fairledger {
namespace {

// One line. Fields that have their default are left out.
class Line {
 public:
  Line(std::string& out, Instant time, std::string_view type) : out_(out), json_(out) {
    json_.begin_object().key("t").seconds(time.time_since_epoch()).key("type").text(type);
  }

  JsonWriter& key(std::string_view name) { return json_.key(name); }
  Line& with(std::string_view name, std::string_view text) {
    if (!text.empty()) {
      json_.key(name).text(text);
    }
    return *this;
  }
  template <class Tag>
  Line& with(std::string_view name, const Id<Tag>& id) {
    return with(name, id.text());
  }
  Line& with(std::string_view name, const Resources& resources) {
    json_.key(name).text(to_text(resources));
    return *this;
  }
  Line& with(std::string_view name, const std::optional<Duration>& duration) {
    if (duration) {
      json_.key(name).seconds(*duration);
    }
    return *this;
  }
  Line& with(std::string_view name, const std::optional<Instant>& time) {
    return time ? with(name, std::optional(time->time_since_epoch())) : *this;
  }
  Line& with_flag(std::string_view name, bool value, bool usual = false) {
    if (value != usual) {
      json_.key(name).flag(value);
    }
    return *this;
  }
  Line& with_count(std::string_view name, std::int64_t value, std::int64_t usual) {
    if (value != usual) {
      json_.key(name).number(value);
    }
    return *this;
  }
  Line& with_answerer(const Answer& answer) {
    return with("framework", answer.framework)
        .with("role", answer.role)
        .with("agent", answer.agent)
        .with("user", answer.user);
  }
  Line& with_answer(const Answer& answer) {
    with_answerer(answer);
    if (answer.refuse_for != Answer::default_refusal) {
      json_.key("refuse_seconds").seconds(answer.refuse_for);
    }
    if (!answer.offers.empty()) {
      json_.key("offers").begin_array();
      for (const OfferId id : answer.offers) {
        json_.number(number(id));
      }
      json_.end_array();
    }
    return answer.keep.empty() ? *this : with("keep", answer.keep);
  }
  Line& with(std::string_view name, const std::vector<PodSet>& sets) {
    if (!sets.empty()) {
      json_.key(name).begin_array();
      for (const auto& [count, resources, constraints, quota] : sets) {
        json_.begin_object();
        with_count("count", count, 1)
            .with("resources", resources)
            .with("wishes", constraints.text())
            .with("quota", to_text(quota));
        json_.end_object();
      }
      json_.end_array();
    }
    return *this;
  }
  void end() {
    json_.end_object();
    out_ += '\n';
  }

 private:
  std::string& out_;
  JsonWriter json_;
};

struct EventLines {
  std::string& out;
  Instant time;

  Line line(std::string_view type) const { return {out, time, type}; }

  void operator()(const PolicyChanged& event) const {
    Line changed = line("policy_changed");
    changed.key("patch").raw(event.patch.json());
    changed.with("actor", event.actor).with("reason", event.reason).end();
  }
  void operator()(const AgentAdded& event) const {
    line("agent_added").with("agent", event.agent).with("resources", event.resources).end();
  }
  void operator()(const AgentUpdated& event) const {
    Line updated = line("agent_updated");
    updated.with("agent", event.agent);
    if (event.resources) {
      updated.with("resources", *event.resources);
    }
    if (event.draining) {
      updated.key("draining").flag(*event.draining);
    }
    if (event.labels) {
      updated.key("traits").text(event.labels->text());
    }
    updated.end();
  }
  void operator()(const AgentRemoved& event) const { line("agent_removed").with("agent", event.agent).end(); }
  void operator()(const FrameworkAdded& event) const {
    Line added = line("framework_added");
    added.with("framework", event.framework).key("roles").texts(event.roles);
    added.with("user", event.user).with_flag("revocable", event.revocable);
    added.with("behavior", event.behavior == Behavior::greedy ? "greedy" : "").end();
  }
  void operator()(const FrameworkUpdated& event) const {
    Line updated = line("framework_updated");
    updated.with("framework", event.framework).key("roles").texts(event.roles);
    updated.end();
  }
  void operator()(const FrameworkRemoved& event) const {
    line("framework_removed").with("framework", event.framework).end();
  }
  void operator()(const JobSubmitted& event) const {
    Line job = line("job_submitted");
    job.with("job", event.job).with("framework", event.framework).with("role", event.role).with("user", event.user);
    job.with("resources", event.resources).with_count("tasks", event.tasks, 1).with_flag("gang", event.gang);
    job.with("duration_s", event.duration).with("time_limit_s", event.time_limit);
    job.with("partition", event.partition.text()).with("qos", event.qos.text());
    job.with("reservation", event.reservation.text()).with_count("nodes", event.nodes, 0);
    const JobOptions& options = event.options;
    job.with("features", options.features.text()).with_flag("exclusive", options.is_exclusive);
    job.with_flag("mem_per_cpu", options.has_memory_per_cpu).with_count("nice", options.nice, 0);
    job.with("licenses", to_text(options.licences))
        .with("array", options.array)
        .with_count("array_limit", options.array_limit, 0);
    const PodTerms& pod = event.pod_terms();
    job.with("name", pod.name.text()).with("wishes", pod.constraints.text()).with_count("priority", pod.priority, 0);
    job.with("group", pod.group.text()).with_flag("first_claim", pod.has_first_claim);
    job.with("queue", pod.queue.text()).with("priority_class", pod.priority_class.text());
    job.with("pod_sets", pod.sets).with("first_queued", pod.first_queued);
    job.with("why_withheld", pod.why_withheld.text()).with_flag("never_ends", pod.never_ends).end();
  }
  void operator()(const JobCancelled& event) const { line("job_cancelled").with("job", event.job).end(); }
  void operator()(const Accept& event) const {
    Line accept = line("accept");
    JsonWriter& tasks = accept.with_answer(event.answer).key("tasks").begin_array();
    for (const TaskGroup& group : event.tasks) {
      tasks.begin_object();
      accept.with("task", group.task)
          .with("resources", group.resources)
          .with("job", group.job)
          .with("user", group.user);
      accept.with_count("count", group.count, 1);
      tasks.end_object();
    }
    tasks.end_array();
    accept.with_flag("unoffered", event.is_unoffered).end();
  }
  void operator()(const Decline& event) const { line("decline").with_answer(event.answer).end(); }
  void operator()(const TaskEnded& event) const {
    line("task_ended").with("task", event.task).with("state", event.state.text()).end();
  }
  void operator()(const Suppress& event) const {
    line("suppress").with("framework", event.framework).with("role", event.role).end();
  }
  void operator()(const Revive& event) const {
    line("revive").with("framework", event.framework).with("role", event.role).end();
  }

  void notices(const Effects& effects) const {
    for (const auto& [offer, framework, reason] : effects.rescinded) {
      Line rescinded = line("offer_rescinded");
      rescinded.key("offer").number(number(offer));
      rescinded.with("framework", framework).with("reason", to_text(reason)).end();
    }
    for (const auto& [job, framework, by, resubmit_at] : effects.preempted) {
      Line preempted = line("job_preempted");
      preempted.with("job", job).with("framework", framework).with("by", by).with("resubmit_at", resubmit_at).end();
    }
  }
};

std::optional<Instant> end_of(const Period& period) {
  return period.to == never ? std::nullopt : std::optional(period.to);
}

}  // namespace

void append_json_lines(std::string& out, const Record& record) {
  const EventLines lines{out, record.time};
  if (const auto* applied = std::get_if<AppliedEvent>(&record.body)) {
    std::visit(lines, applied->event);
    if (const auto* accept = std::get_if<Accept>(&applied->event); accept != nullptr && applied->effects.lost) {
      lines.line("accept_lost").with_answerer(accept->answer).end();
    }
    lines.notices(applied->effects);
  } else if (const auto* cycle = std::get_if<Cycle>(&record.body)) {
    lines.line("cycle").with_count("cut_after", cycle->cut_after, 0).end();
    lines.notices(cycle->timeouts);
  } else if (std::holds_alternative<Tick>(record.body)) {
    lines.line("tick").end();
  } else if (const auto* metered = std::get_if<Metered>(&record.body)) {
    lines.line("task_metered")
        .with("task", metered->task)
        .with("from", std::optional(metered->from))
        .with("resources", metered->held)
        .end();
  } else if (const auto* gap = std::get_if<Gap>(&record.body)) {
    const bool has_own_type = gap->reason == Gap::downtime || gap->reason == Gap::sample;
    lines.line(has_own_type ? std::string_view(gap->reason) : "gap")
        .with("until", std::optional(gap->until))
        .with("reason", has_own_type ? "" : gap->reason)
        .end();
  }
}

void append_json_line(std::string& out, const ObservedJob& job, Instant record_end) {
  Line line(out, job.submit, "job_observed");
  line.with("job", job.job).with("alias", job.alias).with("user", job.user).with("role", job.role);
  line.with("framework", job.framework).with("agent", job.agent);
  line.with("resources", job.resources).with_count("tasks", job.tasks, 0);
  line.with("eligible", job.eligible).with("start", job.start).with("end", job.end);
  line.with("as_of", job.end ? std::nullopt : std::optional(record_end));
  line.with("suspended_s", job.suspended == Duration::zero() ? std::nullopt : std::optional(job.suspended));
  line.with("time_limit_s", job.time_limit).with_flag("wait_known", job.wait_known, true);
  line.with_flag("queued", job.queued, true).with_flag("held", job.held).with_flag("from_slurm", job.from_slurm);
  for (const JobText& text : job_texts) {
    line.with(text.key, (job.details.*text.member).text());
  }
  if (job.details.priority) {
    line.key("priority").number(*job.details.priority);
  }
  for (const Measure& measure : measures) {
    if (const std::optional<Amount>& value = job.details.measured.*measure.member) {
      line.key(measure.key).number(value->thousandths(), Amount::decimals);
    }
  }
  line.with_flag("from_kubernetes", job.from_kubernetes);
  line.with("other", to_text(job.details.other)).with("requested", to_text(job.details.requested)).end();
}

void append_json_line(std::string& out, const ObservedWorkload& workload) {
  Line line(out, workload.created, "workload_observed");
  line.with("uid", workload.uid).with("job", workload.job).with("workload", workload.object.text());
  line.with("user", workload.user).with("role", workload.role).with("queue", workload.queue.text());
  line.with("priority_class", workload.priority_class.text())
      .with_count("priority", workload.priority, 0)
      .with("pod_sets", workload.sets);
  line.with("first_seen", std::optional(workload.first_seen)).with("seen", std::optional(workload.seen));
  line.with("end", workload.end).with("state", workload.state.text()).with_count("evictions", workload.evictions, 0);
  JsonWriter& json = line.key("attempts").begin_array();
  for (const ObservedWorkload::Attempt& attempt : workload.attempts) {
    json.begin_object();
    line.with("queued", std::optional(attempt.queued))
        .with("reserved", attempt.reserved)
        .with("admitted", attempt.admitted);
    line.with("evicted", attempt.evicted).with("left", attempt.left);
    line.with("cluster_queue", attempt.cluster_queue.text()).with("flavors", attempt.flavors.text());
    line.with("reason", attempt.reason.text()).with("by", attempt.by).with_flag("inferred", attempt.is_inferred);
    json.end_object();
  }
  json.end_array();
  line.end();
}

void append_json_line(std::string& out, const Outage& outage) {
  Line line(out, outage.period.from, "outage");
  line.with("until", end_of(outage.period));
  line.with("kind", to_text(outage.kind)).with("nodes", outage.nodes).with("name", outage.name);
  line.with("reason", outage.reason).with("cpus", outage.cpus.is_zero() ? "" : to_text(outage.cpus)).end();
}

void append_json_line(std::string& out, const SetAside& item) {
  Line line(out, std::max(item.period.from, Instant()), "set_aside");
  line.with("until", end_of(item.period)).with("kind", to_text(item.kind)).with("name", item.name);
  line.with("role", item.role).with("user", item.user).with("cause", item.cause).end();
}

void append_json_line(std::string& out, const LostJob& lost) {
  Line(out, lost.submit, "job_lost").with("job", lost.job).with("ended_by", std::optional(lost.ended_by)).end();
}

void append_json_line(std::string& out, const UnknownAmount& unknown) {
  Line line(out, std::max(unknown.period.from, Instant()),
            unknown.of == UnknownAmount::Of::use ? "use_unknown" : "capacity_unknown");
  line.with("until", end_of(unknown.period)).with("resource", unknown.resource.text()).end();
}

}  // namespace fairledger
