# A Platform9 region, from a host that has only registered itself to a running server.
stack: region

vars:
  host: hv1.example.org
  interface: eth0

volume_types:
  nfs: {extra_specs: {volume_backend_name: nfs}}

cluster_blueprints:
  region:
    dns_domain_name: pcd.local.
    virtual_networking: {enabled: true, underlay_type: vlan, vnid_range: "1000:2000"}
    image_library_storage: nfs
    vm_storage: /opt/data/instances
    storage_backends:
      nfs:
        primary:
          driver: NFS
          config: {nfs_mount_points: "192.0.2.10:/export", nfs_snapshot_support: true}
    host_configs:
      single-nic:
        mgmt_interface: "{{ interface }}"
        vm_console_interface: "{{ interface }}"
        host_liveness_interface: "{{ interface }}"
        tunneling_interface: "{{ interface }}"
        imagelib_interface: "{{ interface }}"
        network_labels: {physnet1: "{{ interface }}"}
        hosts: ["{{ host }}"]

clusters:
  main: {vm_high_availability: {enabled: false}}

host_cluster_roles:
  - {host: "{{ host }}", role: hypervisor, host_cluster: main}
  - {host: "{{ host }}", role: image-library}
  - {host: "{{ host }}", role: persistent-storage, backends: [primary]}

images:
  placeholder: {disk_format: raw, container_format: bare, local_file_path: placeholder.raw}

flavors:
  small: {ram: 512, vcpus: 1, disk: 1}

networks:
  first:
    subnets:
      main: {cidr: 10.0.0.0/24}

servers:
  first: {flavor: small, image: placeholder, networks: [first]}
