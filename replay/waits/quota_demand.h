#pragma once

#include <absl/container/node_hash_map.h>
#include "allocator/site/kueue/request.h"
#include "replay/shares/quota_division.h"
#include "replay/shares/share_tracker.h"
#include "replay/waits/recorded_site.h"
#include "replay/waits/waiting_class.h"

namespace fairledger::audit {

// Tells a tracker of the work in Kueue's queues, and of what their quotas entitle each party to. A queue's entitlement
// goes first to what runs, and then evenly to what waits. Work needs all its resources, so the scarcest decides.
class QuotaDemand {
 public:
  // The quota that nobody uses of what some parties wait for.
  struct Spare {
    Vector free;
    bool fits_any = false;
    bool is_behind_a_head = false;  // each that fits
  };

  explicit QuotaDemand(ShareTracker& tracker) : tracker_(tracker) {}

  void set_rules(const std::shared_ptr<const kueue::Rules>& rules);
  void note_wait(Party& party, const WaitingClass& jobs, WaitId id, int sign);
  void note_run(Party& party, const RecordedRun& run, const Resources& use, int sign);
  void review();

  // Nothing if none of them waits here.
  std::optional<Spare> spare_for(const std::function<bool(const Name&)>& is_party) const;

 private:
  // One party's work in one queue that takes the same quotas.
  struct Group {
    Party* party;
    std::vector<kueue::Cell> cells;
    Vector running;
    Vector waiting;
    double running_part = 1;  // that it is entitled to
    double waiting_part = 0;
  };
  struct Work {
    Party* party;
    const JobSpec* spec;
    Resources amounts;
    Name flavors;
    bool runs;
    const kueue::Member* queue = nullptr;
    kueue::Charges charges;
    Group* group = nullptr;  // null if it waits for what it can never get
  };

  std::optional<kueue::Charges> charges_to_wait_for(const JobSpec& spec);
  void add(Work& work);
  void count(const Work& work, int sign);

  ShareTracker& tracker_;
  std::optional<QuotaDivision> division_;
  absl::flat_hash_map<const PodTerms*, kueue::Request> requests_;
  std::map<WaitId, Work> waits_;
  absl::node_hash_map<const RecordedRun*, Work> runs_;
  std::map<std::tuple<std::size_t, const kueue::Member*, std::vector<kueue::Cell>>, Group> groups_;
  std::vector<std::vector<Group*>> by_queue_;
  std::vector<std::vector<Group*>> by_party_;
  std::vector<Party*> changed_;
};

}  // namespace fairledger::audit
