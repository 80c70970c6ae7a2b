from .autoregression import LogAutoregression as LogAutoregression
from .autoregression import fit_log_autoregression as fit_log_autoregression
from .discrete_sir import effective_reproduction_number as effective_reproduction_number
from .discrete_sir import simulate_sir as simulate_sir
from .sir_fit import SIRFit as SIRFit
from .sir_fit import fit_sir as fit_sir
from .sir_fit import profile_gamma as profile_gamma
