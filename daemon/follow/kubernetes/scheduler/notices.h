#pragma once

#include <deque>
#include <list>

#include "daemon/follow/kubernetes/api.h"
#include "daemon/service/clock.h"
#include "ledger/import/kubernetes/objects/objects.h"

namespace fairledger::kubernetes {

// What `kubectl describe pod` shows: events, and the PodScheduled condition. A notice that fails is not sent again.
class Notices {
 public:
  explicit Notices(Api& api) : api_(api) {}

  void say_bound(const Pod& pod, const AgentId& node);
  void warn(const Pod& pod, std::string_view reason, const std::string& message);
  // Sets the condition, and then adds an event, unless the pod has changed meanwhile.
  void say_why_it_waits(const Pod& pod, const std::string& message);

  bool has_backlog() const;
  // Binds go first, so with `is_busy` only what users wait for is sent, one at a time.
  void step(bool is_busy);
  void clear();

 private:
  struct Notice {
    Call call;
    std::optional<Call> then;
  };
  struct Sending {
    Sending(Api& api, Notice notice) : exchange(api, notice.call), then(std::move(notice.then)) {}
    Exchange exchange;
    std::optional<Call> then;
  };

  Call event_for(const Pod& pod, std::string_view type, std::string_view reason, const std::string& message);
  static void enqueue(std::deque<Notice>& queue, Notice notice);

  Api& api_;
  service::Clock clock_{Instant()};
  Instant last_event_;
  std::deque<Notice> warnings_;
  std::deque<Notice> successes_;
  std::list<Sending> sending_;
  bool has_warned_of_rights_ = false;
};

// "/api/v1/namespaces/web/pods/db-0"
std::string path_of(const Pod& pod);

}  // namespace fairledger::kubernetes
