#pragma once

#include <optional>

#include "allocator/queue/task/reservation.h"

namespace fairledger::internal {

// Planning: which later start the jobs that start now must not put off. It lasts for one cycle.
class Plan {
 public:
  explicit Plan(Books& books) : books_(books) {}

  void reserve_for(const Job& job) { reserved_ = &job; }
  // Null if there is none.
  const Job* reserved_job() const { return reserved_; }

  // Null if there is none, and in the guarantee stage, since the reserved job could not take that headroom anyway.
  const Reservation* reservation(Stage stage) {
    if (reserved_ == nullptr || stage != Stage::fair_share) {
      return nullptr;
    }
    if (!reservation_) {
      reservation_.emplace(books_, *reserved_);
    }
    return &*reservation_;
  }
  // The same, if the job would still run at its time.
  const Reservation* reservation_outlasted_by(const Job& job, Stage stage) {
    const Reservation* const found = reservation(stage);
    return found == nullptr || found->is_over_in_time(job) ? nullptr : found;
  }

  // Call it before `taken` is granted.
  void note_grant(Agent& agent, const Resources& taken, bool outlasts) {
    if (reservation_) {
      reservation_->note_grant(agent, taken, outlasts);
    }
  }

 private:
  Books& books_;
  const Job* reserved_ = nullptr;
  std::optional<Reservation> reservation_;  // worked out only once some other job could start
};

}  // namespace fairledger::internal
