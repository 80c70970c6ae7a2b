#include "counts.hpp"

#include <algorithm>
#include <cmath>

namespace sandwich {
namespace {

constexpr std::uint64_t kGamma = 0x9e3779b97f4a7c15;

std::uint64_t mix(std::uint64_t z) {
  z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9;
  z = (z ^ (z >> 27)) * 0x94d049bb133111eb;
  return z ^ (z >> 31);
}

double uniform(std::uint64_t& state) { return ((mix(state += kGamma) >> 12) + 0.5) * 0x1p-52; }

double log_factorial(double k) {
  double product = 1;
  for (; k < 16; ++k) product *= k + 1;
  const double r = 1 / k, r2 = r * r;
  return (k + 0.5) * std::log(k) - k + r * (1. / 12 - r2 * (1. / 360 - r2 / 1260)) -
         (product > 1 ? std::log(product) : 0);
}

double binomial(double n, double p, std::uint64_t state) {
  if (p > 0.5) return n - binomial(n, 1 - p, state);
  if (n == 0 || p <= 0) return 0;
  const double odds = p / (1 - p);
  if (n * p < 10) {
    double u = uniform(state), mass = std::exp(n * std::log1p(-p)), k = 0;
    for (; u > mass && k < n && mass > 0; ++k) {
      u -= mass;
      mass *= odds * (n - k) / (k + 1);
    }
    return k;
  }
  const double sd = std::sqrt(n * p * (1 - p)), b = 1.15 + 2.53 * sd;
  const double a = -0.0873 + 0.0248 * b + 0.01 * p, mode = std::floor((n + 1) * p);
  for (;;) {
    const double u = uniform(state) - 0.5, v = uniform(state), us = 0.5 - std::abs(u);
    const double k = std::floor((2 * a / us + b) * u + n * p + 0.5);
    if (k < 0 || k > n) continue;
    if (us >= 0.07 && v <= 0.92 - 4.2 / b) return k;
    if (std::log(v * (2.83 + 5.1 / b) * sd / (a / (us * us) + b)) <=
        log_factorial(mode) + log_factorial(n - mode) - log_factorial(k) - log_factorial(n - k) +
            (k - mode) * std::log(odds))
      return k;
  }
}

double infection_probability(double infectious, double meeting, double p) {
  if (p <= 0 || meeting <= 0 || infectious == 0) return 0;
  const double b = (1 - p) / p;
  if (infectious * meeting < 10) {
    double term = infectious * meeting / (b + 1), sum = term;
    for (double j = 1; std::abs(term) > 1e-15 * sum; ++j) {
      term *= -(infectious - j) * meeting / (b + j + 1);
      sum += term;
    }
    return sum;
  }
  const double mode = std::min(infectious, std::floor((infectious + 1) * meeting));
  const double odds = meeting / (1 - meeting);
  double total = 1, sum = mode / (b + mode);
  for (double k = mode, w = 1; k < infectious && w > 1e-17; ++k) {
    w *= odds * (infectious - k) / (k + 1);
    total += w;
    sum += w * (k + 1) / (b + k + 1);
  }
  for (double k = mode, w = 1; k > 0 && w > 1e-17; --k) {
    w *= k / (odds * (infectious - k + 1));
    total += w;
    if (k > 1) sum += w * (k - 1) / (b + k - 1);
  }
  return sum / total;
}

void simulate_run(const Batch& batch, const Flows& flows, std::int64_t run) {
  const double population = batch.population(run);
  double e = batch.exposed(run), i = batch.infectious(run);
  double s = population - e - i - batch.recovered(run);
  const std::uint64_t key = mix(mix(batch.seed) + kGamma * (run + 1));
  for (int day = 0; day < batch.days; ++day) {
    const auto stream = [&](int kind) { return mix(key + kGamma * (3 * day + kind)); };
    const double meeting = batch.contact_rate(run) * batch.contact_multiplier(run, day) / population;
    double q = infection_probability(i, meeting, batch.transmission_rate(run));
    q += (1 - q) * batch.importation(run);
    const double infections = binomial(s, q, stream(0));
    const double recoveries = binomial(i, batch.recovery_rate(run), stream(1));
    double onsets = infections;
    const auto at = run * batch.days + day;
    if (batch.incubation_days) {
      onsets = binomial(e, 1 / batch.incubation_days(run), stream(2));
      flows.onsets[at] = static_cast<std::int32_t>(onsets);
    }
    flows.infections[at] = static_cast<std::int32_t>(infections);
    flows.recoveries[at] = static_cast<std::int32_t>(recoveries);
    s -= infections;
    e += infections - onsets;
    i += onsets - recoveries;
  }
}

}  // namespace

void simulate_counts(const Batch& batch, const Flows& flows, const Workers& workers) {
  share_runs(batch.runs, 256, workers, [&](auto first, auto last, const auto&) {
    for (auto run = first; run < last; ++run) simulate_run(batch, flows, run);
  });
}

}  // namespace sandwich
