#pragma once

#include "daemon/follow/recorder.h"
#include "ledger/import/mesos/reader.h"

namespace fairledger::mesos {

// One unbroken stream of a master's messages, which it passes to the recorder as jobs and changes.
class Subscription {
 public:
  // From the stream's first message. It carries on from the ledger, so the recorder must have saved all.
  Subscription(follow::Recorder& recorder, const std::string& user_from, const Json& subscribed, Instant now);

  // One that cannot be read is skipped, and noted.
  void take(const Json& message, Instant now);
  // All weights and quota.
  void take_roles(const PolicyDocument& roles, Instant now);
  // As LiveSource::flush().
  bool flush();

 private:
  Reader::Past recall(const Json& subscribed);

  follow::Recorder& recorder_;
  Reader reader_;
  PolicyDocument roles_;
  bool is_first_poll_ = false;  // of the whole ledger, whose weights hold for all that came before too
};

}  // namespace fairledger::mesos
