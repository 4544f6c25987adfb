#pragma once

#include "daemon/follow/kubernetes/scheduler/cluster_view.h"
#include "daemon/follow/kubernetes/scheduler/notices.h"

namespace fairledger::kubernetes {

// Binds the pods whose places are on disk. Each is checked against the cluster once more just before.
class Binder {
 public:
  Binder(Api& api, ClusterView& view, Notices& notices, service::Metrics& metrics)
      : api_(api), view_(view), notices_(notices), metrics_(metrics) {}

  // If one of a gang can no longer be bound, none of those that are added with it is.
  void add(const std::vector<JobId>& placed);
  void step(bool may_bind);
  // Another daemon has taken over.
  void give_up();

  bool is_busy() const { return !sending_.empty() || !queue_.empty(); }
  bool has_binds_on_their_way() const { return !sending_.empty(); }

 private:
  struct Bind {
    JobId uid;
    AgentId node;
    int tries = 0;
  };
  using Binds = std::vector<Bind>;
  struct Sending {
    Sending(Api& api, const Call& call, Bind what) : exchange(api, call), bind(std::move(what)) {}
    Exchange exchange;
    Bind bind;
  };

  // Null if the bind is no longer wanted.
  KnownPod* pod_of(const Bind& bind);
  void begin(Binds binds);
  void send(const Bind& bind);
  void take_answer(const Sending& sending);
  void fail(KnownPod& known, const std::string& cause, bool is_pods_fault);

  Api& api_;
  ClusterView& view_;
  Notices& notices_;
  service::Metrics& metrics_;
  std::deque<Binds> queue_;
  std::multimap<Steady::time_point, Binds> delayed_;
  std::list<Sending> sending_;
};

}  // namespace fairledger::kubernetes
