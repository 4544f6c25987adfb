#pragma once

#include <absl/status/statusor.h>

#include <functional>
#include <map>

#include "daemon/service/byte_budget.h"
#include "ledger/journal.h"

namespace fairledger::service {

// Who listens to which framework's offers. It belongs to the allocator's thread.
//
// The allocator holds each offer anyway, so one listener to a framework costs little. Each further one is a further
// copy, and is counted in bytes.
class Subscribers {
 public:
  struct News {
    LedgerHead ledger;
    std::vector<AllocatorState::OpenOffer> offers;
    std::vector<Rescission> rescinded;
    std::vector<Preemption> preempted;
    bool is_complete = false;  // these are all of its open offers
  };
  // A refusal is the last that it hears.
  using Listener = std::function<void(absl::StatusOr<News>)>;
  // It hears news for as long as someone holds it.
  struct Subscriber {
    Listener listener;
    std::shared_ptr<ByteBudget::Claim> room;
    bool is_further = false;
  };

  // Any thread may call this one.
  std::shared_ptr<Subscriber> subscriber(std::string caller, Listener listener);
  // It hears of the framework's open offers at once.
  void add(const FrameworkId& framework, const std::shared_ptr<Subscriber>& subscriber, const Allocator& allocator,
           const LedgerHead& head);

  bool has(const FrameworkId& framework) const { return by_framework_.contains(framework); }
  // To be added to, until it is published.
  News& news_for(const FrameworkId& framework) { return news_[framework]; }
  void publish(const LedgerHead& head);

 private:
  static bool make_room(Subscriber& subscriber, std::size_t offers);

  ByteBudget budget_{"offers for subscribers", std::size_t{128} << 20U};
  std::map<FrameworkId, std::vector<std::weak_ptr<Subscriber>>> by_framework_;
  std::map<FrameworkId, News> news_;
};

}  // namespace fairledger::service
