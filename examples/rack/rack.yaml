# Enrols each row of rack.csv, and deploys three of the nodes. Cleaning erases disks, so apply asks for consent.
stack: rack

vars:
  driver: fake-hardware   # ipmi, for real machines
  image: http://192.0.2.200/debian-12.qcow2

baremetal_nodes:
  "{{ item.name }}":
    for_each: !csv rack.csv
    driver: "{{ driver }}"
    driver_info:
      ipmi_address: "{{ item.bmc }}"
      ipmi_username: admin
      ipmi_password: !env BMC_PASSWORD
    resource_class: rack-1
    traits: ["{{ item.trait }}"]
    ports: ["{{ item.mac }}"]
    bios_settings: {LogicalProc: Enabled}
    inspect: true
    clean: true
    available: true

baremetal_allocations:
  "control-{{ item }}":
    for_each: [1, 2, 3]
    resource_class: rack-1
    traits: [CUSTOM_CONTROL]

baremetal_deployments:
  "control-{{ item }}":
    for_each: [1, 2, 3]
    allocation: "control-{{ item }}"
    instance_info: {image_source: "{{ image }}", image_checksum: "{{ image }}.sha256"}
    metadata: {hostname: "control-{{ item }}"}
    user_data: "#cloud-config\npackages: [chrony]\n"

outputs:
  first_node_memory_mb: "{{ baremetal_nodes['r1-01'].memory_mb }}"
