#include "counts/many_contacts.hpp"

#include <algorithm>
#include <cmath>
#include <vector>

namespace sandwich {
namespace {

constexpr double kNegligible = 1e-15;

// Weights in proportion to the probabilities of `first`, `first` + 1, ... contacts.
struct Contacts {
  double first;
  std::vector<double> weights;
};

// Outwards from the likeliest number.
Contacts binomial(double infectious, double meeting) {
  const double mode = std::floor(infectious * meeting);
  Contacts contacts{mode, {1}};
  auto& weights = contacts.weights;
  for (double k = mode; k > 0 && weights.back() > kNegligible; contacts.first = --k) {
    weights.push_back(weights.back() * k * (1 - meeting) / ((infectious - k + 1) * meeting));
  }
  std::reverse(weights.begin(), weights.end());
  for (double k = mode + 1; k <= infectious && weights.back() > kNegligible; ++k) {
    weights.push_back(weights.back() * (infectious - k + 1) * meeting / (k * (1 - meeting)));
  }
  return contacts;
}

// The law of their sum, without its negligible tails.
Contacts convolved(const Contacts& a, const Contacts& b) {
  std::vector<double> weights(a.weights.size() + b.weights.size() - 1);
  for (std::size_t i = 0; i < a.weights.size(); ++i) {
    for (std::size_t j = 0; j < b.weights.size(); ++j)
      weights[i + j] += a.weights[i] * b.weights[j];
  }
  const double least = kNegligible * *std::max_element(weights.begin(), weights.end());
  const auto matters = [&](double weight) { return weight > least; };
  const auto begin = std::find_if(weights.begin(), weights.end(), matters);
  const auto end = std::find_if(weights.rbegin(), weights.rend(), matters).base();
  return {a.first + b.first + static_cast<double>(begin - weights.begin()), {begin, end}};
}

}  // namespace

double infection_by_many_contacts(int groups, const double* infectious, const double* meeting,
                                  double resistance) {
  double mean = 0, variance = 0, third_moment = 0;
  for (int g = 0; g < groups; ++g) {
    const double m = meeting[g], expected = infectious[g] * m;
    mean += expected;
    variance += expected * (1 - m);
    third_moment += expected * (1 - m) * (1 - 2 * m);
  }
  if (mean > 1e4) {
    // Expands in the central moments of k. The error is of the order of 1 / mean³.
    const double x = 1 / (mean + resistance), spread = variance * x * x;
    return x * (mean - resistance * (spread - third_moment * x * x * x + 3 * spread * spread));
  }

  Contacts all{0, {1}};
  for (int g = 0; g < groups; ++g) all = convolved(all, binomial(infectious[g], meeting[g]));
  double total = 0, infected = 0, k = all.first;
  for (const double weight : all.weights) {
    total += weight;
    if (k > 0) infected += weight * k / (k + resistance);
    ++k;
  }
  return infected / total;
}

}  // namespace sandwich
