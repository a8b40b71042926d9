locals { stackfleet_stack = "terraform" }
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
