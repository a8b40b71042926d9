"""What the contenders race on: one workload, in each of their languages."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import hcl
from harness import workloads
from yaml import CSafeDumper, dump


@dataclass
class Course:
    name: str
    seed: int
    yaml: dict[str, Any]
    # The text of each Terraform module, by its folder.
    modules: dict[str, str]
    variables: dict[str, Any]
    tenants: dict[str, workloads.Tenant] = field(default_factory=dict)

    @property
    def description(self) -> str:
        """Of the first tenant's project. A one-change apply changes this."""
        return str(self.yaml["projects"]["t0"]["description"])

    @description.setter
    def description(self, text: str) -> None:
        self.yaml["projects"]["t0"]["description"] = self.variables["tenants"]["t0"]["description"] = text

    def write_yaml(self, folder: Path) -> None:
        (folder / "main.yaml").write_text(dump(self.yaml, Dumper=CSafeDumper))

    def write_hcl(self, folder: Path) -> None:
        for module, text in self.modules.items():
            (folder / module).mkdir(exist_ok=True)
            (folder / module / "main.tf").write_text(hcl.PROVIDER + text)
        (folder / "terraform.tfvars.json").write_text(json.dumps(self.variables))


def tenants(count: int, seed: int) -> Course:
    drawn = workloads.draw_tenants(count, seed)
    modules = {".": hcl.TENANTS, "tenant": hcl.TENANT + hcl.NETWORK + hcl.SECURITY_GROUP}
    variables = {"tenants": {name: {"description": name, **each._asdict()} for name, each in drawn.items()}}
    return Course(f"{count} tenants", seed, workloads.tenants(count, seed), modules, variables, drawn)


def big_group(count: int, seed: int) -> Course:
    yaml = {"security_groups": {"big": {"rules": workloads.rules(count, seed)}}}
    modules = {".": hcl.BIG_GROUP + hcl.SECURITY_GROUP}
    return Course(f"{count} rules", seed, yaml, modules, {"ports": workloads.draw_ports(count, seed)})


def ten_resources(beside: Course) -> Course:
    seed, modules = beside.seed, {".": hcl.TEN_RESOURCES + hcl.NETWORK + hcl.SECURITY_GROUP}
    variables = {"ports": workloads.draw_ports(1, seed)}
    return Course(f"10 resources beside {beside.name}", seed, workloads.ten_resources(seed), modules, variables)


def servers(count: int, seed: int) -> Course:
    yaml, modules = workloads.servers(count), {".": hcl.SERVERS + hcl.NETWORK, "server": hcl.SERVER}
    return Course(f"{count} servers", seed, yaml, modules, {"servers": list(yaml["servers"])})
