#include "ledger/import/kubernetes/pod_track.h"

#include <fmt/format.h>

#include "allocator/text.h"

namespace fairledger::kubernetes {
namespace {

// Only these can change while a pod runs.
Resources resized_to(Resources request, const Resources& size) {
  request.set(Kind::cpus(), size[Kind::cpus()]);
  request.set(Kind::mem(), size[Kind::mem()]);
  return request;
}

// The track that knows most: more sizes, times that were stamped, a real end, and then the earlier look.
auto detail_of(const PodTrack& track) {
  const auto is_stamped = [](const std::optional<Instant>& time) {
    return time && time->time_since_epoch() % std::chrono::seconds(1) != Duration::zero();
  };
  return std::tuple(track.rows.size(), is_stamped(track.rows.front().start),
                    track.has_real_end() && is_stamped(track.rows.back().end),
                    track.has_real_end() ? Duration::min() : -track.seen.time_since_epoch());
}

}  // namespace

Name final_state_of(const Pod& pod) {
  if (pod.disruption != Disruption::none) {
    return Name(pod.disruption == Disruption::preempted ? "PREEMPTED" : "EVICTED");
  }
  if (pod.phase == Phase::active || pod.placing.is_terminating) {
    return Name(pod.phase == Phase::succeeded ? "SUCCEEDED" : "DELETED");
  }
  return Name(pod.phase == Phase::succeeded ? "SUCCEEDED" : "FAILED");
}

Instant end_of(const Pod& pod, const Moment& moment, bool was_running) {
  // A node that was silent reports an end long after it.
  if (pod.phase != Phase::active && pod.is_clock_sound && moment.not_before - pod.finished >= std::chrono::minutes(1)) {
    return pod.finished;
  }
  // An ended pod may be edited long after, so the arrival counts only if it was seen to end.
  const bool saw_it_end =
      was_running && moment.is_prompt(pod.latest) && pod.latest - pod.finished < std::chrono::minutes(1);
  return moment.date(saw_it_end || pod.phase == Phase::active ? pod.latest : pod.finished);
}

void split_last(std::vector<ObservedJob>& rows, Instant time, Name state) {
  ObservedJob next = rows.back();
  next.start = next.submit = time;
  next.eligible.reset();
  next.wait_known = false;
  rows.back().end = time;
  rows.back().details.state = std::move(state);
  rows.push_back(std::move(next));
}

NodeConstraints pinned_to(const AgentId& node, const NodeConstraints& own) {
  std::string text = fmt::format("{}={} ~", name_label, node.text());
  for (const std::string_view word : split(own.text(), " ")) {
    text += word.starts_with('#') ? fmt::format(" {}", word) : "";
  }
  return NodeConstraints(std::move(text));
}

PodTrack PodTrack::first_seen(const Pod& pod, const Moment& moment) {
  PodTrack track;
  track.rows.push_back({.job = pod.uid,
                        .submit = pod.created,
                        .tasks = 1,
                        .held = pod.is_held,
                        .details = {.state = Name("PENDING"), .name = Name(pod.full_name())},
                        .from_kubernetes = true});
  // Its past happened before anyone looked.
  track.see(pod, {moment.arrival, Instant(), moment.is_listed, moment.is_deleted});
  if (!pod.node.empty() && !pod.scheduled) {
    track.rows.front().details.constraints = Name(pinned_to(pod.node, pod.constraints).text());
  }
  return track;
}

bool PodTrack::is_lost() const { return rows.back().details.state.text() == lost_state; }

NamespaceId PodTrack::space() const { return NamespaceId(rows.front().space()); }

void PodTrack::start(const Pod& pod, Instant time) {
  ObservedJob& row = rows.front();
  row.start = std::max(time, row.submit);
  row.agent = pod.node;
  row.details.state = Name("RUNNING");
  if (std::exchange(row.held, false) || row.eligible > row.start) {
    row.eligible = row.start;
  }
}

void PodTrack::resize(const Resources& size, Instant time) {
  const Resources request = resized_to(rows.back().resources, size);
  if (request != rows.back().resources && time > rows.back().start) {
    split_last(rows, time, Name(resized_state));
  }
  rows.back().resources = request;
}

void PodTrack::end(Instant time, Name state) {
  ObservedJob& row = rows.back();
  row.end = std::max(time, row.start.value_or(row.arrival()));
  row.details.state = std::move(state);
}

void PodTrack::lose() { end(seen, Name(lost_state)); }

void PodTrack::reopen() {
  if (is_lost()) {
    rows.back().end.reset();
    rows.back().details.state = Name(has_started() ? "RUNNING" : "PENDING");
  }
}

bool PodTrack::see(const Pod& pod, const Moment& moment) {
  seen = std::max(seen, moment.arrival.value_or(pod.latest));
  if (has_real_end()) {
    return false;
  }
  const ObservedJob before = rows.back();
  reopen();
  if (ObservedJob& row = rows.front(); !row.start) {
    payer = pod.payer;
    row.resources = pod.request;
    row.details.constraints = Name(pod.constraints.text());
    row.details.priority = pod.priority;
    PodOwner owner = pod.owner;
    owner.is_kueues |= PodOwner::parse(row.details.owner.text()).is_kueues;  // its gate goes
    row.details.owner = Name(owner.text());
    row.details.reason = pod.wait_cause.empty() ? row.details.reason : pod.wait_cause;
    if (!pod.node.empty()) {
      start(pod, moment.date(pod.scheduled.value_or(pod.created)));
    } else if (row.held && !pod.is_held) {
      row.held = false;
      row.eligible = std::max(moment.date(pod.latest), row.submit);
    }
  } else if (pod.request_is_granted && pod.phase == Phase::active) {
    resize(pod.request, moment.date(pod.latest));
  }
  if (pod.phase != Phase::active || moment.is_deleted || pod.is_removed) {
    end(end_of(pod, moment, before.start.has_value()), final_state_of(pod));
  }
  return rows.back() != before;
}

void PodTrack::extend_by(const PodTrack& later) {
  if (has_real_end() || (later.seen <= seen && !later.has_real_end())) {
    return;
  }
  reopen();
  if (!has_started()) {
    const ObservedJob waiting = rows.front();
    rows = later.rows;
    if (ObservedJob& row = rows.front(); !row.eligible && !row.held && (waiting.held || waiting.eligible)) {
      // A gate that was lifted unseen counts until the pod was next known to be without it.
      row.eligible = std::max(
          row.submit, std::min(waiting.eligible.value_or(later.seen), row.start.value_or(row.end.value_or(never))));
    }
  } else {
    for (const ObservedJob& row : later.rows) {
      // A row that began before this was last seen shows a change that nobody dated. It counts from when it was seen.
      const Instant since = row.start > seen ? *row.start : later.seen;
      if (row.start && since < row.end.value_or(never)) {
        resize(row.resources, since);
      }
    }
    if (const ObservedJob& last = later.rows.back(); last.end) {
      end(*last.end, last.details.state);
    }
  }
  seen = std::max(seen, later.seen);
}

void PodTrack::join(PodTrack other) {
  if (!other.payer.empty()) {
    payer = other.payer;
  }
  const Resources request = other.rows.front().resources;
  const Name cause = (other.rows.front().details.reason.empty() ? *this : other).rows.front().details.reason;
  const Name owner = std::max(rows.front().details.owner, other.rows.front().details.owner,
                              [](const Name& a, const Name& b) { return a.text().size() < b.text().size(); });
  if (detail_of(other) > detail_of(*this)) {
    std::swap(rows, other.rows);
    std::swap(seen, other.seen);
  }
  extend_by(other);
  // An earlier release did not read all that a pod asks for.
  for (ObservedJob& row : rows) {
    row.resources = resized_to(request, row.resources);
    row.details.reason = cause;
    row.details.owner = owner;
  }
}

}  // namespace fairledger::kubernetes
