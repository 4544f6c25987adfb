#pragma once

#include <cstdint>

namespace fairledger {

// Each event can move every tenant's entitlement, so exact shares cost the events times the tenants that are active.
// Once that product has reached this bound, shares are worked out for steps of several events. See docs/audit.md.
enum class ExactWork : std::uint64_t { usual = 10'000'000, all = UINT64_MAX };

}  // namespace fairledger
