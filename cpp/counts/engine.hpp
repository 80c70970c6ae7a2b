// The counts engine: epiworld's law on the number of people in each state.
#pragma once

#include <vector>

#include "batch.hpp"
#include "workers.hpp"

namespace sandwich {

// The numbers of lanes that this build and this processor can run, widest first.
std::vector<int> supported_lanes();

// `lanes` changes the speed, and never the result.
void simulate_counts(const Batch& batch, const Flows& flows, const Workers& workers, int lanes);
void draw_sample(const Sample& sample, int lanes);

}  // namespace sandwich
