#include "allocator/queue/kueue/nomination.h"

#include <algorithm>

namespace fairledger::kueue {
namespace {

using Mode = Nomination::Mode;

struct Outlook {
  Mode mode = Mode::fits;
  int borrows = 0;
};

class FlavorSearch {
 public:
  FlavorSearch(Workload& workload, const Rules& rules, const Holders& holders)
      : rules_(rules), holders_(holders), nomination_{&workload}, queue_(nomination_.queue()) {}

  Nomination run() && {
    for (const Request::Part& part : nomination_.workload->like->request.parts) {
      const auto [option, outlook] = choose(part);
      nomination_.mode = std::min(nomination_.mode, outlook.mode);
      if (outlook.mode == Mode::no_fit) {
        return std::move(nomination_);
      }
      nomination_.choice.push_back(option);
      std::ranges::for_each(part.options[option].charges,
                            [&](const Charge& charge) { nomination_.charges.add(charge); });
      nomination_.borrows = std::max(nomination_.borrows, outlook.borrows);
    }
    if (nomination_.mode != Mode::fits) {
      Charges lacking;
      std::ranges::copy_if(nomination_.charges, std::back_inserter(lacking),
                           [&](const Charge& charge) { return charge.amount > queue_.available(charge.cell); });
      // What is not enough for one of its resources is not enough for all.
      const bool is_hopeless = nomination_.mode == Mode::no_victims && lacking.size() == 1;
      nomination_.victims = is_hopeless ? Victims() : victims_for(nomination_.charges, lacking);
    }
    return std::move(nomination_);
  }

 private:
  Victims victims_for(const Charges& charges, const Charges& lacking) const {
    const Preemptor preemptor{holders_, *nomination_.workload, queue_, charges, lacking};
    return rules_.shares_fairly ? victims_by_share(preemptor, rules_.strategies) : victims_by_priority(preemptor);
  }

  bool is_better(const Outlook& a, const Outlook& b) const {
    const auto worth_of = [&](const Outlook& each) {
      return std::tuple(std::min(each.mode, Mode::preempts), queue_.queue->prefers_preemption ? -each.borrows : 0,
                        each.mode, -each.borrows);
    };
    return a.mode != Mode::no_fit && worth_of(a) > worth_of(b);
  }

  Outlook outlook_of(const Charge& charge) const {
    const Member::Account& account = queue_.accounts[charge.cell];
    if (charge.amount > account.potential) {
      return {Mode::no_fit};
    }
    const Member& lender = queue_.lender_of(charge);
    if (charge.amount <= queue_.available(charge.cell)) {
      return {Mode::fits, lender.height};
    }
    const ClusterQueue& own = *queue_.queue;
    const bool may_borrow_by_force =
        own.preempts_while_borrowing || (rules_.shares_fairly && own.within_cohort != Preempts::never);
    if (charge.amount > account.quota && lender.parent == nullptr && !may_borrow_by_force) {
      return {Mode::no_fit};
    }
    const Charges alone{charge};
    const Victims victims = victims_for(alone, alone);
    if (victims.empty()) {
      return {Mode::no_victims, lender.height};
    }
    give_back(victims);
    const int borrows = queue_.lender_of(charge).height;
    take_again(victims);
    return {std::ranges::count(victims, &queue_, &Workload::queue) == 0 ? Mode::reclaims : Mode::preempts, borrows};
  }

  // That of its worst resource.
  Outlook outlook_of(const Request::Option& option) const {
    Outlook worst;
    for (const auto* charge = option.charges.begin(); charge != option.charges.end() && worst.mode != Mode::no_fit;
         ++charge) {
      const Outlook own = outlook_of(Charge{charge->cell, charge->amount + nomination_.charges.of(charge->cell)});
      worst = is_better(worst, own) ? own : worst;
    }
    return worst;
  }

  std::pair<std::size_t, Outlook> choose(const Request::Part& part) const {
    std::pair<std::size_t, Outlook> best{0, {Mode::no_fit}};
    for (std::size_t option = 0; option < part.options.size(); ++option) {
      const Outlook outlook = outlook_of(part.options[option]);
      const bool looks_on = outlook.mode <= Mode::no_victims ||
                            (outlook.mode != Mode::fits && queue_.queue->looks_on_if_preempting) ||
                            (outlook.borrows > 0 && queue_.queue->looks_on_if_borrowing);
      if (!looks_on) {
        return {option, outlook};
      }
      best = is_better(outlook, best.second) ? std::pair(option, outlook) : best;
    }
    return best;
  }

  const Rules& rules_;
  const Holders& holders_;
  Nomination nomination_;
  Member& queue_;
};

}  // namespace

Nomination nominate(Workload& workload, const Rules& rules, const Holders& holders) {
  return FlavorSearch(workload, rules, holders).run();
}

}  // namespace fairledger::kueue
