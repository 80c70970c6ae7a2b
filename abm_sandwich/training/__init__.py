"""Everything that fits a network, and so imports torch."""

import os

# torch's threads spin while they wait, so two trainings on the same cores would each take tens of
# times as long. OpenMP reads this when torch is first imported.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
