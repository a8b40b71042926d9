"""What an operator starts from: the Debian package and the generated files. None of it needs a cloud."""

import json
import subprocess

import pytest
from conftest import BINARY
from harness.lab import ROOT, clean_environment

GENERATE = ["fleet", "generate", "files", "--place", "prod/RegionOne"]


def run(*command, code=0, **options):
    done = subprocess.run([str(word) for word in command], capture_output=True, text=True, **options)
    assert done.returncode == code, done.stdout + done.stderr
    return done


@pytest.fixture
def stackfleet(tmp_path):
    return lambda *arguments, code=0: run(BINARY, *arguments, code=code, cwd=tmp_path, env=clean_environment())


def test_the_package_has_its_parts_and_its_units_are_sandboxed(tmp_path):
    package = run(ROOT / "deploy/build-deb", BINARY, tmp_path).stdout.strip()
    assert "libc6" in run("dpkg-deb", "--field", package, "Depends").stdout
    root = tmp_path / "root"
    run("dpkg-deb", "--extract", package, root)
    share, program = root / "usr/share", root / "usr/bin/stackfleet"
    for part in ("man/man1/stackfleet.1.gz", "man/man1/stackfleet-ledger-move.1.gz", "stackfleet/stackfleet.rules.yml"):
        assert (share / part).is_file()
    completing = (
        'source "$0"; COMP_WORDS=(stackfleet led) COMP_CWORD=1; _stackfleet stackfleet led stackfleet; echo $COMPREPLY'
    )
    assert run("bash", "-c", completing, share / "bash-completion/completions/stackfleet").stdout == "ledger\n"

    # Every sample setting is one that exists.
    sample = (share / "doc/stackfleet/examples/settings.toml").read_text()
    (tmp_path / "settings.toml").write_text("\n".join(line[1:] for line in sample.splitlines() if line[1:2].strip()))
    (tmp_path / "empty").mkdir()
    asked = [program, "--settings", tmp_path / "settings.toml", "--nats=", "runs", "--stack", "s", tmp_path / "empty"]
    run(*asked, env=clean_environment())

    for name in ("agent@", "watch@", "nats"):
        unit = tmp_path / f"stackfleet-{name}.service".replace("@", "@network")
        text = (root / f"lib/systemd/system/stackfleet-{name}.service").read_text()
        unit.write_text(text.replace("/usr/bin/stackfleet", str(program)))
        assert unit.name not in run("systemd-analyze", "verify", "--man=no", unit).stderr
        run("systemd-analyze", "security", "--offline=true", "--threshold=20", unit)


def test_generated_keys_are_private_and_never_replaced(stackfleet, tmp_path):
    def keys():
        return {path: (path.read_text(), path.stat().st_mode & 0o777) for path in tmp_path.rglob("*.key")}

    stackfleet(*GENERATE, "--server", "nats.example.org")
    before = keys()
    assert {mode for _, mode in before.values()} == {0o600}
    stackfleet(*GENERATE, "--place", "../..", *(f"--server=nats-{n}.example.org" for n in range(3)))
    assert before.items() < keys().items()
    assert {path.relative_to(tmp_path).parts[0] for path in keys()} == {"files"}
    assert "replicas = 3" in (tmp_path / "files/operator/settings.toml").read_text()
    assert len(json.loads((tmp_path / "files/nats-3/nats-server.conf").read_text())["cluster"]["routes"]) == 3

    assert "three times" in stackfleet(*GENERATE, "--server=a", "--server=b", code=1).stderr
    assert "used twice" in stackfleet(*GENERATE, "--server=a:1", "--server=a:2", "--server=b", code=1).stderr
    (tmp_path / "files/planner/nats.key").write_text("torn")
    assert "planner/nats.key" in stackfleet(*GENERATE, "--server=a", code=1).stderr
    (tmp_path / "files/authority").rename(tmp_path / "vault")
    assert "put it back" in stackfleet(*GENERATE, "--server=a", code=1).stderr
