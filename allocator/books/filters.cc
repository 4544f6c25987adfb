#include "allocator/books/filters.h"

#include <algorithm>

namespace fairledger::internal {

void Filters::add(Recipient& recipient, Agent& agent, Resources refused, Instant expires) {
  auto& filters = recipient.filters[&agent];
  // One that the new filter covers and outlives can never matter again.
  const auto is_superseded = [&](const Filter& old) { return old.expires <= expires && refused.covers(old.refused); };
  for (const Filter& old : filters) {
    if (is_superseded(old)) {
      by_expiry_.erase({old.expires, old.serial});
    }
  }
  const auto superseded = std::ranges::remove_if(filters, is_superseded);
  filters.erase(superseded.begin(), superseded.end());
  if (refused.covers(agent.total)) {
    agent.refusing_all.insert(&recipient);
  }
  filters.push_back({std::move(refused), expires, ++last_serial_});
  by_expiry_.emplace_hint(by_expiry_.end(), std::pair(expires, last_serial_), std::pair(&recipient, &agent));
}

void Filters::expire(Instant now) {
  while (next_expiry() <= now) {
    const auto [key, owner] = *by_expiry_.begin();
    const auto [recipient, agent] = owner;
    by_expiry_.erase(by_expiry_.begin());
    agent->refusing_all.erase(recipient);
    auto& filters = recipient->filters.at(agent);
    filters.erase(std::ranges::find(filters, key.second, &Filter::serial));
    if (filters.empty()) {
      recipient->filters.erase(agent);
    }
    cluster_.wake(*agent);
  }
}

void Filters::drop(Recipient& recipient) {
  for (const auto& [agent, filters] : recipient.filters) {
    for (const Filter& filter : filters) {
      by_expiry_.erase({filter.expires, filter.serial});
    }
    agent->refusing_all.erase(&recipient);
    cluster_.wake(*agent);
  }
  recipient.filters.clear();
}

void Filters::drop(Recipient& recipient, Agent& agent) {
  if (const auto dropped = recipient.filters.extract(&agent)) {
    agent.refusing_all.erase(&recipient);
    for (const Filter& filter : dropped.mapped()) {
      by_expiry_.erase({filter.expires, filter.serial});
    }
  }
}

bool Filters::cover(const Recipient& recipient, Agent& agent, const Resources& candidate) {
  if (recipient.filters.empty()) {
    return false;
  }
  const auto found = recipient.filters.find(&agent);
  return found != recipient.filters.end() &&
         std::ranges::any_of(found->second, [&](const Filter& filter) { return filter.refused.covers(candidate); });
}

Resources Filters::refused(const Recipient& recipient, Agent& agent) {
  Resources largest;
  if (const auto found = recipient.filters.find(&agent); found != recipient.filters.end()) {
    for (const Filter& filter : found->second) {
      largest = max(std::move(largest), filter.refused.by_name());
    }
  }
  return largest;
}

}  // namespace fairledger::internal
