#pragma once

#include <fmt/format.h>

#include "allocator/resources.h"
#include "allocator/wishes.h"

namespace fairledger {

// "gpus/PRODUCT", by the label that the maker's software puts on a node.
inline std::optional<Kind> gpu_type_in(const Traits& traits) {
  for (const std::string_view key : {"nvidia.com/gpu.product", "amd.com/gpu.product-name"}) {
    if (const std::string_view product = traits.label(key).value_or(""); !product.empty()) {
      return Kind(fmt::format("gpus/{}", product));
    }
  }
  return std::nullopt;
}

}  // namespace fairledger
