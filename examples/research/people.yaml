stack: research

projects:
  physics:
    description: Physics department
    compute_quota: {instances: 20, cores: 200, ram: 512000}
    blockstorage_quota: {volumes: 20, gigabytes: 500}
    network_quota: {network: 5, floatingip: 10}

groups:
  physics-members: Physics staff

users:
  ada: {email: ada@example.org, groups: [physics-members], default_project: physics, password: !env ADA_PASSWORD}
  emmy: {email: emmy@example.org, groups: [physics-members]}

role_assignments:
  - {role: member, group: physics-members, project: physics}

flavors:
  physics.large:
    ram: 16384
    vcpus: 8
    disk: 40
    is_public: false
    projects: [physics]
    extra_specs: {"hw:cpu_policy": dedicated}
