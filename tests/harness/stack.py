"""One config, and the binary run against it as an operator would."""

import json
import shutil
import subprocess
import textwrap
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from .lab import ROOT
from .proxy import Proxy


def put(config: dict[str, Any], place: list[str], entry: object) -> None:
    """Puts `entry` at `place` in `config`. A last part of `[]` adds it to a list."""
    *parents, section, last = place
    for part in parents:
        config = config.setdefault(part, {})
    if last == "[]":
        config.setdefault(section, []).append(entry)
    else:
        config.setdefault(section, {})[last] = entry


@dataclass
class Result:
    code: int
    stdout: str
    stderr: str

    @property
    def text(self) -> str:
        return self.stdout + self.stderr

    @property
    def json(self) -> Any:
        return json.loads(self.stdout)

    @property
    def actions(self) -> dict[str, str]:
        return {change["address"]: change["action"] for change in self.json["changes"]}

    @property
    def counts(self) -> dict[str, int]:
        """The summary, without its zeros and without what is unchanged."""
        return {name: count for name, count in self.json["summary"].items() if count and name != "unchanged"}

    def change(self, address: str) -> Any:
        (found,) = (change for change in self.json["changes"] if change["address"] == address)
        return found


@dataclass
class Stack:
    binary: Path
    folder: Path
    environment: dict[str, str]
    proxy: Proxy

    def write(self, config: str | dict[str, Any], name: str = "main.yaml") -> None:
        text = textwrap.dedent(config) if isinstance(config, str) else yaml.safe_dump(config)
        (self.folder / name).write_text(text)

    def use_example(self, name: str) -> None:
        leftovers = shutil.ignore_patterns("*.ledger.jsonl")
        shutil.copytree(ROOT / "examples" / name, self.folder, ignore=leftovers, dirs_exist_ok=True)

    def start(self, *arguments: str) -> subprocess.Popen[str]:
        pipe = subprocess.PIPE
        command = [str(self.binary), *arguments]
        return subprocess.Popen(
            command, cwd=self.folder, env=self.environment, stdin=pipe, stdout=pipe, stderr=pipe, text=True
        )

    def run(self, *arguments: str, code: int = 0, answer: str = "") -> Result:
        process = self.start(*arguments)
        try:
            stdout, stderr = process.communicate(answer)
        finally:
            process.kill()
        assert process.returncode == code, f"exit {process.returncode}\n{stdout[-3000:]}\n{stderr[-3000:]}"
        return Result(process.returncode, stdout, stderr)

    def plan(self, config: str | dict[str, Any] | None = None, *flags: str) -> Result:
        if config is not None:
            self.write(config)
        return self.run("plan", "--json", *flags)

    def apply(self, config: str | dict[str, Any] | None = None, *flags: str) -> Result:
        """Applies, and proves that it converged. The proxy is left with the calls of the apply alone."""
        if config is not None:
            self.write(config)
        self.proxy.calls.clear()
        result = self.run("apply", "--auto-approve", "--json", *flags)
        calls = list(self.proxy.calls)
        self._assert_plan_is_empty()
        self.proxy.calls[:] = calls
        return result

    def _assert_plan_is_empty(self) -> None:
        self.proxy.calls.clear()
        assert self.run("plan", "--json", "--detailed-exitcode").json["changes"] == []
        assert self.proxy.writes() == []

    def assert_converged(self) -> None:
        """Also that another apply writes nothing."""
        self._assert_plan_is_empty()
        self.run("apply", "--auto-approve")
        assert self.proxy.writes() == []

    def refused(self, config: str | dict[str, Any] | None = None, *flags: str, command: str = "apply") -> str:
        """What the command says as it fails without a single write."""
        if config is not None:
            self.write(config)
        self.proxy.calls.clear()
        result = self.run(command, *([] if command == "plan" else ["--auto-approve"]), *flags, code=1)
        assert self.proxy.writes() == []
        return result.text

    def destroy(self) -> Result:
        return self.run("destroy", "--auto-approve", "--json")
