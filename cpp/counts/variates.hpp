// Normal and gamma variates in lanes, each a function of one position of a stream.
#pragma once

#include "counts/binomial.hpp"

namespace sandwich {
namespace {

inline Real logarithm(Real x) { return log_ratio(x, all_lanes(1)); }

// Standard normal, by inverting its distribution with Acklam's rational functions (error 1e-9).
inline Real normal(Word position) {
  static constexpr double kCentre[] = {2.506628277459239,  -30.66479806614716, 138.3577518672690,
                                       -275.9285104469687, 220.9460984245205,  -39.69683028665376};
  static constexpr double kCentreDivisor[] = {1,
                                              -13.28068155288572,
                                              66.80131188771972,
                                              -155.6989798598866,
                                              161.5858368580409,
                                              -54.47609879822406};
  static constexpr double kTail[] = {2.938163982698783,   4.374664141464968,
                                     -2.549732539343734,  -2.400758277161838,
                                     -0.3223964580411365, -0.007784894002430293};
  static constexpr double kTailDivisor[] = {
      1, 3.754408661907416, 2.445134137142996, 0.3224671290700398, 0.007784695709041462, 0};
  constexpr double kTailBelow = 0.02425;

  const Real u = uniform(position), q = u - 0.5, rarer = smaller(u, 1 - u);
  const Real centre = q * polynomial(q * q, kCentre) / polynomial(q * q, kCentreDivisor);
  if (!less(rarer, all_lanes(kTailBelow))) return centre;
  const Real depth = square_root(-2 * logarithm(rarer));
  const Real lower_tail = polynomial(depth, kTail) / polynomial(depth, kTailDivisor);
  return select(rarer < kTailBelow, select(q < 0, lower_tail, -lower_tail), centre);
}

// Gamma of scale 1 and a shape of at least 1 (Marsaglia and Tsang, 2000; the names are theirs).
inline Real gamma(Real shape, Word position) {
  const Real d = shape - 1. / 3, c = 1 / square_root(9 * d);
  Real drawn{};  // 0 in the lanes that still wait.
  for (; less(drawn, all_lanes(1e-300)); position += kRetryJump) {
    const Real x = normal(position), root = 1 + c * x;
    const Real v = select(root > 1e-9, root * root * root, all_lanes(1e-27));
    const Real bound = 0.5 * x * x + d * (1 - v + logarithm(v));
    const Real accepted = select(logarithm(uniform(position + kStreamStep)) < bound, d * v, Real{});
    drawn = select(drawn > 0, drawn, accepted);
  }
  return drawn;
}

}  // namespace
}  // namespace sandwich
