"""Servers, and what hangs on them."""

import time

import pytest
from harness.fleet import wait_until
from harness.lab import Cloud
from scenarios.core import KEY

VM = {"flavor": "m1.tiny", "image": "tiny", "networks": []}
NETWORKS = {name: {"subnets": {"s": {"cidr": f"10.0.{number}.0/24"}}} for number, name in enumerate("ab")}


def config(sections=None, **fields):
    return {"networks": NETWORKS, "servers": {"vm": VM | fields}, **(sections or {})}


def nics(cloud):
    """The network of each of the server's ports, by the port's ID."""
    names = {network["id"]: network["name"] for network in cloud.all("networks")}
    return {
        port["id"]: names[port["network_id"]] for port in cloud.all("ports", device_id=cloud.one("servers", "vm")["id"])
    }


def groups_of(cloud, port):
    names = {group["id"]: group["name"] for group in cloud.all("security_groups")}
    return sorted(names[group] for group in cloud.get("neutron", f"/ports/{port}")["security_groups"])


@pytest.mark.timeout(600)
def test_fifty_servers_are_waited_for_with_lists(stack, cloud, proxy):
    quota = {"admin": {"existing": True, "compute_quota": {"instances": 50, "cores": 50}}}
    stack.apply(
        {"projects": quota, "networks": NETWORKS, "servers": {f"vm{n}": VM | {"networks": ["a"]} for n in range(50)}}
    )
    assert len(cloud.all("servers", status="ACTIVE")) == 50
    # One that moves on between two lists is asked about directly.
    assert len(proxy.seen("GET /nova/v2.1/servers/[0-9a-f-]{36}")) < 10
    assert len(proxy.seen("GET /nova/v2.1/servers")) < 50
    proxy.calls.clear()
    stack.plan()
    assert len(proxy.calls) < 12
    stack.destroy()
    assert proxy.seen("GET /nova/v2.1/servers/[0-9a-f-]{36}") == []
    assert cloud.all("servers") == []


def test_what_is_given_at_boot_arrives(stack, cloud, proxy):
    device = {"image": "tiny", "volume_size": 1}
    before = cloud.census()
    sections = {
        "projects": {"p": {}},
        "role_assignments": [{"role": "member", "group": "g", "project": "p"}],
        "groups": {"g": None},
        "users": {"admin": {"existing": True, "groups": ["g"]}},
        "server_groups": {"apart": {"project": "p", "policy": "soft-anti-affinity"}},
        "keypairs": {"k": KEY},
        "volumes": {"data": {"project": "p", "size": 1}},
        "aggregates": {"rack": {"zone": "z", "hosts": ["lab"]}},
    }
    fields = {
        "image": None,
        "block_devices": [device, {"volume": "data"}],
        "project": "p",
        "key_pair": "k",
        "config_drive": True,
    }
    fields |= {
        "scheduler_hints": {"group": "apart"},
        "availability_zone": "z",
        "tags": ["t"],
        "power_state": "paused",
        "admin_pass": "x",
    }
    stack.apply(config(sections, **fields))
    cloud = Cloud()
    server = cloud.get("nova", f"/servers/{cloud.one('servers', 'vm')['id']}")
    assert (server["tenant_id"], server["server_groups"]) == (
        cloud.one("projects", "p")["id"],
        [cloud.one("server_groups", "apart")["id"]],
    )
    assert [server[key] for key in ("status", "config_drive", "OS-EXT-AZ:availability_zone", "tags", "image")] == [
        "PAUSED",
        "True",
        "z",
        ["t"],
        "",
    ]
    assert len(server["os-extended-volumes:volumes_attached"]) == 2
    stack.destroy()
    assert Cloud().census() == before


def test_without_a_role_on_the_project_the_plan_says_so(stack):
    said = stack.refused({"projects": {"p": {}}, "servers": {"vm": VM | {"project": "p"}}}, command="plan")
    assert "no role on the project `p`" in said


def test_an_inherited_role_is_enough(stack, cloud):
    grant = {"role": "member", "user": "admin", "domain": "d", "inherited": True}
    sections = {
        "domains": {"d": None},
        "role_assignments": [grant],
        "projects": {"p": {"domain": "d"}},
        "volumes": {"v": {"project": "p", "size": 1}},
    }
    stack.apply(sections)
    assert cloud.one("volumes", "v")["os-vol-tenant-attr:tenant_id"] == cloud.one("projects", "p")["id"]
    stack.destroy()


def test_a_flavor_by_name_or_by_id_resizes_once(stack, cloud, proxy):
    cloud.create("nova", "flavor", id="big", name="m1.big", ram=1024, vcpus=2, disk=1)
    stack.apply(config())
    stack.apply(config(flavor="m1.big"))
    assert [next(iter(call.json)) for call in proxy.seen("POST .*/action")] == ["resize", "confirmResize"]
    assert stack.plan(config(flavor="big")).actions == {}
    assert cloud.one("servers", "vm", status="ACTIVE")["flavor"]["original_name"] == "m1.big"


def test_every_power_state_is_reached_from_every_other(stack, cloud):
    for state in ("shutoff", "paused", "shelved_offloaded", "shutoff", "active"):
        stack.apply(config(power_state=state))
        assert cloud.one("servers", "vm")["status"] == state.upper()


def test_nics_come_and_go_in_place_and_a_strangers_stays(stack, cloud):
    sections = {
        "ports": {"bare": {"network": "b", "fixed_ips": []}},
        "security_groups": {"g": None},
        "outputs": {"ip": "{{ servers.vm.access_ip_v4 }}"},
    }
    stack.apply(config(sections, networks=["a"], security_groups=["g"]))
    server, first = cloud.one("servers", "vm")["id"], nics(cloud)
    result = stack.apply(config(sections, networks=["b", "a"], security_groups=["g"]))
    assert result.json["outputs"]["ip"].startswith("10.0.1.")
    assert [groups_of(cloud, port) for port in nics(cloud)] == [["g"], ["g"]]
    stack.apply(config(sections, networks=["a"], security_groups=["g"]))
    assert (cloud.one("servers", "vm")["id"], nics(cloud)) == (server, first)

    cloud.call(
        "nova",
        "POST",
        f"/servers/{server}/os-interface",
        {"interfaceAttachment": {"port_id": cloud.one("ports", "bare")["id"]}},
    )
    assert len(stack.apply().json["drift"]) == 1
    assert stack.apply(config(sections, networks=["a", {"port": "bare"}], security_groups=["g"])).counts == {}
    stack.apply(config(sections, networks=["a"], security_groups=["g"]))
    assert (nics(cloud), cloud.one("ports", "bare")["device_id"]) == (first, "")


def test_a_server_moves_to_a_network_that_is_replaced(stack, cloud):
    def on(vlan):
        network = {
            "segments": {"network_type": "vlan", "physical_network": "physnet1", "segmentation_id": vlan},
            **NETWORKS["a"],
        }
        return config({"networks": {"a": network}}, networks=["a"])

    stack.apply(on(101))
    server = cloud.one("servers", "vm")["id"]
    assert stack.apply(on(102)).counts == {"replace": 2, "update": 1}
    assert (cloud.one("servers", "vm")["id"], list(nics(cloud).values())) == (server, ["a"])


def test_a_boot_image_that_is_deleted_or_uploaded_again_leaves_the_server_alone(new_stack, cloud):
    images, stack = new_stack(), new_stack()
    image = {"images": {"i": {"disk_format": "raw", "container_format": "bare", "local_file_path": "disk"}}}
    (images.folder / "disk").write_bytes(bytes(512))
    images.apply(image)
    stack.apply(config(image="i"))
    images.destroy()
    stack.assert_converged()
    images.apply()
    stack.assert_converged()


def test_a_changed_image_or_user_data_needs_consent(stack, cloud):
    (stack.folder / "disk").write_bytes(bytes(512))
    sections = {"images": {"i": {"disk_format": "raw", "container_format": "bare", "local_file_path": "disk"}}}
    stack.apply(config(sections, user_data="one"))
    server = cloud.one("servers", "vm")["id"]
    assert "disk will be erased" in stack.refused(config(sections, user_data="one", image="i"))
    assert "data loss" in stack.refused(config(sections, user_data="two"))
    assert "is protected" in stack.refused(
        config(sections, user_data="one", image="i", protect=True), "--allow-data-loss"
    )
    stack.apply(config(sections, user_data="one", image="i"), "--allow-data-loss=servers.vm")
    assert cloud.one("servers", "vm", id=server)["image"]["id"] == cloud.one("images", "i")["id"]


def test_a_name_matches_exactly_and_what_cannot_be_read_never_replaces(stack, cloud):
    image = cloud.one("images", "tiny")["id"]
    for name in ("web-1", "old"):
        cloud.create("nova", "server", name=name, imageRef=image, flavorRef="1", networks="none")
    wait_until(lambda: len(cloud.all("servers", status="ACTIVE")) == 2)
    unreadable = {"user_data": "x", "config_drive": True, "image": "long-gone"}
    assert stack.apply({"servers": {"web": VM, "old": VM | unreadable}}).actions == {
        "servers.web": "create",
        "servers.old": "adopt",
    }
    assert cloud.names("servers") == ["old", "web", "web-1"]


def test_a_server_that_fails_to_boot_reports_its_fault_and_is_made_again(stack, cloud):
    sections = {"flavors": {"huge": {"ram": 1, "vcpus": 1, "disk": 2_000_000}}, "groups": {"g": None}}
    stack.write(config(sections, flavor="huge"))
    result = stack.run("apply", "--auto-approve", "--json", code=1)
    assert "No valid host" in result.change("servers.vm")["error"]
    assert "No valid host" in stack.run("plan").stdout
    assert stack.apply(config(sections)).actions == {"servers.vm": "replace"}
    assert [server["status"] for server in cloud.all("servers")] == ["ACTIVE"]


def test_a_server_that_fails_later_is_never_replaced_and_can_be_destroyed(stack, cloud):
    stack.apply(config())
    server = cloud.one("servers", "vm")["id"]
    cloud.call("nova", "POST", f"/servers/{server}/action", {"os-resetState": {"state": "error"}})
    stack.write(config({"groups": {"g": None}}))
    assert stack.run("apply", "--auto-approve", "--json", "--allow-data-loss", code=1).counts == {
        "create": 1,
        "failed": 1,
    }
    assert cloud.one("servers", "vm")["id"] == server
    stack.destroy()
    assert cloud.all("servers") == []


@pytest.mark.in_process
def test_an_interrupted_wait_is_resumed(stack, cloud, proxy):
    waiting = proxy.on("changes-since", lambda call: None)
    stack.write(config(power_state="shutoff"))
    process = stack.start("apply", "--auto-approve")
    assert waiting.fired.wait(30)
    process.kill()
    process.communicate()
    proxy.rules.clear()
    assert stack.apply().change("servers.vm")["action"] == "update"
    assert [server["status"] for server in cloud.all("servers")] == ["SHUTOFF"]


def test_the_plan_warns_of_a_quota_and_the_apply_gives_novas_reason(stack, cloud):
    sections = {"projects": {"admin": {"existing": True, "compute_quota": {"cores": 2}}}}
    stack.apply(sections | {"servers": {"a": VM}})
    assert stack.plan(sections | {"servers": {"a": VM, "b": VM}}).json["warnings"] == []
    assert stack.plan(sections | {"servers": dict.fromkeys("abc", VM)}).json["warnings"] == [
        "project `admin` would use 3 of `cores`, and its `compute_quota` allows 2"
    ]
    assert "Quota exceeded for cores" in stack.run("apply", "--auto-approve", "--parallelism=1", code=1).stdout


def test_keypairs_belong_to_their_users(stack, cloud):
    stack.apply(
        {
            "users": {"a": None, "b": None},
            "keypairs": {user: {"name": "key", "user": user, "public_key": KEY} for user in "ab"},
        }
    )
    assert cloud.all("keypairs") == []
    assert [len(cloud.get("nova", f"/os-keypairs?user_id={cloud.one('users', user)['id']}")) for user in "ab"] == [1, 1]


def test_floating_ips_and_routes_go_before_the_interface_that_they_pass_through(stack, cloud, proxy):
    router = {
        "external_network": "public",
        "interfaces": ["a/s"],
        "routes": [{"destination_cidr": "10.9.0.0/24", "next_hop": "10.0.0.9"}],
    }
    addresses = {"freed": {"pool": "public", "server": "vm"}, "released": {"pool": "public", "port": "p"}}
    ports = {"ports": {"p": {"network": "a"}}}
    stack.apply(config({"routers": {"r": router}, "floating_ips": addresses, **ports}, networks=["a"]))
    after = {"routers": {"r": {"external_network": "public"}}, "floating_ips": {"freed": {"pool": "public"}}, **ports}
    stack.apply(config(after, networks=["a"]), "--allow-data-loss")
    assert proxy.writes()[-1].endswith("remove_router_interface")
    assert [address["port_id"] for address in cloud.all("floatingips")] == [None]


def test_two_agents_change_one_ports_groups_and_neither_is_lost(stack, cloud):
    groups = {"security_groups": dict.fromkeys(["old", "new", "extra"])}
    stack.apply(config(groups, networks=["a"], security_groups=["old"]))
    linked = groups | {"port_security_groups": [{"server": "vm", "security_group": "extra"}]}
    assert stack.apply(config(linked, networks=["a"], security_groups=["new"])).counts == {"create": 1, "update": 1}
    (port,) = nics(cloud)
    assert (groups_of(cloud, port), stack.plan().json["drift"]) == (["extra", "new"], [])


def test_a_change_between_our_read_and_our_write_is_kept(stack, cloud, proxy):
    sections = {"networks": NETWORKS, "security_groups": dict.fromkeys(["old", "new", "theirs"])}
    stack.apply(sections | {"ports": {"p": {"network": "a", "security_groups": ["old"]}}})
    port, theirs = cloud.one("ports", "p"), cloud.one("security_groups", "theirs")["id"]

    def meddle(call):
        cloud.call(
            "neutron", "PUT", f"/ports/{port['id']}", {"port": {"security_groups": [*port["security_groups"], theirs]}}
        )
        return call.forward()

    proxy.on("PUT /neutron/v2.0/ports/", meddle, times=1)
    stack.apply(sections | {"ports": {"p": {"network": "a", "security_groups": ["new"]}}})
    assert (groups_of(cloud, port["id"]), len(proxy.writes())) == (["new", "theirs"], 2)
    stack.apply(sections | {"ports": {"p": {"network": "a", "security_groups": ["new"], "exclusive": True}}})
    assert groups_of(cloud, port["id"]) == ["new"]


def test_a_lost_reply_makes_no_second_server_volume_or_address(stack, cloud, proxy):
    for path in ("servers", "volumes", "floatingips", "ports", "os-server-groups", "snapshots"):
        proxy.on(f"POST .*/{path}$", lambda call: call.forward() and None, times=1)
    sections = {"volumes": {"v": {"size": 1, "snapshots": {"s": None}}}, "floating_ips": {"f": {"pool": "public"}}}
    stack.apply(config(sections | {"ports": {"p": {"network": "a"}}, "server_groups": {"g": "affinity"}}))
    assert [len(cloud.all(each)) for each in ("servers", "volumes", "floatingips", "server_groups", "snapshots")] == [
        1
    ] * 5


def test_a_server_cannot_take_along_a_volume_that_is_to_stay(stack, cloud):
    fields = {"image": None, "block_devices": [{"volume": "root", "delete_on_termination": True}]}
    sections = {"volumes": {"root": {"size": 1, "image": "tiny"}}}
    stack.apply(config(sections, **fields, user_data="one"))
    assert "volumes.root, which would be deleted with it" in stack.refused(
        config(sections, **fields, user_data="two"), "--allow-data-loss"
    )
    stack.destroy()
    assert cloud.all("volumes") == []


def test_edits_that_mean_nothing_replace_nothing(stack, cloud):
    def stack_of(project, db_networks, keypairs, **web):
        shared = VM | {"project": project, "key_pair": "k", "networks": ["a"]}
        servers = {
            "db": shared | {"networks": db_networks},
            "web": shared | {"user_data": "{{ servers.db.access_ip_v4 }}"} | web,
        }
        return {
            "projects": {project: {"existing": True, "name": "admin"}},
            "networks": NETWORKS,
            "keypairs": keypairs,
            "servers": servers,
        }

    stack.apply(stack_of("p", ["a"], {"k": KEY}))
    assert stack.apply(stack_of("p", ["a", "b"], {"k": KEY})).actions == {"servers.db": "update"}
    assert stack.apply(stack_of("q", ["a", "b"], {}, user_data=None, config_drive=False)).actions == {
        "keypairs.k": "delete"
    }
    assert stack.apply(stack_of("q", ["a", "b"], {})).actions == {}


def test_attachments_are_read_from_the_volumes_that_a_plan_reads_anyway(stack, cloud, proxy):
    stack.apply(config({"volumes": {"v": {"size": 1}, "w": {"size": 1}}}, volume_attachments=["v", "w"]))
    assert len(cloud.all("volumes", status="in-use")) == 2
    proxy.calls.clear()
    assert stack.plan().counts == {}
    assert proxy.seen("GET /cinder/.*volumes/detail") and proxy.seen("GET /cinder/.*volumes/[0-9a-f-]{36}") == []


def test_a_shelved_server_keeps_its_volumes(stack, cloud):
    sections = {"volumes": {"v": {"size": 1}, "w": {"size": 1}}}
    stack.apply(config(sections, volume_attachments=["v"]))
    stack.apply(config(sections, volume_attachments=["v"], power_state="shelved_offloaded"))
    stack.apply(config(sections, volume_attachments=["w"], power_state="shelved_offloaded"))
    assert [each["id"] for each in cloud.one("servers", "vm")["os-extended-volumes:volumes_attached"]] == [
        cloud.one("volumes", "w")["id"]
    ]


def test_an_update_that_is_delivered_again_attaches_no_second_nic(stack, cloud, proxy, fleet):
    stack.apply(config(networks=["a"]))
    stack.write(config(networks=["a", "b"]))
    proxy.on("POST .*/os-interface", lambda call: (call.forward(), fleet.kill("compute"))[1], times=1)
    process = stack.start("apply", "--auto-approve")
    assert "compute agent" in process.stderr.readline()
    fleet.start("compute")
    process.communicate()
    assert (process.returncode, sorted(nics(cloud).values())) == (0, ["a", "b"])
    stack.assert_converged()


def test_another_tenants_image_of_the_same_name_is_passed_over(stack, cloud):
    other = cloud.create("keystone", "project", name="other")["id"]
    for visibility in ("private", "shared"):
        cloud.call("glance", "POST", "/images", {"name": "tiny", "owner": other, "visibility": visibility})
    stack.apply(config())
    assert cloud.one("servers", "vm")["image"]["id"] == cloud.one("images", "tiny", status="active")["id"]


def test_a_server_waits_for_its_networks_subnet_and_stops_before_it_goes(stack, cloud, proxy):
    proxy.on("POST /neutron/v2.0/subnets", lambda call: (time.sleep(1), call.forward())[1])
    stack.apply(config(networks=["a"], hypervisor_hostname="lab", stop_before_destroy=True))
    assert len(cloud.one("servers", "vm")["addresses"]["a"]) == 1
    stack.destroy()
    assert [call.json for call in proxy.seen("POST /nova/.*/action")] == [{"os-stop": None}]
