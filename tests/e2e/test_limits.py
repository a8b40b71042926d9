"""Each limit is refused with its cause, in 512 MB. `tests/bench/limits.py` times these, and the laborious ones."""

import pytest
from conftest import BINARY
from harness import oversized


@pytest.mark.parametrize("name", [name for name, case in oversized.CASES.items() if not case.laborious])
def test_a_config_beyond_a_limit_is_refused(name):
    case = oversized.CASES[name]
    run = oversized.validate(BINARY, case.files())
    assert run.code == 1, run.said[:2000]
    assert case.refusal in run.said
    assert len(run.said) < 20_000
