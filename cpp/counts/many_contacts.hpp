// The probability of infection by several groups, where mixing.hpp's series would cancel.
#pragma once

namespace sandwich {

// The mean of k / (k + resistance), for k the sum of Binomial(infectious[g], meeting[g]).
double infection_by_many_contacts(int groups, const double* infectious, const double* meeting,
                                  double resistance);

}  // namespace sandwich
