#pragma once

#include "allocator/site/rules/rules.h"

// A job's constraint on the features of its nodes, as in "milan&ib" or "broadwell|skylake". As in Slurm, & and | go
// from left to right, and letter case does not matter. Within square brackets any one of the features will do, and a
// count such as "*2" is passed over.
namespace fairledger::site {

bool is_feature_expression(std::string_view text);

// False for a text that is no such expression.
bool has_features(const Words& of_node, std::string_view expression);

}  // namespace fairledger::site
