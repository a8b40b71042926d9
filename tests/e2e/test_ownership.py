"""Safety rules 1, 2, 3 and 5: matching, adoption, moves and data loss; and what binds a ledger."""

import pytest
from harness.fleet import wait_until
from harness.lab import Cloud
from harness.proxy import Reply, refusal

NETWORK = "networks: {n: {subnets: {s: {cidr: 10.0.0.0/24}}}}"


def test_the_ledgers_id_wins_over_a_name(stack, cloud):
    stack.apply(NETWORK)
    ours = cloud.one("networks", "n")["id"]
    cloud.call("neutron", "PUT", f"/networks/{ours}", {"network": {"name": "renamed"}})
    theirs = cloud.create("neutron", "network", name="n")["id"]
    assert stack.apply().change("networks.n")["id"] == ours
    stack.destroy()
    assert cloud.one("networks", "n")["id"] == theirs


def test_an_id_missing_from_a_list_is_confirmed_before_anything_is_created(stack, proxy):
    stack.apply(NETWORK)
    proxy.on(r"GET /neutron/v2.0/networks\?", lambda call: call.forward().with_json({"networks": []}))
    assert stack.plan().actions == {}
    for behaviour in (lambda call: refusal(403), lambda call: Reply(404, b"<h1>No such backend</h1>")):
        rule = proxy.on("GET /neutron/v2.0/networks/", behaviour)
        assert "cannot read networks" in stack.refused()
        rule.remaining = 0


@pytest.mark.both_modes
def test_a_match_is_adopted_never_replaced_and_released(stack, cloud, proxy):
    user = cloud.create("keystone", "user", name="u", password="theirs")["id"]
    cloud.grant("member", "u", "admin")
    network = cloud.create("neutron", "network", name="n")["id"]
    cloud.create("neutron", "subnet", name="s", network_id=network, ip_version=4, cidr="10.0.0.0/24")
    config = NETWORK + "\nusers: {u: {password: ours}}\nrole_assignments: [{role: member, user: u, project: admin}]"
    assert stack.apply(config).counts == {"adopt": 4}
    assert proxy.writes() == []
    Cloud("u", "theirs")

    assert "adopted subnet, which is never replaced" in stack.refused(config.replace("10.0.0.0", "10.1.0.0"))
    assert stack.apply("groups: {g: }").counts == {"create": 1, "release": 3, "delete": 1}
    assert cloud.get("keystone", f"/role_assignments?user.id={user}") == []
    assert (cloud.one("users", "u")["id"], cloud.one("subnets", "s")["network_id"]) == (user, network)


def test_existing_true_lets_go_of_what_was_ours(stack, cloud):
    stack.apply("projects: {p: {}}")
    assert stack.apply("projects: {p: {existing: true}}").actions == {"projects.p": "release"}
    stack.destroy()
    assert "p" in cloud.names("projects")


def test_a_reference_to_what_the_plan_deletes_is_an_error(stack):
    stack.apply("projects: {p: {}}")
    assert "which this plan deletes" in stack.refused("networks: {n: {project: p}}", "--allow-data-loss")


@pytest.mark.both_modes
def test_moves_keep_the_object(stack, cloud, proxy):
    stack.apply("{projects: {p: {}}, networks: {n: {project: p, subnets: {s: {cidr: 10.0.0.0/24}}}}}")
    before = cloud.census()
    stack.write("projects: {p: {}}", "projects.yml")
    assert stack.plan("networks: {n: {project: p, subnets: {s: {cidr: 10.0.0.0/24}}}}").actions == {}

    assert stack.apply("networks: {key: {name: n, project: p, subnets: {s: {cidr: 10.0.0.0/24}}}}").counts == {}
    assert proxy.writes() == []
    result = stack.apply("networks: {new: {moved_from: key, project: p, subnets: {s: {cidr: 10.0.0.0/24}}}}")
    assert result.actions == {"networks.new": "update", "networks.new.subnets.s": "move"}
    assert cloud.census() == before
    assert stack.destroy().counts == {"delete": 3}
    assert cloud.names("networks") == ["public"]


def test_a_freed_name_is_reused_in_the_same_apply(stack, cloud):
    stack.apply("groups: {a: {name: x}}")
    first = cloud.one("groups", "x")["id"]
    stack.apply("groups: {a: {name: y}, b: {name: x}}")
    assert (cloud.names("groups"), cloud.one("groups", "y")["id"]) == (["x", "y"], first)


def test_data_loss_needs_consent_before_any_write(stack, cloud):
    stack.apply("{projects: {p: {}, q: {}, r: {}}, users: {u: }}")
    said = stack.refused("{projects: {r: {}}, users: {u: }, groups: {g: }}")
    assert "data loss" in said
    assert "(projects.q)" in stack.refused(None, "--allow-data-loss=projects.p")
    stack.run("apply", answer="y\n", code=1)
    assert {"p", "q"} < set(cloud.names("projects"))
    stack.run("apply", answer="yes\n")
    stack.apply("{projects: {r: {}}, groups: {g: }}", "--allow-data-loss=users.u")
    assert (cloud.names("projects"), cloud.names("users")) == (["admin", "r", "service"], ["admin", "service"])


def test_deleting_most_of_a_large_stack_needs_consent(stack, cloud):
    def groups(count):
        return {"groups": {f"g{number}": None for number in range(count)}}

    stack.apply(groups(20))
    assert "deletes 11 of the stack's 20" in stack.refused(groups(9))
    stack.apply(groups(10))
    assert len(cloud.all("groups")) == 10


def test_an_empty_config_is_an_error(stack):
    stack.apply(NETWORK)
    for empty in ("", "networks: {}"):
        assert "declares nothing" in stack.refused(empty, "--allow-data-loss")


def test_protect_refuses_always_and_outlives_its_entry(stack, cloud):
    config = "networks: {n: {subnets: {s: {cidr: 10.0.0.0/24, protect: %s}}}}"
    stack.apply(config % "true")
    assert "is protected" in stack.refused(command="destroy")
    assert "is protected" in stack.refused(config.replace("10.0.0.0", "10.1.0.0") % "false", "--allow-data-loss")
    assert "is protected" in stack.refused("groups: {g: }", "--allow-data-loss")
    stack.apply(config % "false")
    stack.destroy()
    assert cloud.names("networks") == ["public"]


def test_a_project_that_holds_others_objects_is_refused_and_they_are_listed(stack, cloud):
    stack.apply("""
        projects: {p: {compute_quota: {cores: 33}}, q: {}}
        networks: {ours: {project: p}}
        role_assignments: [{role: admin, user: admin, project: p}]
    """)
    inside = Cloud(project="p")
    image, flavor = inside.call("glance", "GET", "/images")["images"][0]["id"], cloud.one("flavors", "m1.tiny")["id"]
    theirs = [
        inside.create("nova", "server", name="vm", imageRef=image, flavorRef=flavor, networks="none")["id"],
        inside.create("cinder", "volume", name="disk", size=1)["id"],
        inside.create("neutron", "network", name="theirs")["id"],
    ]
    wait_until(lambda: cloud.all("servers", status="ACTIVE"))
    assert all(each in stack.refused(None, "--destroy", command="plan") for each in theirs)
    result = stack.run("destroy", "--auto-approve", "--json", code=1)
    assert all(each in result.change("projects.p")["error"] for each in theirs)
    assert (cloud.names("projects"), cloud.names("networks")) == (
        ["admin", "p", "service"],
        ["ours", "public", "theirs"],
    )
    assert cloud.get("nova", f"/os-quota-sets/{cloud.one('projects', 'p')['id']}")["cores"] == 33


def test_a_network_keeps_its_place_for_a_strangers_subnet_or_port(stack, cloud):
    stack.apply("{networks: {a: {}, b: {subnets: {s: {cidr: 10.0.0.0/24}}}, c: {}}, routers: {r: {interfaces: [s]}}}")
    subnet = cloud.create(
        "neutron", "subnet", network_id=cloud.one("networks", "a")["id"], ip_version=4, cidr="10.1.0.0/24"
    )["id"]
    port = cloud.create("neutron", "port", network_id=cloud.one("networks", "b")["id"])["id"]
    report = stack.run("destroy", "--auto-approve", code=1).stdout.split("Plan for")[1]
    assert subnet in report
    assert port in report
    assert (cloud.names("networks"), len(cloud.all("ports", device_owner="network:router_interface"))) == (
        ["a", "b", "public"],
        1,
    )
    cloud.call("neutron", "DELETE", f"/subnets/{subnet}")
    cloud.call("neutron", "DELETE", f"/ports/{port}")
    stack.destroy()
    assert cloud.names("networks") == ["public"]


@pytest.mark.both_modes
def test_a_ledger_is_refused_against_one_file_of_its_folder(stack):
    stack.write("{stack: named, groups: {g: }}", "groups.yaml")
    stack.apply(NETWORK)
    for name in ("main.yaml", "groups.yaml"):
        assert "one file of the stack `named`" in stack.refused(None, name)


@pytest.mark.in_process
def test_a_ledger_is_refused_against_another_cloud_a_new_name_or_a_newer_format(stack, proxy):
    stack.apply(NETWORK)

    def another_keystone(call):
        reply = call.forward()
        body = reply.json
        for service in body["token"]["catalog"]:
            service["id"] = "other"
        return reply.with_json(body)

    proxy.on("auth/tokens", another_keystone, times=1)
    assert "belongs to another cloud" in stack.refused()
    assert "applied as `stack0`" in stack.refused("stack: renamed\n" + NETWORK)
    ledger = stack.folder / "stack0.ledger.jsonl"
    ledger.write_text(newer := ledger.read_text().replace('"format":1', '"format":3'))
    assert "format 3" in stack.refused(NETWORK)
    assert ledger.read_text() == newer


def test_destroy_keeps_what_the_config_has_just_marked_as_existing(stack, cloud):
    stack.apply("projects: {p: {}}")
    stack.write("projects: {p: {existing: true}}")
    assert stack.destroy().actions == {"projects.p": "release"}
    assert "p" in cloud.names("projects")


def test_targeting_a_quota_takes_nothing_else_of_its_project(stack, cloud):
    stack.apply("{projects: {p: {compute_quota: {cores: 1}}}, networks: {n: {project: p}}}")
    result = stack.run("destroy", "--auto-approve", "--json", "--target", "projects.p.compute_quota")
    assert (result.actions, cloud.names("networks")) == ({"projects.p.compute_quota": "delete"}, ["n", "public"])


def test_two_files_cannot_take_turns_at_one_stack(stack):
    for name in "ab":
        stack.write(f"{{stack: same, groups: {{{name}: }}}}", f"{name}.yaml")
    stack.run("apply", "--auto-approve", "a.yaml")
    assert "would delete what that declares" in stack.refused(None, "b.yaml")


def test_an_existing_entry_is_not_found_in_another_tenants_project(stack, cloud):
    cloud.create(
        "neutron", "security_group", name="ssh", project_id=cloud.create("keystone", "project", name="p")["id"]
    )
    assert "no security group" in stack.refused("security_groups: {ssh: {existing: true, rules: [{protocol: tcp}]}}")
