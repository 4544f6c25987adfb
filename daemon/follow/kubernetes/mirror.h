#pragma once

#include <deque>
#include <optional>

#include "daemon/follow/kubernetes/api.h"
#include "daemon/service/clock.h"
#include "daemon/service/metrics.h"
#include "ledger/import/kubernetes/object_reader.h"
#include "ledger/import/kubernetes/objects/moment.h"

namespace fairledger::kubernetes {

struct Options {
  Access access;
  std::optional<std::string> role_from;  // without these, the ledger's rule holds
  std::optional<std::string> user_from;
  Duration renew_every = std::chrono::minutes(1);  // a watch that outlives this has fallen silent
};

// In the order in which they are listed, since pods refer to the others.
enum class Collection : std::uint8_t {
  namespaces,
  slices,
  nodes,
  quotas,
  device_claims,
  volumes,
  volume_claims,
  cohorts,
  flavors,
  priority_classes,
  cluster_queues,
  local_queues,
  workloads,
  pods
};

// Lists and then watches a cluster's objects. After a break it resumes where it was, or lists again if it must.
class Mirror {
 public:
  class Listener {
   public:
    virtual ~Listener() = default;
    // A list may be begun again before it has ended.
    virtual void begin_list(Collection collection) = 0;
    virtual void take(Message& message, const Moment& moment) = 0;
    // An object could not be read, and was passed over.
    virtual void skip() {}
    // All that existed at `unseen.to` was taken. What happened since `unseen.from` was not watched.
    virtual void end_list(Collection collection, const Period& unseen) = 0;
  };

  Mirror(Api& api, const Options& options, const std::vector<Collection>& collections, Listener& listener,
         service::Metrics& metrics);

  // Empty until it is expected, or has been connected to.
  const std::string& identity() const { return identity_; }
  void expect_cluster(std::string identity) { identity_ = std::move(identity); }
  void use(const Payers& payers) { objects_.use(payers); }
  // Ends the daemon if the server is of another cluster.
  void connect();
  // Takes what the API has received. Throws when the connection has broken; then call disconnect().
  void step();
  void disconnect();
  // Whether every collection that we can read is being watched.
  bool is_current() const;

 private:
  struct Stream {
    Collection collection;
    std::string version;  // empty while it has to be listed
    std::string next_page;
    std::string listed_version;
    std::optional<Exchange> exchange;
    JsonSplitter splitter;
    Instant listed_at;
    Instant opened_at;
    bool is_watched = false;
    bool has_expired = false;
    std::size_t api_version = 0;
    std::optional<Instant> absent_until;  // we can do without it, and ask again then
    Instant seen_until;                   // for certain
    Instant idle_at;                      // when it was last open with nothing to read
  };

  void open(Stream& stream);
  void read(Stream& stream);
  void take(Stream& stream, Part part, std::string_view json);
  void take_change(Stream& stream, Message& message);
  void finish(Stream& stream);
  bool does_without(Stream& stream);

  Api& api_;
  Duration renew_every_;
  Listener& listener_;
  service::Metrics& metrics_;
  ObjectReader objects_;
  std::deque<Stream> streams_;
  std::string identity_;
  service::Clock clock_{Instant()};
};

}  // namespace fairledger::kubernetes
