// A susceptible's daily probability of infection under epiworld's law.
//
// It meets each of the infectious with probability `meeting`. With k such contacts it is infected
// with probability k / (k + resistance), where resistance = (1 - p) / p for transmission rate p.
// The functions here average that over k.
#pragma once

#include "counts/lanes.hpp"

namespace sandwich {
namespace {

// Sums over k, outwards from the likeliest. For a mean of at least 1.
inline double infection_by_summing(double infectious, double meeting, double resistance) {
  constexpr double kNegligible = 1e-17;
  const double mode = std::floor(infectious * meeting), inverse_odds = (1 - meeting) / meeting;
  double total = 1, infected = mode / (mode + resistance);
  for (double k = mode + 1, weight = 1; k <= infectious && weight > kNegligible; ++k) {
    weight *= (infectious - k + 1) / (k * inverse_odds);
    total += weight;
    infected += weight * k / (k + resistance);
  }
  for (double k = mode - 1, weight = 1; k >= 0 && weight > kNegligible; --k) {
    weight *= (k + 1) * inverse_odds / (infectious - k);
    total += weight;
    if (k > 0) infected += weight * k / (k + resistance);
  }
  return infected / total;
}

// Expands in the central moments of k. The error is of the order of 1 / mean³.
inline double infection_by_moments(double infectious, double meeting, double resistance) {
  const double mean = infectious * meeting, x = 1 / (mean + resistance);
  const double spread = mean * (1 - meeting) * x * x;
  return x * (mean - resistance * spread * (1 - (1 - 2 * meeting) * x + 3 * spread));
}

inline Real infection_probability(Real infectious, Real meeting, Real resistance) {
  // The hypergeometric series 1 - 2F1(-infectious, 1; resistance + 1; meeting). Its terms
  // alternate, and would cancel if contacts were many.
  const Real contacts = infectious * meeting, series_limit = 8 + 0.5 * resistance;
  Real term = select(series_limit < contacts, Real{}, contacts / (resistance + 1));
  Real sum = term;
  // A term this small no longer changes its sum, so a lane is not affected by slower neighbours.
  // They come in fours over a common denominator, since divisions and mispredicted ends of the loop
  // cost more than spare terms. Capping the resistance keeps that denominator finite.
  const Real capped = smaller(resistance, all_lanes(1e60));
  for (double j = 1; less(absolute(sum) * 0x1p-55, absolute(term)); j += 4) {
    Real numerator = (j - infectious) * meeting, denominator = capped + (j + 1);
    Real numerators = numerator;
    for (int i = 1; i < 4; ++i) {
      const Real divisor = capped + (j + (i + 1));
      numerator *= (j + i - infectious) * meeting;
      denominator *= divisor;
      numerators = numerators * divisor + numerator;
    }
    const Real unit = term * (1 / denominator);
    sum += unit * numerators;
    term = unit * numerator;
  }
  sum = patch(sum, less(series_limit, contacts), [&](int lane) {
    const auto method = lane_of(contacts, lane) < 1e5 ? infection_by_summing : infection_by_moments;
    return method(lane_of(infectious, lane), lane_of(meeting, lane), lane_of(resistance, lane));
  });
  return smaller(sum, all_lanes(1));
}

}  // namespace
}  // namespace sandwich
