#pragma once

#include <absl/functional/function_ref.h>

#include <cmath>
#include <vector>

#include "ledger/resource_time.h"
#include "replay/shares/growth.h"

namespace fairledger::audit {

// A whole number of thousandths that is held in a double.
inline Int128 to_count(double thousandths) {
  return std::abs(thousandths) < 9e18 ? Int128{static_cast<std::int64_t>(thousandths)}
                                      : static_cast<Int128>(thousandths);
}

// Running sums of thousandths, by resource. They are kept exactly, so that huge amounts leave no residue when they go.
class Sums {
 public:
  void resize(std::size_t resources) {
    exact_.resize(resources);
    nearest_.resize(resources);
  }
  void add(std::size_t resource, Int128 thousandths) {
    const Int128 sum = exact_[resource] + thousandths;
    const auto narrow = static_cast<std::int64_t>(sum);
    exact_[resource] = sum;
    nearest_[resource] = narrow == sum ? static_cast<double>(narrow) : static_cast<double>(sum);
  }
  Int128 exact(std::size_t resource) const { return exact_[resource]; }
  double operator[](std::size_t resource) const { return nearest_[resource]; }
  const Vector& nearest() const { return nearest_; }

  // What the sum's integral over time lacks, where it was rounded to averages.
  AmountTime lost_to_rounding(std::size_t resource) const {
    return resource < in_steps_.size() ? in_steps_[resource].lost : AmountTime();
  }

 private:
  friend class StepAverages;
  struct InSteps {
    AmountTime before_changes;  // each change of this step, times the part of the step that came before it
    AmountTime lost;
  };

  std::vector<Int128> exact_;
  Vector nearest_;
  std::vector<InSteps> in_steps_;
  bool has_changed_ = false;
};

// Gives sums their averages over a step of time in which they changed.
class StepAverages {
 public:
  // The sums must stay where they are until the step ends.
  void note(Sums& sums, std::size_t resource, Int128 thousandths, Duration into_step);
  // The sums hold their averages while `look` is called.
  void end_step(Duration length, absl::FunctionRef<void()> look);

 private:
  std::vector<Sums*> changed_;
};

}  // namespace fairledger::audit
