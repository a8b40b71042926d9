# What `tenants` in harness/workloads.py declares, for `local.size` tenants.

locals {
  tenants = toset([for pair in setproduct(range(ceil(local.size / 1000)), range(1000)) : "t${pair[0] * 1000 + pair[1]}" if pair[0] * 1000 + pair[1] < local.size])
  users   = { for pair in setproduct(local.tenants, range(5)) : "${pair[0]}-u${pair[1]}" => pair[0] }
  grants  = { for pair in setproduct(local.tenants, ["member", "reader"]) : "${pair[0]}-${pair[1]}" => { tenant = pair[0], role = pair[1] } }
  rules   = { for pair in setproduct(local.tenants, range(8000, 8010)) : "${pair[0]}-${pair[1]}" => { tenant = pair[0], port = pair[1] } }
}

data "openstack_identity_role_v3" "role" {
  for_each = toset(["member", "reader"])
  name     = each.key
}

data "openstack_networking_network_v2" "public" {
  name = "public"
}

resource "openstack_identity_project_v3" "tenant" {
  for_each    = local.tenants
  name        = each.key
  description = each.key
}

resource "openstack_compute_quotaset_v2" "tenant" {
  for_each   = local.tenants
  project_id = openstack_identity_project_v3.tenant[each.key].id
  instances  = 20
  cores      = 200
  ram        = 512000
}

resource "openstack_blockstorage_quotaset_v3" "tenant" {
  for_each   = local.tenants
  project_id = openstack_identity_project_v3.tenant[each.key].id
  volumes    = 20
  gigabytes  = 500
}

resource "openstack_networking_quota_v2" "tenant" {
  for_each   = local.tenants
  project_id = openstack_identity_project_v3.tenant[each.key].id
  network    = 20
  port       = 500
}

resource "openstack_identity_group_v3" "tenant" {
  for_each    = local.tenants
  name        = each.key
  description = each.key
}

resource "openstack_identity_user_v3" "user" {
  for_each = local.users
  name     = each.key
}

resource "openstack_identity_user_membership_v3" "user" {
  for_each = local.users
  user_id  = openstack_identity_user_v3.user[each.key].id
  group_id = openstack_identity_group_v3.tenant[each.value].id
}

resource "openstack_identity_role_assignment_v3" "grant" {
  for_each   = local.grants
  role_id    = data.openstack_identity_role_v3.role[each.value.role].id
  group_id   = openstack_identity_group_v3.tenant[each.value.tenant].id
  project_id = openstack_identity_project_v3.tenant[each.value.tenant].id
}

resource "openstack_networking_network_v2" "tenant" {
  for_each  = local.tenants
  name      = each.key
  tenant_id = openstack_identity_project_v3.tenant[each.key].id
}

resource "openstack_networking_subnet_v2" "tenant" {
  for_each   = local.tenants
  name       = "main"
  network_id = openstack_networking_network_v2.tenant[each.key].id
  cidr       = "10.0.0.0/24"
}

resource "openstack_networking_router_v2" "tenant" {
  for_each            = local.tenants
  name                = each.key
  tenant_id           = openstack_identity_project_v3.tenant[each.key].id
  external_network_id = data.openstack_networking_network_v2.public.id
}

resource "openstack_networking_router_interface_v2" "tenant" {
  for_each  = local.tenants
  router_id = openstack_networking_router_v2.tenant[each.key].id
  subnet_id = openstack_networking_subnet_v2.tenant[each.key].id
}

resource "openstack_networking_secgroup_v2" "tenant" {
  for_each  = local.tenants
  name      = each.key
  tenant_id = openstack_identity_project_v3.tenant[each.key].id
}

resource "openstack_networking_secgroup_rule_v2" "rule" {
  for_each          = local.rules
  security_group_id = openstack_networking_secgroup_v2.tenant[each.value.tenant].id
  direction         = "ingress"
  ethertype         = "IPv4"
  protocol          = "tcp"
  remote_ip_prefix  = "10.0.0.0/8"
  port_range_min    = each.value.port
  port_range_max    = each.value.port
}

resource "openstack_compute_flavor_v2" "flavor" {
  count       = 20
  name        = "f${count.index + 1}"
  ram         = 512 * (count.index + 1)
  vcpus       = count.index + 1
  disk        = 1
  is_public   = true
  extra_specs = { "hw:cpu_policy" = "shared" }
}
