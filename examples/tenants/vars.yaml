stack: tenants

vars:
  # The user that runs stackfleet. Nova and Cinder create in the token's project, so it needs a role in each.
  operator: admin
  image: tiny
  flavor: m1.tiny
  external_network: public
  address_space: 10.64.0.0/12
