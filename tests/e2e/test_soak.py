"""A slice of the soak: one stack on the fleet and one in process, side by side."""

from concurrent.futures import ThreadPoolExecutor

from conftest import BINARY
from soak.life import Tally, Terms, live
from soak.rig import Times


def test_reruns_alone_converge_under_faults_and_kills(cloud, tmp_path):
    terms = Terms(BINARY, tmp_path, Times(request_timeout=3, settle_time=4, read_lag=1), size=6, edits=0, mishaps=2)
    with ThreadPoolExecutor() as lanes:
        total = sum(lanes.map(lambda seed: live(seed, terms), (1, 3)), Tally())
    assert (total.failures, total.rounds) == ([], 4)
    assert total.mishaps.total() >= 4
    assert total.faults.total() >= 10
