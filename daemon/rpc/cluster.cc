#include "daemon/rpc/cluster.h"

#include "ledger/import/event_checks.h"
#include "ledger/storage/billing_fields.h"
#include "ledger/storage/event_fields.h"
#include "ledger/text/event_json.h"

namespace fairledger::rpc {
namespace {

using service::CallerPointer;

constexpr std::size_t max_subscriptions = 10'000;
// Cap'n Proto pads its fields, so this leaves room for a batch that is as large as HTTP takes.
constexpr std::size_t max_message_bytes = 2 * service::max_batch_bytes;

[[noreturn]] void fail(const absl::Status& status) {
  const bool is_limit = absl::IsResourceExhausted(status);
  const char* const kind = absl::IsInvalidArgument(status)    ? "bad input"
                           : absl::IsPermissionDenied(status) ? "forbidden"
                           : is_limit                         ? "past a limit"
                                                              : "unavailable";
  kj::throwFatalException({is_limit ? kj::Exception::Type::OVERLOADED : kj::Exception::Type::FAILED, "fairledger", 0,
                           kj::str(kind, ": ", std::string(status.message()))});
}

constexpr auto fail_unless_done = [](const absl::StatusOr<Receipt>& receipt) {
  if (!receipt.ok()) {
    fail(receipt.status());
  }
};

// Ledgers keep the digest of this form, by which a retry is known also after an upgrade.
std::string request_text(const std::vector<Event>& events) {
  std::string lines;
  for (const Event& event : events) {
    append_json_lines(lines, {Instant(), AppliedEvent{event}});
  }
  return lines;
}

std::shared_ptr<void> room_for(schema::Cluster::SendParams::Reader params, const service::Caller& caller,
                               service::RequestBudget& budget) {
  // An empty event takes no bytes in a message.
  constexpr std::size_t least_event_bytes = 32;
  constexpr std::size_t least_bytes = 1024;
  const std::size_t bytes = std::max<std::size_t>(
      {params.totalSize().wordCount * sizeof(capnp::word), params.getEvents().size() * least_event_bytes, least_bytes});
  if (bytes > max_message_bytes) {
    fail(absl::ResourceExhaustedError(fmt::format("a batch has at most {} bytes", max_message_bytes)));
  }
  const auto room = budget.claim(caller.name, bytes);
  if (const absl::Status status = room->grow_to(bytes); !status.ok()) {
    fail(status);
  }
  return room;
}

JournalingAllocator::Batch batch_of(schema::Cluster::SendParams::Reader params, const service::Caller& caller) {
  JournalingAllocator::Batch batch;
  batch.events.reserve(params.getEvents().size());
  for (const schema::Event::Reader event : params.getEvents()) {
    within(batch.place_of(batch.events.size()),
           [&] { batch.events.push_back(checked_event(storage::read<Event>(event))); });
  }
  if (const std::string_view key = storage::text_of(params.getIdempotencyKey()); !key.empty()) {
    batch.retry = service::retry_key(caller, key, request_text(batch.events));
  }
  return batch;
}

class Cluster final : public schema::Cluster::Server {
 public:
  Cluster(std::shared_ptr<Context> context, Identity identity)
      : context_(std::move(context)), identity_(std::move(identity)) {}

 protected:
  kj::Promise<void> send(SendContext call) override {
    const CallerPointer sender = caller();
    std::shared_ptr<void> room = room_for(call.getParams(), *sender, context_->services.requests);
    JournalingAllocator::Batch batch;
    try {
      batch = batch_of(call.getParams(), *sender);
    } catch (const Error& error) {
      // Bytes that cannot be decoded are the sender's fault here, and no damage to a ledger.
      fail(error.kind() == Error::Kind::damaged ? absl::InvalidArgumentError(error.what()) : to_status(error));
    }
    auto [answered, reply] = awaited<absl::StatusOr<Receipt>>();
    call.releaseParams();
    allocator().submit(sender, std::move(batch),
                       [room = std::move(room), reply = std::move(reply)](absl::StatusOr<Receipt> receipt) mutable {
                         room.reset();
                         reply(std::move(receipt));
                       });
    return answered.then([call](const absl::StatusOr<Receipt>& receipt) mutable {
      if (!receipt.ok()) {
        fail(receipt.status());
      }
      auto results = call.getResults();
      results.setSize(receipt->size);
      results.setTime(storage::to_wire(receipt->time));
      results.setLost(kj::arrayPtr(receipt->lost.data(), receipt->lost.size()));
    });
  }

  kj::Promise<void> subscribe(SubscribeContext call) override {
    const FrameworkId framework(storage::text_of(call.getParams().getFramework()));
    if (const CallerPointer reader = caller(); !reader->may_act_for(framework)) {
      fail(absl::PermissionDeniedError(
          fmt::format("{} may not read the offers of framework {}", quote(reader->name), quote(framework))));
    }
    if (framework.empty() || framework.text().size() > max_name_bytes) {
      fail(absl::InvalidArgumentError("name the framework"));
    }
    if (context_->subscriptions == max_subscriptions) {
      fail(absl::ResourceExhaustedError(fmt::format("a connection has at most {} subscriptions", max_subscriptions)));
    }
    allocator();
    auto begun = kj::newPromiseAndFulfiller<absl::Status>();
    call.getResults().setSubscription(
        new_subscription(context_, identity_, framework, call.getParams().getListener(), std::move(begun.fulfiller)));
    return begun.promise.then([](const absl::Status& status) {
      if (!status.ok()) {
        fail(status);
      }
    });
  }

  kj::Promise<void> tick(TickContext /*call*/) override {
    if (const CallerPointer reader = caller(); !reader->may_read()) {
      fail(absl::PermissionDeniedError(quote(reader->name) + " may not ask for reports"));
    }
    auto [answered, reply] = awaited<absl::StatusOr<Receipt>>();
    if (context_->services.allocator == nullptr) {
      context_->services.saves.ask([reply = std::move(reply)] { reply(Receipt()); });
    } else {
      allocator().tick(std::move(reply));
    }
    return answered.then(fail_unless_done);
  }

  kj::Promise<void> policy(PolicyContext call) override {
    if (const CallerPointer reader = caller(); !reader->may_read() || reader->is_narrowed()) {
      fail(absl::PermissionDeniedError(quote(reader->name) + " may not read the policy"));
    }
    auto [answered, reply] = awaited<std::string>();
    allocator().inspect([reply = std::move(reply)](const Allocator& allocator, const LedgerHead& /*head*/) {
      reply(allocator.policy().document.json());
    });
    return answered.then([call](const std::string& json) mutable { call.getResults().setJson(json); });
  }

  kj::Promise<void> record(RecordContext call) override {
    if (!caller()->is_daemons_user) {
      fail(absl::PermissionDeniedError("run this as the daemon's own Unix user, or call it over HTTP as an operator"));
    }
    BillingEntry entry;
    try {
      entry = storage::read<BillingEntry>(call.getParams().getEntry());
    } catch (const Error& error) {
      fail(absl::InvalidArgumentError(error.what()));
    }
    auto [answered, reply] = awaited<absl::StatusOr<Receipt>>();
    allocator().record(std::move(entry), std::move(reply));
    return answered.then(fail_unless_done);
  }

  kj::Promise<void> withToken(WithTokenContext call) override {
    caller();
    const Digest secret = service::Tokens::digest_of(storage::text_of(call.getParams().getSecret()));
    const Identity identity = [&tokens = context_->services.tokens, secret] { return tokens.find(secret); };
    if (identity() == nullptr) {
      fail(absl::PermissionDeniedError("no token has this secret"));
    }
    call.getResults().setCluster(new_cluster(context_, identity));
    return kj::READY_NOW;
  }

 private:
  CallerPointer caller() const {
    CallerPointer known = identity_();
    if (known == nullptr) {
      fail(absl::PermissionDeniedError("the daemon's tokens have no entry for this caller"));
    }
    return known;
  }

  service::LiveAllocator& allocator() const {
    if (context_->services.allocator == nullptr) {
      fail(absl::InvalidArgumentError(service::no_allocator_message));
    }
    return *context_->services.allocator;
  }

  // A promise, and the function by which another thread keeps it.
  template <class Value>
  std::pair<kj::Promise<Value>, std::function<void(Value)>> awaited() const {
    auto pair = kj::newPromiseAndFulfiller<Value>();
    auto callback = kj::heap<Callback<Value>>(
        context_->inbox, [&fulfiller = *pair.fulfiller](Value value) { fulfiller.fulfill(std::move(value)); });
    std::function<void(Value)> sender = callback->sender();
    return {pair.promise.attach(std::move(callback), std::move(pair.fulfiller)), std::move(sender)};
  }

  std::shared_ptr<Context> context_;
  Identity identity_;
};

}  // namespace

schema::Cluster::Client new_cluster(std::shared_ptr<Context> context, Identity identity) {
  return kj::heap<Cluster>(std::move(context), std::move(identity));
}

}  // namespace fairledger::rpc
