"""What is published about some diseases, as ranges of the model's parameters.

In the model the serial interval is the latent plus the infectious period, and with growth it fixes
Rt. Each pair of ranges is centred on the published serial interval in its comment. The latent
period is shorter than the incubation period wherever people infect before they feel ill.
"""

from abm_sandwich.errors import InputError
from abm_sandwich.model.parameters import Range

DISEASES: dict[str, dict[str, Range]] = {
    # 2.2 to 3.6 days: Vink et al. 2014, Am J Epidemiol 180:865; Cowling et al. 2009.
    "flu": {"latent_days": (0.5, 1.5), "infectious_days": (1.5, 2.5)},
    # 4.7 to 5.2 days in 2020: Nishiura et al. 2020; Alene et al. 2021.
    "covid": {"latent_days": (1.5, 3), "infectious_days": (2, 4)},
    # 7.5 days: Vink et al.
    "rsv": {"latent_days": (2.5, 4.5), "infectious_days": (3, 5)},
    # 11.7 days: Vink et al. R0 and the infectious period: table 1 of doi:10.1186/1742-4682-6-11.
    "measles": {"latent_days": (4, 9), "infectious_days": (5, 7.5), "R0": (5, 18)},
    # 22.8 days: Vink et al. R0 as for measles.
    "pertussis": {"latent_days": (7, 10), "infectious_days": (12, 17), "R0": (10, 18)},
    # 5.6 to 17.5 days: Guo et al. 2022; Madewell et al. 2022; Marziano et al. 2024.
    "mpox": {"latent_days": (3, 8.5), "infectious_days": (2.5, 9)},
    # Incubation takes 6 days in people and 6.5 to 15 in mosquitoes: Chan and Johansson 2012.
    "dengue": {"latent_days": (10, 14), "infectious_days": (2.5, 7)},
    # 12.4 to 15.5 days: doi:10.1056/NEJMc1414992; Eichner et al. 2011. R0 as for measles.
    "ebola": {"latent_days": (7, 10), "infectious_days": (4, 7), "R0": (1.3, 3.1)},
    # 7.6 to 12.6 days: Assiri et al. 2013, doi:10.1056/NEJMoa1306742; Cowling et al. 2015.
    "mers": {"latent_days": (5, 7), "infectious_days": (2.5, 5.5)},
    # 9 to 11 days: Ajelli and Merler 2012, doi:10.1371/journal.pone.0050948; Pavlin 2014.
    "marburg": {"latent_days": (6, 7.5), "infectious_days": (2.5, 4)},
    # 12.4 to 14 days: doi:10.1186/s12916-020-01674-y; doi:10.1093/infdis/jiv470.
    "chikungunya": {"latent_days": (7, 10), "infectious_days": (3.5, 6)},
    # These two are wide ranges of our choice, for serial intervals of 10 to 23 and 2 to 10 days.
    "zika": {"latent_days": (7, 14), "infectious_days": (3, 9)},
    "cholera": {"latent_days": (0.5, 3), "infectious_days": (1.5, 7)},
}
# The mean days from becoming infectious to being counted, by the kind of stream. Cases are taken to
# be dated by onset. These are wide ranges of our choice.
DELAYS: dict[str, Range] = {
    "cases": (0, 0),
    "wastewater": (0, 4),
    "visits": (1, 4),
    "admissions": (3, 10),
    "deaths": (8, 24),
}
# Cases that are dated by their test or report: a day or two to a doctor, and some to the agency.
REPORT_DELAY: Range = (1, 7)
# Beds that are occupied, or people who are ill, lag their stream's kind by about half a stay more.
LEVEL_DELAY: Range = (3, 9)
# Where a disease's own are known to differ. From onset, as published:
DISEASE_DELAYS: dict[str, dict[str, Range]] = {
    # 3.3 to 9.7 days, and 14.5 to 20.2: Linton et al. 2020, doi:10.3390/jcm9020538.
    "covid": {"admissions": (4, 11), "deaths": (14, 22)},
    # 8.2 to 9.3 days: doi:10.1056/NEJMc1414992; doi:10.1016/S0140-6736(18)31387-4.
    "ebola": {"admissions": (3, 6), "deaths": (7, 11)},
    # 5 days, and 11 to 14.6: Assiri et al. 2013; Mizumoto et al. 2015.
    "mers": {"admissions": (3, 7), "deaths": (10, 16)},
    # 8 days: Colebunders et al. 2007, doi:10.1086/520543.
    "marburg": {"admissions": (3, 6), "deaths": (7, 10)},
    # These two are our choice.
    "flu": {"admissions": (2, 7), "deaths": (7, 18)},
    "cholera": {"visits": (0, 2), "admissions": (0, 3), "deaths": (1, 5)},
}
# The share of infections that a stream counts. By the CDC's estimates for 2010 to 2020, 1.1 to 2%
# of symptomatic flu is admitted and 0.07 to 0.18% dies. Infections without symptoms and incomplete
# reports lower that, so every range reaches far down. Those of the other diseases are our choice.
SEVERITY: dict[str, dict[str, Range]] = {
    "flu": {"admissions": (0.002, 0.03), "deaths": (3e-5, 0.002)},
    "covid": {"admissions": (0.001, 0.08), "deaths": (2e-4, 0.02)},
    "rsv": {"admissions": (5e-4, 0.03), "deaths": (1e-5, 0.002)},
    "measles": {"cases": (0.1, 1), "admissions": (0.01, 0.4), "deaths": (2e-4, 0.1)},
    "pertussis": {"admissions": (1e-4, 0.1), "deaths": (1e-5, 0.01)},
    "mpox": {"admissions": (0.005, 0.2), "deaths": (2e-4, 0.1)},
    "dengue": {"admissions": (0.001, 0.15), "deaths": (1e-5, 0.005)},
    "ebola": {"cases": (0.1, 1), "admissions": (0.1, 1), "deaths": (0.05, 0.9)},
    "mers": {"admissions": (0.05, 1), "deaths": (0.02, 0.5)},
    "marburg": {"cases": (0.1, 1), "admissions": (0.1, 1), "deaths": (0.05, 0.9)},
    "chikungunya": {"admissions": (5e-4, 0.1), "deaths": (1e-5, 0.003)},
    "zika": {"admissions": (1e-4, 0.02), "deaths": (1e-5, 5e-4)},
    "cholera": {"admissions": (0.002, 0.3), "deaths": (1e-4, 0.05)},
}
_OTHER_NAMES = {
    "influenza": "flu",
    "covid19": "covid",
    "whoopingcough": "pertussis",
    "merscov": "mers",
}


def disease_name(given: str) -> str:
    """Return the key of `DISEASES` that `given` names, in any letter case."""
    letters = "".join(filter(str.isalnum, str(given))).casefold()
    name = _OTHER_NAMES.get(letters, letters)
    if name not in DISEASES:
        raise InputError(
            f"disease must be one of {', '.join(DISEASES)}; got {given!r}. For another, give "
            "--latent-days and --infectious-days (latent_days= and infectious_days= in Python)."
        )
    return name
