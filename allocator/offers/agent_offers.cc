#include "allocator/offers/agent_offers.h"

#include <algorithm>

#include "allocator/offers/chunk_size.h"

namespace fairledger::internal {
namespace {

using Step = ShareTree::Step;

// What quota lets one leaf take now, of plain kinds.
struct Allowance {
  Resources claim;
  Ceiling under_limits;
  Ceiling beside_headroom;
};

void cut(Grant& grant, const Ceiling& ceiling, Bound bound) {
  if (!ceiling.admits(grant.resources)) {
    grant = {ceiling.cut(std::move(grant.resources)), bound};
  }
}

Verdict verdict_on_too_little(Bound bound) {
  if (bound == Bound::limit || bound == Bound::headroom) {
    return bound == Bound::limit ? Verdict::limit : Verdict::headroom;
  }
  return bound == Bound::unit ? Verdict::unit : Verdict::too_small;
}

class AgentOffers {
 public:
  AgentOffers(Books& books, Drafts& drafts)
      : books_(books),
        drafts_(drafts),
        policy_(books.policy.offers),
        sizer_(books),
        whole_agents_(policy_.chunk.mode == Chunk::Mode::agent) {}

  void run_stage(Stage stage) {
    stage_ = stage;
    needed_at_start_ = books_.quota.needed();
    books_.tree.begin_stage();
    for (std::size_t position = 0; Agent* agent = books_.cluster.next(Cluster::Having::changes, position); ++position) {
      if (stage == Stage::guarantee && books_.tree.all_retired()) {
        return;
      }
      const bool worth_offering = is_worth_offering(agent->free);
      if (worth_offering) {
        offer_out(*agent);
      }
      if (drafts_.is_spent()) {
        return;
      }
      if (!worth_offering || (stage == Stage::fair_share && is_refused_for_good(*agent))) {
        books_.cluster.park(*agent);
      }
    }
  }

 private:
  // Whether this cycle offered none of the agent, and later cycles would not either until the agent changes.
  bool is_refused_for_good(const Agent& agent) const {
    const bool sizes_vary =
        policy_.chunk.mode == Chunk::Mode::per_framework || policy_.chunk.mode == Chunk::Mode::fair_share;
    return !books_.quota.in_force() && !policy_.max_per_cycle && !sizes_vary &&
           (agent.offers.empty() || !drafts_.is_draft(*agent.offers.back()));
  }

  void offer_out(Agent& agent) {
    if (policy_.chunk.mode == Chunk::Mode::fair_share) {
      offer_round(agent, /*catching_up=*/true);
    }
    offer_round(agent, /*catching_up=*/false);
  }

  // Whole agents take one walk. Chunks sort and walk again after every grant.
  void offer_round(Agent& agent, bool catching_up) {
    catching_up_ = catching_up;
    turn_ = books_.tree.begin_turn();
    for (auto offer = agent.offers.rbegin(); offer != agent.offers.rend() && drafts_.is_draft(**offer); ++offer) {
      remember_draft(**offer);
    }
    // Quota binds only plain kinds, so a leaf that it has shut out may still take others.
    const bool recall_retired = stage_ == Stage::fair_share && !agent.plain;
    for (bool granted = true; granted && is_worth_offering(agent.free) && !drafts_.is_spent();) {
      books_.tree.sort(books_.cluster.size());
      granted = books_.tree.walk([&](ShareLeaf& leaf) { return visit(leaf, agent); }, recall_retired);
    }
  }

  void remember_draft(OpenOffer& draft) const {
    draft.leaf->draft = &draft;
    draft.leaf->draft_turn = turn_;
  }

  Step visit(ShareLeaf& leaf, Agent& agent) {
    const Allowance allowance = allowance_of(leaf);
    if (is_shut_out(allowance) && (stage_ == Stage::guarantee || agent.plain)) {
      pass_over(*leaf.members.front(), agent, why_shut_out(allowance));
      return Step::retire;
    }
    if (catching_up_ && !sizer_.is_below_fair_share(leaf)) {
      pass_over(*leaf.members.front(), agent, Verdict::has_its_share);
      return Step::pass;
    }
    if (!grant_to_a_member(leaf, agent, allowance)) {
      return Step::pass;
    }
    return whole_agents_ && is_worth_offering(agent.free) && !drafts_.is_spent() ? Step::pass : Step::stop;
  }

  Verdict why_shut_out(const Allowance& allowance) const {
    if (stage_ == Stage::guarantee) {
      return allowance.claim.empty() ? Verdict::no_claim : Verdict::limit;
    }
    return is_worth_offering(allowance.under_limits.cut(books_.cluster.pool())) ? Verdict::headroom : Verdict::limit;
  }

  Allowance allowance_of(const ShareLeaf& leaf) const {
    if (!books_.quota.in_force()) {
      return {};
    }
    // In its second stage Mesos holds back what was needed at the start of it, and from the guaranteed role too.
    const bool frozen = whole_agents_ && stage_ == Stage::fair_share;
    Resources claim = frozen ? Resources() : Quota::claim(leaf.quota);
    const Resources& needed = frozen ? needed_at_start_ : books_.quota.needed();
    Ceiling beside_headroom = Quota::room_beside_headroom(books_.cluster.pool(), needed, claim);
    return {std::move(claim), Quota::room_under_limits(leaf.quota), std::move(beside_headroom)};
  }

  // Whether quota leaves it nothing to be offered on any agent. That does not change within a stage.
  bool is_shut_out(const Allowance& allowance) const {
    if (stage_ == Stage::guarantee) {
      return allowance.under_limits.cut(allowance.claim).empty();
    }
    return books_.quota.in_force() &&
           !is_worth_offering(allowance.under_limits.cut(allowance.beside_headroom.cut(books_.cluster.pool())));
  }

  // Among competitors, the first that can take a grant sets its size; the others join at the end of the cycle.
  bool grant_to_a_member(ShareLeaf& leaf, Agent& agent, const Allowance& allowance) {
    if (leaf.draft_turn == turn_) {
      return grant_to(*leaf.draft->recipients.front(), agent, allowance, leaf.draft);
    }
    return std::ranges::any_of(leaf.members, [&](Recipient* member) {
      return member->wants_offers &&
             (drafts_.may_have_agent(*member->framework, agent) ? grant_to(*member, agent, allowance, nullptr)
                                                                : pass_over(*member, agent, Verdict::max_per_cycle));
    });
  }

  bool grant_to(Recipient& recipient, Agent& agent, const Allowance& allowance, OpenOffer* draft) {
    // Mesos tests each grant against the filters. Further chunks need no test, since they only enlarge an offer.
    const bool tested = whole_agents_ || draft == nullptr;
    if (tested && (agent.refusing_all.contains(&recipient) || Filters::cover(recipient, agent, agent.free))) {
      return pass_over(recipient, agent, Verdict::filter, agent.free);
    }
    Grant grant{agent.free.usable_by(recipient.role, recipient.framework->declared.revocable)};
    cut(grant, allowance.beside_headroom, Bound::headroom);
    cut(grant, allowance.under_limits, Bound::limit);
    const Resources core = min(allowance.claim, grant.resources);
    if (stage_ == Stage::guarantee && core.empty()) {
      return pass_over(recipient, agent, Verdict::no_claim);
    }
    if (!whole_agents_) {
      cut_to_chunk(grant, recipient, agent, core, /*first=*/draft == nullptr);
    } else if (!recipient.leaf->unit.empty()) {
      cut_to_units(grant, grant.resources.by_name(), recipient.leaf->unit);
    }
    if (!is_worth_offering(grant.resources)) {
      return pass_over(recipient, agent, verdict_on_too_little(grant.bound), grant.resources);
    }
    if (tested && Filters::cover(recipient, agent, grant.resources)) {
      return pass_over(recipient, agent, Verdict::filter, grant.resources);
    }
    if (drafts_.is_traced()) {
      drafts_.trace(recipient,
                    {.stage = stage_, .agent = agent.id, .resources = grant.resources, .bound = grant.bound});
    }
    remember_draft(drafts_.add(draft, recipient, agent, grant, stage_));
    drafts_.count_grant(*recipient.leaf);
    return true;
  }

  // Returns false, for "not granted".
  bool pass_over(const Recipient& recipient, const Agent& agent, Verdict verdict,
                 const Resources& candidate = {}) const {
    if (drafts_.is_traced()) {
      drafts_.trace(recipient, {.stage = stage_, .agent = agent.id, .verdict = verdict, .resources = candidate});
    }
    return false;
  }

  void cut_to_chunk(Grant& grant, const Recipient& recipient, Agent& agent, const Resources& core, bool first) {
    const ShareLeaf& leaf = *recipient.leaf;
    Grant wanted{sizer_.chunk(leaf, agent, catching_up_), Bound::chunk};
    if (first && policy_.grow_after_decline && !recipient.filters.empty()) {
      const Resources refused = Filters::refused(recipient, agent);
      wanted.resources = max(std::move(wanted.resources), refused + refused);
    }
    cut(wanted, policy_.max_chunk, Bound::max_chunk);
    if (stage_ == Stage::guarantee) {
      keep_to_guarantee(grant, wanted.resources, core, leaf, agent);
    }
    const Resources room = grant.resources;
    if (leaf.unit.empty()) {
      grant.resources = room.pick(wanted.resources);
    } else {
      cut_to_units(grant, wanted.resources, leaf.unit);
    }
    if (grant.resources != room && grant.bound != Bound::unit && !is_cut_short(grant, wanted.resources, room)) {
      grant.bound = wanted.bound;
    }
  }

  // Whether quota, and not the chunk, decided the amount of some resource.
  static bool is_cut_short(const Grant& grant, const Resources& wanted, const Resources& room) {
    return grant.bound != Bound::free && !room.by_name().covers(wanted);
  }

  // Of the guaranteed names it gets only what is unmet. The others come in proportion, or the grant would be useless.
  void keep_to_guarantee(Grant& grant, Resources& wanted, const Resources& core, const ShareLeaf& leaf,
                         const Agent& agent) const {
    const Resources along = sizer_.in_proportion(min(core, wanted), agent);
    Resources room = core;
    for (const auto& [kind, amount] : grant.resources) {
      if (const Kind name = kind.plain(); !Quota::guarantees(leaf.quota, name)) {
        room.add(kind, amount);
        wanted.set(name, std::min(wanted[name], along[name]));
      }
    }
    if (room != grant.resources) {
      grant = {std::move(room), Bound::guarantee};
    }
  }

  // Whole units: enough for `wanted` in one of the unit's names, as far as there is room and max_chunk allows.
  void cut_to_units(Grant& grant, const Resources& wanted, const Resources& unit) const {
    const Resources room = grant.resources.by_name();
    std::int64_t count = (whole_agents_ ? room : policy_.max_chunk.cut(room)).count_of(unit);
    for (const Resource& part : unit) {
      count = std::min(count, in_whole_units(wanted, {part})[part.kind] / part.amount);
    }
    Resources whole = count == 0 ? Resources() : grant.resources.pick(with_units(wanted, unit, count));
    if (whole != grant.resources) {
      grant = {std::move(whole), Bound::unit};
    }
  }

  Books& books_;
  Drafts& drafts_;
  const OfferPolicy& policy_;
  ChunkSizer sizer_;
  bool whole_agents_;
  Stage stage_ = Stage::guarantee;
  Resources needed_at_start_;
  bool catching_up_ = false;
  std::uint64_t turn_ = 0;
};

}  // namespace

void offer_agents(Books& books, Drafts& drafts) {
  AgentOffers offers(books, drafts);
  if (!books.quota.needed().empty()) {
    offers.run_stage(Stage::guarantee);
  }
  offers.run_stage(Stage::fair_share);
  if (!books.policy.has_level(Level::framework)) {
    drafts.invite_competitors();
  }
}

}  // namespace fairledger::internal
