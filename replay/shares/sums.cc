#include "replay/shares/sums.h"

#include <utility>

namespace fairledger::audit {

void StepAverages::note(Sums& sums, std::size_t resource, Int128 thousandths, Duration into_step) {
  sums.in_steps_.resize(sums.exact_.size());
  sums.in_steps_[resource].before_changes += AmountTime::of(AmountSum{thousandths}, into_step);
  if (!std::exchange(sums.has_changed_, true)) {
    changed_.push_back(&sums);
  }
}

void StepAverages::end_step(Duration length, absl::FunctionRef<void()> look) {
  std::vector<Int128> above_average;
  for (Sums* sums : changed_) {
    for (std::size_t r = 0; r < sums->in_steps_.size(); ++r) {
      const Int128 surplus = std::exchange(sums->in_steps_[r].before_changes, {}).count;
      const Int128 above = above_average.emplace_back(surplus / length.count());
      sums->in_steps_[r].lost += {above * length.count() - surplus};
      sums->add(r, -above);
    }
  }
  look();
  auto above = above_average.begin();
  for (Sums* sums : changed_) {
    for (std::size_t r = 0; r < sums->in_steps_.size(); ++r) {
      sums->add(r, *above++);
    }
    sums->has_changed_ = false;
  }
  changed_.clear();
}

}  // namespace fairledger::audit
