#pragma once

#include <absl/container/flat_hash_map.h>
#include <array>
#include <optional>
#include "ledger/history/named_nodes.h"
#include "ledger/history/observed_history.h"
#include "ledger/records/job_block.h"
#include "ledger/usage/gpu_parts.h"
#include "ledger/usage/row_grid.h"

namespace fairledger {

// Finds the slots of a grid that the jobs of a block count in, straight from its columns.
class BlockSlots {
 public:
  using Slot = RowGrid::Slot;

  BlockSlots(const ObservedHistory& history, const UsageQuery& query, RowGrid& grid);

  // The block must last until the next call.
  void begin(const JobBlock& block);

  Tenant tenant_of(std::size_t row) const;
  // Whatever its GPUs, its nodes and its id. Nothing if the query leaves it out.
  std::optional<Slot> slot_of(std::size_t row);

  // Visits the job whole, or in parts if the query goes by node or by type of GPU.
  template <class Visit>
  void for_each_part(std::size_t row, std::string_view id, Visit visit) {
    if (!by_gpu_type_ && !by_node_) {
      if (const std::optional<Slot> slot = by_job_ ? look_up(row, id, {}, {}) : slot_of(row)) {
        visit(*slot, whole_, NodePart());
      }
      return;
    }
    std::vector<AgentId> nodes = by_node_ ? nodes_of(row) : std::vector<AgentId>();
    nodes.resize(std::max<std::size_t>(nodes.size(), 1));
    for (const GpuPart& part : by_gpu_type_ ? gpu_parts_of(row) : std::vector{whole_}) {
      for (std::int64_t index = 0; index < std::ssize(nodes); ++index) {
        if (const std::optional<Slot> slot =
                look_up(row, id, part.type, nodes[static_cast<std::size_t>(index)].name())) {
          visit(*slot, part, NodePart{index, std::ssize(nodes)});
        }
      }
    }
  }

  std::vector<AgentId> nodes_of(std::size_t row) const;
  // Whether the query asks for a partition or a QOS, and the row has none.
  bool lacks_filtered_text(std::size_t row) const;
  bool is_of_resized_pod(std::size_t row) const;

 private:
  enum Text : std::uint8_t { partition, qos, state, wckey, text_count };

  std::optional<Slot> look_up(std::size_t row, std::string_view id, const Name& gpu_type, const Name& node);
  std::vector<GpuPart> gpu_parts_of(std::size_t row) const;

  const ObservedHistory& history_;
  const UsageQuery& query_;
  RowGrid& grid_;
  std::vector<Instant> account_changes_;
  bool by_job_;
  bool by_gpu_type_;
  bool by_node_;
  bool reads_texts_;
  GpuPart whole_;
  const JobBlock* block_ = nullptr;
  std::array<const JobBlock::Texts*, text_count> texts_{};
  absl::flat_hash_map<std::pair<std::uint64_t, std::uint64_t>, std::optional<Slot>> slots_;
};

}  // namespace fairledger
