#pragma once

#include <vector>

#include "allocator/books/books.h"
#include "allocator/trace.h"

namespace fairledger::internal {

struct Grant {
  Resources resources;
  Bound bound = Bound::free;
  std::int64_t chunks = 1;
};

// The offers of one cycle, as they are put together from grants.
class Drafts {
 public:
  Drafts(Books& books, Trace* trace, CycleLimit limit = {})
      : books_(books), trace_(trace), first_id_(OfferId(number(books.last_offer) + 1)), limit_(limit) {}

  bool is_draft(const OpenOffer& offer) const { return offer.offer.id >= first_id_; }
  // This cycle's offer to the recipient on the agent, or null.
  OpenOffer* find(const Recipient& recipient, const Agent& agent) const;
  // Adds the grant to `draft`, or to a new offer if that is null.
  OpenOffer& add(OpenOffer* draft, Recipient& recipient, Agent& agent, const Grant& grant, Stage stage);

  // Once for each grant, though it may lie on several agents.
  void count_grant(ShareLeaf& leaf, std::int64_t grants = 1) {
    granted_.emplace_back(&leaf, grants);
    books_.tree.count_grants(leaf, grants);
    grants_ += grants;
    ++work_;
  }
  void count_work(std::int64_t work) { work_ += work; }
  std::int64_t grants() const { return grants_; }
  std::int64_t grants_left() const { return limit_.grants - grants_; }
  // The cycle has reached its limit, and grants nothing more.
  bool is_spent() const { return work_ >= limit_.work || grants_ >= limit_.grants; }

  // How many more agents `offers.max_per_cycle` lets the framework have, and whether this one is or may be among them.
  std::int64_t agents_left(const Framework& framework) const;
  bool has_agent(const Framework& framework, const Agent& agent) const;
  bool may_have_agent(const Framework& framework, const Agent& agent) const {
    return agents_left(framework) > 0 || has_agent(framework, agent);
  }

  bool is_traced() const { return trace_ != nullptr && trace_->steps.size() < Trace::most_steps; }
  // Adds a step to the trace, with who the recipient is and where it stands.
  void trace(const Recipient& recipient, TraceStep step) const;

  // Makes each offer out to the other members of its leaf too.
  void invite_competitors();
  std::vector<Offer> publish() const;

  // Leaves the books as if nothing had been granted.
  void withdraw();

 private:
  void count_agent(Framework& framework, const Agent& agent) const;

  Books& books_;
  Trace* trace_;
  OfferId first_id_;
  CycleLimit limit_;
  std::int64_t grants_ = 0;
  std::int64_t work_ = 0;
  std::vector<OpenOffer*> drafts_;
  std::vector<std::pair<ShareLeaf*, std::int64_t>> granted_;
};

}  // namespace fairledger::internal
