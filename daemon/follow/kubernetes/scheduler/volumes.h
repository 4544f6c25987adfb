#pragma once

#include <map>
#include <set>

#include "ledger/import/kubernetes/objects/moment.h"
#include "ledger/import/kubernetes/objects/objects.h"

namespace fairledger::kubernetes {

// Volume claims, the volumes that they are bound to, and the pods that use them.
class Volumes {
 public:
  // Where a pod may run, or why it may not.
  struct Verdict {
    NodeConstraints constraints;
    std::string_view obstacle;
  };

  void see(const Volume& volume, const Moment& moment);
  void see(const VolumeClaim& claim, const Moment& moment);
  // There were no others than those seen since then.
  void keep_volumes_since(Instant time);
  void keep_claims_since(Instant time);
  void note_use(const Pod& pod, bool is_over, bool has_place);

  Verdict verdict_on(const Pod& pod) const;
  // The pods whose verdict may have changed since the last call.
  std::set<JobId> take_changed() { return std::exchange(changed_, {}); }
  bool has_changes() const { return !changed_.empty(); }

 private:
  using ClaimId = std::pair<NamespaceId, Name>;
  template <class Object>
  struct Seen {
    Object object;
    Instant time;
  };
  // Of the pods that want a claim which is for one, the least goes first.
  using Precedence = std::tuple<bool, Instant, JobId>;

  void note_change(const ClaimId& claim);
  void note_change_of_volume(const Name& volume);

  std::map<Name, Seen<Volume>> volumes_;
  std::map<ClaimId, Seen<VolumeClaim>> claims_;
  std::map<ClaimId, std::map<JobId, Precedence>> users_;
  std::set<JobId> changed_;
};

}  // namespace fairledger::kubernetes
