#pragma once

#include "daemon/render/reports/sections.h"
#include "replay/report.h"

namespace fairledger::render {

constexpr std::size_t most_top_tenants = 10;

// For reading, each figure beside that of the period before.
std::vector<TableSection> report_sections(const View& outer, const PeriodReport& report);

// A row for each period, partition and resource.
void write_report_csv(const View& view, const PeriodReport& report);

// CPUs, GPUs with their types, and memory, as far as they were there or were used.
std::vector<Kind> reported_resources(const Utilization& use);

}  // namespace fairledger::render
