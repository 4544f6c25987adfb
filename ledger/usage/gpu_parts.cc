#include "ledger/usage/gpu_parts.h"

namespace fairledger {

AmountTime GpuPart::of(const Kind& name, AmountTime whole) const {
  if (is_whole) {
    return whole;
  }
  if (is_gpu_type(name)) {
    return gpu_type_of(name) == type.text() ? whole : AmountTime();
  }
  const auto up_to = [&](Amount gpus) {
    const Int128 parts = all.thousandths();
    return whole.count / parts * gpus.thousandths() + whole.count % parts * gpus.thousandths() / parts;
  };
  return {up_to(before + count) - up_to(before)};
}

std::vector<GpuPart> gpu_parts(const Resources& held) {
  std::vector<GpuPart> parts;
  Amount typed;
  for (const auto& [name, amount] : held) {
    if (is_gpu_type(name)) {
      parts.push_back({Name(gpu_type_of(name)), typed, std::min(amount, Amount::max() - typed)});
      typed = typed + parts.back().count;
    }
  }
  const Amount all = std::max(held[Kind::gpus()], typed);
  if (all > typed) {
    parts.push_back({Name(), typed, all - typed});
  }
  for (GpuPart& part : parts) {
    part.all = all;
    part.is_whole = parts.size() == 1;
  }
  return parts.empty() ? std::vector<GpuPart>{{Name("none")}} : parts;
}

}  // namespace fairledger
