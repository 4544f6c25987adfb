#pragma once

#include <memory>
#include <optional>
#include <variant>

#include "ledger/import/input/reading.h"

namespace fairledger {

// One line of fairledger's own JSON Lines. docs/events.md gives the form.
struct NativeLine {
  struct CycleMark {
    CycleLimit limit;
  };
  struct Notice {};  // what fairledger recorded itself, and will again: accept_lost, offer_rescinded
  struct Observed {
    ObservedJob job;
    std::optional<Instant> as_of;
  };

  Instant time;

  std::variant<Event, CycleMark, Notice, Gap, Observed, Outage, Tick, Metered, SetAside, LostJob, UnknownAmount,
               ObservedWorkload>
      body;
};

class NativeParser {
 public:
  // `zone` is that of times without an offset.
  explicit NativeParser(const Zone& zone);
  ~NativeParser();

  // Nothing for a blank line. Refuses a field that is unknown, missing or of the wrong type.
  std::optional<NativeLine> parse(std::string_view line);
  // The same for a line that is sent to the daemon, which must be an event. Its `t` is optional, and ignored.
  std::optional<Event> parse_event(std::string_view line);
  const TimeParser& times() const { return times_; }

 private:
  struct Json;
  std::unique_ptr<Json> json_;
  TimeParser times_;
};

// Takes a line of an observed ledger's log into an import, and returns its job if it has one.
std::optional<ObservedJob> take_observed(NativeLine line, Findings& findings);

}  // namespace fairledger
