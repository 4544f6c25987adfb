#pragma once

#include <prometheus/gauge.h>
#include <prometheus/registry.h>
#include <prometheus/text_serializer.h>

namespace fairledger::service {

inline prometheus::Family<prometheus::Gauge>& gauges(prometheus::Registry& registry, const std::string& name,
                                                     const std::string& help) {
  return prometheus::BuildGauge().Name("fairledger_" + name).Help(help).Register(registry);
}

inline std::string metrics_text(const prometheus::Registry& registry) {
  return prometheus::TextSerializer().Serialize(registry.Collect());
}

}  // namespace fairledger::service
