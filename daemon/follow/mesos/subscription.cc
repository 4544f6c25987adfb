#include "daemon/follow/mesos/subscription.h"

#include <spdlog/spdlog.h>

#include <nlohmann/json.hpp>

#include "ledger/history/cluster_config.h"

namespace fairledger::mesos {

Subscription::Subscription(follow::Recorder& recorder, const std::string& user_from, const Json& subscribed,
                           Instant now)
    : recorder_(recorder),
      reader_(user_from, recorder.findings(), [&recorder](const ObservedJob& job) { recorder.add(job); }) {
  const Reader::Past past = recall(subscribed);
  is_first_poll_ = past.seen_until == Period::nothing().to;
  now = reader_.advance(std::max(now, past.seen_until));
  try {
    if (is_first_poll_) {
      reader_.read(subscribed);
    } else {
      reader_.resume(subscribed, past);
    }
  } catch (const std::exception&) {
    recorder.discard();  // half a snapshot would end tasks that still run
    throw;
  }
  if (is_first_poll_) {
    recorder.findings().note(general_note(
        "record_begins", "Recording began at {}. Of the time before, it has only the tasks that Mesos still listed.",
        to_rfc3339(now)));
  }
  recorder.resume(is_first_poll_ ? std::nullopt : std::optional(past.seen_until), now);
}

Reader::Past Subscription::recall(const Json& subscribed) {
  const Journal journal = Journal::read(recorder_.ledger());
  const ObservedHistory history(journal);
  Reader::Past past{history.span().to};
  const std::set<JobId> named = Reader::task_ids_in(subscribed);
  history.for_each_job({}, [&](const ObservedJob& job) {
    if (!job.queued && (!job.end || named.contains(job.job))) {
      past.jobs.push_back(job);
    }
  });
  // What users have set is not the master's to take back.
  std::vector<TimedEvent> changes = history.config_changes();
  std::erase_if(changes, [](const TimedEvent& change) {
    const auto* const of_policy = std::get_if<PolicyChanged>(&change.event);
    return of_policy != nullptr && of_policy->actor != "mesos";
  });
  const ClusterConfig config = ClusterConfig::before(changes);
  roles_ = config.policy();
  for (const auto& [agent, total] : config.capacity().agents()) {
    past.agents.push_back(agent);
  }
  return past;
}

void Subscription::take(const Json& message, Instant now) {
  recorder_.heard_until(now);
  reader_.advance(now);
  try {
    reader_.read(message);
  } catch (const std::exception& error) {
    spdlog::warn("Mesos: skipped a message: {}", error.what());
    recorder_.findings().note(general_note(
        "unread_objects",
        "Some messages of the master could not be read, and were skipped; the daemon's log has the causes."));
  }
}

void Subscription::take_roles(const PolicyDocument& roles, Instant now) {
  const Instant since = is_first_poll_ ? Instant() : now;
  is_first_poll_ = false;
  if (roles != roles_ && !(roles_.empty() && roles.settings().empty())) {
    Policy::from(roles);
    recorder_.findings().config_changes.push_back({since, PolicyChanged{roles_.patch_to(roles), "mesos"}});
    roles_ = roles;
  }
}

bool Subscription::flush() {
  reader_.deliver_running();
  reader_.add_notes(/*with_counts=*/false);
  recorder_.findings().left_out = 0;  // a task with no status yet comes later
  return reader_.has_running();
}

}  // namespace fairledger::mesos
