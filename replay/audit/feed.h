#pragma once

#include <functional>
#include <memory>

#include "ledger/capacity.h"
#include "ledger/peak_use.h"
#include "replay/audit/audit.h"
#include "replay/audit/scene.h"

namespace fairledger::audit {

// Plays changes of policy and agents into a scene, as time passes.
class SettingPlayer {
 public:
  explicit SettingPlayer(const std::vector<TimedEvent>& setting) : setting_(setting) {}

  // Brings the scene up to `time`, the setting's changes at that time included.
  void advance(Scene& scene, Instant time);

 private:
  const std::vector<TimedEvent>& setting_;
  std::size_t next_ = 0;
  Capacity capacity_;
  PolicyDocument policy_;
};

// Why resources that no task or offer holds have not gone to a tenant.
struct Obstacles {
  bool is_down = false;
  Vector refused{};
  Vector held_back{};
  Vector fragmented{};  // what is free beyond these is idle
};

// Tells whether a tenant is among those that a finding is about.
using IsVictim = std::function<bool(std::string_view name)>;

// A history, to be played into scenes.
class Feed {
 public:
  // Hears of each run that touches the period, once its end is known.
  using OnRun = std::function<void(const Tenant&, const JobId&, const Period&, const Resources&)>;

  virtual ~Feed() = default;

  // From the start of the scene's period to its end. `on_run` may be empty.
  virtual void play(Scene& scene, const OnRun& on_run, const Progress& progress) = 0;
  // While the scene's watcher is being called. `free` is what nobody holds.
  virtual Obstacles obstacles(Scene& scene, Instant now, const IsVictim& is_victim, const Vector& free) const = 0;

  Period period;  // of the query, as far as the record has it
  std::vector<std::string> caveats;
  std::vector<std::string> notes;
  bool demand_known = true;
};

std::unique_ptr<Feed> feed_of(const Journal& journal, const AuditQuery& query);
std::unique_ptr<Feed> observed_feed(const Journal& journal, const AuditQuery& query);
std::unique_ptr<Feed> decided_feed(const Journal& journal, const AuditQuery& query);

// Refuses a period that lies outside the record.
Period audited_period(const AuditQuery& query, const Period& span, HistoryKind kind);

}  // namespace fairledger::audit
