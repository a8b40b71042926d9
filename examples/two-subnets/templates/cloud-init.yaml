#cloud-config
hostname: {{ node.key }}
write_files:
  - path: /etc/tier
    content: {{ node.value }} behind {{ cidrhost(tiers[node.value], 1) }}
