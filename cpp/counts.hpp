#pragma once

#include "batch.hpp"
#include "workers.hpp"

namespace sandwich {

void simulate_counts(const Batch& batch, const Flows& flows, const Workers& workers);

}  // namespace sandwich
