# What `source = "github.com/stackhpc/tofu-openstack-config"` stands for. Inputs, outputs and resource addresses are that
# module's, so that `import` blocks and Terraform state fit. Where it takes only keys of its own inputs, the name of an
# existing object works too. Here alone, the argument `_` sets one argument for each entry of its map.

variable "projects" {
  default = {}
  type = map(object({
    description = optional(string)
    compute_quota = optional(object({
      cores = optional(number), instances = optional(number), key_pairs = optional(number), ram = optional(number)
      server_group_members = optional(number), server_groups = optional(number)
    }), {})
    blockstorage_quota = optional(object({
      backup_gigabytes = optional(number), backups = optional(number), gigabytes = optional(number)
      groups = optional(number), per_volume_gigabytes = optional(number), snapshots = optional(number)
      volume_type_quota = optional(map(number)), volumes = optional(number)
    }), {})
    network_quota = optional(object({
      floatingip = optional(number), network = optional(number), port = optional(number)
      rbac_policy = optional(number), router = optional(number), security_group = optional(number)
      security_group_rule = optional(number), subnet = optional(number), subnetpool = optional(number)
    }), {})
  }))
}

variable "groups" {
  default = {}
  type    = map(string)
}

variable "users" {
  default = {}
  type = map(object({
    default_project = optional(string), description = optional(string), email = optional(string)
    groups = optional(list(string), []), password = optional(string)
  }))
}

variable "role_assignments" {
  default = []
  type    = list(object({ group = string, project = string, role = string }))
}

variable "network_rbac" {
  default = []
  type    = list(object({ access = string, network = string, projects = list(string) }))
}

variable "networks" {
  default = {}
  type = map(object({
    name = string, project = optional(string), region = optional(string), tenant_id = optional(string)
    admin_state_up = optional(bool), external = optional(bool, false), mtu = optional(number)
    port_security_enabled = optional(bool, true), shared = optional(bool, false), tags = optional(list(string), [])
    segments = optional(list(object({
      network_type = optional(string), physical_network = optional(string), segmentation_id = optional(number)
    })), [])
    subnets = optional(map(object({
      name = string, cidr = optional(string), ip_version = optional(number, 4), region = optional(string)
      allocation_pool = optional(list(object({ start = string, end = string })), [])
      dns_nameservers = optional(list(string), []), dns_publish_fixed_ip = optional(bool, false)
      enable_dhcp = optional(bool, true), gateway_ip = optional(string), no_gateway = optional(bool)
      prefix_length = optional(number), service_types = optional(list(string), [])
      subnetpool_id = optional(string), tags = optional(list(string), [])
    })), {})
  }))
}

variable "routers" {
  default = {}
  type = map(object({
    name = string, project = optional(string), region = optional(string), tenant_id = optional(string)
    admin_state_up = optional(bool), tags = optional(list(string), [])
    external_network = optional(string), external_network_id = optional(string)
    external_fixed_ip = optional(list(object({
      ip_address = optional(string), subnet = optional(string), subnet_id = optional(string)
    })), [])
    external_fixed_ips = optional(list(object({
      ip_address = optional(string), subnet = optional(string), subnet_id = optional(string)
    })), [])
    interfaces = optional(list(object({
      force_destroy = optional(bool, false), port_id = optional(string), region = optional(string)
      subnet = optional(string), subnet_id = optional(string)
    })), [])
  }))

  # Neutron would refuse both, but only in the middle of the apply.
  validation {
    condition = alltrue([for router in var.routers : try(local.is_external[router.external_network], true)])
    error_message = join("; ", [
      for key, router in var.routers :
      "the router \"${key}\" has \"${router.external_network}\" as its external_network, and that network does not set external = true"
      if !try(local.is_external[router.external_network], true)
    ])
  }
  validation {
    condition = alltrue([
      for router in var.routers : alltrue([
        for interface in router.interfaces : try(local.subnets[interface.subnet].network != router.external_network, true)
      ])
    ])
    error_message = join("; ", flatten([
      for key, router in var.routers : [
        for interface in router.interfaces :
        "the router \"${key}\" has its gateway on the network of \"${interface.subnet}\", so that subnet cannot be one of its interfaces too"
        if !try(local.subnets[interface.subnet].network != router.external_network, true)
      ]
    ]))
  }
}

variable "flavors" {
  default = {}
  type = map(object({
    disk = number, ram = number, vcpus = number
    ephemeral = optional(number), extra_specs = optional(map(string)), flavor_id = optional(string)
    is_public = optional(bool, true), projects = optional(list(string), [])
    rx_tx_factor = optional(number), swap = optional(number)
  }))
}

variable "images" {
  default = {}
  type = map(object({
    container_format = string, disk_format = string
    hidden = optional(bool, false), image_cache_path = optional(string), image_id = optional(string)
    image_source_url = optional(string), min_disk_gb = optional(number), min_ram_mb = optional(number)
    properties = optional(map(string)), protected = optional(bool, false), visibility = optional(string, "private")
    web_download = optional(bool, false)
  }))
}

variable "sharetypes" {
  default = {}
  type    = map(object({ description = optional(string), extra_specs = map(string), is_public = optional(bool, true) }))
}

variable "sharetypes_access" {
  default = {}
  type = map(object({
    project = optional(string), project_id = optional(string)
    share_type_id = optional(string), sharetype_name = optional(string)
  }))
}

locals {
  project_ids = { for key, project in openstack_identity_project_v3.project : key => project.id }
  group_ids   = { for key, group in openstack_identity_group_v3.group : key => group.id }
  network_ids = { for key, network in openstack_networking_network_v2.networks : key => network.id }
  subnet_ids  = { for key, subnet in openstack_networking_subnet_v2.subnets : key => subnet.id }

  made_external = [for rbac in var.network_rbac : rbac.network if rbac.access == "access_as_external"]
  is_external = {
    for key, network in var.networks : key => network.external || contains(local.made_external, network.name)
  }
  subnets = {
    for subnet in flatten([
      for network, it in var.networks : [for key, subnet in it.subnets : merge(subnet, { key = key, network = network })]
    ]) : subnet.key => subnet
  }
  quotas = {
    for section in ["compute_quota", "blockstorage_quota", "network_quota"] : section => {
      for key, project in var.projects : key => project[section]
      if anytrue([for limit in project[section] : limit != null])
    }
  }
}

resource "openstack_identity_project_v3" "project" {
  for_each    = var.projects
  name        = each.key
  description = each.value.description
}

resource "openstack_compute_quotaset_v2" "project" {
  for_each   = local.quotas.compute_quota
  project_id = local.project_ids[each.key]
  _          = each.value
}

resource "openstack_blockstorage_quotaset_v3" "project" {
  for_each   = local.quotas.blockstorage_quota
  project_id = local.project_ids[each.key]
  _          = each.value
}

resource "openstack_networking_quota_v2" "project" {
  for_each   = local.quotas.network_quota
  project_id = local.project_ids[each.key]
  _          = each.value
}

resource "openstack_identity_group_v3" "group" {
  for_each    = var.groups
  name        = each.key
  description = each.value
}

resource "openstack_identity_user_v3" "user" {
  for_each           = var.users
  name               = each.key
  default_project_id = try(local.project_ids[each.value.default_project], each.value.default_project)
  _                  = { for name in ["description", "email", "password"] : name => each.value[name] }
}

resource "openstack_identity_user_membership_v3" "user_membership" {
  for_each = merge([
    for user, it in var.users : { for group in it.groups : "${user}:${group}" => { user = user, group = group } }
  ]...)
  user_id  = openstack_identity_user_v3.user[each.value.user].id
  group_id = try(local.group_ids[each.value.group], each.value.group)
}

resource "openstack_identity_role_assignment_v3" "role_assign" {
  for_each   = { for it in var.role_assignments : "${it.project}:${it.group}:${it.role}" => it }
  role_id    = each.value.role
  group_id   = try(local.group_ids[each.value.group], each.value.group)
  project_id = try(local.project_ids[each.value.project], each.value.project)
}

resource "openstack_networking_rbac_policy_v2" "rbac" {
  for_each = {
    for it in flatten([for rbac in var.network_rbac : [for project in rbac.projects : merge(rbac, { project = project })]]) :
    "${it.network}:${it.project}" => it
  }
  action        = each.value.access
  object_type   = "network"
  object_id     = each.value.network
  target_tenant = try(local.project_ids[each.value.project], each.value.project)
}

resource "openstack_networking_network_v2" "networks" {
  for_each  = var.networks
  tenant_id = try(local.project_ids[each.value.project], coalesce(each.value.project, each.value.tenant_id), null)
  _         = { for name, value in each.value : name => value if !contains(["project", "tenant_id", "subnets"], name) }
}

resource "openstack_networking_subnet_v2" "subnets" {
  for_each   = local.subnets
  network_id = local.network_ids[each.value.network]
  region     = try(coalesce(each.value.region, var.networks[each.value.network].region), null)
  _          = { for name, value in each.value : name => value if !contains(["key", "network", "region"], name) }
}

resource "openstack_networking_router_v2" "routers" {
  for_each  = var.routers
  tenant_id = try(local.project_ids[each.value.project], coalesce(each.value.project, each.value.tenant_id), null)
  external_network_id = each.value.external_network == null ? each.value.external_network_id : try(
    local.network_ids[each.value.external_network], each.value.external_network
  )
  external_fixed_ip = [
    for it in concat(each.value.external_fixed_ip, each.value.external_fixed_ips) : {
      subnet_id  = it.subnet == null ? it.subnet_id : try(local.subnet_ids[it.subnet], it.subnet)
      ip_address = it.ip_address
    }
  ]
  _ = { for name in ["name", "region", "admin_state_up", "tags"] : name => each.value[name] }
}

resource "openstack_networking_router_interface_v2" "interfaces" {
  for_each = merge([
    for key, router in var.routers : {
      for it in router.interfaces :
      "interface-${key}-${coalesce(it.subnet, it.subnet_id, it.port_id)}" => merge(it, { router = key })
    }
  ]...)
  router_id     = openstack_networking_router_v2.routers[each.value.router].id
  region        = try(coalesce(each.value.region, var.routers[each.value.router].region), null)
  subnet_id     = each.value.subnet == null ? each.value.subnet_id : try(local.subnet_ids[each.value.subnet], each.value.subnet)
  port_id       = each.value.port_id
  force_destroy = each.value.force_destroy
}

resource "openstack_compute_flavor_v2" "flavor" {
  for_each  = var.flavors
  name      = each.key
  is_public = length(each.value.projects) == 0 && each.value.is_public
  _         = { for name, value in each.value : name => value if !contains(["is_public", "projects"], name) }
}

resource "openstack_compute_flavor_access_v2" "flavor_access" {
  for_each = merge([
    for flavor, it in var.flavors : { for project in it.projects : "${flavor}:${project}" => [flavor, project] }
  ]...)
  flavor_id = openstack_compute_flavor_v2.flavor[each.value[0]].id
  tenant_id = try(local.project_ids[each.value[1]], each.value[1])
}

resource "openstack_images_image_v2" "image" {
  for_each = var.images
  name     = each.key
  _        = each.value
}

resource "openstack_sharedfilesystem_sharetype_v2" "sharetypes" {
  for_each = var.sharetypes
  name     = each.key
  _        = each.value
}

resource "openstack_sharedfilesystem_sharetype_access_v2" "sharetypes_access" {
  for_each   = var.sharetypes_access
  project_id = try(local.project_ids[each.value.project], coalesce(each.value.project, each.value.project_id), null)
  share_type_id = try(
    openstack_sharedfilesystem_sharetype_v2.sharetypes[each.value.sharetype_name].id,
    coalesce(each.value.sharetype_name, each.value.share_type_id),
    null,
  )
}

output "projects" { value = openstack_identity_project_v3.project }
output "groups" { value = openstack_identity_group_v3.group }
output "role_assignments" { value = openstack_identity_role_assignment_v3.role_assign }
output "routers" { value = { for key, it in openstack_networking_router_v2.routers : key => { id = it.id } } }

output "networks" {
  value = { for key, it in openstack_networking_network_v2.networks : key => { id = it.id, segments = it.segments } }
}

output "subnets" {
  value = {
    for key, it in openstack_networking_subnet_v2.subnets : key => { id = it.id, cidr = it.cidr, gateway_ip = it.gateway_ip }
  }
}
