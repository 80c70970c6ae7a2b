// A susceptible's daily probability of infection under the law of epiworld's mixing models.
//
// It meets each of group g's infectious with probability meeting[g]. With k such contacts over all
// groups it is infected with probability k / (k + resistance), as in infection.hpp.
#pragma once

#include "batch.hpp"
#include "counts/lanes.hpp"
#include "counts/many_contacts.hpp"

namespace sandwich {
namespace {

// The mean of k / (k + r) is the sum over j of -(-1)^j j! e_j / ((r + 1) ... (r + j)), where e_j is
// the j-th elementary symmetric polynomial in the chances of meeting each infectious person.
// Newton's identities give e_j from the power sums, the sums over g of infectious × meeting^j.
inline Real infection_by_groups(int groups, const Real* infectious, const Real* meeting,
                                Real resistance) {
  // Within the limit on contacts, the terms vanish before this many.
  constexpr int kMostTerms = 64;
  // Chances are counted in units of 1 + resistance, so that their powers stay finite.
  const Real capped = smaller(resistance, all_lanes(1e60)), unit = 1 / (resistance + 1);
  Real scaled[kMostGroups], powers[kMostGroups], contacts{};
  for (int g = 0; g < groups; ++g) {
    scaled[g] = meeting[g] * unit;
    powers[g] = infectious[g] * scaled[g];
    contacts += infectious[g] * meeting[g];
  }
  const Real series_limit = 4 + 0.25 * resistance;

  Real power_sums[kMostTerms], signed_polynomials[kMostTerms];
  power_sums[1] = contacts * unit;
  signed_polynomials[0] = all_lanes(1);
  signed_polynomials[1] = -power_sums[1];
  Real sum = power_sums[1];
  // A lane's weight is 0 once it has converged, so that slower neighbours do not affect it.
  Real weight = select(series_limit < contacts, Real{}, all_lanes(1));
  for (int j = 2; j < kMostTerms && positive(weight); ++j) {
    Real power_sum{};
    for (int g = 0; g < groups; ++g) {
      powers[g] *= scaled[g];
      power_sum += powers[g];
    }
    power_sums[j] = power_sum;
    Real total{};
    for (int i = 0; i < j; ++i) total += signed_polynomials[i] * power_sums[j - i];
    signed_polynomials[j] = total * (-1. / j);
    weight *= static_cast<double>(j) * (capped + 1) / (capped + static_cast<double>(j));
    const Real term = select(weight > 0, weight * signed_polynomials[j], Real{});
    sum -= term;
    weight = select(absolute(sum) * 0x1p-45 < absolute(term), weight, Real{});
  }

  sum = patch(sum, less(series_limit, contacts), [&](int lane) {
    double people[kMostGroups], chances[kMostGroups];
    for (int g = 0; g < groups; ++g) {
      people[g] = lane_of(infectious[g], lane);
      chances[g] = lane_of(meeting[g], lane);
    }
    return infection_by_many_contacts(groups, people, chances, lane_of(resistance, lane));
  });
  return smaller(sum, all_lanes(1));
}

}  // namespace
}  // namespace sandwich
