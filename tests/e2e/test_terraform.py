"""Folders of .tf files, applied as they are."""

import base64
import json

import pytest
from harness import lab

HOSTS = """\
%{ for name, address in hosts ~}
${name} ansible_host=${address}
%{ endfor ~}
"""

WORKLOAD = """
variable "servers" { type = number }

data "openstack_networking_network_v2" "public" { external = true }
data "openstack_images_image_v2" "image" {
  name_regex  = "^ti"
  most_recent = true
}

resource "openstack_networking_network_v2" "net" { name = "net" }
resource "openstack_networking_subnet_v2" "net" {
  network_id = openstack_networking_network_v2.net.id
  cidr       = cidrsubnet("10.1.0.0/16", 8, 1)
}
resource "openstack_networking_router_v2" "out" {
  name                = "out"
  external_network_id = data.openstack_networking_network_v2.public.id
}
resource "openstack_networking_router_interface_v2" "out" {
  router_id = openstack_networking_router_v2.out.id
  subnet_id = openstack_networking_subnet_v2.net.id
}
resource "openstack_compute_secgroup_v2" "ssh" {
  name        = "ssh"
  description = "from the office"
  dynamic "rule" {
    for_each = [22, 443]
    content {
      from_port   = rule.value
      to_port     = rule.value
      ip_protocol = "tcp"
      self        = rule.value == 443
      cidr        = rule.value == 443 ? null : "192.0.2.0/24"
    }
  }
}
resource "openstack_compute_instance_v2" "web" {
  count           = var.servers
  name            = "web"
  image_id        = data.openstack_images_image_v2.image.id
  flavor_name     = "m1.tiny"
  security_groups = [openstack_compute_secgroup_v2.ssh.name]
  user_data       = base64encode("#!/bin/sh\\necho ${count.index}")
  network { name = openstack_networking_network_v2.net.name }
}

resource "openstack_compute_floatingip_v2" "web" {
  count = var.servers
  pool  = data.openstack_networking_network_v2.public.name
}
resource "openstack_compute_floatingip_associate_v2" "old_way" {
  floating_ip = openstack_compute_floatingip_v2.web[0].address
  instance_id = openstack_compute_instance_v2.web[0].id
}
data "openstack_networking_port_v2" "second" {
  device_id  = openstack_compute_instance_v2.web[1].id
  network_id = openstack_compute_instance_v2.web[1].network.0.uuid
}
resource "openstack_networking_floatingip_associate_v2" "new_way" {
  floating_ip = openstack_compute_floatingip_v2.web[1].address
  port_id     = data.openstack_networking_port_v2.second.id
}
data "openstack_networking_port_ids_v2" "all" {
  network_id   = openstack_networking_network_v2.net.id
  device_owner = "compute:nova"
  depends_on   = [openstack_compute_instance_v2.web]
}

resource "local_file" "hosts" {
  filename = "${path.module}/hosts"
  content = templatefile("hosts.tftpl", {
    hosts = { for at, ip in openstack_compute_floatingip_v2.web : "web${at}" => ip.address }
  })
}
output "private" { value = data.openstack_networking_port_v2.second.all_fixed_ips[0] }
output "ports" { value = length(data.openstack_networking_port_ids_v2.all.ids) }
"""


def test_servers_with_floating_ips_and_an_inventory(stack, cloud):
    before = cloud.census()
    stack.write(WORKLOAD, "main.tf")
    stack.write(HOSTS, "hosts.tftpl")
    stack.environment["TF_VAR_servers"] = "2"
    applied = stack.apply().json

    ids = {change["address"]: change["id"] for change in applied["changes"]}
    hosts = dict(line.split(" ansible_host=") for line in (stack.folder / "hosts").read_text().splitlines())
    for number in range(2):
        server = cloud.get("nova", f"/servers/{ids[f'openstack_compute_instance_v2.web[{number}]']}")
        (port,) = cloud.all("ports", device_id=server["id"])
        (floating,) = cloud.all("floatingips", port_id=port["id"])
        assert floating["floating_ip_address"] == hosts[f"web{number}"]
        assert port["security_groups"] == [cloud.one("security_groups", "ssh")["id"]]
        assert base64.b64decode(server["OS-EXT-SRV-ATTR:user_data"]).decode().endswith(f"echo {number}")
    assert applied["outputs"] == {"private": port["fixed_ips"][0]["ip_address"], "ports": 2}
    group = cloud.one("security_groups", "ssh")
    rules = {(rule["port_range_min"], rule["remote_group_id"]) for rule in group["security_group_rules"]}
    assert rules == {(22, None), (443, group["id"]), (None, None)}

    stack.destroy()
    assert cloud.census()["ports"] == before["ports"]
    assert not (stack.folder / "hosts").exists()


MODULE = """
resource "random_password" "ada" {
  length      = 20
  min_numeric = 3
}
module "openstack" {
  source   = "github.com/stackhpc/tofu-openstack-config?ref=main"
  projects = { physics = { compute_quota = { cores = 7 }, network_quota = {} } }
  groups   = { staff = "Staff" }
  users    = { ada = { email = "ada@example.org", groups = ["staff"], password = random_password.ada.result } }
  role_assignments = [{ role = "member", group = "staff", project = "physics" }]
  flavors = { "p.small" = { ram = 64, vcpus = 1, disk = 1, projects = ["physics"] } }
  sharetypes        = { fast = { is_public = false, extra_specs = { driver_handles_share_servers = false } } }
  sharetypes_access = { physics = { sharetype_name = "fast", project = "physics" } }
  network_rbac      = [{ network = "net", projects = ["admin"], access = "access_as_shared" }]
  networks = {
    "net:physics" = { name = "net", project = "physics", subnets = { main = { name = "main", cidr = "10.2.0.0/24" } } }
  }
}
output "password" {
  value     = random_password.ada.result
  sensitive = true
}
output "gateway" { value = module.openstack.subnets.main.gateway_ip }
"""


def test_the_openstack_config_module_with_a_generated_password(stack, cloud, tmp_path):
    stack.write(MODULE, "main.tf")
    stack.run("plan", "--out", "saved")
    shown = stack.run("apply", "saved").text
    stack.assert_converged()

    password = stack.run("output", "--name", "password").stdout.rstrip("\n")
    lab.Cloud("ada", password, "physics")
    project = cloud.one("projects", "physics")["id"]
    assert cloud.get("nova", f"/os-quota-sets/{project}")["cores"] == 7
    assert cloud.one("subnets", "main")["project_id"] == project
    assert not cloud.one("flavors", "p.small")["os-flavor-access:is_public"]
    assert '"10.2.0.1"' in shown
    shown += stack.run("plan", "--destroy").text + stack.run("plan", "--destroy", "--json").text
    assert password not in shown
    assert not [path for path in tmp_path.rglob("*") if path.is_file() and password.encode() in path.read_bytes()]


STEPS = """
variable "version_" { default = "1" }
resource "time_sleep" "settle" { create_duration = "10ms" }
resource "terraform_data" "note" { input = "v${var.version_}" }
data "template_file" "line" {
  template = "made $${what}"
  vars     = { what = terraform_data.note.output }
}
resource "null_resource" "run" {
  triggers   = { line = data.template_file.line.rendered, after = time_sleep.settle.id }
  provisioner "local-exec" { command = "echo ${self.triggers.line} >> log" }
  provisioner "local-exec" {
    command    = "false"
    on_failure = continue
  }
  provisioner "local-exec" {
    when        = destroy
    command     = "echo un$LINE >> log"
    environment = { LINE = self.triggers.line, AFTER = self.triggers.after }
  }
}
"""


@pytest.mark.in_process
def test_commands_run_once_and_again_when_a_trigger_changes(stack):
    stack.write(STEPS, "main.tf")
    stack.apply()
    stack.environment["TF_VAR_version_"] = "2"
    assert stack.apply().actions == {"null_resource.run": "replace"}
    stack.destroy()
    assert (stack.folder / "log").read_text() == "made v1\nunmade v1\nmade v2\nunmade v2\n"


@pytest.mark.in_process
def test_import_move_ignore_and_protect(stack, cloud):
    network = cloud.create("neutron", "network", name="theirs", description="by hand")
    block = 'resource "openstack_networking_network_v2" "%s" {\n name = "%s"\n description = "ours"\n%s\n}\n'
    lifecycle = "lifecycle {\n ignore_changes = [description]\n prevent_destroy = true\n}"
    imported = f'import {{\n to = openstack_networking_network_v2.a\n id = "{network["id"]}"\n}}'
    stack.write(block % ("a", "first", lifecycle) + imported, "main.tf")
    stack.write(json.dumps({"resources": [{"type": "openstack_networking_network_v2"}]}), "terraform.tfstate")
    assert "import --tfstate" in stack.refused()
    (stack.folder / "terraform.tfstate").unlink()
    stack.apply()
    assert cloud.one("networks", "first", id=network["id"])["description"] == "by hand"
    assert "protect" in stack.refused(command="destroy")

    moved = "moved {\n from = openstack_networking_network_v2.a\n to = openstack_networking_network_v2.b\n}"
    stack.write(block % ("b", "second", "count = 1") + moved, "main.tf")
    stack.apply()
    assert cloud.one("networks", "second")["id"] == network["id"]
    stack.destroy()
    assert cloud.all("networks", id=network["id"]) == []


REPEATED = """
data "openstack_networking_network_v2" "public" { name = "public" }
data "openstack_networking_subnet_ids_v2" "public" { network_id = data.openstack_networking_network_v2.public.id }
data "openstack_networking_subnet_v2" "each" {
  for_each  = toset(data.openstack_networking_subnet_ids_v2.public.ids)
  subnet_id = each.key
}
resource "openstack_networking_secgroup_v2" "outside" {
  for_each = toset([for subnet in data.openstack_networking_subnet_v2.each : subnet.cidr])
  name     = "from ${each.key}"
}
"""


def test_a_data_source_repeats_a_block(stack, cloud):
    stack.write(REPEATED, "main.tf")
    assert "checked by a plan" in stack.run("validate").stderr
    stack.apply()
    wanted = {f"from {subnet['cidr']}" for subnet in cloud.all("subnets")}
    assert wanted and set(cloud.names("security_groups")) - {"default"} == wanted
    stack.destroy()
    assert set(cloud.names("security_groups")) <= {"default"}


@pytest.mark.both_modes
def test_a_provider_block_logs_in_or_names_the_agents_cloud(stack, cloud, proxy, mode):
    def provider(**more):
        arguments = {"auth_url": f"{proxy.url}/keystone", "user_name": "admin", "tenant_name": "admin", **more}
        lines = "".join(f'{name} = "{value}"\n' for name, value in arguments.items())
        stack.write(f'provider "openstack" {{\n{lines}}}', "provider.tf")

    stack.write('resource "openstack_networking_network_v2" "n" { name = "n" }', "main.tf")
    if mode == "fleet":
        provider(password="never sent")
        assert 'cloud = "NAME"' in stack.refused()
        provider(password="never sent", cloud="lab", tenant_name="service")
        assert "the agents work in `admin`" in stack.refused()
        provider(password="never sent", cloud="lab")
    else:
        del stack.environment["OS_CLIENT_CONFIG_FILE"]
        provider(password=lab.PASSWORD)
    stack.run("plan", "--out", "saved")
    assert b"auth_url" not in (stack.folder / "saved").read_bytes()
    stack.run("apply", "saved")
    stack.assert_converged()
    cloud.one("networks", "n")


SERVICES = """
resource "pcd_networking_network" "n" { name = "n" }
resource "pcd_networking_subnet" "n" {
  network_id       = pcd_networking_network.n.id
  cidr             = "10.3.0.0/24"
  allocation_pools = [{ start = "10.3.0.50", end = "10.3.0.60" }]
}
resource "pcd_networking_port" "p" {
  count      = 2
  name       = "p${count.index}"
  network_id = pcd_networking_network.n.id
}
resource "pcd_networking_secgroup" "g" { name = "g" }
resource "pcd_networking_port_secgroup_associate" "g" {
  count              = 2
  port_id            = pcd_networking_port.p[count.index].id
  security_group_ids = [pcd_networking_secgroup.g.id]
  enforce            = count.index == 0
}
resource "openstack_lb_loadbalancer_v2" "lb" {
  name          = "lb"
  vip_subnet_id = pcd_networking_subnet.n.id
}
resource "openstack_lb_listener_v2" "lb" {
  loadbalancer_id = openstack_lb_loadbalancer_v2.lb.id
  protocol        = "TCP"
  protocol_port   = 80
}
resource "openstack_lb_pool_v2" "lb" {
  listener_id = openstack_lb_listener_v2.lb.id
  protocol    = "TCP"
  lb_method   = "ROUND_ROBIN"
  persistence { type = "SOURCE_IP" }
}
resource "openstack_lb_members_v2" "lb" {
  pool_id = openstack_lb_pool_v2.lb.id
  dynamic "member" {
    for_each = pcd_networking_port.p
    content {
      address       = member.value.all_fixed_ips[0]
      protocol_port = 8080
    }
  }
}
resource "openstack_identity_application_credential_v3" "ci" { name = "ci" }
resource "openstack_keymanager_secret_v1" "ci" {
  name                 = "ci"
  payload              = openstack_identity_application_credential_v3.ci.secret
  payload_content_type = "text/plain"
}
resource "openstack_keymanager_container_v1" "ci" {
  type = "generic"
  secret_refs {
    name       = "ci"
    secret_ref = openstack_keymanager_secret_v1.ci.secret_ref
  }
}
output "pool" { value = openstack_lb_pool_v2.lb.id }
"""


def test_blocks_that_stand_for_several_objects_or_a_setting(stack, cloud):
    before = cloud.census()
    stack.write(SERVICES, "main.tf")
    pool = stack.apply().json["outputs"]["pool"]
    enforced, added = cloud.one("ports", "p0"), cloud.one("ports", "p1")
    group = cloud.one("security_groups", "g")["id"]
    assert enforced["security_groups"] == [group]
    assert group in added["security_groups"] and len(added["security_groups"]) == 2
    members = {member["address"] for member in cloud.get("octavia", f"/pools/{pool}/members")}
    assert members == {port["fixed_ips"][0]["ip_address"] for port in (enforced, added)}
    stack.destroy()
    assert cloud.census() == before


BARE_METAL = """
variable "bmc" { sensitive = true }
provider "ironic" {
  url             = "http://127.0.0.1:PORT/v1"
  microversion    = "1.56"
  auth_strategy   = "http_basic"
  ironic_username = "admin"
  ironic_password = "lab"
}
resource "ironic_node_v1" "n" {
  name           = "n"
  driver         = "fake-hardware"
  resource_class = "small"
  available      = true
  driver_info    = { ipmi_address = "127.0.0.1", ipmi_username = var.bmc, ipmi_password = "in the clear" }
  ports          = [{ address = "52:54:00:00:00:01", pxe_enabled = "true" }]
}
resource "ironic_allocation_v1" "a" {
  resource_class  = "small"
  candidate_nodes = [ironic_node_v1.n.id]
}
resource "ironic_deployment" "d" {
  node_uuid     = ironic_allocation_v1.a.node_uuid
  instance_info = { image_source = "http://127.0.0.1/image" }
}
"""


@pytest.mark.in_process
def test_a_standalone_ironic_needs_only_its_provider_block(stack, cloud):
    del stack.environment["OS_CLIENT_CONFIG_FILE"], stack.environment["OS_CLOUD"]
    stack.write(BARE_METAL.replace("PORT", str(lab.PORTS["ironic-basic"])), "main.tf")
    stack.write('bmc = "hunter2"', "terraform.tfvars")
    shown = stack.run("plan").text + stack.run("render").text
    assert "127.0.0.1" in shown and "hunter2" not in shown and "in the clear" not in shown
    stack.apply(None, "--allow-data-loss")
    node = cloud.one("nodes", "n")
    assert (node["provision_state"], node["driver_info"]["ipmi_username"]) == ("active", "hunter2")
    stack.destroy()
    assert cloud.all("nodes") == []


def test_two_folders_of_one_name_do_not_share_a_ledger(new_stack, cloud):
    first, second = new_stack(), new_stack()
    for stack, name in (first, "one"), (second, "two"):
        stack.folder /= "prod"
        stack.folder.mkdir()
        stack.write(f'resource "openstack_networking_network_v2" "n" {{ name = "{name}" }}', "main.tf")
    first.run("apply", "--auto-approve")
    for command in "apply", "destroy":
        assert f"was applied from {first.folder}" in second.refused(command=command)
    second.write('locals { stackfleet_stack = "two" }', "stack.tf")
    assert second.plan().counts == {"create": 1}


BEYOND_THE_CORE = """
resource "pcd_cluster_blueprint" "b" {
  name                  = "region"
  dns_domain_name       = "pcd.local."
  virtual_networking    = { enabled = true, underlay_type = "vlan", vnid_range = "1000:2000" }
  storage_backends_json = jsonencode({ nfs = { primary = { driver = "NFS", config = { password = "hunter2" } } } })
}
resource "pcd_host_config" "h" {
  name                    = "single-nic"
  cluster_name            = pcd_cluster_blueprint.b.name
  mgmt_interface          = "eth0"
  vm_console_interface    = "eth0"
  host_liveness_interface = "eth0"
  tunneling_interface     = "eth0"
  imagelib_interface      = "eth0"
  network_labels          = { physnet1 = "eth0" }
}
data "pcd_host" "h" { name = "hv1.example.org" }
resource "pcd_host_config_assignment" "h" {
  host_id        = data.pcd_host.h.id
  host_config_id = pcd_host_config.h.id
}
resource "pcd_cluster" "c" {
  name                 = "main"
  vm_high_availability = { enabled = false }
}
resource "pcd_host_cluster_role" "h" {
  host_id      = pcd_host_config_assignment.h.host_id
  role         = "hypervisor"
  host_cluster = pcd_cluster.c.name
}

resource "openstack_images_image_v2" "coreos" {
  name             = "coreos"
  disk_format      = "raw"
  container_format = "bare"
  local_file_path  = "main.tf"
  properties       = { os_distro = "fedora-coreos" }
}
resource "openstack_containerinfra_clustertemplate_v1" "k8s" {
  name                = "k8s"
  coe                 = "kubernetes"
  image               = openstack_images_image_v2.coreos.name
  flavor              = "m1.tiny"
  master_flavor       = "m1.tiny"
  external_network_id = "public"
  labels              = { kube_tag = "v1.30", auto_healing_enabled = true }
}

resource "openstack_sharedfilesystem_sharetype_v2" "t" {
  name        = "plain"
  extra_specs = { driver_handles_share_servers = false }
}
resource "openstack_sharedfilesystem_share_v2" "s" {
  name        = "home"
  share_proto = "NFS"
  size        = 1
  share_type  = openstack_sharedfilesystem_sharetype_v2.t.name
}
resource "openstack_sharedfilesystem_share_access_v2" "s" {
  share_id     = openstack_sharedfilesystem_share_v2.s.id
  access_type  = "ip"
  access_to    = "192.0.2.0/24"
  access_level = "ro"
}
output "export" { value = openstack_sharedfilesystem_share_v2.s.export_locations[0].path }
"""


def test_platform9_magnum_and_manila(resmgr, stack, cloud):
    before = cloud.census()
    stack.write(BEYOND_THE_CORE, "main.tf")
    applied = stack.apply()
    assert applied.json["outputs"]["export"] and "hunter2" not in applied.text
    assert resmgr.hosts[0].roles == {"hypervisor": {"hostcluster": "main"}}
    stack.destroy()
    assert resmgr.blueprints == {} and cloud.census() == before
