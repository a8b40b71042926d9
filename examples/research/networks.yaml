networks:
  physics-net:
    project: physics
    subnets:
      main: {cidr: 10.0.0.0/24}

routers:
  physics-router:
    project: physics
    external_network: public # Not a key in this config, so: the existing network of that name.
    interfaces:
      - subnet: physics-net/main

security_groups:
  ssh:
    project: physics
    rules:
      - {direction: ingress, protocol: tcp, port_range_min: 22, port_range_max: 22, remote_ip_prefix: 0.0.0.0/0}
