#include "replay/simulation/recipient.h"

#include <algorithm>

namespace fairledger::model {
namespace {

class Planner {
 public:
  Planner(Recipient& recipient, const std::vector<const Offer*>& offers, const Allocator& allocator, Workload& workload)
      : recipient_(recipient), allocator_(allocator), workload_(workload) {
    replies_.reserve(offers.size());
    for (const Offer* offer : offers) {
      Reply& reply = add_reply(offer->agent);
      reply.left = offer->resources;
      reply.is_due = true;
      total_ += offer->resources.by_name();
      if (const auto kept = recipient.kept.find(offer->agent); kept != recipient.kept.end()) {
        reply.accept.answer.keep = kept->second.resources;
      }
    }
  }

  // Puts what is kept to use, also on the agents that have no new offer.
  void open_kept() {
    std::vector<AgentId> offered;
    offered.reserve(replies_.size());
    for (const Reply& reply : replies_) {
      offered.push_back(reply.accept.answer.agent);
    }
    std::ranges::sort(offered);
    for (const auto& [agent, kept] : recipient_.kept) {
      if (!std::ranges::binary_search(offered, agent)) {
        add_reply(agent).accept.answer.keep = kept.resources;
      }
    }
    for (Reply& reply : replies_) {
      total_ += reply.accept.answer.keep.by_name();
      reply.left += std::exchange(reply.accept.answer.keep, {});
      reply.is_due |= !recipient_.subscription->greedy;
    }
  }

  // `unit` is that of the recipient's role.
  void serve(LiveJob& job, bool hoards, const Resources& unit) {
    if (hoards) {
      pool_hoard_with_offers(job);
    }
    const TaskCount hoarded = hoards ? recipient_.hoarded : 0;
    if (total_.count_of(job.shape) < (job.gang && !hoards ? job.waiting : 1)) {
      return;
    }
    if (job.gang && hoarded + slots(job) < job.waiting) {
      if (hoards) {
        hoard(job, unit);
      }
      return;
    }
    if (hoarded > 0) {
      recipient_.hoarded = 0;
      open_kept();
    }
    for (auto reply = replies_.begin(); reply != replies_.end() && job.waiting > 0; ++reply) {
      if (const TaskCount count = std::min(job.waiting, slots(*reply, job)); count > 0) {
        workload_.launch(job, count, reply->left, reply->accept);
        total_ -= job.shape * count;
        reply->is_due = true;
      }
    }
  }

  bool is_spent() const { return total_.empty(); }
  std::vector<Reply> take() { return std::move(replies_); }

 private:
  void pool_hoard_with_offers(const LiveJob& job) {
    for (Reply& reply : replies_) {
      const Resources kept = std::exchange(reply.accept.answer.keep, {});
      recipient_.hoarded -= kept.by_name().count_of(job.shape);
      total_ += kept.by_name();
      reply.left += kept;
    }
  }

  Reply& add_reply(const AgentId& agent) {
    return replies_.emplace_back(
        Reply{{{recipient_.subscription->framework, recipient_.subscription->role, agent, recipient_.user}}});
  }

  TaskCount slots(const Reply& reply, const LiveJob& job) const {
    const TaskCount count =
        reply.left.is_plain() ? reply.left.count_of(job.shape) : reply.left.by_name().count_of(job.shape);
    return count > 0 && allocator_.suits(reply.accept.answer.agent, job.row->spec->declared)
               ? std::min(count, job.waiting)
               : 0;
  }

  TaskCount slots(const LiveJob& job) const {
    TaskCount count = 0;
    for (const Reply& reply : replies_) {
      count += slots(reply, job);
    }
    return count;
  }

  // It keeps whole units, since a fragment that it gave back would never be offered to it again.
  void hoard(const LiveJob& job, const Resources& unit) {
    for (Reply& reply : replies_) {
      const bool is_judged = recipient_.size_probe && !recipient_.kept.contains(reply.accept.answer.agent);
      const TaskCount count = is_judged ? recipient_.size_probe->to_keep(slots(reply, job)) : slots(reply, job);
      const Resources kept = count == 0 ? Resources() : reply.left.pick(in_whole_units(job.shape * count, unit));
      reply.accept.answer.keep = kept;
      reply.left -= kept;
      total_ -= kept.by_name();
      recipient_.hoarded += kept.by_name().count_of(job.shape);
    }
  }

  Recipient& recipient_;
  const Allocator& allocator_;
  Workload& workload_;
  std::vector<Reply> replies_;
  Resources total_;  // all that is left, by name
};

}  // namespace

TaskCount SizeProbe::to_keep(TaskCount offered) {
  if (!hoarded_before) {
    most = std::max(most, offered);
  }
  return hoarded_before && offered >= most ? offered : 0;
}

std::vector<Reply> plan_replies(Recipient& recipient, const std::vector<const Offer*>& offers, const LiveJob* hoarder,
                                const Allocator& allocator, Workload& workload) {
  const Resources unit = allocator.policy().unit_of(recipient.subscription->role);
  Planner planner(recipient, offers, allocator, workload);
  const bool greedy = recipient.subscription->greedy;
  if (greedy) {
    planner.open_kept();
  }
  for (auto job = recipient.queue.begin(); job != recipient.queue.end() && !planner.is_spent(); ++job) {
    planner.serve(*job->second, job->second == hoarder && !greedy, unit);
  }
  std::vector<Reply> replies = planner.take();
  std::erase_if(replies, [](const Reply& reply) { return !reply.is_due; });
  for (Reply& reply : replies) {
    if (greedy) {
      reply.accept.answer.keep = std::exchange(reply.left, {});
    }
  }
  return replies;
}

}  // namespace fairledger::model
