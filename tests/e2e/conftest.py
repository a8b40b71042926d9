"""Every test gets an empty cloud, a proxy in front of it, and its own fleet unless it asks to run in process."""

import itertools
import json
import os
from pathlib import Path

import pytest
from harness import lab
from harness.fleet import Fleet
from harness.proxy import Proxy
from harness.resmgr import Resmgr
from harness.stack import Stack

BINARY = Path(os.environ.get("CARGO_TARGET_DIR", lab.ROOT / "target")) / "debug/stackfleet"


def pytest_generate_tests(metafunc):
    if metafunc.definition.get_closest_marker("both_modes"):
        metafunc.parametrize("mode", ["fleet", "in_process"])


@pytest.fixture
def mode(request):
    return "in_process" if request.node.get_closest_marker("in_process") else "fleet"


@pytest.fixture
def cloud():
    with lab.emptied():
        yield lab.Cloud()


@pytest.fixture
def resmgr(cloud):
    """Makes the lab a Platform9 region. It must come before `stack`, since agents read the catalog as they start."""
    resmgr = Resmgr()
    resmgr.register(cloud)
    yield resmgr
    resmgr.close()


@pytest.fixture
def proxy():
    proxy = Proxy()
    yield proxy
    proxy.close()


@pytest.fixture
def credentials(tmp_path, proxy):
    """Writes clouds.yaml; a test calls it again to become someone else."""

    def write(auth=None, **options):
        admin = {"username": "admin", "password": lab.PASSWORD, "project_name": "admin"}
        entry = {"auth": {"auth_url": f"{proxy.url}/keystone", **(auth or admin)}, **options}
        (tmp_path / "clouds.yaml").write_text(json.dumps({"clouds": {"lab": entry}}))

    write()
    return write


@pytest.fixture
def environment(tmp_path, credentials):
    return {
        **lab.clean_environment(),
        "XDG_CONFIG_HOME": str(tmp_path / "config"),
        "XDG_DATA_HOME": str(tmp_path / "data"),
        "OS_CLIENT_CONFIG_FILE": str(tmp_path / "clouds.yaml"),
        "OS_CLOUD": "lab",
        "STACKFLEET_SETTLE_TIME": "4",
        "STACKFLEET_READ_LAG": "0",
        "STACKFLEET_LOG": "stackfleet=debug,stackfleet_agents=info",
    }


@pytest.fixture
def fleet(cloud, tmp_path, environment, mode):
    if mode != "fleet":
        yield None
        return
    fleet = Fleet(BINARY, tmp_path / "fleet", environment)
    yield fleet
    fleet.close()


@pytest.fixture
def new_stack(tmp_path, environment, proxy, fleet):
    numbers = itertools.count()

    def make():
        folder = tmp_path / f"stack{next(numbers)}"
        folder.mkdir()
        own = dict(environment)
        if fleet:
            # A coordinator in the fleet has no credentials.
            del own["OS_CLIENT_CONFIG_FILE"], own["OS_CLOUD"]
            own |= {"STACKFLEET_NATS": fleet.url, "STACKFLEET_SEAL_TO": fleet.seal_to}
        return Stack(BINARY, folder, own, proxy)

    return make


@pytest.fixture
def stack(new_stack):
    return new_stack()
