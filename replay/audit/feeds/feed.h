#pragma once

#include <functional>
#include <memory>

#include "ledger/history/cluster_config.h"
#include "ledger/history/peak_use.h"
#include "replay/audit.h"
#include "replay/shares/share_tracker.h"
#include "replay/waits/place_holdings.h"
#include "replay/waits/recorded_queue.h"

namespace fairledger::audit {

// Why resources that no task or offer holds have not gone to a tenant.
struct Obstacles {
  // The nodes that the tenant's waiting jobs may use, where that is not the whole cluster.
  struct Place {
    Vector free;
    const PlaceHoldings::Held* held = nullptr;  // it lasts until the next question
  };

  explicit Obstacles(std::size_t resources) : refused(resources), held_back(resources), fragmented(resources) {}

  bool is_down = false;
  Vector refused;
  Vector held_back;
  Vector fragmented;
  std::map<Name, Resources> declined;  // by others since the last cycle; what is free beyond all these is idle
  std::optional<Place> place;
};

// Tells whether a tenant is among those that a finding is about.
using IsVictim = std::function<bool(const Name& name)>;

using ObserverMaker = std::function<std::unique_ptr<QueueObserver>(RecordedQueue&)>;

// A history, to be played into trackers.
class Feed {
 public:
  struct Run {
    Tenant tenant;
    JobId job;
    Period period;
    Resources resources;
    Name partition;
  };
  // Hears of each run that touches the period, once its end is known.
  using OnRun = std::function<void(const Run&)>;

  virtual ~Feed() = default;

  // From the start of the tracker's period to its end. `on_run` may be empty.
  virtual void play(ShareTracker& tracker, const OnRun& on_run, const Progress& progress) = 0;
  // While the tracker's watcher is being called. `free` is what nobody holds.
  virtual Obstacles obstacles(const ShareTracker& tracker, Instant now, const IsVictim& is_victim,
                              const Vector& free) const = 0;
  // The parts of its period that can be played side by side. They depend only on the history, and a small one is one.
  virtual std::vector<Period> slices() const { return {period}; }
  // A feed of the same history, whose plays begin at that time. Null if it has only one slice.
  virtual std::unique_ptr<Feed> beginning_at(Instant /*from*/) const { return nullptr; }

  // Null unless it plays a queue.
  virtual const QueueRecord* queue_record() const { return nullptr; }
  // By tenant: what `usage` counts beyond the whole thousandths that a tracker is told of.
  virtual std::map<Name, ResourceTime> use_beyond_instants() const { return {}; }

  // Where it plays a queue, these make further observers for its next play alone.
  std::vector<ObserverMaker> next_observers;
  Period period;  // of the query, as far as the record has it
  Notes caveats;
  Notes notes;
  bool demand_known = true;
  bool is_imported = false;
  bool tells_of_runs_last = false;  // once the tracker has seen the whole period
};

// Calls `play` for each of these times on all cores, with a feed that begins there. If the feed has only one slice,
// there is one time, and it gets the feed itself.
void play_from_each(Feed& feed, const std::vector<Instant>& times, const Progress& progress,
                    const std::function<void(std::size_t index, Feed&, const Progress&)>& play);

std::unique_ptr<Feed> feed_of(const Journal& journal, const AuditQuery& query);
std::unique_ptr<Feed> queue_feed(const Journal& journal, const AuditQuery& query);
std::unique_ptr<Feed> decided_feed(const Journal& journal, const AuditQuery& query);

}  // namespace fairledger::audit
