#pragma once

#include <map>
#include <string>
#include "allocator/policy.h"

namespace fairledger {

// One of Kueue's objects in the policy's table `kueue`, as in {"queue", "vision"}. A setting has no table.
struct KueueKey {
  friend auto operator<=>(const KueueKey&, const KueueKey&) = default;

  std::string table;
  std::string name;
};

// Each as JSON. One that does not exist is null.
using KueueEntries = std::map<KueueKey, std::string>;

// With each entry in place of the one that it had.
PolicyDocument with_entries(const PolicyDocument& policy, const KueueEntries& entries);
// Of a policy or a patch.
KueueEntries entries_in(const PolicyDocument& policy);
// Without a Configuration, which always states its strategies, the queues' status says whether they share fairly.
KueueEntries with_fair_sharing(KueueEntries entries, std::optional<bool> as_shown, const KueueEntries& known);
PolicyDocument kueue_scheduler_patch();

}  // namespace fairledger
