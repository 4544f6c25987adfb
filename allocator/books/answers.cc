// Accepts and declines.
#include <absl/container/flat_hash_set.h>

#include <algorithm>
#include <span>

#include "allocator/books/handlers.h"
#include "allocator/resource_text.h"

namespace fairledger::internal {
namespace {

constexpr Duration longest_refusal = std::chrono::days(365);

// One accept or decline: the constructor checks it, and the other methods carry it out.
class Answering {
 public:
  Answering(Books& books, const Answer& answer, std::span<const TaskGroup> tasks, Effects& effects)
      : books_(books),
        answer_(answer),
        tasks_(tasks),
        effects_(effects),
        framework_(known_framework(books, answer.framework)),
        agent_(known_agent(books, answer.agent)),
        recipient_(find_recipient()) {
    find_offers();
    if (!effects_.lost) {
      check_tasks();
    }
  }

  // Pools the offers. Tasks and `keep` stay held, and the rest becomes one filter.
  void take() {
    Resources to_hold = taken_;
    std::optional<OpenOffer> oldest = answer_.keep.empty() ? std::nullopt : std::optional(*offers_.front());
    for (OpenOffer* offer : offers_) {
      dismiss_competitors(*offer);
      const Resources part = offers_.size() == 1 ? taken_ : min(offer->offer.resources, to_hold);
      to_hold -= part;
      effects_.closed.push_back(offer->offer.id);
      books_.close_offer(*offer, part);
    }
    if (oldest) {
      reopen(*oldest);
    }
    launch_tasks();
    pooled_ -= taken_;
    add_filter(pooled_);
  }

  // Each offer becomes a filter of its own, and stays open for the competitors that have not answered.
  void refuse_each() {
    for (OpenOffer* offer : offers_) {
      add_filter(offer->offer.resources);
      if (offer->recipients.size() > 1) {
        Books::remove_competitor(*offer, *recipient_);
      } else {
        effects_.closed.push_back(offer->offer.id);
        books_.close_offer(*offer);
      }
    }
  }

  void finish() {
    if (effects_.lost || answer_.offers.empty()) {
      Books::clear_outbid(*recipient_, agent_);
    }
    books_.review(*recipient_);
  }

 private:
  static bool is_for(const OpenOffer& offer, const Recipient* recipient) {
    return std::ranges::find(offer.recipients, recipient) != offer.recipients.end();
  }

  bool is_outbid(const Recipient* recipient) const {
    return std::ranges::find(agent_.outbid, recipient) != agent_.outbid.end();
  }

  UserId named_user() const {
    if (!answer_.user.empty() || tasks_.empty()) {
      return answer_.user;
    }
    const auto job = books_.jobs.find(tasks_.front().job);
    return tasks_.front().user.empty() && job != books_.jobs.end() ? job->second.user : tasks_.front().user;
  }

  // Where user is a level and the answer names none, it is for the framework's own user, or else for the only one
  // that has something to answer on the agent.
  Recipient* find_recipient() const {
    if (!books_.policy.has_level(Level::user)) {
      return books_.find_recipient(framework_, answer_.role, {});
    }
    if (const UserId user = named_user(); !user.empty()) {
      return books_.find_recipient(framework_, answer_.role, user);
    }
    std::vector<Recipient*> candidates;
    for (auto& [key, recipient] : framework_.recipients) {
      const auto meant = [&, candidate = &recipient](const OpenOffer* offer) {
        return is_for(*offer, candidate) && (answer_.offers.empty() || answer_.offers.front() == offer->offer.id);
      };
      if (recipient.role == answer_.role && (std::ranges::any_of(agent_.offers, meant) || is_outbid(&recipient))) {
        if (recipient.user == framework_.user) {
          return &recipient;
        }
        candidates.push_back(&recipient);
      }
    }
    if (candidates.size() > 1) {
      refuse("framework {} has offers for several users on agent {}; say which \"user\" answers",
             quote(framework_.id()), quote(agent_.id));
    }
    return candidates.empty() ? nullptr : candidates.front();
  }

  void find_offers() {
    for (OpenOffer* offer : agent_.offers) {
      if (is_for(*offer, recipient_) &&
          (answer_.offers.empty() || std::ranges::count(answer_.offers, offer->offer.id) != 0)) {
        offers_.push_back(offer);
        pooled_ += offer->offer.resources;
      }
    }
    if (!offers_.empty() && offers_.size() >= answer_.offers.size()) {
      return;
    }
    effects_.lost = is_outbid(recipient_);
    if (!effects_.lost) {
      const UserId user = books_.policy.has_level(Level::user) ? named_user() : UserId();
      refuse("framework {} has no {}open offer on agent {} in role {}{}", quote(framework_.id()),
             answer_.offers.empty() ? "" : "such ", quote(agent_.id), quote(answer_.role),
             user.empty() ? "" : " for user " + quote(user));
    }
  }

  void check_tasks() {
    taken_ = answer_.keep;
    absl::flat_hash_set<TaskId> ids;
    for (const TaskGroup& group : tasks_) {
      check_name("task", group.task.text());
      if (books_.tasks.contains(group.task) || (tasks_.size() > 1 && !ids.insert(group.task).second)) {
        refuse("task {} is there already", quote(group.task));
      }
      taken_ += checked_total(group.resources, group.count);
      if (!pooled_.covers(taken_)) {
        break;
      }
      jobs_.push_back(group.job.empty() ? nullptr : &checked_job(group));
      effects_.payers.push_back(checked_payer(group, jobs_.back()));
    }
    if (pooled_.covers(taken_)) {
      return;
    }
    // It may have counted on an offer that a competitor took.
    effects_ = {.lost = answer_.offers.empty() && is_outbid(recipient_)};
    if (!effects_.lost) {
      refuse("framework {} takes {} on agent {}, beyond its offer of {}", quote(framework_.id()), to_text(taken_),
             quote(agent_.id), to_text(pooled_));
    }
  }

  Job& checked_job(const TaskGroup& group) {
    Job& job = known_job(books_, group.job);
    if (job.declared.framework != answer_.framework || job.declared.role != answer_.role) {
      refuse("job {} belongs to framework {} in role {}", quote(group.job), quote(job.declared.framework),
             quote(job.declared.role));
    }
    TaskCount launched = group.count;
    if (tasks_.size() > 1) {
      launched_[&job] += group.count;
      launched = launched_[&job];
    }
    if (launched > job.waiting) {
      refuse("job {} has {} tasks waiting, not {}", quote(group.job), job.waiting, launched);
    }
    return job;
  }

  UserId checked_payer(const TaskGroup& group, const Job* job) const {
    const UserId& owner = job != nullptr ? job->user : group.user;
    if (!recipient_->user.empty()) {
      for (const UserId* named : {&group.user, &owner}) {
        if (!named->empty() && *named != recipient_->user) {
          refuse("task {} is for user {}, but the offer was made out to {}", quote(group.task), quote(*named),
                 quote(recipient_->user));
        }
      }
      return recipient_->user;
    }
    for (const UserId* named : {&group.user, &owner, &answer_.user}) {
      if (!named->empty()) {
        check_name("user", named->text());
        return *named;
      }
    }
    return framework_.user;
  }

  void dismiss_competitors(OpenOffer& offer) {
    const auto recipients = offer.recipients;
    for (Recipient* rival : recipients) {
      if (rival != recipient_) {
        Books::mark_outbid(*rival, agent_);
        books_.rescind(offer, *rival, Rescission::Reason::taken, effects_);
      }
    }
  }

  // What is kept gets the id and the age of the oldest offer, so that it still times out.
  void reopen(const OpenOffer& oldest) {
    OpenOffer& kept = books_.open_offer(oldest.offer.id, *recipient_, agent_);
    kept.offer = oldest.offer;
    kept.offer.resources = answer_.keep;
    kept.offer.jobs.clear();
    kept.made = oldest.made;
    kept.cycle = oldest.cycle;
    kept.kept = true;
    books_.note_offer(kept);
    effects_.kept = kept.offer.id;
  }

  void launch_tasks() {
    for (std::size_t i = 0; i < tasks_.size(); ++i) {
      books_.add_task(tasks_[i], effects_.payers[i], *recipient_, agent_, jobs_[i], books_.now);
      if (jobs_[i] != nullptr && !jobs_[i]->partition.empty()) {
        effects_.partitions.resize(tasks_.size());
        effects_.partitions[i] = jobs_[i]->partition;
      }
      if (jobs_[i] != nullptr) {
        books_.stop_waiting(*jobs_[i], tasks_[i].count);
      }
    }
  }

  void add_filter(const Resources& refused) {
    if (!refused.empty() && answer_.refuse_for != Duration::zero()) {
      const Duration asked = answer_.refuse_for < Duration::zero() ? Answer::default_refusal : answer_.refuse_for;
      const Duration life = std::min(std::max(asked, books_.policy.offers.interval), longest_refusal);
      books_.filters.add(*recipient_, agent_, refused, books_.now + life);
    }
  }

  Books& books_;
  const Answer& answer_;
  std::span<const TaskGroup> tasks_;
  Effects& effects_;
  Framework& framework_;
  Agent& agent_;
  Recipient* recipient_;
  absl::InlinedVector<OpenOffer*, 2> offers_;
  absl::InlinedVector<Job*, 2> jobs_;
  absl::flat_hash_map<const Job*, TaskCount> launched_;
  Resources pooled_;
  Resources taken_;
};

// The task of one waiting job is on an agent, by another's decision. Open offers that it leaves no room for go.
void take_unoffered(Books& books, const Accept& event, Effects& effects) {
  const Answer& answer = event.answer;
  if (event.tasks.size() != 1 || !answer.offers.empty() || !answer.keep.empty()) {
    refuse("an unoffered accept has one entry in tasks, and no offers or keep");
  }
  const TaskGroup& group = event.tasks.front();
  Agent& agent = known_agent(books, answer.agent);
  Job& job = known_job(books, group.job);
  check_name("task", group.task.text());
  if (books.tasks.contains(group.task)) {
    refuse("task {} is there already", quote(group.task));
  }
  if (job.declared.framework != answer.framework || job.declared.role != answer.role || group.count > job.waiting) {
    refuse("job {} has no {} tasks waiting in that framework and role", quote(group.job), group.count);
  }
  const Resources total = checked_total(group.resources, group.count);
  Resources beyond;
  for (const auto& [kind, amount] : total) {
    beyond.set(kind, agent.held[kind] + amount - agent.total[kind]);
  }
  books.cluster.check_further_overdraft(beyond);
  while (!agent.offers.empty() && !agent.free.covers(total)) {
    books.rescind(*agent.offers.back(), Rescission::Reason::agent_changed, effects);
  }
  Recipient& recipient = *job.recipient;
  effects.payers.push_back(job.user);
  books.hold(*recipient.leaf, agent, total);
  books.add_task(group, job.user, recipient, agent, &job, books.now);
  books.stop_waiting(job, group.count);
  books.review(recipient);
}

}  // namespace

void handle(Books& books, const Accept& event, Effects& effects) {
  if (event.is_unoffered) {
    return take_unoffered(books, event, effects);
  }
  Answering answering(books, event.answer, {event.tasks.data(), event.tasks.size()}, effects);
  if (!effects.lost) {
    answering.take();
  }
  answering.finish();
}

void handle(Books& books, const Decline& event, Effects& effects) {
  Answering answering(books, event.answer, {}, effects);
  if (!effects.lost) {
    if (event.answer.keep.empty()) {
      answering.refuse_each();
    } else {
      answering.take();
    }
  }
  answering.finish();
}

}  // namespace fairledger::internal
