#pragma once

#include <vector>

#include "allocator/resources.h"

namespace fairledger {

// What the names of resources beyond cpus, mem, disk and gpus mean. docs/import/slurm.md lists them.

inline Kind billing_kind() { return Kind(Name::of_word("billing")); }
inline Kind nodes_kind() { return Kind(Name::of_word("nodes")); }

// "gpus/a100". These break `gpus` down, and are never added to it.
inline bool is_gpu_type(const Kind& name) { return name.text().starts_with("gpus/"); }
// "a100" for that.
inline std::string_view gpu_type_of(const Kind& name) { return name.text().substr(name.text().find('/') + 1); }

inline bool is_licence(const Kind& name) { return name.text().starts_with("license/") && name.is_plain(); }

// A node takes only so many pods, so under our scheduler each pod asks for one of these.
inline const Kind& pods_kind() {
  static const Kind kind("pods");
  return kind;
}
// Marks a pod that held something of which the amount is not known.
inline const Kind& uncounted_kind() {
  static const Kind kind("uncounted");
  return kind;
}

// Something that was measured while a job ran, such as `energy`.
bool is_measurement(const Kind& name);
// False for `billing`, `nodes`, `uncounted` and measurements. They are never offered, and enter no share.
bool is_shared_out(const Kind& name);

// Which resources a report shows.
struct ResourceChoice {
  bool shows(const Kind& name) const;
  bool names(const Kind& name) const { return std::ranges::find(chosen, name) != chosen.end(); }

  std::vector<Kind> chosen;
  // With none chosen, whether to leave out typed GPUs and the other names that only Slurm has.
  bool hides_details = false;
};

}  // namespace fairledger
