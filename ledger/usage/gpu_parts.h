#pragma once

#include <vector>

#include "ledger/resource_time.h"

namespace fairledger {

// Of what a job used on several nodes, the part of one of them. The parts are equal, and add up exactly.
struct NodePart {
  AmountTime of(AmountTime whole) const {
    return nodes == 1 ? whole : AmountTime{whole.count / nodes + (index < whole.count % nodes ? 1 : 0)};
  }

  std::int64_t index = 0;
  std::int64_t nodes = 1;
};

// The part of a job that goes under one type of GPU.
struct GpuPart {
  // Of what the whole job used of a resource. The parts of a job add up exactly.
  AmountTime of(const Kind& name, AmountTime whole) const;

  Name type;      // "a100"; "none" if the job has no GPU, and empty if the type is unknown
  Amount before;  // the GPUs of the parts before this one
  Amount count = Amount::units(1);
  Amount all = Amount::units(1);
  bool is_whole = true;
};

std::vector<GpuPart> gpu_parts(const Resources& held);

}  // namespace fairledger
