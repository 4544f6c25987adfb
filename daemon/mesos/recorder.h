#pragma once

#include <nlohmann/json_fwd.hpp>

#include "ledger/import/importer.h"
#include "ledger/import/mesos_reader.h"

namespace fairledger::mesos {

// Keeps what a master says, and saves it to an observed ledger as one import after another. It holds the ledger's
// lock only while it saves, so other imports can go on beside it.
class Recorder {
 public:
  Recorder(std::filesystem::path ledger, std::string source, std::string user_from);

  // The first message of a subscription. The time since the ledger last heard of the cluster is a gap.
  void begin(const Json& subscribed, Instant now, const std::string& why_interrupted);
  // One that cannot be read is skipped, and noted.
  void take(const Json& message, Instant now);
  // All weights and quota.
  void take_roles(const PolicyDocument& roles, Instant now);

  // Whether the ledger lacks jobs or changes.
  bool has_news();
  bool has_running() const { return reader_ && reader_->has_running(); }
  // If it throws, nothing is lost, and it can be called again.
  void save();

 private:
  Reader::Past recall(const Json& subscribed);

  std::filesystem::path ledger_;
  std::string source_;
  std::string user_from_;
  std::optional<Reader> reader_;
  Findings findings_;
  std::vector<ObservedJob> jobs_;
  Period unsaved_ = Period::nothing();  // in which all was heard
  PolicyDocument roles_;
  bool is_first_poll_ = false;  // of the whole ledger, whose weights hold for all that came before too
};

}  // namespace fairledger::mesos
