"""Limits, and flavors."""

import pytest
from harness.lab import openstack

QUOTAS = {
    "compute_quota": ("nova", "/os-quota-sets/", "key_pairs ram cores instances server_groups server_group_members"),
    "blockstorage_quota": (
        "cinder",
        "/os-quota-sets/",
        "volumes snapshots gigabytes per_volume_gigabytes backups backup_gigabytes groups",
    ),
    "network_quota": (
        "neutron",
        "/quotas/",
        "floatingip network port rbac_policy router security_group security_group_rule subnet subnetpool",
    ),
}


def limits(cloud, section, project):
    service, path, _ = QUOTAS[section]
    return cloud.get(service, path + project)


def test_every_limit_is_set_and_returns_to_its_default(stack, cloud):
    stack.apply({"projects": {"p": {section: {} for section in QUOTAS}}})
    project = cloud.one("projects", "p")["id"]
    defaults = {section: limits(cloud, section, project) for section in QUOTAS}
    declared = {
        section: {name: 70 + at for at, name in enumerate(names.split())} for section, (_, _, names) in QUOTAS.items()
    }
    stack.apply({"projects": {"p": declared}})
    for section in QUOTAS:
        assert limits(cloud, section, project) == defaults[section] | declared[section]

    fewer = {section: dict([next(iter(values.items()))]) for section, values in declared.items()}
    stack.apply({"projects": {"p": fewer}})
    for section in QUOTAS:
        assert limits(cloud, section, project) == defaults[section] | fewer[section]
    stack.apply({"projects": {"p": {}}})
    assert {section: limits(cloud, section, project) for section in QUOTAS} == defaults
    assert cloud.all("quotas") == []


def test_limits_that_were_never_declared_are_never_touched(stack, cloud, proxy):
    project = cloud.create("keystone", "project", name="theirs")["id"]
    cloud.call("nova", "PUT", f"/os-quota-sets/{project}", {"quota_set": {"instances": 77}})
    before = limits(cloud, "compute_quota", project)
    stack.apply("projects: {theirs: {existing: true, compute_quota: {cores: '200', ram: 1024}}}")
    assert [call.json for call in proxy.calls if call.is_write] == [{"quota_set": {"cores": 200, "ram": 1024}}]
    assert limits(cloud, "compute_quota", project) == before | {"cores": 200, "ram": 1024}
    stack.destroy()
    assert limits(cloud, "compute_quota", project) == before


def test_per_type_volume_quotas_never_show_a_false_diff(stack, cloud, proxy):
    for name in ("ceph-rbd", "fast_ssd.v2"):
        cloud.call("cinder", "POST", "/types", {"volume_type": {"name": name}})
    config = "projects: {p: {blockstorage_quota: {volumes: 20, volume_type_quota: {%s}}}}"
    stack.apply(config % "volumes_ceph-rbd: 5, gigabytes_fast_ssd.v2: '50'")
    (sent,) = proxy.seen("PUT /cinder")
    assert sent.json == {"quota_set": {"volumes": 20, "volumes_ceph-rbd": 5, "gigabytes_fast_ssd.v2": 50}}

    openstack("volume", "type", "create", "later")
    stack.assert_converged()
    stack.apply(config % "volumes_ceph-rbd: 5")
    now = limits(cloud, "blockstorage_quota", cloud.one("projects", "p")["id"])
    assert (now["volumes_ceph-rbd"], now["gigabytes_fast_ssd.v2"], now["volumes_later"]) == (5, -1, -1)


def test_many_network_quotas_come_from_one_list_and_the_defaults(stack, cloud, proxy):
    projects = [cloud.create("keystone", "project", name=f"p{number}")["id"] for number in range(9)]
    wanted = [limits(cloud, "network_quota", projects[0])["port"], *range(71, 79)]
    declared = {f"p{n}": {"existing": True, "network_quota": {"port": wanted[n]}} for n in range(9)}
    plan = stack.plan({"projects": declared})
    assert plan.counts == {"adopt": 1, "update": 8}
    stack.apply()
    assert [limits(cloud, "network_quota", project)["port"] for project in projects] == wanted
    assert proxy.seen("GET .*/quotas/[0-9a-f]{32}$") == []


def test_a_quota_that_nova_dropped_is_named_at_plan_time(stack):
    said = stack.refused("projects: {p: {compute_quota: {fixed_ips: 5}}}", command="plan")
    assert "`fixed_ips`" in said
    assert "2.35" in said


def test_a_quota_is_raised_before_what_needs_it(stack, cloud):
    networks = {f"n{number}": {"project": "p"} for number in range(3)}
    stack.apply({"projects": {"p": {"network_quota": {"network": 1}}}, "networks": {"n0": {"project": "p"}}})
    stack.apply({"projects": {"p": {"network_quota": {"network": 3}}}, "networks": networks})
    assert cloud.names("networks") == ["n0", "n1", "n2", "public"]


FLAVOR = {
    "ram": 512,
    "vcpus": 2,
    "disk": 3,
    "ephemeral": 4,
    "swap": 5,
    "rx_tx_factor": 2,
    "is_public": False,
    "flavor_id": "007",
}


def access(cloud, flavor):
    granted = {each["tenant_id"] for each in cloud.get("nova", f"/flavors/{flavor}/os-flavor-access")}
    return sorted(project["name"] for project in cloud.all("projects") if project["id"] in granted)


def test_a_flavor_changes_specs_and_access_in_place_and_is_replaced_for_its_size(stack, cloud):
    def config(**fields):
        return {"projects": {"p": {}, "q": {}}, "flavors": {"m1.x": FLAVOR | fields}}

    stack.apply(config(extra_specs={"a:b": "1", "c.d e": True}, projects=["p", "q"]))
    flavor = cloud.one("flavors", "m1.x")
    assert [
        flavor[key] for key in ("id", "ram", "vcpus", "disk", "OS-FLV-EXT-DATA:ephemeral", "swap", "rxtx_factor")
    ] == ["007", 512, 2, 3, 4, 5, 2.0]
    assert (flavor["extra_specs"], access(cloud, "007")) == ({"a:b": "1", "c.d e": "true"}, ["p", "q"])

    cloud.call("nova", "POST", "/flavors/007/os-extra_specs", {"extra_specs": {"theirs": "x"}})
    assert stack.apply(config(extra_specs={"a:b": 2}, projects=["q"], description="Small")).counts == {
        "update": 1,
        "delete": 1,
    }
    flavor = cloud.one("flavors", "m1.x")
    assert (flavor["extra_specs"], flavor["description"], access(cloud, "007")) == (
        {"a:b": "2", "theirs": "x"},
        "Small",
        ["q"],
    )

    stack.write(config(extra_specs={"a:b": 2}, projects=["q"], ram=1024))
    assert "ram: 512 -> 1024  (cannot change in place)" in stack.run("plan").stdout
    assert stack.apply().counts == {"replace": 2}
    assert (cloud.one("flavors", "m1.x")["ram"], access(cloud, "007")) == (1024, ["q"])


@pytest.mark.in_process
def test_an_older_nova_works_and_names_the_field_that_it_lacks(stack, cloud, proxy):
    def older(call):
        reply = call.forward()
        return reply.with_json({"version": reply.json["version"] | {"version": "2.53"}})

    proxy.on("GET /nova/v2.1/$", older)
    said = stack.refused("flavors: {f: {ram: 1, vcpus: 1, disk: 1, description: New}}", command="plan")
    assert "`description` needs Nova microversion 2.55, and this cloud has 2.53" in said
    stack.apply("flavors: {f: {ram: 1, vcpus: 1, disk: 1, extra_specs: {a: b}}}")
    assert proxy.seen("POST /nova/v2.1/flavors$")[0].headers["openstack-api-version"] == "compute 2.53"
    assert cloud.one("flavors", "f")["extra_specs"] == {"a": "b"}
