"""Ironic, and Platform9's resource manager."""

import json

from .row import Scenario, Seen, as_wire, id_of, plain, together

FAKE = {"driver": "fake-hardware"}
NODE = f"baremetal_nodes: {{n: {FAKE}}}"
READY = "baremetal_nodes: {n: {driver: fake-hardware, resource_class: small, available: true}}"
MAC = "52:54:00:00:00:01"
STEP = {"interface": "deploy", "step": "deploy", "priority": 100}
RAID = {"logical_disks": [{"size_gb": 10, "raid_level": "1"}]}
INTERFACES = {
    **{
        f"{kind}_interface": "fake"
        for kind in ("bios", "boot", "deploy", "inspect", "management", "power", "raid", "storage")
    },
    **{f"{kind}_interface": f"no-{kind}" for kind in ("console", "rescue", "vendor")},
    "network_interface": "noop",
}

BLUEPRINT = "cluster_blueprints: {b: {}}"
CONFIG = {
    "blueprint": "b",
    **{f"{each}_interface": "eth0" for each in ("mgmt", "vm_console", "host_liveness", "tunneling", "imagelib")},
    "network_labels": {"physnet1": "eth0"},
}
BACKENDS = {"nfs": {"one": {"driver": "NFS", "config": {}}, "two": {"driver": "NFS", "config": {}}}}
ASSIGNED = json.dumps(
    {
        "cluster_blueprints": {"b": {"storage_backends": BACKENDS}},
        "clusters": {"c": {}, "d": {}},
        "host_configs": {"h": CONFIG | {"hosts": ["hv1.example.org"]}},
    }
)
HV1 = {"host": "hv1.example.org"}


def camel(**updates):
    """One update of several fields, each shown under its name in camel case."""
    shown = {
        name.split("_")[0] + name.title().partition("_")[2].replace("_", ""): each for name, each in updates.items()
    }
    return {" ".join(updates): Seen(updates, shown)}


def role(kind, version, name, entry, updates=None):
    listed, drift = ("resmgr", f"/{version}/hosts"), ("DELETE", f"/{version}/hosts/<hosts:hv1>/roles/{name}")
    return Scenario(
        kind, f"{kind}s.[]", HV1 | {"role": name} | entry, listed, {"roles": [name]}, drift, updates or {}, ASSIGNED
    )


# fmt: off
SCENARIOS = [
    plain("baremetal_node", "baremetal_nodes", "ironic-noauth", "/nodes/detail", FAKE, {
        **together(description="Changed", driver_info={"ipmi_address": "192.0.2.1"}, properties={"cpu_arch": "x86_64"}, extra={"rack": [1]},
                   resource_class="small", conductor_group="", lessee="someone", automated_clean=True, traits=["CUSTOM_A"], **FAKE, **INTERFACES),
        "owner": Seen({"owner": "{{ projects.admin.id }}", "lessee": "other"}, {"owner": "<projects:admin>"}),
        "driver_secrets": Seen({"ipmi_password": "new"}), "root_device": Seen({"wwn": "0x1"}, {"properties": {"cpu_arch": "x86_64", "root_device": {"wwn": "0x1"}}}),
        "ports": Seen([MAC.upper()]), "manage": Seen(True, {"provision_state": "manageable"}), "inspect": Seen(True, {"provision_state": "manageable"}),
        "clean": Seen(True, {"provision_state": "manageable"}), "raid_config": Seen(RAID, {"raid_config": {"logical_disks": [{"size_gb": 10}]}}),
        "bios_settings clean_steps": Seen({"bios_settings": {"Threads": "2"}, "clean_steps": [{"interface": "bios", "step": "cache_bios_settings"}]}),
        "available": Seen(True, {"provision_state": "available"}), "target_power_state": as_wire("power on", "power_state"), "name": "renamed"}, "projects: {admin: {existing: true}}"),
    Scenario("baremetal_port", "baremetal_ports.x", {"node": "n", "address": MAC}, ("ironic-noauth", "/ports/detail"), {"address": MAC}, ("DELETE", "/ports/<id>"), {
        **together(pxe_enabled=False, physical_network="physnet1", extra={"a": "b"}, local_link_connection={"hostname": "h", "port_id": "1"}),
        "is_smart_nic": as_wire(True, "is_smartnic"), "port_group": id_of("portgroups", "g", "portgroup_uuid"), "address": "52:54:00:00:00:02"},
        READY.replace("true", "true, port_groups: {g: {}}")),
    plain("baremetal_port_group", "baremetal_nodes.n.port_groups", "ironic-noauth", "/portgroups/detail", context=NODE, updates={
        **together(address=MAC, mode="802.3ad", standalone_ports_supported=False, properties={"miimon": "100"}, extra={"a": "b"}), "name": "renamed"}),
    plain("baremetal_allocation", "baremetal_allocations", "ironic-noauth", "/allocations", {"resource_class": "small", "candidate_nodes": ["n"]},
          {"extra": {"a": "b"}, "name": "renamed"}, READY),
    Scenario("baremetal_deployment", "baremetal_deployments.x", {"node": "n", "instance_info": {"image_source": "http://192.0.2.1/a.qcow2"}},
             ("ironic-noauth", "/nodes/detail"), {"provision_state": "active", "instance_info": {"image_source": "http://192.0.2.1/a.qcow2"}},
             ("PUT", "/nodes/n/states/provision", {"target": "deleted"}), context=READY, after={"provision_state": "available"}),
    Scenario("baremetal_deploy_template", "baremetal_deploy_templates.CUSTOM_X", {"steps": [STEP]}, ("ironic-noauth", "/deploy_templates?detail=true"), {"name": "CUSTOM_X"},
             ("DELETE", "/deploy_templates/<id>"), {"steps": [STEP | {"args": {"a": 1}}], "extra": {"a": "b"}, "name": "CUSTOM_Y"}),

    Scenario("cluster_blueprint", "cluster_blueprints.x", {"vnc_floating_ip": "192.0.2.1"}, ("resmgr", "/v2/blueprint"), {"name": "x", "vncFloatingIp": "192.0.2.1"},
             ("DELETE", "/v2/blueprint/x"), {
        **camel(dns_domain_name="pcd.local.", image_library_storage="t", image_library_shared_storage=True, instance_shared_storage=True, vm_storage="/opt", vnc_floating_ip="192.0.2.2"),
        "virtual_networking": Seen({"enabled": True, "vnid_range": "1:9"}, {"virtualNetworking": {"enabled": True, "vnidRange": "1:9"}, "imageLibraryStores": ["file"]}),
        "storage_backends": as_wire(BACKENDS, "storageBackends")}),
    Scenario("cluster", "clusters.x", {}, ("resmgr", "/v2/clusters"), {"name": "x"}, ("DELETE", "/v2/clusters/x"), {
        **camel(vm_high_availability={"enabled": True}, gpu={"enabled": True, "mode": "vgpu"}, cpu={"mode": "custom", "model": "Haswell"}),
        "auto_resource_rebalancing": Seen({"enabled": True, "rebalancing_frequency_mins": 20}, {"autoResourceRebalancing": {"rebalancingFrequencyMins": 20}})}, BLUEPRINT),
    plain("host_config", "host_configs", "resmgr", "/v2/hostconfigs", CONFIG, camel(
        mgmt_interface="eth1", vm_console_interface="eth1", host_liveness_interface="eth1", tunneling_interface="eth1", imagelib_interface="eth1",
        live_migration_interface="eth1", network_labels={"physnet1": "eth0", "physnet2": "eth1"}, gpu_pci=["0000:01:00.0"]), BLUEPRINT),
    Scenario("host_config_assignment", "host_configs.h.hosts.[]", "hv1.example.org", ("resmgr", "/v2/hosts"), {"hostconfig_id": "<hostconfigs:h>"},
             ("DELETE", "/v2/hosts/<hosts:hv1>/hostconfig/<hostconfigs:h>"), context=f"{BLUEPRINT}\nhost_configs: {{h: {CONFIG}}}"),
    role("host_cluster_role", "v2", "hypervisor", {"host_cluster": "c"}, {"host_cluster": Seen("d")}),
    role("host_cluster_role", "v2", "persistent-storage", {"backends": ["one"]}, {"backends": Seen(["two"])}),
    role("host_cluster_role", "v2", "dns", {}, {"settings": Seen({"listen": "[::]:5354"})}),
    role("host_role", "v1", "pf9-extra", {}),
]
# fmt: on
