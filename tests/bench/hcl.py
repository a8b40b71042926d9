"""The workloads of harness/workloads.py as Terraform configs, which OpenTofu and stackfleet both read.

What repeats is a module with `for_each`. Among resources that each have their own `for_each`, OpenTofu evaluates a
reference in time that grows with the whole config, which would flatter us.
"""

PROVIDER = """
terraform {
  required_providers {
    openstack = { source = "terraform-provider-openstack/openstack" }
  }
}
"""

SECURITY_GROUP = """
resource "openstack_networking_secgroup_v2" "it" {
  name      = local.name
  tenant_id = local.project
}
resource "openstack_networking_secgroup_rule_v2" "it" {
  for_each          = { for port in var.ports : tostring(port) => port }
  security_group_id = openstack_networking_secgroup_v2.it.id
  tenant_id         = local.project
  direction         = "ingress"
  ethertype         = "IPv4"
  protocol          = "tcp"
  remote_ip_prefix  = "10.0.0.0/8"
  port_range_min    = each.value
  port_range_max    = each.value
}
variable "ports" { type = list(number) }
"""

NETWORK = """
resource "openstack_networking_network_v2" "it" {
  name      = local.name
  tenant_id = local.project
}
resource "openstack_networking_subnet_v2" "it" {
  name       = "main"
  network_id = openstack_networking_network_v2.it.id
  tenant_id  = local.project
  cidr       = local.cidr
}
"""

TENANTS = """
variable "tenants" { type = map(object({ description = string, cidr = string, ports = list(number) })) }
data "openstack_identity_role_v3" "it" {
  for_each = toset(["member", "reader"])
  name     = each.key
}
data "openstack_networking_network_v2" "public" { name = "public" }
module "tenant" {
  source      = "./tenant"
  for_each    = var.tenants
  name        = each.key
  description = each.value.description
  cidr        = each.value.cidr
  ports       = each.value.ports
  roles       = { for name, role in data.openstack_identity_role_v3.it : name => role.id }
  public      = data.openstack_networking_network_v2.public.id
}
resource "openstack_compute_flavor_v2" "it" {
  count       = 20
  name        = "f${count.index + 1}"
  ram         = 512 * (count.index + 1)
  vcpus       = count.index + 1
  disk        = 1
  is_public   = true
  extra_specs = { "hw:cpu_policy" = "shared" }
}
"""

TENANT = """
variable "name" { type = string }
variable "description" { type = string }
variable "cidr" { type = string }
variable "roles" { type = map(string) }
variable "public" { type = string }
locals {
  name    = var.name
  cidr    = var.cidr
  project = openstack_identity_project_v3.it.id
}
resource "openstack_identity_project_v3" "it" {
  name        = var.name
  description = var.description
}
resource "openstack_compute_quotaset_v2" "it" {
  project_id = local.project
  instances  = 20
  cores      = 200
  ram        = 512000
}
resource "openstack_blockstorage_quotaset_v3" "it" {
  project_id = local.project
  volumes    = 20
  gigabytes  = 500
}
resource "openstack_networking_quota_v2" "it" {
  project_id = local.project
  network    = 20
  port       = 500
}
resource "openstack_identity_group_v3" "it" {
  name        = var.name
  description = var.name
}
resource "openstack_identity_user_v3" "it" {
  count = 5
  name  = "${var.name}-u${count.index}"
}
resource "openstack_identity_user_membership_v3" "it" {
  count    = 5
  user_id  = openstack_identity_user_v3.it[count.index].id
  group_id = openstack_identity_group_v3.it.id
}
resource "openstack_identity_role_assignment_v3" "it" {
  for_each   = var.roles
  role_id    = each.value
  group_id   = openstack_identity_group_v3.it.id
  project_id = local.project
}
resource "openstack_networking_router_v2" "it" {
  name                = var.name
  tenant_id           = local.project
  external_network_id = var.public
}
resource "openstack_networking_router_interface_v2" "it" {
  router_id = openstack_networking_router_v2.it.id
  subnet_id = openstack_networking_subnet_v2.it.id
}
"""

BIG_GROUP = """
locals {
  name    = "big"
  project = null
}
"""

TEN_RESOURCES = """
locals {
  name    = "small"
  cidr    = "10.0.0.0/24"
  project = openstack_identity_project_v3.it.id
}
data "openstack_identity_role_v3" "member" { name = "member" }
resource "openstack_identity_project_v3" "it" { name = "small" }
resource "openstack_identity_group_v3" "it" { name = "small" }
resource "openstack_identity_user_v3" "it" { name = "small" }
resource "openstack_networking_quota_v2" "it" {
  project_id = local.project
  network    = 20
}
resource "openstack_identity_user_membership_v3" "it" {
  user_id  = openstack_identity_user_v3.it.id
  group_id = openstack_identity_group_v3.it.id
}
resource "openstack_identity_role_assignment_v3" "it" {
  role_id    = data.openstack_identity_role_v3.member.id
  group_id   = openstack_identity_group_v3.it.id
  project_id = local.project
}
"""

SERVERS = """
variable "servers" { type = set(string) }
locals {
  name    = "servers"
  cidr    = "10.0.0.0/16"
  project = null
}
data "openstack_images_image_v2" "tiny" { name = "tiny" }
data "openstack_compute_flavor_v2" "tiny" { name = "m1.tiny" }
module "server" {
  source   = "./server"
  for_each = var.servers
  name     = each.key
  image    = data.openstack_images_image_v2.tiny.id
  flavor   = data.openstack_compute_flavor_v2.tiny.id
  network  = openstack_networking_network_v2.it.id
  subnet   = openstack_networking_subnet_v2.it.id
}
"""

SERVER = """
variable "name" { type = string }
variable "image" { type = string }
variable "flavor" { type = string }
variable "network" { type = string }
variable "subnet" { type = string }
resource "openstack_networking_port_v2" "it" {
  name       = var.name
  network_id = var.network
  fixed_ip { subnet_id = var.subnet }
}
resource "openstack_blockstorage_volume_v3" "it" {
  name = var.name
  size = 1
}
resource "openstack_compute_instance_v2" "it" {
  name      = var.name
  image_id  = var.image
  flavor_id = var.flavor
  network { port = openstack_networking_port_v2.it.id }
}
resource "openstack_compute_volume_attach_v2" "it" {
  instance_id = openstack_compute_instance_v2.it.id
  volume_id   = openstack_blockstorage_volume_v3.it.id
}
"""
