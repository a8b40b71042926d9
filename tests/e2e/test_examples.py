"""The configs under examples/, and what Ansible makes of a stack."""

import base64
import json
import subprocess
import sys
from pathlib import Path

import yaml


def ansible(stack, program, *arguments):
    environment = stack.environment | {
        "ANSIBLE_INVENTORY_UNPARSED_FAILED": "1",
        "ANSIBLE_HOME": str(stack.folder / ".ansible"),
        "LC_ALL": "C.UTF-8",
    }
    command = [Path(sys.executable).with_name(program), *arguments]
    return subprocess.run(
        command,
        cwd=stack.folder,
        env=environment,
        check=True,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        text=True,
    ).stdout


def inventories(stack):
    """The file, and a script that asks stackfleet each time."""
    (stack.folder / "out").mkdir()
    (stack.folder / "out/hosts.yaml").write_text(stack.run("inventory").stdout)
    (script := stack.folder / "out/dynamic").write_text(
        f'#!/bin/sh\nexec {stack.binary} inventory {stack.folder} "$@"\n'
    )
    script.chmod(0o755)
    return ["out/hosts.yaml", "out/dynamic"]


def test_research(stack, cloud):
    before = cloud.census()
    stack.use_example("research")
    stack.environment["ADA_PASSWORD"] = "for the example"
    stack.apply()
    assert cloud.members("physics-members") == ["ada", "emmy"]
    stack.destroy()
    assert cloud.census() == before


def test_tenants_from_a_spreadsheet(stack, cloud, proxy):
    before = cloud.census()
    stack.use_example("tenants")
    outputs = stack.apply().json["outputs"]
    project = cloud.one("projects", "chemistry")["id"]
    assert sorted(server["name"] for server in cloud.all("servers", tenant_id=project, status="ACTIVE")) == [
        "chemistry-0",
        "chemistry-1",
        "chemistry-2",
    ]
    first, volume = cloud.one("servers", "chemistry-0")["id"], cloud.one("volumes", "chemistry-data")
    assert (volume["os-vol-tenant-attr:tenant_id"], volume["attachments"][0]["server_id"]) == (project, first)
    (address,) = cloud.all("floatingips", project_id=project)
    assert (address["port_details"]["device_id"], address["floating_ip_address"]) == (first, outputs["chemistry"])

    proxy.calls.clear()
    assert stack.run("output", "--json").json == outputs
    assert stack.run("inventory").stdout.count("ansible_host") == 6
    assert proxy.seen("quota|/routers|/volumes") == []

    rendered = yaml.safe_load(stack.run("render").stdout)
    assert rendered["networks"]["botany"] == {"project": "botany", "subnets": {"main": {"cidr": "10.64.0.0/24"}}}

    rows = stack.folder / "tenants.csv"
    rows.write_text("".join(line for line in rows.read_text().splitlines(True) if "botany" not in line))
    assert set(stack.apply(None, "--allow-data-loss").counts) == {"delete"}
    assert "botany" not in cloud.names("projects")
    stack.destroy()
    assert cloud.census() == before


def test_two_subnets(stack, cloud):
    before = cloud.census()
    stack.use_example("two-subnets")
    assert "apply first" in stack.run("output", code=1).stderr
    # Only planned: its floating IPs are data, and nothing may connect to them.
    assert {"waits.db", "commands.ping"} < set(stack.plan(None, "--var", "configure=true").actions)
    stack.apply()

    database = cloud.get("nova", f"/servers/{cloud.one('servers', 'db')['id']}")
    assert "back behind 192.168.20.1" in base64.b64decode(database["OS-EXT-SRV-ATTR:user_data"]).decode()
    assert (database["key_name"], database["security_groups"]) == ("operator", [{"name": "nodes"}])
    public = {each["description"]: each["floating_ip_address"] for each in cloud.all("floatingips")}
    addresses = stack.run("output", "--json").json["addresses"]
    assert addresses["db"] == {"public": public["db"], "private": database["addresses"]["back"][0]["addr"]}

    for source, group in zip(
        [*inventories(stack), "inventory.ini"], ["network_front", "meta_tier_front", "front"], strict=True
    ):
        parsed = json.loads(ansible(stack, "ansible-inventory", "--inventory", source, "--list"))
        assert sorted(parsed[group]["hosts"]) == ["web-1", "web-2"]
        assert all(
            address in json.dumps(parsed["_meta"]["hostvars"][host]["ansible_host"]) for host, address in public.items()
        )
    assert json.loads(stack.run("inventory", "--list").stdout)["project_admin"]["hosts"] == ["db", "web-1", "web-2"]
    stack.destroy()
    assert cloud.census() == before


ODD = 'a b/c.d*>&{{ 6 * 7 }}"物理\x1b[2J\x9b2J\u202e'


def test_odd_names_stay_text_and_spellings_of_an_address_are_one(stack, cloud):
    def config(ip, mac, **metadata):
        subnet = {
            "cidr": f"{ip}/64",
            "dns_nameservers": [f"{ip}53"],
        }
        pairs = [{"ip_address": f"{ip}B", "mac_address": mac}, {"ip_address": f"{ip}C0/124"}]
        port = {
            "network": "n",
            "mac_address": mac,
            "fixed_ips": [{"ip_address": f"{ip}A"}],
            "allowed_address_pairs": pairs,
        }
        server = {"name": "-o web[1:3]:22", "flavor": "m1.tiny", "image": "tiny", "networks": []}
        sections = {
            "networks": {"n": {"name": ODD, "subnets": {ODD: subnet}}},
            "ports": {"p": port},
            "security_groups": {ODD: {"rules": [{"ethertype": "IPv6", "remote_ip_prefix": f"{ip}/64"}]}},
            "servers": {"a": server | {"metadata": {"note": ODD, **metadata}}},
            "outputs": {"o": ODD},
        }
        return f"stack: !raw {json.dumps(ODD)}\n" + "".join(
            f"{name}: !raw {json.dumps(entries)}\n" for name, entries in sections.items()
        )

    stack.write(config("2001:0DB8:0:0::", "FA-16-3E-00-00-0A", **{"..": "up"}))
    said = [stack.run("plan").text, stack.apply().text]
    assert cloud.one("networks", ODD)["subnets"] == [cloud.one("subnets", ODD)["id"]]
    port = cloud.one("ports", "p")
    assert (port["mac_address"], port["fixed_ips"][0]["ip_address"]) == ("fa:16:3e:00:00:0a", "2001:db8::a")
    assert (
        stack.plan(config("2001:db8::0:", "fa16.3e00.000a", **{"..": "up"}).replace("::0:/", "::/")).json["changes"]
        == []
    )

    for command in ["render", "output", "output --json", "inventory", "inventory --list", "ledger show", "runs"]:
        said.append(stack.run(*command.split()).text)
    assert [text for text in said if set(text) & set("\x1b\x9b\u202e")] == []
    for source in inventories(stack):
        # `debug` runs on this side, and connects to no host.
        options = ["--inventory", source, "--connection", "local", "-m", "debug", "-a", "var=openstack.metadata.note"]
        host, _, answer = ansible(stack, "ansible", "all", *options).partition(" | SUCCESS => ")
        assert (host, json.loads(answer)) == ("_-o_web_1_3__22", {"openstack.metadata.note": ODD})

    # In a URL, this key would mean the server itself.
    assert "cannot be part of a URL" in stack.refused(config("2001:db8:0::", "fa:16:3e:00:00:0a"))
    assert cloud.names("servers") == ["-o web[1:3]:22"]
    stack.destroy()
