#pragma once

#include <deque>
#include <memory>
#include <stop_token>
#include <thread>

#include "daemon/follow/retry.h"
#include "daemon/follow/save_pace.h"
#include "daemon/service/recorder_health.h"
#include "ledger/import/importer.h"
#include "ledger/status.h"

namespace fairledger::follow {

class Recorder;

// A running scheduler that can be recorded. One thread calls it.
class LiveSource {
 public:
  virtual ~LiveSource() = default;

  virtual InputFormat format() const = 0;
  // For the log and the list of imports. It has no secret in it.
  virtual std::string address() const = 0;
  // How often it should succeed.
  virtual Duration interval() const { return std::chrono::minutes(1); }
  virtual Duration longest_backoff() const { return std::chrono::seconds(30); }
  // Connects, tells the recorder what it learns, and calls save_if_due() often. It returns when asked to stop, and
  // throws when the connection breaks.
  virtual void follow(Recorder& recorder, const std::stop_token& stop) = 0;
  // Before a save: hands over the jobs that it has held back. Returns whether any job still runs.
  virtual bool flush() = 0;
};

// Saves what a live source says to an observed ledger, as one import after another. It holds the ledger's lock only
// while it saves, so other imports can go on beside it.
class Recorder {
 public:
  Recorder(LiveSource& source, std::filesystem::path ledger, service::RecorderHealth& health)
      : source_(source), ledger_(std::move(ledger)), health_(health) {}

  // Follows the source, and connects again after each break. Asked to stop, it saves what it has.
  void run(const std::stop_token& stop);

  // The rest is for the source.
  const std::filesystem::path& ledger() const { return ledger_; }
  // It is connected from `now` on. The time since `seen_until`, if the ledger has any history, is a gap.
  void resume(std::optional<Instant> seen_until, Instant now);
  // Says why the next gap came about, unless a break of the connection has.
  void explain_gap(const std::string& reason) {
    why_interrupted_ = why_interrupted_.empty() ? reason : why_interrupted_;
  }
  // The same for a source that can fetch what it missed.
  void has_recovered();
  // Nothing up to this time was missed.
  void heard_until(Instant now) { unsaved_.extend_to(now); }
  // The source is in touch, and up to date. That is a success, unless the last save has failed.
  void note_current();
  void add(const ObservedJob& job);
  Findings& findings() { return findings_; }
  // Drops all that came since the last save.
  void discard();
  void save_if_due();
  // Saves, unless the ledger cannot be written for the time being.
  void try_save();
  // If it throws, nothing is lost, and it can be called again.
  void save();

 private:
  bool has_news() const {
    return !jobs_.empty() || !findings_.workloads.empty() || !findings_.config_changes.empty() ||
           !findings_.gaps.empty();
  }

  LiveSource& source_;
  std::filesystem::path ledger_;
  service::RecorderHealth& health_;
  bool can_save_ = true;
  std::optional<Importer> importer_;
  Findings findings_;
  std::deque<ObservedJob> jobs_;
  Period unsaved_ = Period::nothing();  // in which nothing was missed
  SavePace pace_;
  Backoff backoff_{source_.longest_backoff()};
  std::string why_interrupted_ = "the daemon was not running";
};

// The status of a failed write, as the daemon's last words.
inline absl::Status unwritten(const absl::Status& why) {
  return {why.code(), "the ledger could not be written: " + std::string(why.message())};
}

// Runs a recorder on a thread of its own. `on_failure` is called if it has to give up.
std::jthread record(std::unique_ptr<LiveSource> source, std::filesystem::path ledger, service::RecorderHealth& health,
                    std::function<void(const absl::Status&)> on_failure);

}  // namespace fairledger::follow
