"""Platform9's resource manager, as a stand-in shows it, and how that cloud's OpenStack differs."""

import json
from dataclasses import replace

import pytest
from harness import lab
from harness.proxy import Reply, refusal
from scenarios.hardware import CONFIG

REGION = {
    "cluster_blueprints": {"b": {}},
    "host_configs": {"h": CONFIG | {"hosts": ["hv1.example.org"]}},
}
LIBRARY = {"host_cluster_roles": [{"host": "hv1.example.org", "role": "image-library"}]}


@pytest.fixture
def image_library(cloud):
    """Glance's admin endpoint, told from the public one by its path."""
    glance = cloud.one("services", "glance")["id"]
    url = f"http://127.0.0.1:{lab.PORTS['glance']}/library"
    cloud.create("keystone", "endpoint", service_id=glance, interface="admin", region_id="RegionOne", url=url)


def to_glance(call):
    return replace(call, path=call.path.removeprefix("/library")).forward()


@pytest.mark.both_modes
def test_a_region_from_an_empty_host_to_a_server_and_back(resmgr, image_library, stack, cloud, proxy):
    before, host = cloud.census(), resmgr.hosts[0]
    resmgr.not_ready, resmgr.window = 2, 2
    converged = []
    proxy.on("PUT /glance/library/", to_glance)
    proxy.on(
        "POST .*/(images|servers)$",
        lambda call: converged.append(len(host.roles) == 3 and not host.converging) or call.forward(),
    )
    stack.use_example("platform9")
    stack.apply()
    assert cloud.one("servers", "first", status="ACTIVE") and converged == [True, True]
    assert host.roles == {
        "hypervisor": {"hostcluster": "main"},
        "image-library": {},
        "persistent-storage": {"backends": ["primary"]},
    }
    assert [str(call).split("/")[2] for call in proxy.seen("PUT .*/file")] == ["library"]

    # A subnet stays in use for a moment after its server has gone.
    proxy.on(
        "DELETE .*/(subnets|networks)/",
        lambda _: refusal(409, "Unable to complete operation: one or more ports have an IP allocation"),
        times=1,
    )
    stack.destroy()
    assert (host.config, host.roles, resmgr.configs, resmgr.clusters, resmgr.blueprints) == (None, {}, {}, {}, {})
    assert host.window_ends and cloud.census() == before


def test_an_unassign_is_sent_again_until_the_404_window_closes(resmgr, stack, proxy):
    stack.apply(REGION)
    host = resmgr.hosts[0]
    host.window_ends = float("inf")
    assert stack.plan().json["changes"] == []

    def close_window(call):
        reply = call.forward()
        host.window_ends = 0
        return reply

    proxy.on("DELETE .*/hostconfig/", close_window, times=1)
    stack.destroy()
    assert resmgr.refusals == ["HostNotFound"] and (host.config, resmgr.configs) == (None, {})


def test_a_config_that_a_host_still_has_is_never_deleted(resmgr, stack, proxy):
    stack.apply(REGION)
    stranger = resmgr.hosts[1]
    stranger.config = resmgr.hosts[0].config
    assert stranger.id in stack.run("destroy", "--auto-approve", code=1).text
    relabelled = CONFIG | {"hosts": ["hv1.example.org"], "network_labels": {"physnet1": "eth1", "physnet2": "eth0"}}
    stack.write(REGION | {"host_configs": {"h": relabelled}})
    assert stack.run("plan", "--json", code=1).actions["host_configs.h"] == "replace"
    stack.run("apply", "--auto-approve", code=1)
    assert list(resmgr.configs) == [stranger.config] == [resmgr.hosts[0].config]

    # Not when it is assigned after the plan, either.
    config, stranger.config = stranger.config, None
    proxy.on("DELETE .*/hostconfig/", lambda call: setattr(stranger, "config", config) or call.forward())
    assert "would strand" in stack.run("destroy", "--auto-approve", code=1).text
    stranger.config = None
    proxy.on("GET .*/hosts$", lambda _: refusal(403))
    stack.run("destroy", "--auto-approve", code=1)
    assert list(resmgr.configs) == [config] and not proxy.seen("DELETE .*/hostconfigs/")


def test_a_host_with_roles_keeps_its_config(resmgr, stack, proxy):
    stack.apply(REGION | LIBRARY)
    stack.write(REGION | LIBRARY | {"host_configs": {"h": CONFIG}})
    assert 'still has the roles "image-library"' in stack.run("apply", "--auto-approve", code=1).text
    assert resmgr.hosts[0].config and not proxy.seen("DELETE")


def test_the_regions_blueprint_is_adopted_and_keeps_what_is_not_declared(resmgr, stack, proxy):
    backends = {"nfs": {"one": {"driver": "NFS", "config": {"password": "marked", "thin": True}}}}
    made = {"name": "theirs", "networkingType": "ovn", "enableDistributedRouting": True, "storageBackends": backends}
    resmgr.answer("POST", "/v2/blueprint", made | {"virtualNetworking": {"enabled": True, "underlayType": "vlan"}})
    stack.write({"cluster_blueprints": {"ours": {}}})
    assert "this one has `theirs`" in stack.run("apply", "--auto-approve", code=1).text
    assert "a region has only one" in stack.refused({"cluster_blueprints": {"a": {}, "b": {}}})

    as_text = json.dumps(backends, indent=1).replace("true", '"true"')
    result = stack.apply({"cluster_blueprints": {"theirs": {"storage_backends_json": as_text}}})
    assert proxy.writes() == [] and "marked" not in result.text
    stack.apply({"cluster_blueprints": {"theirs": {"virtual_networking": {"vnid_range": "1:9"}}}})
    (blueprint,) = resmgr.blueprints.values()
    assert blueprint["virtualNetworking"] == {"enabled": True, "underlayType": "vlan", "vnidRange": "1:9"}
    assert (blueprint["storageBackends"], blueprint["imageLibraryStores"]) == (backends, ["file"])
    stack.destroy()
    assert list(resmgr.blueprints) == ["theirs"]


@pytest.mark.in_process
def test_a_host_that_keeps_failing_is_reported_and_the_next_run_resumes_the_wait(resmgr, stack, proxy):
    stack.environment["STACKFLEET_SETTLE_TIME"] = "1"
    host = resmgr.hosts[0]
    host.failing = True
    stack.write(REGION | LIBRARY)
    assert "hostagent.log" in stack.run("apply", "--auto-approve", code=1).text
    assert stack.plan().counts == {"update": 1}

    looks = iter(range(99))
    proxy.on("GET .*/v1/hosts$", lambda call: setattr(host, "failing", next(looks) < 3) or call.forward())
    stack.apply()
    assert proxy.writes() == [] and list(host.roles) == ["image-library"]


def test_a_role_waits_for_a_busy_host_and_dns_settings_are_merged(resmgr, stack):
    role = {"host": resmgr.hosts[0].id, "wait_until_converged": False}
    roles = [role | {"role": "image-library"}, role | {"role": "dns", "settings": {"listen": "[::]:53"}}]
    result = stack.apply(
        REGION | {"host_cluster_roles": roles, "host_roles": [{"host": role["host"], "role_name": "pf9-extra"}]}
    )
    assert resmgr.hosts[0].granular["pf9-designate"] == {"listen": "[::]:53", "db_password": "of-the-host"}
    assert "RoleUpdateConflict" in resmgr.refusals and "of-the-host" not in result.text


def test_what_resmgr_would_misread_is_refused_first(resmgr, stack, proxy):
    host = {"host": "hv1.example.org"}
    for change, why in [
        ({"host_cluster_roles": [host | {"role": "hypervisor"}]}, "needs `host_cluster`"),
        ({"host_cluster_roles": [host | {"role": "dns", "backends": ["a"]}]}, "only the role `persistent-storage`"),
        ({"host_roles": [host | {"role": "pf9-cindervolume-config"}]}, "keeps the whole host from converging"),
        ({"host_configs": {"h": CONFIG | {"network_labels": {"a": "eth1"}}}}, "give the tunneling interface"),
        ({"host_configs": {"h": CONFIG | {"network_labels": {"a": "eth0", "b": "eth0"}}}}, "two labels"),
        ({"host_configs": {"h": CONFIG | {"hosts": ["hv9"]}}}, "no host has"),
    ]:
        assert why in stack.refused(REGION | change)
    stack.write(REGION | {"host_cluster_roles": [host | {"role": "persistent-storage", "backends": ["nfs"]}]})
    assert "has no configuration" in stack.run("apply", "--auto-approve", code=1).text
    resmgr.hosts[1].name = "hv1.example.org"
    assert "2 objects are a host" in stack.refused(REGION)


def test_load_balancers_default_to_ovn_and_images_are_never_left_to_glance_to_fetch(resmgr, stack, cloud, proxy):
    def as_amphora(call):
        body = {"loadbalancer": call.json["loadbalancer"] | {"provider": "amphora"}}
        headers = {name: value for name, value in call.headers.items() if name != "content-length"}
        return replace(call, body=json.dumps(body).encode(), headers=headers).forward()

    proxy.on("POST .*/loadbalancers", as_amphora)
    proxy.on("GET /web/", lambda _: Reply(200, bytes(512)))
    stack.apply(f"""
        networks: {{n: {{subnets: {{s: {{cidr: 10.0.0.0/24}}}}}}}}
        load_balancers: {{b: {{vip_subnet: s}}}}
        images: {{i: {{disk_format: raw, container_format: bare, image_source_url: {proxy.url}/web/i, web_download: true}}}}
    """)
    assert [call.json["loadbalancer"]["provider"] for call in proxy.seen("POST .*/loadbalancers")] == ["ovn"]
    assert cloud.one("images", "i", size=512) and not proxy.seen("/import")
