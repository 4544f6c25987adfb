#include "allocator/offers/drafts.h"

#include <algorithm>
#include <limits>

namespace fairledger::internal {

OpenOffer* Drafts::find(const Recipient& recipient, const Agent& agent) const {
  for (auto offer = agent.offers.rbegin(); offer != agent.offers.rend() && is_draft(**offer); ++offer) {
    if ((*offer)->recipients.front() == &recipient) {
      return *offer;
    }
  }
  return nullptr;
}

OpenOffer& Drafts::add(OpenOffer* draft, Recipient& recipient, Agent& agent, const Grant& grant, Stage stage) {
  if (draft == nullptr) {
    books_.last_offer = OfferId(number(books_.last_offer) + 1);
    draft = drafts_.emplace_back(&books_.open_offer(books_.last_offer, recipient, agent));
    draft->offer.stage = stage;
    draft->offer.share_before = dominant_share(recipient.leaf->node->held, books_.cluster.size());
    count_agent(*recipient.framework, agent);
  }
  draft->offer.chunks += grant.chunks;
  draft->offer.bound = grant.bound;
  books_.add_to_offer(*draft, grant.resources);
  return *draft;
}

std::int64_t Drafts::agents_left(const Framework& framework) const {
  const std::optional<std::int64_t>& cap = books_.policy.offers.max_per_cycle;
  if (!cap) {
    return std::numeric_limits<std::int64_t>::max();
  }
  return *cap - (framework.counted_cycle == books_.last_cycle ? std::ssize(framework.agents_offered) : 0);
}

bool Drafts::has_agent(const Framework& framework, const Agent& agent) const {
  return framework.counted_cycle == books_.last_cycle &&
         std::ranges::binary_search(framework.agents_offered, agent.rank, {}, &Agent::rank);
}

void Drafts::count_agent(Framework& framework, const Agent& agent) const {
  if (!books_.policy.offers.max_per_cycle || has_agent(framework, agent)) {
    return;
  }
  auto& agents = framework.agents_offered;
  if (framework.counted_cycle != books_.last_cycle) {
    framework.counted_cycle = books_.last_cycle;
    agents.clear();
  }
  agents.insert(std::ranges::upper_bound(agents, agent.rank, {}, &Agent::rank), &agent);
}

void Drafts::trace(const Recipient& recipient, TraceStep step) const {
  step.framework = recipient.framework->id();
  step.role = recipient.role;
  step.user = recipient.user;
  // Where a priority decides, shares do not.
  for (const ShareNode* node = recipient.leaf->node; node->parent != nullptr && !step.priority; node = node->parent) {
    if (node->parent->children.size() > 1 || node->parent->parent == nullptr) {  // leave out levels with no siblings
      step.standings.insert(step.standings.begin(),
                            {node->name, {dominant_share(node->held, books_.cluster.size()), node->share.weight}});
    }
  }
  trace_->steps.push_back(std::move(step));
}

void Drafts::invite_competitors() {
  for (OpenOffer* draft : drafts_) {
    const Resources& offered = draft->offer.resources;
    for (Recipient* member : draft->leaf->members) {
      Framework& framework = *member->framework;
      if (member != draft->recipients.front() && member->wants_offers && may_have_agent(framework, *draft->agent) &&
          offered.usable_by(member->role, framework.declared.revocable) == offered &&
          !Filters::cover(*member, *draft->agent, offered)) {
        Books::add_competitor(*draft, *member);
        count_agent(framework, *draft->agent);
      }
    }
  }
}

std::vector<Offer> Drafts::publish() const {
  std::vector<Offer> offers;
  offers.reserve(drafts_.size());
  for (const OpenOffer* draft : drafts_) {
    offers.push_back(Books::published(*draft));
  }
  return offers;
}

void Drafts::withdraw() {
  for (const auto& [leaf, grants] : std::exchange(granted_, {})) {
    books_.tree.count_grants(*leaf, -grants);
  }
  for (OpenOffer* draft : std::exchange(drafts_, {})) {
    for (Recipient* recipient : draft->recipients) {
      recipient->framework->counted_cycle = {};
    }
    books_.close_offer(*draft);
  }
  books_.last_offer = OfferId(number(first_id_) - 1);
}

}  // namespace fairledger::internal
