"""Which failures of an import another tensordict could cure."""

from pathlib import Path

import pytest

from torchrl_asv.builds.import_faults import may_be_tensordicts

OURS = "/cache/torchrl-1/torchrl/modules/tensordict_module/actors.py"
THEIRS = "/cache/tensordict-1/tensordict/utils.py"
CIRCULAR = "cannot import name 'TensorDictReplayBuffer' from partially initialized module"


@pytest.mark.parametrize(
    ("file", "error", "expected"),
    [
        (OURS, f"ImportError: {CIRCULAR} 'torchrl.data' (most likely due to a circle)", False),
        (
            OURS,
            "AttributeError: partially initialized module 'torchrl' has no attribute 'x'",
            False,
        ),
        (OURS, "ImportError: cannot import name 'x' from 'torch._utils' (/torch/_utils.py)", False),
        (OURS, "NameError: name 'TensorDict' is not defined", False),
        (OURS, "ZeroDivisionError: division by zero", False),
        (OURS, "ImportError: cannot import name 'x' from 'tensordict.nn' (/nn.py)", True),
        (OURS, "ModuleNotFoundError: No module named 'tensordict._td'", True),
        (OURS, "TypeError: dispatch() got an unexpected keyword argument 'auto'", True),
        (THEIRS, "ImportError: cannot import name 'x' from 'torch._utils' (/_utils.py)", False),
        (THEIRS, "KeyError: 'x'", True),
    ],
)
def test_only_a_failure_that_involves_tensordict_tries_another(file, error, expected):
    output = (
        f'Traceback (most recent call last):\n  File "{file}", line 3, in f\n    f()\n{error}\n'
    )
    assert may_be_tensordicts(output, Path("/cache/tensordict-1")) == expected
