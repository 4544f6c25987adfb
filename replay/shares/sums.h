#pragma once

#include <cmath>
#include <vector>

#include "allocator/decimal.h"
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

 private:
  std::vector<Int128> exact_;
  Vector nearest_;
};

}  // namespace fairledger::audit
