# Three servers on two routed subnets, each with a floating IP, handed to Ansible.
stack: two-subnets

vars:
  image: tiny
  flavor: m1.tiny
  external_network: public
  public_key: ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAABAgMEBQYHCAkKCwwNDg8QERITFBUWFxgZGhscHR4f replace-me
  tiers: {front: 192.168.10.0/24, back: 192.168.20.0/24}
  nodes: {web-1: front, web-2: front, db: back}
  # On a cloud whose servers answer, --var configure=true waits for SSH and then runs Ansible.
  configure: false

networks:
  "{{ item.key }}":
    for_each: "{{ tiers }}"
    subnets:
      main: {cidr: "{{ item.value }}"}

routers:
  edge:
    external_network: "{{ external_network }}"
    interfaces: [front/main, back/main]

security_groups:
  nodes:
    rules:
      - {protocol: tcp, port_range_min: 22, port_range_max: 22, remote_ip_prefix: 0.0.0.0/0}
      - {protocol: icmp, remote_ip_prefix: 0.0.0.0/0}
      - {remote_group: nodes, description: Anything between the nodes}

keypairs:
  operator: "{{ public_key }}"

servers:
  "{{ node.key }}":
    for_each: "{{ nodes }}"
    as: node
    image: "{{ image }}"
    flavor: "{{ flavor }}"
    key_pair: operator
    networks: ["{{ node.value }}"]
    security_groups: [nodes]
    metadata: {tier: "{{ node.value }}"}
    user_data: !template templates/cloud-init.yaml

floating_ips:
  "{{ item.key }}": {for_each: "{{ nodes }}", pool: "{{ external_network }}", server: "{{ item.key }}"}

files:
  inventory: {filename: inventory.ini, content: !template templates/inventory.ini}

waits:
  "{{ item.key }}": {for_each: "{{ nodes if configure else [] }}", host: "{{ floating_ips[item.key].address }}", port: 22}

commands:
  ping:
    for_each: "{{ [1] if configure else [] }}"
    command: [ansible, --inventory, inventory.ini, --module-name, ping, all]
    depends_on: [files.inventory, waits]
    triggers: "{{ servers | items | map('last') | map(attribute='id') | list }}"

outputs:
  addresses:
    "{{ item.key }}": {for_each: "{{ nodes }}", public: "{{ floating_ips[item.key].address }}", private: "{{ servers[item.key].access_ip_v4 }}"}
