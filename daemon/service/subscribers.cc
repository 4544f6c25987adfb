#include "daemon/service/subscribers.h"

namespace fairledger::service {

std::shared_ptr<Subscribers::Subscriber> Subscribers::subscriber(std::string caller, Listener listener) {
  return std::make_shared<Subscriber>(Subscriber{std::move(listener), budget_.claim(std::move(caller))});
}

bool Subscribers::make_room(Subscriber& subscriber, std::size_t offers) {
  constexpr std::size_t bytes_of_one = 1024;  // of a subscription, and of an offer with its message
  constexpr std::size_t least_offers = 64;
  const absl::Status room = subscriber.room->grow_to(
      bytes_of_one * (subscriber.is_further ? std::max(offers, least_offers) : 1), /*may_pass_alone=*/false);
  if (!room.ok()) {
    subscriber.listener(room);
  }
  return room.ok();
}

void Subscribers::add(const FrameworkId& framework, const std::shared_ptr<Subscriber>& subscriber,
                      const Allocator& allocator, const LedgerHead& head) {
  auto& others = by_framework_[framework];
  std::erase_if(others, [](const std::weak_ptr<Subscriber>& other) { return other.expired(); });
  subscriber->is_further = !others.empty();
  if (make_room(*subscriber, allocator.count_offers_to(framework))) {
    others.push_back(subscriber);
    subscriber->listener(News{.ledger = head, .offers = allocator.offers_to(framework), .is_complete = true});
  }
}

void Subscribers::publish(const LedgerHead& head) {
  for (auto& [framework, each] : std::exchange(news_, {})) {
    News& news = each;
    news.ledger = head;
    auto& subscribers = by_framework_[framework];
    std::erase_if(subscribers, [&](const std::weak_ptr<Subscriber>& weak) {
      const std::shared_ptr<Subscriber> subscriber = weak.lock();
      return subscriber == nullptr || !make_room(*subscriber, news.offers.size());
    });
    for (const std::weak_ptr<Subscriber>& weak : subscribers) {
      if (const std::shared_ptr<Subscriber> subscriber = weak.lock()) {
        subscriber->listener(&weak == &subscribers.back() ? std::exchange(news, {}) : news);
      }
    }
    if (subscribers.empty()) {
      by_framework_.erase(framework);
    }
  }
}

}  // namespace fairledger::service
