#pragma once

#include "daemon/render/formats/view.h"

namespace fairledger::render {

// An offer as one of its recipients sees it, as a JSON object.
void write_offer(JsonWriter& json, const View& view, CycleNumber cycle, Instant made, const Offer& offer,
                 const FrameworkId& framework);

// One framework's open offers, shaped as the result of `offers`.
void show_open_offers(const View& view, const LedgerHead& ledger, const std::vector<AllocatorState::OpenOffer>& offers,
                      const std::vector<Preemption>& preempted, const FrameworkId& framework);

}  // namespace fairledger::render
