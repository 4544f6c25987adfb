#pragma once

#include "replay/explain.h"
#include "replay/status.h"

// Each makes a result fit for a reader who sees only some roles. All other tenants become one, with no users or jobs.
namespace fairledger {

void narrow(const RoleScope& scope, AuditReport& report);
void narrow(const RoleScope& scope, Explanation& explanation);
void narrow(const RoleScope& scope, StatusReport& report);

}  // namespace fairledger
