// How the modelled frameworks answer offers, and keep track of those that they keep.
#include <algorithm>

#include "replay/model/frameworks.h"

namespace fairledger::model {
namespace {

// A polite framework declines until it has new work, when it revives.
constexpr Duration until_revived = std::chrono::days(365);

}  // namespace

Effects Frameworks::apply(const Event& event) {
  Effects effects = engine_.apply(event);
  forget(effects);
  return effects;
}

void Frameworks::forget(const Effects& effects) {
  for (const Rescission& rescission : effects.rescinded) {
    if (rescission.reason == Rescission::Reason::taken) {
      taken_.insert(rescission.offer);
    } else if (const auto kept = kept_offers_.find(rescission.offer); kept != kept_offers_.end()) {
      const auto [desk, agent] = kept->second;
      if (hoarder_ != nullptr && hoarder_->desk == desk && !desk->team->greedy) {
        desk->hoarded -= desk->kept.at(agent).resources.by_name().count_of(hoarder_->shape);
      }
      forget_kept(*desk, agent);
    }
  }
}

void Frameworks::forget_kept(Desk& desk, const AgentId& agent) {
  if (const auto kept = desk.kept.extract(agent)) {
    kept_offers_.erase(kept.mapped().offer);
    (desk.team->greedy ? kept_by_greedy_ : hoarded_) -= kept.mapped().resources.by_name();
  }
}

void Frameworks::release(Desk& desk) {
  desk.hoarded = 0;
  desk.survey.reset();
  while (!desk.kept.empty()) {
    send(desk, {{{desk.team->framework, desk.team->role, desk.kept.begin()->first, desk.user}}});
  }
}

// A survey makes sense only on an idle cluster, and moves on each time that the offers have stopped coming.
void Frameworks::steer_survey(bool offers_stopped) {
  if (hoarder_ == nullptr || hoarder_->desk->team->greedy) {
    return;
  }
  Desk& desk = *hoarder_->desk;
  const bool is_idle = workload_.next_end() == never;
  const bool has_stalled = is_idle && offers_stopped;
  if (desk.survey && !is_idle) {
    desk.survey.reset();
  } else if (has_stalled && !desk.survey && desk.hoarded > 0) {
    release(desk);
    desk.survey.emplace();
  } else if (has_stalled && desk.survey && !desk.survey->hoarded_before && desk.survey->most > 0) {
    desk.survey->hoarded_before = desk.hoarded;
  } else if (has_stalled && desk.survey && desk.survey->hoarded_before.value_or(desk.hoarded) < desk.hoarded) {
    desk.survey.emplace();
  } else {
    return;
  }
  desk.team->has_news = true;
  flag(*desk.team);
}

void Frameworks::send(Desk& desk, Reply reply) {
  Team& team = *desk.team;
  Answer& answer = reply.accept.answer;
  // A framework that is about to suppress needs no filter.
  const bool refuses = !reply.left.empty() && team.queued_jobs > 0;
  answer.refuse_for = refuses ? until_revived : Duration::zero();
  team.has_filters |= refuses;
  const AgentId agent = answer.agent;
  const Resources keep = answer.keep;
  forget_kept(desk, agent);
  const Effects effects =
      reply.accept.tasks.empty() ? apply(Decline{std::move(answer)}) : apply(std::move(reply.accept));
  if (effects.kept) {
    desk.kept[agent] = {*effects.kept, keep};
    kept_offers_[*effects.kept] = {&desk, agent};
    (team.greedy ? kept_by_greedy_ : hoarded_) += keep.by_name();
  }
}

// In task mode an offer is cut for certain jobs. Launching older ones instead would undo the backfill.
void Frameworks::launch_as_cut(const Offer& offer) {
  Event event = Accept{{offer.frameworks.front(), offer.role, offer.agent, offer.user, Duration::zero()}};
  Resources pool = offer.resources;
  for (const auto& [id, count] : offer.jobs) {
    LiveJob& job = *workload_.find(id);
    workload_.launch(job, count, pool, std::get<Accept>(event));
    if (job.waiting == 0) {
      unseat(job);
    }
  }
  engine_.apply(event);
}

void Frameworks::answer(Desk& desk, std::vector<const Offer*> offers) {
  std::erase_if(offers, [&](const Offer* offer) { return taken_.contains(offer->id); });
  const Resources unit = engine_.allocator().policy().unit_of(desk.team->role);
  const TaskCount hoarded = desk.hoarded;
  std::vector<Reply> replies = plan_replies(desk, offers, hoarder_, unit, workload_);
  // With the spare part of a unit, a piece that it refused may now do.
  if (!unit.empty() && desk.hoarded > hoarded && !desk.survey) {
    desk.team->has_news = true;
    flag(*desk.team);
  }
  std::vector<LiveJob*> launched;
  for (const Reply& reply : replies) {
    for (const TaskGroup& group : reply.accept.tasks) {
      if (LiveJob* const job = workload_.find(group.job);
          job->waiting == 0 && (launched.empty() || launched.back() != job)) {
        launched.push_back(job);
      }
    }
  }
  for (LiveJob* job : launched) {
    hoarder_ = job == hoarder_ ? nullptr : hoarder_;  // its hoard is in the replies
    unseat(*job);
  }
  for (Reply& reply : replies) {
    send(desk, std::move(reply));
  }
}

void Frameworks::answer(const Cycle& cycle) {
  forget(cycle.timeouts);
  if (task_mode_) {
    for (const Offer& offer : cycle.offers) {
      launch_as_cut(offer);
    }
    return;
  }
  steer_survey(/*offers_stopped=*/cycle.offers.empty());
  absl::flat_hash_map<Desk*, std::vector<const Offer*>> offers;
  for (const Offer& offer : cycle.offers) {
    for (const FrameworkId& framework : offer.frameworks) {
      offers[&desk_of(members_.at(framework).teams.at(offer.role), offer.user)].push_back(&offer);
    }
  }
  for (const auto& [id, kept] : kept_offers_) {  // a greedy desk may have new work for what it keeps
    if (kept.first->team->greedy && !kept.first->queue.empty()) {
      offers.try_emplace(kept.first);
    }
  }
  // Where frameworks compete, the one with the oldest job answers first.
  std::vector<Desk*> desks;
  desks.reserve(offers.size());
  std::ranges::transform(offers, std::back_inserter(desks), [](const auto& entry) { return entry.first; });
  std::ranges::sort(desks, {}, [](const Desk* desk) {
    return std::tuple(desk->queue.empty() ? SIZE_MAX : desk->queue.begin()->first, desk->team->framework,
                      desk->team->role, desk->user);
  });
  for (Desk* desk : desks) {
    answer(*desk, std::move(offers.at(desk)));
  }
  taken_.clear();
}

}  // namespace fairledger::model
