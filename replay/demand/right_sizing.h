#pragma once

#include <string>
#include <string_view>
#include "allocator/amount.h"
#include "allocator/name.h"

namespace fairledger {

struct Demand;

// Shrinks requests to what each job used, and a margin.
struct RightSizing {
  // "time,mem,cpus", or some of them.
  static RightSizing parse(std::string_view parts);

  bool empty() const { return !time && !needs_use(); }
  bool needs_use() const { return mem || cpus; }
  std::string text() const;

  bool time = false;
  bool mem = false;
  bool cpus = false;
  Fraction margin{20, 100};
  RoleId role;  // only its jobs and those below it; likewise the next
  UserId user;
};

// Changes the jobs of `changed`, and notes in `demand` how many.
void right_size(const RightSizing& sizing, Demand& changed, Demand& demand);

}  // namespace fairledger
