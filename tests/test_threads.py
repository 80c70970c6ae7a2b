import os
import subprocess
import sys

import pytest


@pytest.mark.parametrize("package", ["training", "compartmental"])
def test_threads_are_told_not_to_spin_before_torch_is_imported(package):
    code = (
        f"import os, sys, abm_sandwich.{package}; "
        "print(os.environ['OMP_WAIT_POLICY'], 'torch' in sys.modules)"
    )
    environment = {name: value for name, value in os.environ.items() if name != "OMP_WAIT_POLICY"}
    printed = subprocess.check_output([sys.executable, "-c", code], env=environment, text=True)
    assert printed.split() == ["PASSIVE", "False"]
