"""One row for each kind. `test_kinds.py` takes every row through the same life."""

from . import core, hardware, services
from .row import Scenario, Seen

SCENARIOS = [*core.SCENARIOS, *services.SCENARIOS, *hardware.SCENARIOS]

__all__ = ["SCENARIOS", "Scenario", "Seen"]
