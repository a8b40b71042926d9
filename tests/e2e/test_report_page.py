"""The HTML report in a browser. It needs no cloud: the page is made from a stored run."""

import gzip
import json
import subprocess

from conftest import BINARY
from harness.browser import opened
from harness.lab import ROOT, clean_environment

HOSTILE = "</script><img src=x onerror=alert(1)>"
KINDS = ["network", "server", "user", "volume"]


def change(number):
    project = HOSTILE if number < 50 else f"p{number // 50}"
    return {
        "address": f"{KINDS[number % 4]}s.n{number}x",
        "kind": KINDS[number % 4],
        "project": project,
        "action": "create",
        "status": "done",
        "fields": [f"name: {project}", "size: 1"],
        "span_ms": [number * 3, number * 3 + 100 + number % 4 * 40],
    }


def stored_run(folder):
    run = json.loads((ROOT / "coordinator/src/ledger/run-format-1.json").read_text())
    changes = [change(number) for number in range(10_000)]
    for failed in changes[5000:5400]:
        failed |= {"status": "failed", "error": f"No room for {failed['address'].split('.')[1]} {HOSTILE}"}
    size = {"name": "size", "before": "20", "after": "10", "replaces": True}
    changes[9999] |= {"action": "replace", "data_loss": "it holds data", "diff": [size]}
    node = {"column": "network", "name": HOSTILE, "detail": HOSTILE, "foreign": False}
    topology = {"shown": [{"project": HOSTILE, "nodes": [node], "links": [], "left_out": 0}], "left_out": 0}
    run["report"] |= {"changes": changes, "topology": topology, "critical_path": ["networks.n0x", "volumes.n9999x"]}
    (folder / "main.yaml").write_text("{stack: research, groups: {g: }}")
    (folder / ".research.runs").mkdir()
    (folder / ".research.runs/7.json.gz").write_bytes(gzip.compress(json.dumps(run).encode()))


def test_a_run_of_ten_thousand_changes_can_be_searched_and_filtered(tmp_path):
    stored_run(tmp_path)
    command = [BINARY, "runs", "--show", "7", "--report", "run.html"]
    environment = clean_environment() | {"XDG_CONFIG_HOME": str(tmp_path)}
    subprocess.run(command, cwd=tmp_path, env=environment, check=True, stdout=subprocess.DEVNULL)

    with opened(tmp_path / "run.html") as page:

        def texts(selector):
            script = "s => [...document.querySelectorAll(s)].map(each => each.textContent.trim())"
            return page.evaluate(script, selector)

        assert texts("output") == ["10000 of 10000"]
        assert texts("section h2")[0] == "Data loss 1"
        assert texts(".project > summary > span")[:2] == ["p199", "p100"]
        assert texts("#failures pre") == [f"No room for n5000x {HOSTILE}"]
        assert (texts("img"), texts("#topology summary span")[0]) == ([], HOSTILE)
        assert texts(".lanes > div:has(+ svg)") == ["identity 2500", "network 2500", "compute 2500", "storage 2500"]
        assert len(texts(".critical")) == 2

        page.keyboard.press("/")
        page.keyboard.insert_text("P199 n9999x")
        shown = ".project[open] article:not([hidden])"
        assert texts(f"{shown} :is(code, del, ins)") == ["volumes.n9999x", "20", "10"]
        page.fill("[name=words]", "")
        page.check("[value=failed]")
        page.select_option("[name=kind]", "user")
        assert (texts("output"), len(texts(shown))) == (["100 of 10000"], 100)
        page.check("[name=loss]")
        assert texts("output") == ["0 of 10000"]

        def brightness(scheme, part):
            page.emulate_media(color_scheme=scheme)
            return int(page.evaluate(f"getComputedStyle(document.body).{part}.match(/\\d+/)[0]"))

        assert brightness("light", "backgroundColor") > 200 > 50 > brightness("light", "color")
        assert brightness("dark", "backgroundColor") < 50 < 200 < brightness("dark", "color")
