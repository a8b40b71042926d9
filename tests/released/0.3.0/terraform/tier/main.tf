variable "network" {}
variable "cidr" {}
resource "openstack_networking_subnet_v2" "this" {
  name       = var.cidr
  network_id = var.network
  cidr       = var.cidr
}
