#include "ledger/usage/block_slots.h"

#include <algorithm>
#include "ledger/records/sighting.h"

namespace fairledger {

BlockSlots::BlockSlots(const ObservedHistory& history, const UsageQuery& query, RowGrid& grid)
    : history_(history),
      query_(query),
      grid_(grid),
      account_changes_(history.account_changes()),
      by_job_(query.goes_by(UsageKey::job)),
      by_gpu_type_(query.goes_by(UsageKey::gpu_type)),
      by_node_(query.goes_by(UsageKey::node)),
      reads_texts_(!query.partition.empty() || !query.qos.empty() || query.goes_by(UsageKey::partition) ||
                   query.goes_by(UsageKey::qos) || query.goes_by(UsageKey::state) || query.goes_by(UsageKey::wckey)) {}

void BlockSlots::begin(const JobBlock& block) {
  block_ = &block;
  slots_.clear();
  texts_ = {&block.texts_of(&JobDetails::partition), &block.texts_of(&JobDetails::qos),
            &block.texts_of(&JobDetails::state), &block.texts_of(&JobDetails::wckey)};
}

Tenant BlockSlots::tenant_of(std::size_t row) const {
  const Name& user = block_->name(JobBlock::user, row);
  const Name& framework = block_->name(JobBlock::framework, row);
  const RoleId role = history_.nested(RoleId(block_->name(JobBlock::role, row)), block_->submit_of(row));
  return {UserId(user), role, FrameworkId(framework.empty() ? user : framework)};
}

std::optional<BlockSlots::Slot> BlockSlots::look_up(std::size_t row, std::string_view id, const Name& gpu_type,
                                                    const Name& node) {
  const auto text = [&](Text which) { return Name(texts_.at(which)->of_row(row)); };
  const Name pod_name(
      by_job_ && block_->has(JobBlock::from_kubernetes, row) ? block_->texts_of(&JobDetails::name).of_row(row) : "");
  return grid_.slot_of(tenant_of(row),
                       {text(partition), text(qos), gpu_type, text(state), Name(id), pod_name, node, text(wckey)});
}

std::optional<BlockSlots::Slot> BlockSlots::slot_of(std::size_t row) {
  // A block has fewer than 2^16 names, and of each text fewer than 2^16 values.
  const auto index = [&](JobBlock::Field field) { return static_cast<std::uint64_t>(block_->columns[field][row]); };
  const auto tree = static_cast<std::uint64_t>(std::ranges::upper_bound(account_changes_, block_->submit_of(row)) -
                                               account_changes_.begin());
  std::uint64_t texts = 0;
  for (std::size_t which = 0; reads_texts_ && which < texts_.size(); ++which) {
    texts = texts << 16U | static_cast<std::uint64_t>(JobBlock::at(texts_.at(which)->numbers, row));
  }
  const auto [place, is_new] = slots_.try_emplace(
      {index(JobBlock::user) | index(JobBlock::role) << 16U | index(JobBlock::framework) << 32U | tree << 48U, texts});
  if (is_new) {
    place->second = look_up(row, {}, {}, {});
  }
  return place->second;
}

std::vector<AgentId> BlockSlots::nodes_of(std::size_t row) const {
  return nodes_in(block_->texts_of(&JobDetails::nodes).of_row(row), AgentId(block_->name(JobBlock::agent, row)));
}

std::vector<GpuPart> BlockSlots::gpu_parts_of(std::size_t row) const {
  Resources held = block_->shape(JobBlock::other_shape, row);
  for (std::size_t kind = 0; kind < block_->kinds.size(); ++kind) {
    held.add(block_->kinds[kind], Amount::thousandths(block_->amounts[kind][row]));
  }
  return gpu_parts(held);
}

bool BlockSlots::lacks_filtered_text(std::size_t row) const {
  const auto lacks = [&](const Name& filter, Text which) {
    return !filter.empty() && JobBlock::at(texts_.at(which)->numbers, row) == 0;
  };
  return lacks(query_.partition, partition) || lacks(query_.qos, qos);
}

bool BlockSlots::is_of_resized_pod(std::size_t row) const {
  return block_->has(JobBlock::from_kubernetes, row) &&
         (block_->has(JobBlock::wait_unknown, row) || texts_[state]->of_row(row) == resized_state);
}

}  // namespace fairledger
