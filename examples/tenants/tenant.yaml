# This whole file is repeated for each row: a project and everything in it.
for_each: !csv tenants.csv
as: tenant

x-in-project: &in-project
  project: "{{ tenant.name }}"

projects:
  "{{ tenant.name }}":
    compute_quota: {cores: "{{ tenant.cores }}"}

users:
  "{{ tenant.owner }}": {default_project: "{{ tenant.name }}"}

role_assignments:
  - {<<: *in-project, role: member, user: "{{ tenant.owner }}"}
  - {<<: *in-project, role: member, user: "{{ operator }}"}

networks:
  "{{ tenant.name }}":
    <<: *in-project
    subnets:
      main: {cidr: "{{ cidrsubnet(address_space, 12, 0) }}"}

routers:
  "{{ tenant.name }}":
    <<: *in-project
    external_network: "{{ external_network }}"
    interfaces: ["{{ tenant.name }}/main"]

security_groups:
  "{{ tenant.name }}":
    <<: *in-project
    rules:
      - {for_each: [22, 443], protocol: tcp, port_range_min: "{{ item }}", port_range_max: "{{ item }}"}

volumes:
  "{{ tenant.name }}-data": {<<: *in-project, size: 1}

servers:
  "{{ tenant.name }}-{{ item }}":
    <<: *in-project
    for_each: "{{ range(tenant.workers | int) }}"
    image: "{{ image }}"
    flavor: "{{ flavor }}"
    networks: ["{{ tenant.name }}"]
    security_groups: ["{{ tenant.name }}"]
    volume_attachments: "{{ [tenant.name ~ '-data'] if item == 0 else [] }}"

floating_ips:
  "{{ tenant.name }}": {<<: *in-project, pool: "{{ external_network }}", server: "{{ tenant.name }}-0"}

outputs:
  "{{ tenant.name }}": "{{ floating_ips[tenant.name].address }}"
