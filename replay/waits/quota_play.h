#pragma once

#include <functional>
#include "allocator/site/kueue/request.h"
#include "replay/waits/queue_record.h"

namespace fairledger::audit {

// Like Workloads that wait for quota.
struct PendingWorkloads {
  kueue::Request request;
  kueue::Reason reason;
  std::map<const QuotaAttempt*, WaitByReason> members;  // each with the clock at its joining
};

// Any but the first may be empty.
struct QuotaListener {
  std::function<bool(const QuotaAttempt&)> is_about;
  // So many of those waited in this span.
  std::function<void(const Waits::Span&, std::int64_t)> on_span;
  // What one of them has waited in those spans. It may hear of it more than once.
  std::function<void(const QuotaAttempt&, const WaitByReason&)> on_wait;
  // Of any attempt: after it has taken its quota, or given that back.
  std::function<void(const QuotaAttempt&, const kueue::Member& queue, const kueue::Charges&, int sign)> on_hold;
  // Nothing changes in the stretch, and these wait for quota that others have borrowed.
  std::function<void(const Period&, const kueue::Quotas&, const std::vector<const PendingWorkloads*>&)> on_lent;
};

// Drives Kueue's quotas along the record's attempts, and says why each waited until its admission.
void play_quotas(const QueueRecord& record, const Period& period, const QuotaListener& listener);

}  // namespace fairledger::audit
