"""The benchmark's own parts that need no lab. The race is run by hand."""

import subprocess

import courses
import pytest
import results
from conftest import BINARY
from measure import Cost

TENANTS = courses.tenants(2, seed=1)


@pytest.mark.parametrize(
    ("course", "count"),
    [(TENANTS, 84), (courses.ten_resources(TENANTS), 10), (courses.big_group(5, 1), 6), (courses.servers(2, 1), 10)],
)
def test_a_course_is_as_large_in_either_syntax(course, count, tmp_path):
    for write in (course.write_yaml, course.write_hcl):
        (folder := tmp_path / write.__name__).mkdir()
        write(folder)
        said = subprocess.run([BINARY, "validate", folder], capture_output=True, text=True, check=True).stdout
        assert f": {count} resources" in said


def test_a_ratio_is_of_medians_and_to_the_peers_best_parallelism(tmp_path):
    times = {"OpenTofu, 10": [30], "OpenTofu, 50": [1, 20, 21], "floor": [4], "stackfleet": [1, 2, 9]}
    for contender, seconds in times.items():
        for each in seconds:
            results.append(tmp_path / "out", results.sample("plan", contender, Cost(each, [], 0, 0, 0, 0, "")))
    (ours,) = (line for line in results.report(tmp_path / "out").splitlines() if "stackfleet" in line)
    assert "| 3 | 2.00 | 1.00-9.00 |" in ours and ours.endswith("| 10.0x | 0.50x |")
