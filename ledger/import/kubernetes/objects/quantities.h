#pragma once

#include <map>
#include <string_view>

#include "allocator/resources.h"
#include "ledger/import/kubernetes/objects/field.h"

namespace fairledger::kubernetes {

// Thousandths of Kubernetes's own units, by its own names, so that a sum is rounded only once.
using Quantities = std::map<std::string_view, Int128>;

// "250m", "1536Mi", "129e6". Kubernetes rounds up to a thousandth.
Int128 parse_quantity(std::string_view text);
Quantities quantities_in(const Field& object);

enum class Rounding : std::uint8_t { down, up };

// "cpus" for "cpu", and so on. Names that we have no word for stay.
Kind kind_named(std::string_view name);
Amount amount_of(std::string_view name, Int128 thousandths, Rounding rounding);
Resources resources_of(const Quantities& quantities, Rounding rounding);

// "nvidia" or "amd" if there are such GPUs among them. Otherwise empty.
std::string_view gpu_vendor_in(const Quantities& quantities);

}  // namespace fairledger::kubernetes
