#pragma once

#include "daemon/render/html/page.h"
#include "replay/audit.h"

// The parts of audit.html that no other format has.
namespace fairledger::render::html {

std::vector<Fields> finding_fields(const View& view, const AuditReport& report);
// A table of the changes of policy.
std::string policy_marks(const View& view, const AuditReport& report);

}  // namespace fairledger::render::html
