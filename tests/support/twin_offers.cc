#include <algorithm>

#include "allocator/books/cluster.h"
#include "tests/support/twin.h"

namespace fairledger::test {
namespace {

bool is_enough(const Resources& resources) {
  return resources.by_name()[Kind::cpus()] >= Amount::thousandths(10) ||
         resources.by_name()[Kind::mem()] >= Amount::units(32);
}

}  // namespace

// The most whole units that fit `room` and `cap`, and that stop once `wanted` is reached in one of the unit's names.
Resources Twin::in_units(const Resources& room, Resources wanted, const Resources& unit, const Ceiling& cap) {
  TaskCount count = 0;
  const auto reaches = [&](const Resource& part) { return count > 0 && part.amount * count >= wanted[part.kind]; };
  while (room.by_name().covers(unit * (count + 1)) && cap.admits(unit * (count + 1)) &&
         std::ranges::none_of(unit, reaches)) {
    ++count;
  }
  for (const auto& [name, amount] : unit) {
    wanted.set(name, amount * count);
  }
  return count == 0 ? Resources() : room.pick(wanted);
}

std::vector<AgentId> Twin::agent_order() const {
  std::vector<AgentId> ids;
  std::ranges::transform(agents_, std::back_inserter(ids), [](const auto& entry) { return entry.first; });
  if (policy_.offers.shuffle) {
    std::ranges::stable_sort(ids, {}, [&](const AgentId& id) {
      return internal::shuffle_key(policy_.offers.seed + 0x9e3779b97f4a7c15U * cycles_, id);
    });
  }
  return ids;
}

AllocatorState::OpenOffer* Twin::draft_of(const Who& who, const AgentId& agent) {
  const auto found = std::ranges::find_if(offers_, [&](const State::OpenOffer& open) {
    return open.offer.id >= first_draft_ && open.offer.agent == agent &&
           Who{open.offer.frameworks.front(), open.offer.role, open.offer.user} == who;
  });
  return found == offers_.end() ? nullptr : &*found;
}

bool Twin::may_have(const FrameworkId& framework, const AgentId& agent) const {
  std::set<AgentId> agents{agent};
  for (const State::OpenOffer& open : offers_) {
    if (open.offer.id >= first_draft_ && std::ranges::count(open.offer.frameworks, framework) != 0) {
      agents.insert(open.offer.agent);
    }
  }
  return std::ssize(agents) <= policy_.offers.max_per_cycle.value_or(INT64_MAX);
}

Offer& Twin::grant(const Who& who, const AgentId& agent, const Resources& resources) {
  if (draft_of(who, agent) == nullptr) {
    last_offer_ = OfferId(number(last_offer_) + 1);
    offers_.push_back({{last_offer_, agent, {who.framework}, who.role, who.user}, now_});
  }
  Offer& offer = draft_of(who, agent)->offer;
  offer.resources += resources;
  ++offer.chunks;
  return offer;
}

void Twin::count_grant(const Who& who) {
  for (Path node = path_of(who); !node.empty(); node.pop_back()) {
    ++grants_.at(node);
  }
}

Resources Twin::rounded(const Resources& sizes, const Resources& names) const {
  Resources chunk;
  for (const auto& [name, total] : names) {
    const Amount raised = std::max({sizes[name], policy_.offers.min_chunk[name], Amount::thousandths(1)});
    chunk.add(name, name == Kind::gpus() ? raised.rounded_up_to_unit() : raised);
  }
  return chunk;
}

Resources Twin::part_of(const Resources& whole, Fraction part) const {
  Resources sizes;
  for (const auto& [name, amount] : whole) {
    sizes.add(name, part.numerator == 0 ? amount : part.rounded_up(amount));
  }
  return rounded(sizes, whole);
}

Resources Twin::chunk(const Who& who, const AgentId& agent, bool catching_up) const {
  const Chunk& policy = policy_.offers.chunk;
  const Resources size = agents_.at(agent).total.by_name();
  Resources chunk;
  if (policy.mode == Chunk::Mode::fixed) {
    chunk = part_of(size, dominant_share(policy.amount, size));
    std::ranges::for_each(policy.amount, [&](const Resource& named) { chunk.set(named.kind, named.amount); });
  } else if (policy.mode == Chunk::Mode::per_framework) {
    std::set<FrameworkId> wanting;
    for (const Who& recipient : recipients()) {
      wanting.insert(wants_offers(recipient) ? recipient.framework : who.framework);
    }
    chunk = part_of(cluster(), {1, std::ssize(wanting)});
  } else if (catching_up) {
    const Fraction share = dominant_share(held_under(path_of(who)), cluster());
    for (const auto& [name, total] : cluster()) {
      chunk.add(name, fair_share(who).rounded_up(total) - share.rounded_down(total));
    }
    chunk = rounded(chunk, cluster());
  } else {
    chunk = part_of(size, policy.mode == Chunk::Mode::percent ? policy.part : fair_share(who));
  }
  return chunk;
}

Resources Twin::candidate(const Who& who, const AgentId& agent, bool guarantee_stage, bool catching_up) {
  const bool whole = policy_.offers.chunk.mode == Chunk::Mode::agent;
  const std::vector<Held> held = holdings();
  Resources usable =
      room(who, free_on(agent, held), held, whole && !guarantee_stage ? &needed_at_stage_start_ : nullptr);
  Resources core;
  for (const auto& [name, amount] : usable.plain_part()) {
    core.add(name, std::min(amount, claim(who.role, name, held)));
  }
  if (guarantee_stage && core.empty()) {
    return {};
  }
  Resources wanted = whole ? usable.by_name() : chunk(who, agent, catching_up);
  for (const Filter& filter : filters_) {
    if (!whole && policy_.offers.grow_after_decline && filter.who == who && filter.agent == agent &&
        draft_of(who, agent) == nullptr) {
      wanted = max(wanted, filter.refused.by_name() * 2);
    }
  }
  const Ceiling cap = whole ? Ceiling() : policy_.offers.max_chunk;
  wanted = cap.cut(wanted);
  if (guarantee_stage && !whole) {
    const Resources size = agents_.at(agent).total.by_name();
    const Resources along = part_of(size, dominant_share(min(core, wanted), size));
    for (const auto& [kind, amount] : Resources(usable)) {
      const Kind name = kind.plain();
      is_guaranteed(who.role, name) ? usable.set(kind, core[kind])
                                    : wanted.set(name, std::min(wanted[name], along[name]));
    }
  }
  const Resources unit = policy_.unit_of(who.role);
  return unit.empty() ? usable.pick(wanted) : in_units(usable, wanted, unit, cap);
}

bool Twin::offer_to(const Competitors& competitors, const AgentId& agent, bool guarantee_stage, bool catching_up) {
  const auto lead =
      std::ranges::find_if(competitors, [&](const Who& member) { return draft_of(member, agent) != nullptr; });
  if (!is_enough(free_on(agent, holdings())) ||
      (catching_up &&
       dominant_share(held_under(path_of(competitors.front())), cluster()) >= fair_share(competitors.front()))) {
    return false;
  }
  for (const Who& member : lead == competitors.end() ? competitors : Competitors{*lead}) {
    const Resources resources = candidate(member, agent, guarantee_stage, catching_up);
    const bool is_tested = lead == competitors.end() || policy_.offers.chunk.mode == Chunk::Mode::agent;
    if (may_have(member.framework, agent) && is_enough(resources) &&
        !(is_tested && is_filtered(member, agent, resources))) {
      grant(member, agent, resources);
      count_grant(member);
      return true;
    }
  }
  return false;
}

void Twin::offer_agent(const AgentId& agent, bool guarantee_stage, bool catching_up) {
  std::set<Competitors> passed;  // one that cannot take a chunk is not asked again on this agent
  for (bool again = true; std::exchange(again, false);) {
    for (const Competitors& competitors : order()) {
      if (passed.contains(competitors) || !offer_to(competitors, agent, guarantee_stage, catching_up)) {
        passed.insert(competitors);
      } else if (policy_.offers.chunk.mode != Chunk::Mode::agent) {
        again = true;
        break;
      }
    }
  }
}

void Twin::offer_agents() {
  for (const bool guarantee_stage : {true, false}) {
    needed_at_stage_start_ = {};
    for (const auto& [name, total] : cluster()) {
      needed_at_stage_start_.add(name, needed({}, name, holdings()));
    }
    for (const AgentId& agent : agent_order()) {
      if (policy_.offers.chunk.mode == Chunk::Mode::fair_share) {
        offer_agent(agent, guarantee_stage, /*catching_up=*/true);
      }
      offer_agent(agent, guarantee_stage, /*catching_up=*/false);
    }
  }
  for (auto& [offer, made, kept, cycle] : offers_) {
    const Who lead{offer.frameworks.front(), offer.role, offer.user};
    for (const Competitors& competitors : offer.id >= first_draft_ ? order() : std::vector<Competitors>()) {
      for (const Who& rival : competitors) {
        const bool can_use = offer.resources.usable_by(
                                 rival.role, frameworks_.at(rival.framework).declared.revocable) == offer.resources;
        if (rival != lead && path_of(rival) == path_of(lead) && can_use && may_have(rival.framework, offer.agent) &&
            !is_filtered(rival, offer.agent, offer.resources)) {
          offer.frameworks.push_back(rival.framework);
        }
      }
    }
  }
}

}  // namespace fairledger::test
