#pragma once

#include "allocator/event.h"

namespace fairledger {

// For an event that came in binary form. Refuses what the JSON form would refuse or could not hold, so that whatever
// is journaled can be logged and read back. Returns it with its resources spelt as parse_resources() spells them.
Event checked_event(Event event);

}  // namespace fairledger
