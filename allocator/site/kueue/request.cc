#include "allocator/site/kueue/request.h"

#include <fmt/ranges.h>
#include <algorithm>
#include "allocator/resource_names.h"
#include "allocator/resource_text.h"
#include "allocator/text.h"

namespace fairledger::kueue {
namespace {

std::vector<PodSet> sets_of(const JobSubmitted& job) {
  const PodTerms& pod = job.pod_terms();
  return pod.sets.empty() ? std::vector<PodSet>{{job.tasks, job.resources.by_name(), pod.constraints}} : pod.sets;
}

Resources quota_taken_by(const PodSet& set) {
  Resources taken;
  for (const auto& [kind, amount] : set.quota.empty() ? set.resources* set.count : set.quota) {
    taken.add(kind, std::min(amount, Quotas::largest * 2));
  }
  taken.set(pods_kind(), Amount::units(set.count));
  return taken;
}

// The flavor of each resource of one pod set. A flavor for all has no resource.
std::vector<FlavorResource> flavors_of_set(const Name& flavors, std::size_t set) {
  const std::vector<std::string_view> sets = split(flavors.text(), ";");
  std::vector<FlavorResource> all;
  for (const std::string_view word : split(sets.empty() ? "" : sets[std::min(set, sets.size() - 1)], ",")) {
    const std::size_t equals = word.find('=');
    all.emplace_back(Name(word.substr(equals + 1)),
                     equals == std::string_view::npos ? Kind() : Kind(word.substr(0, equals)));
  }
  return all;
}

void add_charges(Charges& charges, const Resources& taken, const Member& queue,
                 const std::vector<FlavorResource>& flavors, const Quotas& quotas) {
  for (const auto& [flavor, only] : flavors) {
    for (const auto& [kind, amount] : taken) {
      if ((only == Kind() || only == kind) && queue.queue->covers({flavor, kind})) {
        charges.add({quotas.cell_of({flavor, kind}).value(), amount});
      }
    }
  }
}

// Null if it is 0 for all but the queue itself.
const Member* other_with_most(const Member& queue, auto amount_of) {
  const auto others_amount = [&](const Member* other) { return other == &queue ? Amount() : amount_of(*other); };
  const Member* const most = std::ranges::max(queue.root->queues, {}, others_amount);
  return others_amount(most).is_zero() ? nullptr : most;
}

Reason why_no_room(const Member& queue, const Charge& charge) {
  const Cell cell = charge.cell;
  if (!queue.would_borrow(charge)) {
    return {Hold::borrowed, cell, other_with_most(queue, [&](const Member& other) {
              return other.accounts[cell].usage - other.accounts[cell].quota;
            })};
  }
  Amount beyond = charge.amount;
  for (const Member* member = &queue; member->parent != nullptr; member = member->parent) {
    const Member::Account& account = member->accounts[cell];
    if (account.borrowing_limit && account.usage + beyond > account.quota + *account.borrowing_limit) {
      return {Hold::borrowing_limit, cell, member};
    }
    beyond -= account.kept - account.usage;
  }
  Reason lending{Hold::lending_limit, cell};
  Amount all_kept;
  const auto look_below = [&](const auto& self, const Member& member) -> void {
    const auto unlent_by = [&](const Member& each) { return each.accounts[cell].kept - each.accounts[cell].usage; };
    if (&member != &queue && queue.branch_of(member) == nullptr && !unlent_by(member).is_zero()) {
      all_kept += unlent_by(member);
      lending.member =
          lending.member == nullptr || unlent_by(member) > unlent_by(*lending.member) ? &member : lending.member;
    }
    std::ranges::for_each(member.children, [&](const Member* child) { self(self, *child); });
  };
  look_below(look_below, *queue.root);
  return queue.available(cell) + all_kept >= charge.amount
             ? lending
             : Reason{Hold::own_quota, cell,
                      other_with_most(queue, [&](const Member& other) { return other.accounts[cell].usage; })};
}

// Each part takes its first option for which there is room.
Reason why_lacks(const Request& request, auto room_in) {
  if (request.refusal != Hold::none) {
    return {request.refusal};
  }
  Charges taken;
  for (const Request::Part& part : request.parts) {
    const auto lacking_in = [&](const Request::Option& option) {
      return std::ranges::find_if(
          option.charges, [&](const Charge& each) { return each.amount + taken.of(each.cell) > room_in(each.cell); });
    };
    const auto* const open = std::ranges::find_if(
        part.options, [&](const Request::Option& option) { return lacking_in(option) == option.charges.end(); });
    if (open != part.options.end()) {
      std::ranges::for_each(open->charges, [&](const Charge& charge) { taken.add(charge); });
      continue;
    }
    Reason reason;
    for (const Request::Option& option : part.options) {
      // A flavor is lent out only if the queue's own quota would cover all that the part needs of it.
      std::optional<Reason> own;
      for (const auto& [cell, amount] : option.charges) {
        if (const Charge all{cell, amount + taken.of(cell)}; all.amount > room_in(cell)) {
          const Reason next = why_no_room(*request.queue, all);
          own = own && own->hold < next.hold ? own : next;
        }
      }
      reason = own.value().hold > reason.hold ? own.value() : reason;
    }
    return reason;
  }
  return {};
}

std::string named(const Member& member) {
  return fmt::format("{} {}", member.queue == nullptr ? "cohort" : "queue", quote(member.name.text()));
}

std::string shortage_text(const Reason& reason, const Member& queue, const FlavorResource& what, bool names_others) {
  const std::string resource = fmt::format("{} of flavor {}", what.second.text(), quote(what.first.text()));
  const bool has_other = names_others && reason.member != nullptr;
  if (reason.hold == Hold::borrowing_limit) {
    return fmt::format("{} may borrow {} {}", named(*reason.member),
                       to_text(reason.member->accounts[reason.cell].borrowing_limit.value_or(Amount())), resource);
  }
  if (reason.hold == Hold::lending_limit) {
    return fmt::format("{} kept its idle {}", has_other ? named(*reason.member) : "another queue", resource);
  }
  if (reason.hold == Hold::borrowed) {
    return fmt::format("{} had borrowed {}", has_other ? named(*reason.member) : "another queue", resource);
  }
  return fmt::format("{} has {} {}{}", named(queue), to_text(queue.accounts[reason.cell].quota), resource,
                     has_other ? fmt::format(" ({} held most of the others)", named(*reason.member)) : "");
}

}  // namespace

Request Request::of(const JobSubmitted& job, const Quotas& quotas) {
  const Rules& rules = quotas.rules();
  Request request{quotas.queue_named(job.pod_terms().queue), rules.priority_of(job.pod_terms())};
  if (request.queue == nullptr) {
    request.refusal = Hold::unknown_queue;
    return request;
  }
  const std::vector<PodSet> sets = sets_of(job);
  for (std::size_t set = 0; set < sets.size(); ++set) {
    Resources left = quota_taken_by(sets[set]);
    for (const auto& [resources, flavors] : request.queue->queue->groups) {
      Resources covered;
      std::ranges::for_each(resources, [&](const Kind& kind) { covered.set(kind, left[kind]); });
      left -= covered;
      if (covered.empty()) {
        continue;
      }
      Part& part = request.parts.emplace_back(Part{set});
      for (const Name& flavor : flavors) {
        if (const auto known = rules.flavors.find(flavor);
            known == rules.flavors.end() || known->second.suits(sets[set].constraints)) {
          Charges& charges = part.options.emplace_back(Option{flavor}).charges;
          std::ranges::for_each(covered, [&](const Resource& each) {
            charges.add({quotas.cell_of({flavor, each.kind}).value(), each.amount});
          });
        }
      }
      request.refusal = part.options.empty() ? Hold::no_flavor : request.refusal;
    }
    left.set(pods_kind(), {});
    if (!left.empty()) {
      std::tie(request.refusal, request.uncovered) = std::pair(Hold::uncovered, left.begin()->kind);
    }
  }
  request.refusal = request.queue->is_stopped ? Hold::stopped : request.refusal;
  return request;
}

Reason Request::why_not() const {
  return why_lacks(*this, [&](Cell cell) { return queue->available(cell); });
}

Reason Request::why_never() const {
  Reason reason = why_lacks(*this, [&](Cell cell) { return queue->accounts[cell].potential; });
  reason.member = reason.hold == Hold::own_quota ? nullptr : reason.member;
  return reason;
}

Name Request::flavors_in(const Choice& choice, const Quotas& quotas) const {
  if (parts.size() == 1) {
    return parts.front().options[choice.front()].flavor;
  }
  std::vector<std::map<Kind, Name>> by_set(parts.empty() ? 0 : parts.back().set + 1);
  for (std::size_t part = 0; part < parts.size(); ++part) {
    const Option& option = parts[part].options[choice[part]];
    std::ranges::for_each(option.charges, [&](const Charge& charge) {
      by_set[parts[part].set][quotas.cells()[charge.cell].second] = option.flavor;
    });
  }
  return flavors_text(by_set);
}

Name flavors_text(const std::vector<std::map<Kind, Name>>& by_set) {
  std::vector<std::string> sets;
  for (const std::map<Kind, Name>& flavors : by_set) {
    std::set<std::string_view> names;
    std::vector<std::string> pairs;
    for (const auto& [resource, flavor] : flavors) {
      names.insert(flavor.text());
      pairs.push_back(fmt::format("{}={}", resource.text(), flavor.text()));
    }
    sets.push_back(names.size() > 1 ? fmt::to_string(fmt::join(pairs, ","))
                                    : std::string(names.empty() ? "-" : *names.begin()));
  }
  while (sets.size() > 1 && sets.back() == sets[sets.size() - 2]) {
    sets.pop_back();
  }
  return Name(fmt::to_string(fmt::join(sets, ";")));
}

Charges charges_of(const JobSubmitted& job, const Name& flavors, const Quotas& quotas) {
  Charges charges;
  const Member* const queue = quotas.queue_named(job.pod_terms().queue);
  const std::vector<PodSet> sets = queue == nullptr ? std::vector<PodSet>() : sets_of(job);
  for (std::size_t set = 0; set < sets.size(); ++set) {
    add_charges(charges, quota_taken_by(sets[set]), *queue, flavors_of_set(flavors, set), quotas);
  }
  return charges;
}

Charges charges_of(const Resources& held, const Member& queue, const Name& flavors, const Quotas& quotas) {
  Charges charges;
  add_charges(charges, held, queue, flavors_of_set(flavors, 0), quotas);
  return charges;
}

NodeConstraints constraints_in(const JobSubmitted& job, const Name& flavors, const Rules& rules) {
  NodeConstraints constraints = job.pod_terms().constraints;
  for (const auto& [flavor, resource] : flavors_of_set(flavors, 0)) {
    if (const auto known = rules.flavors.find(flavor); known != rules.flavors.end()) {
      constraints = constraints.with(known->second.for_pods());
    }
  }
  return constraints;
}

std::string to_text(const Reason& reason, const Request& request, const Quotas& quotas, bool names_others) {
  switch (reason.hold) {
    case Hold::none:
      return "";
    case Hold::unknown_queue:
      return "its queue does not exist";
    case Hold::stopped:
      return fmt::format("{} is stopped, or is not active", named(*request.queue));
    case Hold::uncovered:
      return fmt::format("{} has no quota for {}", named(*request.queue), request.uncovered.text());
    case Hold::no_flavor:
      return fmt::format("no flavor of {} suits its pods", named(*request.queue));
    default:
      return shortage_text(reason, *request.queue, quotas.cells()[reason.cell], names_others);
  }
}

}  // namespace fairledger::kueue
