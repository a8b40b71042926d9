"""Records what a release stores, for later releases to open. It empties the lab.

    PYTHONPATH=tests python tests/released/record.py PATH/TO/stackfleet

The result is a folder named after the release. It is never edited afterwards.
"""

import json
import shutil
import subprocess
import sys
import tempfile
import threading
from dataclasses import replace
from pathlib import Path

from harness import lab, stored
from harness.fleet import Fleet
from harness.proxy import Call, Proxy, Reply, refusal
from harness.stack import Stack

KEY = "a fingerprint key for these samples, and for nothing else\n"

SETTLED = """
stack: settled
vars: {ports: [22, 443]}
projects:
  physics: {description: Physik für alle, protect: true, compute_quota: {cores: 8}, network_quota: {port: 40}}
groups: {staff: Adopted}
users:
  ada: {password: correct horse, groups: [staff], default_project: physics, ignore: [email], email: ada@example.org}
role_assignments:
  - {role: member, group: staff, project: physics}
flavors:
  m1.physics: {ram: 256, vcpus: 1, disk: 1, is_public: false, projects: [physics], extra_specs: {"hw:cpu_policy": shared}}
networks:
  public: {existing: true}
  物理 net:
    tags: [a, b]
    subnets: {main: {cidr: 10.0.0.0/24, dns_nameservers: [10.0.0.3, 10.0.0.2]}, v6: {cidr: "2001:db8::/64"}}
routers:
  r: {external_network: public, interfaces: [main], exclusive: true}
security_groups:
  web:
    delete_default_rules: true
    rules:
      - {for_each: "{{ ports }}", protocol: tcp, port_range_min: "{{ item }}", port_range_max: "{{ item }}"}
ports:
  p: {network: 物理 net, security_groups: [web], description: "in {{ projects.physics.id }}", depends_on: [routers.r]}
servers:
  vm: {flavor: m1.tiny, image: tiny, networks: [{port: p}], user_data: "#cloud-config", config_drive: true, stop_before_destroy: true}
"""

TERRAFORM = {
    "main.tf": """
locals { stackfleet_stack = "%s" }
data "openstack_identity_project_v3" "admin" { name = "admin" }
resource "openstack_networking_network_v2" "counted" {
  count     = 2
  name      = "${local.stackfleet_stack}-${count.index}"
  tenant_id = data.openstack_identity_project_v3.admin.id
  lifecycle { prevent_destroy = true }
}
module "tier" {
  source   = "./tier"
  for_each = { "a.b" = 1, "0" = 2 }
  network  = openstack_networking_network_v2.counted[0].id
  cidr     = cidrsubnet("10.1.0.0/16", 8, each.value)
}
resource "random_password" "db" { length = 12 }
""",
    "tier/main.tf": """
variable "network" {}
variable "cidr" {}
resource "openstack_networking_subnet_v2" "this" {
  name       = var.cidr
  network_id = var.network
  cidr       = var.cidr
}
""",
}


def interrupt(stack: Stack, name: str) -> None:
    """Leaves a failed run, and then a killed one: open intents, and a journal that nobody has tidied."""
    stack.apply(f"{{stack: {name}, roles: {{{name}-old: }}}}")
    stack.proxy.on("POST /keystone/v3/roles", lambda call: refusal(400, "no such luck"), times=1)
    stack.write(f"{{stack: {name}, roles: {{{name}-new: }}}}")
    stack.run("apply", "--auto-approve", code=1)

    arrived, killed = threading.Semaphore(0), threading.Event()

    def hold(call: Call) -> Reply:
        arrived.release()
        killed.wait(60)
        return refusal(400)

    stack.proxy.on("POST /(neutron/v2.0/networks|keystone/v3/groups)", hold, times=2)
    stack.write(f"{{stack: {name}, networks: {{marked: }}, groups: {{unmarked: Has a description}}}}")
    process = stack.start("apply", "--auto-approve")
    assert arrived.acquire(timeout=60) and arrived.acquire(timeout=60)
    process.kill()
    process.wait()
    killed.set()


def record(binary: Path, work: Path, proxy: Proxy) -> None:
    version = subprocess.run([binary, "--version"], check=True, capture_output=True, text=True).stdout.split()[-1]
    kept = work / version
    kept.mkdir()
    (kept / "fingerprint.key").write_text(KEY)
    auth = {"auth_url": f"{proxy.url}/keystone", "username": "admin", "password": lab.PASSWORD, "project_name": "admin"}
    (work / "clouds.yaml").write_text(json.dumps({"clouds": {"lab": {"auth": auth}}}))
    environment = lab.clean_environment() | {
        "XDG_CONFIG_HOME": str(work / "config"),
        "XDG_DATA_HOME": str(work / "data"),
        "OS_CLIENT_CONFIG_FILE": str(work / "clouds.yaml"),
        "OS_CLOUD": "lab",
        "STACKFLEET_FINGERPRINT_KEY_FILE": str(kept / "fingerprint.key"),
    }

    def new_stack(folder: Path, **extra: str) -> Stack:
        folder.mkdir()
        return Stack(binary, folder, environment | extra, proxy)

    def apply_terraform(stack: Stack, name: str) -> None:
        (stack.folder / "tier").mkdir()
        for path, text in TERRAFORM.items():
            stack.write(text.replace("%s", name).lstrip(), path)
        stack.apply()

    lab.Cloud().call("keystone", "POST", "/groups", {"group": {"name": "staff"}})
    settled = new_stack(kept / "settled")
    settled.apply(SETTLED.replace("cores: 8", "cores: 4"))
    settled.apply(SETTLED.lstrip())
    apply_terraform(new_stack(kept / "terraform"), "terraform")
    interrupt(new_stack(kept / "interrupted"), "interrupted")

    fleet = Fleet(binary, work / "fleet", environment)
    try:
        on_fleet = {"STACKFLEET_NATS": fleet.url, "STACKFLEET_SEAL_TO": fleet.seal_to}
        copy = replace(settled, folder=Path(shutil.copytree(settled.folder, work / "settled")))
        copy.run("ledger", "move", "--to", "fleet", "--nats", fleet.url)

        moved = new_stack(kept / "moved")
        moved.apply("{stack: moved, groups: {moved: }}")
        moved.run("ledger", "move", "--to", "fleet", "--nats", fleet.url)
        returned = new_stack(work / "returned", **on_fleet)
        returned.apply("{stack: returned, groups: {returned: }}")
        returned.run("ledger", "move", "--to", "file")
        apply_terraform(new_stack(work / "terraform", **on_fleet), "équipe a.b")
        interrupt(new_stack(work / "interrupted", **on_fleet), "killed")

        (kept / "fleet.jsonl").write_text("".join(json.dumps(each) + "\n" for each in stored.messages(fleet.url)))
        names = ("settled", "moved", "returned", "équipe a.b", "killed")
        in_files = ("settled", "terraform", "interrupted", "moved")
        printed = {
            "fleet": {name: stored.printed(returned, name) for name in names},
            "file": {name: stored.printed(replace(settled, folder=kept / name), name) for name in in_files},
        }
        (kept / "printed.json").write_text(json.dumps(printed, ensure_ascii=False) + "\n")
    finally:
        fleet.close()
    shutil.copytree(kept, Path(__file__).parent / version, ignore=shutil.ignore_patterns(".gitignore", "*.lock"))


if __name__ == "__main__":
    with lab.emptied(), tempfile.TemporaryDirectory() as folder:
        record(Path(sys.argv[1]).resolve(), Path(folder), Proxy())
