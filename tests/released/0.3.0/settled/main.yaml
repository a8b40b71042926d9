stack: settled
vars: {ports: [22, 443]}
projects:
  physics: {description: Physik für alle, protect: true, compute_quota: {cores: 8}, network_quota: {port: 40}}
groups: {staff: Adopted}
users:
  ada: {password: correct horse, groups: [staff], default_project: physics, ignore: [email], email: ada@example.org}
role_assignments:
  - {role: member, group: staff, project: physics}
flavors:
  m1.physics: {ram: 256, vcpus: 1, disk: 1, is_public: false, projects: [physics], extra_specs: {"hw:cpu_policy": shared}}
networks:
  public: {existing: true}
  物理 net:
    tags: [a, b]
    subnets: {main: {cidr: 10.0.0.0/24, dns_nameservers: [10.0.0.3, 10.0.0.2]}, v6: {cidr: "2001:db8::/64"}}
routers:
  r: {external_network: public, interfaces: [main], exclusive: true}
security_groups:
  web:
    delete_default_rules: true
    rules:
      - {for_each: "{{ ports }}", protocol: tcp, port_range_min: "{{ item }}", port_range_max: "{{ item }}"}
ports:
  p: {network: 物理 net, security_groups: [web], description: "in {{ projects.physics.id }}", depends_on: [routers.r]}
servers:
  vm: {flavor: m1.tiny, image: tiny, networks: [{port: p}], user_data: "#cloud-config", config_drive: true, stop_before_destroy: true}
