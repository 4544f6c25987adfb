#include "replay/shadow.h"

#include <algorithm>
#include <set>

#include "ledger/history/provenance.h"
#include "ledger/import/settings/settings.h"
#include "ledger/proof/reexecution.h"
#include "replay/nothing_recorded.h"

namespace fairledger {
namespace {

// Under other levels, what is on offer stays held and what was refused stays refused, by the nearest recipient.
AllocatorState under_other_levels(AllocatorState state, const Policy& policy) {
  const auto fitted = [&](const FrameworkId& id, const UserId& user) {
    const auto framework =
        std::ranges::lower_bound(state.frameworks, id, {}, [](const auto& each) { return each.declared.framework; });
    return !policy.has_level(Level::user) ? UserId() : user.empty() ? framework->declared.own_user() : user;
  };
  for (auto& [offer, made, kept, cycle] : state.offers) {
    offer.frameworks.resize(1);
    offer.user = fitted(offer.frameworks.front(), offer.user);
  }
  for (AllocatorState::Filter& filter : state.filters) {
    filter.recipient.user = fitted(filter.recipient.framework, filter.recipient.user);
  }
  state.outbid.clear();
  state.grant_counts.clear();
  state.policy = policy.document;
  return state;
}

class Shadow {
 public:
  Shadow(const std::vector<PolicyDocument>& overrides, ShadowReport& report) : overrides_(overrides), report_(report) {}

  // `allocator` is about to run the recorded cycle.
  void compare(Allocator& allocator, Instant time, const Cycle& recorded) {
    const Policy& policy = policy_beside(allocator.policy());
    const CycleLimit limit = CycleLimit::to_repeat(recorded.cut_after);
    Cycle candidate;
    if (policy.levels == allocator.policy().levels) {
      candidate.offers = allocator.preview(time, policy, limit);
    } else if (allocator.may_offer() || policy.offers.timeout) {
      candidate = Allocator(under_other_levels(allocator.state(), policy)).cycle(time, nullptr, limit);
    }
    for (const Offer& offer : recorded.offers) {
      report_.roles[offer.role].recorded.add(offer.resources, std::chrono::seconds(1));
    }
    for (const Offer& offer : candidate.offers) {
      report_.roles[offer.role].candidate.add(offer.resources, std::chrono::seconds(1));
    }
    const bool with_users = policy.has_level(Level::user) && allocator.policy().has_level(Level::user);
    ShadowReport::Divergence divergence{recorded.number, time, only_in(recorded, candidate, with_users),
                                        only_in(candidate, recorded, with_users)};
    ++report_.cycles;
    if (!divergence.recorded.empty() || !divergence.candidate.empty()) {
      ++report_.cycles_changed;
      if (!report_.first_divergence) {
        report_.first_divergence = std::move(divergence);
      }
    }
  }

 private:
  const Policy& policy_beside(const Policy& recorded) {
    if (recorded_ != recorded.document || policy_.rules != recorded.rules) {
      policy_ = Policy::from(with_settings(recorded_.emplace(recorded.document), overrides_), recorded.rules);
      check_modelled(recorded.document, policy_.document);
    }
    return policy_;
  }

  // Offers are the same if they give the same to the same, whatever their numbers and chunks.
  static std::vector<Offer> only_in(const Cycle& one, const Cycle& other, bool with_users) {
    const auto key_of = [&](const Offer& offer) {
      return std::tuple(offer.agent, std::set(offer.frameworks.begin(), offer.frameworks.end()), offer.role,
                        with_users ? offer.user : UserId(), offer.resources);
    };
    std::set<decltype(key_of(Offer()))> others;
    std::ranges::transform(other.offers, std::inserter(others, others.end()), key_of);
    std::vector<Offer> unmatched;
    std::ranges::copy_if(one.offers, std::back_inserter(unmatched),
                         [&](const Offer& offer) { return !others.contains(key_of(offer)); });
    return unmatched;
  }

  const std::vector<PolicyDocument>& overrides_;
  ShadowReport& report_;
  std::optional<PolicyDocument> recorded_;
  Policy policy_;
};

}  // namespace

ShadowReport shadow(const Journal& journal, const Period& period, const std::vector<PolicyDocument>& overrides,
                    const Progress& progress) {
  if (journal.opening().kind == HistoryKind::observed) {
    refuse("--shadow needs recorded cycles, and imported history has none; use `replay` without --shadow");
  }
  ShadowReport report{.ledger = journal.head(), .notes = opening_notes(journal)};
  report.notes.push_back(general_note(
      "model",
      "Each cycle starts from the recorded state, so this sees one step ahead, and not how the changes would add up."));
  Shadow shadow(overrides, report);
  const LedgerSize start = journal.seek(period.from);
  Allocator allocator = allocator_at(journal, start);
  journal.scan({.from = start, .progress = progress}, [&](LedgerSize position, const Record& record) {
    if (const auto* const cycle = std::get_if<Cycle>(&record.body); cycle != nullptr && period.contains(record.time)) {
      shadow.compare(allocator, record.time, *cycle);
    }
    reexecute_or_throw(allocator, position, record);
    return record.time < period.to;
  });
  if (report.cycles == 0) {
    throw NothingRecorded("there is no cycle in this period");
  }
  return report;
}

}  // namespace fairledger
