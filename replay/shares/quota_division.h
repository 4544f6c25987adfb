#pragma once

#include "allocator/site/kueue/quotas.h"

namespace fairledger::audit {

// What each of Kueue's queues is entitled to: its nominal quota as far as it has work for that, and then a part of
// what others leave idle, by weight and within the limits on borrowing and lending. Each flavor's resource is divided
// alone. Amounts are thousandths.
class QuotaDivision {
 public:
  struct Standing {
    double running = 0;
    double waiting = 0;
    double entitled = 0;
  };

  explicit QuotaDivision(std::shared_ptr<const kueue::Rules> rules);

  const kueue::Quotas& quotas() const { return quotas_; }
  // A root has what runs and waits in all its queues.
  const Standing& of(const kueue::Member& member, kueue::Cell cell) const { return standings_[cell][member.index]; }
  void change(const kueue::Member& queue, const kueue::Charges& charges, double Standing::*figure, int sign);
  // Returns the queues whose standing may have changed, each once.
  const std::vector<const kueue::Member*>& settle();

 private:
  struct Tree {
    bool has_only_own_limits = true;  // so without contention, no queue bears on another
    bool was_contended = true;
    std::vector<const kueue::Member*> changed;
  };

  double want(const kueue::Member& member, kueue::Cell cell);
  void give(const kueue::Member& member, kueue::Cell cell, double amount);
  void list(const kueue::Member& queue);

  kueue::Quotas quotas_;
  std::vector<std::vector<Standing>> standings_;
  std::map<std::pair<std::size_t, kueue::Cell>, Tree> trees_;  // by root
  std::vector<std::pair<const kueue::Member*, kueue::Cell>> unsettled_;
  std::vector<double> wants_;  // this and the next by member, of the cell in hand
  std::vector<double> given_;
  std::vector<bool> is_listed_;
  std::vector<const kueue::Member*> changed_;
};

}  // namespace fairledger::audit
