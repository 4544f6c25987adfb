#pragma once

#include <string>
#include "allocator/name.h"
#include "allocator/resources.h"

namespace fairledger {

// What a pod is a part of. Names are within its namespace, and any may be empty.
struct PodOwner {
  // "job=train workload=job-train-4f2 gang=train gang_size=2 kueue". Any other word is passed over.
  static PodOwner parse(std::string_view words);
  std::string text() const;

  Name job;  // a Job, a JobSet or the like
  Name workload;
  Name gang;
  TaskCount gang_size = 0;
  bool is_kueues = false;  // it has Kueue's labels or its gate
};

}  // namespace fairledger
