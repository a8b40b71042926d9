"""Bringing in what exists: a whole cloud, a part of it, or what a config describes."""

import json
import re
import shlex
import subprocess

import pytest
import yaml
from harness import lab
from harness.fleet import wait_until
from harness.proxy import refusal
from scenarios.core import KEY

# Each line is one use of the `openstack` client. A second name lets the next lines tell namesakes apart.
BY_HAND = """
domain create Öst
project create --domain Öst 007 --description "{{ not a template }}"
project create 007 --tag yes --tag 1e3
project create "物理 / lab"
user create --domain Öst --password hunter2-secret --email a@example.org ada
user create --project "物理 / lab" ada
group create for_each
group add user --user-domain Öst for_each ada
role create auditor
role add --group for_each --project "物理 / lab" auditor
role add --group for_each --project "物理 / lab" member
role add --user admin --project "物理 / lab" member
quota set --cores 7 --volumes 3 --routers 2 "物理 / lab"
quota set --instances 33 admin
flavor create --private --project "物理 / lab" --ram 64 --property "hw:note={% raw" --id 42 null
keypair create --public-key KEY_FILE "my key"
network create --project "物理 / lab" --mtu 1300 first
subnet create --project "物理 / lab" --network first --subnet-range 10.1.0.0/24 --gateway none a/b
network create --project "物理 / lab" second
subnet create --project "物理 / lab" --network second --subnet-range 10.2.0.0/24 --dns-nameserver 10.2.0.2 inner
router create --project "物理 / lab" --external-gateway public "r: #1"
router add subnet "r: #1" inner
network rbac create --type network --action access_as_shared --target-project admin second
security group create --project "物理 / lab" web
security group rule create --project "物理 / lab" --protocol tcp --dst-port 22 --remote-group web web
security group rule create --protocol icmp ADMINS_DEFAULT_GROUP
network create "{{ 1 + 1 }}"
subnet create --network "{{ 1 + 1 }}" --subnet-range 10.3.0.0/24 --host-route destination=10.9.0.0/24,gateway=10.3.0.9 s
router create --external-gateway public edge
router add subnet edge s
port create --network "{{ 1 + 1 }}" --fixed-ip ip-address=10.3.0.50 ready
server group create --policy soft-affinity together
server create --flavor m1.tiny --image tiny --network "{{ 1 + 1 }}" --key-name "my key" plain
server create --flavor m1.tiny --image tiny --port ready --server-group together vm
volume create --size 1 ""
volume create --size 2 ""
floating ip create --port ready public
floating ip create public
network set --name twin first
network set --name twin second
subnet set --name a/b inner
"""

# Starting the client takes longer than most of its commands.
CLIENT = """
import json, sys
from openstackclient.shell import main
sys.exit(any(main(command) and print(command) is None for command in json.load(sys.stdin)))
"""

# What differs between two builds of one cloud, without meaning anything.
INCIDENTAL = re.compile(
    r"^id$|link|_at$|^created|^updated|revision|mac_addr|segmentation_id|standard_attr|hostId|instance_name|reservation"
    r"|dns_assignment|^network_ip|launched|^description$"
)


def fill(cloud, tmp_path):
    (tmp_path / "key.pub").write_text(KEY)
    own = cloud.one("projects", "admin")["id"]
    group = cloud.one("security_groups", "default", project_id=own)["id"]
    text = BY_HAND.replace("KEY_FILE", str(tmp_path / "key.pub")).replace("ADMINS_DEFAULT_GROUP", group)
    environment = {**lab.clean_environment(), "OS_CLIENT_CONFIG_FILE": str(lab.CLOUDS_YAML), "OS_CLOUD": "lab"}
    commands = json.dumps([shlex.split(line) for line in text.strip().splitlines()])
    python = lab.site.tool("python")
    done = subprocess.run([python, "-c", CLIENT], input=commands, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-300:] + done.stderr[-1000:]


def portrait(cloud):
    """Everything in the cloud, with names for IDs."""
    found = {collection: cloud.all(collection) for collection in lab.COLLECTIONS}
    names = {each["id"]: each.get("name") or "" for listed in found.values() for each in listed if "id" in each}
    projects = [project["id"] for project in found["projects"]]
    found["members"] = [{group: cloud.members(group)} for group in cloud.names("groups")]
    found["limits"] = [
        {"project": project, **cloud.get(service, f"/os-quota-sets/{project}")}
        for project in projects
        for service in ("nova", "cinder")
    ]

    def plain(value):
        if isinstance(value, dict):
            kept = {key: plain(each) for key, each in value.items() if not INCIDENTAL.search(key)}
            # stackfleet leaves its mark where there is no description.
            described = value.get("description") or ""
            return kept if described.startswith("Managed by") or not described else {**kept, "description": described}
        if isinstance(value, list):
            # Nova learns of a floating IP a moment after Neutron, whose own list is compared.
            value = [each for each in value if not lab.contains(each, {"OS-EXT-IPS:type": "floating"})]
            return sorted(map(plain, value), key=lambda each: json.dumps(each, sort_keys=True))
        return names.get(value, value)

    return plain(found)


def written(stack):
    return {path.name: path.read_text() for path in stack.folder.glob("*.yaml")}


def test_a_cloud_made_by_hand_imports_plans_empty_and_is_rebuilt(new_stack, cloud, proxy, tmp_path):
    fill(cloud, tmp_path)
    wait_for_rest(cloud)
    before, stack = portrait(cloud), new_stack()
    result = stack.run("import", "--json").json
    assert proxy.writes() == []
    assert result["pending"] == []
    assert {"what": "user ada", "why": "its `password` is secret or cannot be read back"} in result["left_out"]
    stack.assert_converged()

    files = written(stack)
    assert not re.search("[0-9a-f]{32}|[0-9a-f]{8}-[0-9a-f]{4}|hunter2", "".join(files.values()))
    assert yaml.safe_load(files["groups.yaml"]) == {"groups": {"for-each": {"name": "for_each"}}}
    assert "holds a config already" in stack.run("import", code=1).text
    assert written(stack) == files

    lab.reset()
    rebuilt = new_stack()
    lost_image = files["images.yaml"].replace("tiny", "lost")
    assert "`images.lost` has to be created: give exactly one of `local_file_path`" in rebuilt.refused(lost_image)
    (rebuilt.folder / "main.yaml").unlink()
    for name, text in files.items():
        rebuilt.write(text, name)
    rebuilt.apply()
    for collection, objects in portrait(lab.Cloud()).items():
        assert objects == before[collection], collection


def wait_for_rest(cloud):
    def statuses():
        return {each["status"] for collection in ("servers", "volumes") for each in cloud.all(collection)}

    wait_until(lambda: statuses() == {"ACTIVE", "available"})


TWO_TENANTS = """
projects: {a: {compute_quota: {cores: 3}}, b: {}}
users: {ada: {password: secret-of-ada}}
role_assignments: [{role: member, user: ada, project: a}]
networks:
  a-net: {project: a, subnets: {s: {cidr: 10.0.0.0/24}}}
  b-net: {project: b}
"""


@pytest.mark.in_process
def test_filters_choose_a_part_which_is_then_ours_to_destroy(new_stack, cloud, proxy):
    new_stack().apply(TWO_TENANTS)
    named = new_stack().run("import", "--json", "--kind", "networks", "--name", "b-*").json
    assert named["owned"] == ["networks.b-net"]
    assert "no project has the name or ID `c`" in new_stack().run("import", "--project", "c", code=1).text

    # A list that the cloud refuses is named; one that fails stops the import.
    stack = new_stack()
    proxy.on("GET .*/routers", lambda _: refusal(400), times=1)
    assert "cannot read routers" in stack.run("import", code=1).text
    assert list(stack.folder.iterdir()) == []
    proxy.on("GET .*/trunks", lambda _: refusal(403), times=1)
    assert re.search("cloud refuses.*403.*: every trunk", stack.run("import", "--project", "a").stderr)

    assert yaml.safe_load("".join(written(stack).values())) == {
        "projects": {"a": {"compute_quota": {"cores": 3}}},
        "role_assignments": [{"role": "member", "user": "ada", "project": "a"}],
        "networks": {"a-net": {"project": "a", "subnets": {"s": {"cidr": "10.0.0.0/24"}}}},
    }
    stack.assert_converged()
    stack.destroy()
    assert cloud.names("networks") == ["b-net", "public"]
    assert "a" not in cloud.names("projects")


@pytest.mark.in_process
def test_a_member_imports_its_own_project(new_stack, cloud, credentials):
    new_stack().apply(TWO_TENANTS + "routers: {r: {project: a, external_network: public, interfaces: [s]}}")
    credentials({"username": "ada", "password": "secret-of-ada", "project_name": "a"})
    stack = new_stack()
    assert stack.run("import", "--json").json["files"] == ["networks.yaml", "routers.yaml"]
    stack.assert_converged()


def test_declared_makes_what_a_config_matches_fully_ours(new_stack, cloud, proxy):
    before = cloud.census()
    new_stack().apply(TWO_TENANTS)
    stack = new_stack()
    stack.write(TWO_TENANTS + "groups: {new: }")
    proxy.calls.clear()
    assert stack.run("import", "--declared", "--json", "--target", "users").json["owned"] == ["users.ada"]
    result = stack.run("import", "--declared", "--json").json
    assert (len(result["owned"]), result["pending"]) == (7, ["groups.new"])
    assert proxy.writes() == []
    assert stack.apply().counts == {"create": 1}
    stack.destroy()
    assert cloud.census() == before


OPENSTACK_CONFIG = """
openstack_projects:
  - name: "{{ tenant }}"
    project_domain: default
    user_domain: default
    quotas: {cores: 5, floatingip: 2}
    users: [{name: ada, password: secret-of-ada, roles: [member, heat_stack_owner]}]
    keypairs: [{name: laptop, public_key: "{{ key }}"}]
tenant: demo
openstack_networks:
  - name: inner
    project: "{{ tenant }}"
    subnets: [{name: closed, cidr: 10.0.0.0/24}, {name: routed, cidr: 10.1.0.0/24, gateway_ip: 10.1.0.254}]
openstack_routers:
  - - name: out
      project: demo
      network: public
      interfaces: [routed, {net: inner, subnet: closed, portip: 10.0.0.7}]
openstack_networks_rbac: [{network: inner, access: access_as_shared, projects: [admin]}]
openstack_images: [{name: built, elements: [ubuntu]}]
"""


@pytest.mark.in_process
def test_openstack_configs_variables_become_a_config_with_their_meaning(stack, cloud, proxy, tmp_path):
    (tmp_path / "all.yml").write_text(OPENSTACK_CONFIG)
    (tmp_path / "keys.yml").write_text(f"key: {KEY}")
    result = stack.run("import", "--openstack-config", "../all.yml", "--openstack-config", "../keys.yml")
    assert proxy.calls == []
    assert "openstack_images[built]" in result.stderr and "users[ada].password" in result.stderr
    assert "secret-of-ada" not in result.text + "".join(written(stack).values())

    stack.apply()
    project, user = cloud.one("projects", "demo")["id"], cloud.one("users", "ada")
    assert user["default_project_id"] == cloud.one("routers", "out")["project_id"] == project
    assert len(cloud.get("keystone", f"/role_assignments?user.id={user['id']}")) == 2
    assert len(cloud.get("nova", f"/os-keypairs?user_id={user['id']}")) == 1
    assert cloud.get("nova", f"/os-quota-sets/{project}")["cores"] == 5
    assert cloud.one("subnets", "closed")["gateway_ip"] is None
    interfaces = cloud.all("ports", device_owner="network:router_interface")
    assert sorted(port["fixed_ips"][0]["ip_address"] for port in interfaces) == ["10.0.0.7", "10.1.0.254"]


TERRAFORM = """
module "openstack" {
  source   = "github.com/stackhpc/tofu-openstack-config//modules/openstack?ref=main"
  projects = { "p.1" = { description = "" } }
}
resource "openstack_networking_network_v2" "nameless" { count = 3 }
resource "openstack_compute_secgroup_v2" "renamed" {
  name        = "web"
  description = "web"
  rule {
    from_port   = 80
    to_port     = 80
    ip_protocol = "tcp"
    cidr        = "0.0.0.0/0"
  }
}
moved {
  from = openstack_compute_secgroup_v2.web
  to   = openstack_compute_secgroup_v2.renamed
}
resource "random_password" "ada" { length = 16 }
resource "openstack_identity_user_v3" "ada" {
  name     = "ada"
  password = random_password.ada.result
}
resource "null_resource" "step" {
  for_each = toset(["done", "failed"])
  triggers = { network = openstack_networking_network_v2.nameless[0].id }
  provisioner "local-exec" { command = "touch ${each.key}" }
}
output "second" { value = openstack_networking_network_v2.nameless[1].id }
output "password" {
  value     = random_password.ada.result
  sensitive = true
}
"""


def in_state(address, *instances, **more):
    kind, name = address.split(".")
    instances = [{"schema_version": 0, "sensitive_attributes": [], **each} for each in instances]
    provider = f'provider["registry.opentofu.org/example/{kind.split("_")[0]}"]'
    return {"mode": "managed", "type": kind, "name": name, "provider": provider, "instances": instances, **more}


def test_a_stack_is_taken_over_from_terraforms_state_without_a_write(stack, cloud, proxy):
    before, password = cloud.census(), "from-the-state-1"
    project = cloud.create("keystone", "project", name="p.1")
    user = cloud.create("keystone", "user", name="ada", password=password)
    networks = [cloud.create("neutron", "network")["id"] for _ in range(2)] + ["6c5bd2a0-0000-4000-8000-000000000000"]
    group = cloud.create("neutron", "security_group", name="web", description="web")
    rule = {"direction": "ingress", "protocol": "tcp", "port_range_min": 80, "port_range_max": 80}
    cloud.create("neutron", "security_group_rule", security_group_id=group["id"], remote_ip_prefix="0.0.0.0/0", **rule)
    numbered = [{"index_key": at, "attributes": {"id": each}} for at, each in enumerate(networks)]
    steps = [{"index_key": "done"}, {"index_key": "failed", "status": "tainted"}]
    resources = [
        in_state(
            "openstack_identity_project_v3.project",
            {"index_key": "p.1", "attributes": project},
            module="module.openstack",
        ),
        in_state("openstack_networking_network_v2.nameless", *numbered),
        in_state("openstack_compute_secgroup_v2.web", {"attributes": group}),
        in_state("random_password.ada", {"attributes": {"id": "none", "result": password}}),
        in_state("openstack_identity_user_v3.ada", {"attributes": {**user, "password": password}}),
        in_state("null_resource.step", *({**step, "attributes": {"id": "5577006791947779410"}} for step in steps)),
        in_state("openstack_networking_router_v2.forgotten", {"attributes": {"id": "unknown"}}),
    ]
    stack.write(TERRAFORM, "main.tf")
    stack.write(json.dumps({"version": 4, "serial": 9, "outputs": {}, "resources": resources}), "terraform.tfstate")
    assert "import --tfstate" in stack.refused(command="plan")

    result = stack.run("import", "--json", "--tfstate", "terraform.tfstate")
    assert proxy.writes() == []
    again = ["null_resource.step.failed", "openstack_networking_network_v2.nameless[2]"]
    assert result.json["pending"] == again
    assert {each["what"] for each in result.json["left_out"]} == {*again, "openstack_networking_router_v2.forgotten"}
    assert password not in result.text

    stack.apply()
    assert proxy.writes() == ["POST /neutron/v2.0/networks"]
    assert [(stack.folder / step).exists() for step in ("done", "failed")] == [False, True]
    assert stack.run("output", "--name", "second").stdout.strip() == networks[1]
    assert stack.run("output", "--name", "password").stdout.strip() == password
    stack.destroy()
    assert cloud.census() == before
