#include <map>

#include "daemon/rpc/cluster.h"
#include "ledger/storage/event_fields.h"

namespace fairledger::rpc {
namespace {

using News = service::Subscribers::News;

// Pushes one update at a time. A listener that stops reading costs a bounded backlog, and slows nobody else.
class Subscription final : public schema::Subscription::Server {
 public:
  Subscription(std::shared_ptr<Context> context, Identity identity, FrameworkId framework,
               schema::Listener::Client listener, kj::Own<kj::PromiseFulfiller<absl::Status>> begun)
      : context_(std::move(context)),
        identity_(std::move(identity)),
        framework_(std::move(framework)),
        listener_(std::move(listener)),
        begun_(std::move(begun)),
        pushing_(push_forever().eagerlyEvaluate([this](const kj::Exception& /*gone*/) { stop_listening(); })) {
    ++context_->subscriptions;
  }
  ~Subscription() { --context_->subscriptions; }

 private:
  static constexpr std::size_t max_backlog = 100'000;

  void listen(const service::Caller& caller) {
    callback_.emplace(context_->inbox, [this](absl::StatusOr<News> news) {
      if (begun_->isWaiting()) {
        begun_->fulfill(absl::Status(news.status()));
      }
      is_refused_ = !news.ok();
      take(is_refused_ ? News() : *std::move(news));
    });
    held_ = context_->services.allocator->subscribe(caller, framework_, callback_->sender());
  }

  void stop_listening() {
    held_.reset();
    callback_.reset();
    offers_.clear();
    rescinded_.clear();
    preempted_.resize(std::min(preempted_.size(), max_backlog));
  }

  void take(News news) {
    is_complete_ |= news.is_complete;
    for (const Rescission& rescission : news.rescinded) {
      if (offers_.erase(rescission.offer) == 0) {
        rescinded_.push_back(rescission);
      }
    }
    preempted_.insert(preempted_.end(), news.preempted.begin(), news.preempted.end());
    const bool is_far_behind = offers_.size() + rescinded_.size() + preempted_.size() > max_backlog;
    for (AllocatorState::OpenOffer& open : news.offers) {
      offers_.emplace_hint(offers_.end(), open.offer.id, std::move(open));
    }
    if (is_far_behind) {  // it starts afresh once it answers
      stop_listening();
    }
    if (wake_.get() != nullptr) {
      wake_->fulfill();
    }
  }

  kj::Promise<void> push_forever() {
    const service::CallerPointer caller = identity_();
    if (is_refused_ || caller == nullptr || !caller->may_act_for(framework_)) {
      stop_listening();
      listener_ = nullptr;
      return kj::READY_NOW;
    }
    if (held_ == nullptr) {
      is_complete_ = false;
      listen(*caller);
    }
    const bool has_news = is_complete_ || !offers_.empty() || !rescinded_.empty() || !preempted_.empty();
    return (has_news ? push() : next_news()).then([this] { return push_forever(); });
  }

  kj::Promise<void> next_news() {
    auto pair = kj::newPromiseAndFulfiller<void>();
    wake_ = std::move(pair.fulfiller);
    return std::move(pair.promise);
  }

  kj::Promise<void> push() {
    using Params = schema::Listener::UpdateParams::Builder;
    auto request = listener_.updateRequest();
    Params params = request;
    params.setIsComplete(std::exchange(is_complete_, false));
    auto offers = params.initOffers(static_cast<unsigned>(offers_.size()));
    for (unsigned index = 0; const auto& [id, open] : std::exchange(offers_, {})) {
      storage::write(offers[index].initOffer(), open.offer);
      offers[index].setCycle(number(open.cycle));
      offers[index++].setTime(storage::to_wire(open.made));
    }
    storage::put(params, &Params::initRescinded, std::exchange(rescinded_, {}));
    storage::put(params, &Params::initPreempted, std::exchange(preempted_, {}));
    return request.send().ignoreResult();
  }

  std::shared_ptr<Context> context_;
  Identity identity_;
  FrameworkId framework_;
  schema::Listener::Client listener_;
  kj::Own<kj::PromiseFulfiller<absl::Status>> begun_;
  std::optional<Callback<absl::StatusOr<News>>> callback_;
  std::shared_ptr<void> held_;
  std::map<OfferId, AllocatorState::OpenOffer> offers_;
  std::vector<Rescission> rescinded_;
  std::vector<Preemption> preempted_;
  bool is_complete_ = false;
  bool is_refused_ = false;
  kj::Own<kj::PromiseFulfiller<void>> wake_;
  kj::Promise<void> pushing_;
};

}  // namespace

schema::Subscription::Client new_subscription(std::shared_ptr<Context> context, Identity identity,
                                              FrameworkId framework, schema::Listener::Client listener,
                                              kj::Own<kj::PromiseFulfiller<absl::Status>> begun) {
  return kj::heap<Subscription>(std::move(context), std::move(identity), std::move(framework), std::move(listener),
                                std::move(begun));
}

}  // namespace fairledger::rpc
