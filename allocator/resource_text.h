#pragma once

#include <string>
#include <string_view>

#include "allocator/resources.h"

// Mesos's text form of resources: "cpus:4;mem:20GB;cpus(eng):2;cpus{REV}:1".
namespace fairledger {

constexpr std::size_t max_kinds = 1024;

// Ranges and sets, such as "ports:[31000-32000]", are accepted and ignored. Refuses a kind that is given twice.
Resources parse_resources(std::string_view text);

// The same form for bounds, which go by name and keep their zeros.
Ceiling parse_ceiling(std::string_view text);

// "cpus", "cpus(eng)" or "cpus{REV}". The four standard names may be in any letter case.
Kind parse_kind(std::string_view text);

// A number. For `mem` and `disk` it is MiB, or has a binary unit: "20GB", "512M", "1 TiB".
Amount parse_amount(const Kind& kind, std::string_view text);

std::string to_text(Amount amount);
std::string to_text(const Resources& resources);

}  // namespace fairledger
