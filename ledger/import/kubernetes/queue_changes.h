#pragma once

#include <map>
#include <set>
#include "allocator/event.h"
#include "ledger/import/kubernetes/objects/moment.h"
#include "ledger/import/kubernetes/objects/objects.h"

namespace fairledger::kubernetes {

// Turns sightings of Kueue's queues into changes of policy. What is older than an object's last change is passed over.
class QueueChanges {
 public:
  // An object that was there at `start` holds for all of the history, as it is first seen.
  QueueChanges(const std::vector<TimedEvent>& recorded, Instant start);

  void see(const QueueSettings& settings, const Moment& moment);
  // There were no others in this table at that time, or none whose names begin so.
  void keep_only(const std::set<KueueKey>& present, const KueueKey& prefix, Instant time);
  std::vector<TimedEvent> take();

 private:
  struct Change {
    KueueEntries before;
    KueueEntries after;
  };

  void set(const KueueKey& key, const std::string& json, Instant time);

  Instant start_;
  KueueEntries entries_;
  std::map<KueueKey, Instant> changed_;
  std::map<Instant, Change> changes_;
  bool has_scheduler_ = false;
};

}  // namespace fairledger::kubernetes
