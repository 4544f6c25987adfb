#include "ledger/import/kubernetes/queue_changes.h"

#include <algorithm>

namespace fairledger::kubernetes {
namespace {

constexpr std::string_view actor = "kueue";

bool is_queue(const KueueEntries::value_type& entry) { return entry.first.table == "queue"; }

}  // namespace

QueueChanges::QueueChanges(const std::vector<TimedEvent>& recorded, Instant start) : start_(start) {
  std::vector<PolicyDocument> patches;
  for (const auto& [time, event] : recorded) {
    if (const auto* const change = std::get_if<PolicyChanged>(&event); change != nullptr && change->actor == actor) {
      patches.push_back(change->patch);
      for (const auto& entry : entries_in(change->patch)) {
        changed_[entry.first] = time;
        has_scheduler_ |= is_queue(entry);
      }
    }
  }
  entries_ = entries_in(PolicyDocument().patched_in_turn(patches));
}

void QueueChanges::set(const KueueKey& key, const std::string& json, Instant time) {
  std::string& known = entries_.try_emplace(key, "null").first->second;
  if (known != json && time >= changed_[key]) {
    changes_[time].before.try_emplace(key, known);
    changes_[time].after[key] = known = json;
    changed_[key] = time;
  }
}

void QueueChanges::see(const QueueSettings& settings, const Moment& moment) {
  const Instant seen = moment.arrival.value_or(std::max({settings.created, settings.written, moment.not_before}));
  for (const auto& [key, json] :
       with_fair_sharing(settings.entries, moment.is_deleted ? std::nullopt : settings.shows_fair_sharing, entries_)) {
    const auto last = changed_.find(key);
    if (last == changed_.end()) {
      set(key, json, settings.created <= start_ || key.table.empty() ? Instant() : settings.created);
    } else if (!moment.is_deleted) {
      // A list shows a change without its time, unless the server has noted that.
      const bool is_dated =
          !moment.is_prompt(settings.written) && settings.written > last->second && !key.table.empty();
      set(key, json, is_dated ? std::min(settings.written, seen) : seen);
    }
    if (moment.is_deleted) {
      set(key, "null", seen);
    }
  }
}

void QueueChanges::keep_only(const std::set<KueueKey>& present, const KueueKey& prefix, Instant time) {
  for (auto entry = entries_.lower_bound(prefix);
       entry != entries_.end() && entry->first.table == prefix.table && entry->first.name.starts_with(prefix.name);
       ++entry) {
    if (!present.contains(entry->first) && changed_[entry->first] < time) {
      set(entry->first, "null", time);
    }
  }
}

std::vector<TimedEvent> QueueChanges::take() {
  std::vector<TimedEvent> events;
  for (const auto& [time, change] : std::exchange(changes_, {})) {
    events.push_back({time, PolicyChanged{with_entries({}, change.before).patch_to(with_entries({}, change.after)),
                                          std::string(actor), "Kueue's queues"}});
    if (std::ranges::any_of(change.after, is_queue) && !std::exchange(has_scheduler_, true)) {
      events.push_back({Instant(), PolicyChanged{kueue_scheduler_patch(), std::string(actor), "Kueue's queues"}});
    }
  }
  return events;
}

}  // namespace fairledger::kubernetes
