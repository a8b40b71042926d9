"""A fleet's ledger is read whole, in bulk or key by key, as each role may. It needs no cloud."""

import json
import subprocess
from contextlib import closing

from conftest import BINARY
from harness import lab
from harness.secured import SecuredFleet


def test_every_role_reads_all_of_a_ledger_that_outgrows_flow_control(tmp_path):
    place = {"cloud": "lab", "region": "RegionOne"}
    header = {"header": {"format": 1, "stack": "big", "cloud_id": "c", "place": place, "file": None}}
    entry = {"kind": "group", "cloud_id": "c", "region": "RegionOne", "adopted": False, "digest": "d" * 10_000}
    records = [header] + [{"put": {"address": ["groups", f"g{n:03}"], "id": str(n), **entry}} for n in range(600)]
    (tmp_path / "big.ledger.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))

    with closing(SecuredFleet(BINARY, tmp_path / "fleet", lab.clean_environment(), servers=1, replicas=0)) as fleet:

        def ledger(role, *arguments):
            command = [BINARY, "--settings", fleet.settings(role), "ledger", *arguments, "--stack", "big"]
            return subprocess.run(
                command, cwd=tmp_path, env=fleet.environment, stdout=subprocess.PIPE, check=True
            ).stdout

        ledger("operator", "move", "--to", "fleet")
        ledger("operator", "forget", "--target", "groups.g599")
        for role in ("operator", "planner"):
            assert [json.loads(line) for line in ledger(role, "export").splitlines()] == records[:-1]
