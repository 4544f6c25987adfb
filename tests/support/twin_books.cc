#include <algorithm>

#include "tests/support/twin.h"

namespace fairledger::test {
namespace {

bool has(const auto& items, const auto& item) { return std::ranges::find(items, item) != items.end(); }

}  // namespace

void Twin::change_roles(const FrameworkId& id, const std::vector<RoleId>& roles) {
  frameworks_.at(id).declared.roles = roles;
  std::erase_if(frameworks_.at(id).suppressed, [&](const RoleId& role) { return !has(roles, role); });
  std::erase_if(outbid_,
                [&](const auto& entry) { return entry.first.framework == id && !has(roles, entry.first.role); });
  rescind_where([&](const Offer& offer, const FrameworkId& to) { return to == id && !has(roles, offer.role); });
}

void Twin::apply(Instant time, const Event& event) {
  now_ = time;
  const Overloaded on_event{
      [&](const PolicyChanged& e) {
        const std::vector<Level> levels =
            std::exchange(policy_, Policy::from(policy_.document.patched(e.patch))).levels;
        if (levels != policy_.levels) {
          offers_.clear(), filters_.clear(), outbid_.clear(), grants_.clear();
        }
      },
      [&](const AgentAdded& e) {
        agents_[e.agent] = {e.agent, e.resources};
      },
      [&](const AgentUpdated& e) {
        State::Agent& agent = agents_.at(e.agent);
        const bool resized = e.resources.value_or(agent.total) != agent.total;
        agent = {e.agent, e.resources.value_or(agent.total), e.draining.value_or(agent.draining)};
        Resources held;
        for (const Held& holding : holdings()) {
          held += holding.agent == e.agent ? holding.resources : Resources();
        }
        rescind_where([&](const Offer& offer, const auto&) {
          return offer.agent == e.agent && resized && !agent.total.covers(held);
        });
      },
      [&](const AgentRemoved& e) {
        agents_.erase(e.agent);
        rescind_where([&](const Offer& offer, const auto&) { return offer.agent == e.agent; });
        std::erase_if(tasks_, [&](const State::Task& task) { return task.agent == e.agent; });
        std::erase_if(outbid_, [&](const auto& entry) { return entry.second == e.agent; });
      },
      [&](const FrameworkAdded& e) { frameworks_[e.framework] = {e}; },
      [&](const FrameworkUpdated& e) { change_roles(e.framework, e.roles); },
      [&](const FrameworkRemoved& e) {
        change_roles(e.framework, {});
        std::erase_if(tasks_, [&](const State::Task& task) { return task.framework == e.framework; });
        std::erase_if(jobs_, [&](const State::Job& job) { return job.declared.framework == e.framework; });
        frameworks_.erase(e.framework);
      },
      [&](const JobSubmitted& e) {
        jobs_.push_back({e, time, e.tasks});
      },
      [&](const JobCancelled& e) {
        std::ranges::find(jobs_, e.job, [](const State::Job& job) { return job.declared.job; })->waiting = 0;
      },
      [&](const Accept& e) {
        answer(e.answer, {e.tasks.begin(), e.tasks.end()}, true);
      },
      [&](const Decline& e) { answer(e.answer, {}, false); },
      [&](const TaskEnded& e) {
        std::erase_if(tasks_, [&](const State::Task& task) { return task.group.task == e.task; });
      },
      [&](const Suppress& e) {
        State::Framework& framework = frameworks_.at(e.framework);
        std::ranges::copy(e.role.empty() ? framework.declared.roles : std::vector{e.role},
                          std::back_inserter(framework.suppressed));
      },
      [&](const Revive& e) {
        std::erase_if(frameworks_.at(e.framework).suppressed,
                      [&](const RoleId& role) { return e.role.empty() || role == e.role; });
        std::erase_if(filters_, [&](const Filter& f) {
          return f.who.framework == e.framework && (e.role.empty() || f.who.role == e.role);
        });
      }};
  std::visit(on_event, event);
  tidy_up();
}

void Twin::answer(const Answer& answer, const std::vector<TaskGroup>& tasks, bool is_accept) {
  using namespace std::chrono_literals;
  const Who me = who(answer.framework, answer.role, answer.user);
  const auto is_meant = [&](const Offer& offer) {
    return offer.agent == answer.agent && has(offer.frameworks, me.framework) && offer.role == me.role &&
           offer.user == me.user && (answer.offers.empty() || has(answer.offers, offer.id));
  };
  const auto refuse = [&](const Resources& refused) {
    if (answer.refuse_for != 0s && !refused.empty()) {
      filters_.push_back({me, answer.agent, refused,
                          now_ + (answer.refuse_for < 0s ? 5s : std::max<Duration>(answer.refuse_for, 1s))});
    }
  };
  const bool takes = is_accept || !answer.keep.empty();
  Resources left;
  bool keeps = !answer.keep.empty();
  for (auto& [offer, made, kept, cycle] : offers_) {
    if (is_meant(offer) && !takes) {
      refuse(offer.resources);
      offer.frameworks.erase(std::ranges::find(offer.frameworks, me.framework));
    } else if (is_meant(offer)) {
      left += offer.resources;
      for (const FrameworkId& rival : std::exchange(offer.frameworks, {})) {
        if (rival != me.framework) {
          outbid_.insert({{rival, me.role, me.user}, answer.agent});
        }
      }
      if (std::exchange(keeps, false)) {
        offer.frameworks = {me.framework}, offer.resources = answer.keep, offer.jobs = {}, kept = true;
      }
    }
  }
  for (TaskGroup group : tasks) {
    left -= group.resources * group.count;
    group.user = me.user.empty() ? frameworks_.at(me.framework).declared.own_user() : me.user;
    for (State::Job& job : jobs_) {
      if (job.declared.job == group.job) {
        job.waiting -= group.count, job.started = true;
        group.user = job.declared.user.empty() ? group.user : job.declared.user;
      }
    }
    tasks_.push_back({group, me.framework, me.role, answer.agent, now_});
  }
  refuse(left - answer.keep);
  if (answer.offers.empty()) {
    outbid_.erase({me, answer.agent});
  }
}

void Twin::rescind_where(const std::function<bool(const Offer&, const FrameworkId&)>& matches) {
  for (State::OpenOffer& open : offers_) {
    auto& frameworks = open.offer.frameworks;
    frameworks.erase(std::remove_if(frameworks.begin(), frameworks.end(),
                                    [&](const FrameworkId& to) { return matches(open.offer, to); }),
                     frameworks.end());
  }
}

// Drops what has lost its owner, and gives the tree the nodes that it should have, with Mesos's grant counts.
void Twin::tidy_up() {
  std::erase_if(offers_, [](const State::OpenOffer& open) { return open.offer.frameworks.empty(); });
  const std::set<Who> all = recipients();
  std::erase_if(filters_,
                [&](const Filter& filter) { return !all.contains(filter.who) || !agents_.contains(filter.agent); });
  std::map<Path, std::uint64_t> next;
  for (const Who& recipient : all) {
    for (Path node = path_of(recipient); !node.empty(); node.pop_back()) {
      next[node] = grants_.contains(node) ? grants_.at(node) : 0;
    }
  }
  const auto has_subrole = [](const std::map<Path, std::uint64_t>& tree, const Path& role) {
    return std::ranges::any_of(tree, [&](const auto& entry) {
      return entry.first.size() == role.size() + 1 && std::equal(role.begin(), role.end(), entry.first.begin()) &&
             entry.first.back() != ".";
    });
  };
  for (auto& [node, count] : next) {
    const Path role(node.begin(), node.end() - 1);
    if (node.back() == "." && grants_.contains(node) && has_subrole(next, role) && !has_subrole(grants_, role)) {
      count = grants_.at(role);
    }
  }
  grants_ = next;
}

Twin::Who Twin::who(const FrameworkId& framework, const RoleId& role, const UserId& user) const {
  const UserId payer = user.empty() ? frameworks_.at(framework).declared.own_user() : user;
  return {framework, role, policy_.has_level(Level::user) ? payer : UserId()};
}

Twin::Who Twin::who(const State::Job& job) const {
  return who(job.declared.framework, job.declared.role, job.declared.user);
}

std::set<Twin::Who> Twin::recipients() const {
  std::set<Who> all;
  for (const auto& [id, framework] : frameworks_) {
    for (const RoleId& role : framework.declared.roles) {
      all.insert(who(id, role, {}));
    }
  }
  for (const State::Job& job : jobs_) {
    if (job.waiting > 0) {
      all.insert(who(job));
    }
  }
  for (const State::Task& task : tasks_) {
    all.insert(who(task.framework, task.role, task.group.user));
  }
  for (const State::OpenOffer& open : offers_) {
    for (const FrameworkId& framework : open.offer.frameworks) {
      all.insert({framework, open.offer.role, open.offer.user});
    }
  }
  for (const auto& [recipient, agent] : outbid_) {
    all.insert(recipient);
  }
  return all;
}

bool Twin::wants_offers(const Who& recipient) const {
  const State::Framework& framework = frameworks_.at(recipient.framework);
  const bool has_job =
      std::ranges::any_of(jobs_, [&](const State::Job& job) { return job.waiting > 0 && who(job) == recipient; });
  return has(framework.declared.roles, recipient.role) && !has(framework.suppressed, recipient.role) &&
         (has_job || recipient == who(recipient.framework, recipient.role, {}));
}

Instant Twin::expected_end(const JobId& id, Instant start) const {
  const auto job = std::ranges::find(jobs_, id, [](const State::Job& each) { return each.declared.job; });
  if (job == jobs_.end() || (!job->declared.duration && !job->declared.time_limit)) {
    return never;
  }
  return start + std::max(job->declared.duration.value_or(Duration()), job->declared.time_limit.value_or(Duration()));
}

std::vector<Twin::Held> Twin::holdings() const {
  std::vector<Held> all;
  all.reserve(tasks_.size() + offers_.size());
  for (const auto& [group, framework, role, agent, started, partition] : tasks_) {
    all.push_back(
        {who(framework, role, group.user), agent, group.resources * group.count, expected_end(group.job, started)});
  }
  for (const auto& [offer, made, kept, cycle] : offers_) {
    Instant end = offer.jobs.empty() ? never : now_;
    for (const JobTasks& cut_for : offer.jobs) {
      const auto waits = [&](const State::Job& job) { return job.declared.job == cut_for.job && job.waiting > 0; };
      end = std::max(end, std::ranges::any_of(jobs_, waits) ? expected_end(cut_for.job, now_) : now_);
    }
    all.push_back({{offer.frameworks.front(), offer.role, offer.user}, offer.agent, offer.resources, end});
  }
  return all;
}

Resources Twin::free_on(const AgentId& agent, const std::vector<Held>& held) const {
  Resources taken;
  for (const Held& holding : held) {
    if (holding.agent == agent) {
      taken += holding.resources;
    }
  }
  const Resources& total = agents_.at(agent).total;
  Resources free = total - taken;
  for (const auto& [kind, over] : taken - total) {  // what is held beyond its kind comes off the others of that name
    Resources firm;
    for (const auto& [other, amount] : free) {
      firm.add(other, other.is_revocable() || kind.is_revocable() ? Amount() : amount);
    }
    free -= firm.pick({{kind.plain(), over}});
  }
  return agents_.at(agent).draining ? Resources() : free;
}

Resources Twin::cluster() const {
  Resources total;
  for (const auto& [id, agent] : agents_) {
    total += agent.total.by_name();
  }
  return total;
}

bool Twin::is_filtered(const Who& recipient, const AgentId& agent, const Resources& candidate) const {
  return std::ranges::any_of(
      filters_, [&](const Filter& f) { return f.who == recipient && f.agent == agent && f.refused.covers(candidate); });
}

std::vector<Offer> Twin::cycle(Instant time) {
  now_ = time;
  ++cycles_;
  std::erase_if(filters_, [&](const Filter& filter) { return filter.expires <= time; });
  const auto gang = std::ranges::find_if(jobs_, [&](const State::Job& job) {
    return job.declared.gang && !job.started && job.waiting > 0 && wants_offers(who(job)) && can_ever_start(job);
  });
  std::erase_if(offers_, [&](const State::OpenOffer& open) {
    const bool spared = open.kept && gang != jobs_.end() &&
                        who(*gang) == Who{open.offer.frameworks.front(), open.offer.role, open.offer.user};
    return policy_.offers.timeout && open.made + *policy_.offers.timeout <= time && !spared;
  });
  tidy_up();
  first_draft_ = OfferId(number(last_offer_) + 1);
  policy_.offers.chunk.mode == Chunk::Mode::task ? place_tasks() : offer_agents();
  std::vector<Offer> made;
  for (const State::OpenOffer& open : offers_) {
    if (open.offer.id >= first_draft_) {
      made.push_back(open.offer);
    }
  }
  return made;
}

}  // namespace fairledger::test
