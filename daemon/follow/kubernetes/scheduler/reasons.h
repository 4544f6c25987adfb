#pragma once

#include "daemon/follow/kubernetes/scheduler/cluster_view.h"
#include "daemon/follow/kubernetes/scheduler/notices.h"

namespace fairledger::kubernetes {

// Goes round the pods that wait, a few at a time, and tells each whose reason has changed.
class Reasons {
 public:
  Reasons(ClusterView& view, Notices& notices) : view_(view), notices_(notices) {}

  void note_change() { needs_round_ = true; }
  bool is_due() const;
  // The allocator must have nothing more to offer.
  void review_some(const Allocator& allocator);

 private:
  void review(KnownPod& known, const Allocator& allocator);

  ClusterView& view_;
  Notices& notices_;
  std::vector<JobId> unreviewed_;
  bool needs_round_ = true;
  Steady::time_point next_review_;
};

}  // namespace fairledger::kubernetes
