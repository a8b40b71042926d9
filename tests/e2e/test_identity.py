"""Projects, users, groups and grants."""

import threading
import time

import pytest
from harness.lab import ApiError, Cloud
from harness.proxy import refusal

GRANTED = """
    projects: {p: {}}
    groups: {g: Staff}
    users: {u: {groups: [g]}}
    role_assignments:
      - {role: member, group: g, project: p}
      - {role: reader, user: u, project: p}
"""


def grants_on(cloud, project):
    found = cloud.get(
        "keystone", f"/role_assignments?include_names&scope.project.id={cloud.one('projects', project)['id']}"
    )
    return sorted((each["role"]["name"], (each.get("user") or each["group"])["name"]) for each in found)


def test_every_field_is_set_changed_and_returned_to_its_default(stack, cloud):
    stack.apply("""
        projects: {p: {description: One, enabled: false, tags: [b, a]}, q: {}}
        groups: {g: Staff, h: }
        users: {u: {description: One, email: u@example.org, default_project: p, enabled: false, groups: [g, h]}}
    """)
    project, user = cloud.one("projects", "p"), cloud.one("users", "u")
    assert (project["description"], project["enabled"], sorted(project["tags"])) == ("One", False, ["a", "b"])
    assert (user["email"], user["default_project_id"], user["enabled"]) == ("u@example.org", project["id"], False)
    assert cloud.one("groups", "g")["description"] == "Staff"
    assert cloud.members("g") == cloud.members("h") == ["u"]

    stack.apply("{projects: {p: {}, q: {}}, groups: {g: , h: }, users: {u: {name: v}}}")
    project, renamed = cloud.one("projects", "p"), cloud.one("users", "v")
    assert (project["description"], project["enabled"], project["tags"]) == ("", True, [])
    assert (renamed["id"], renamed["email"], renamed.get("default_project_id")) == (user["id"], None, None)
    assert cloud.members("g") == cloud.members("h") == []


def test_a_role_assignment_is_not_read_back_so_it_cannot_vanish(stack, cloud, proxy):
    stack.write(GRANTED)
    stack.run("apply", "--auto-approve")
    first_write = next(position for position, call in enumerate(proxy.calls) if call.is_write)
    assert all(call.is_write for call in proxy.calls[first_write:])
    assert grants_on(cloud, "p") == [("member", "g"), ("reader", "u")]
    stack.assert_converged()


def test_a_role_assignment_that_a_stale_read_lacks_is_read_again(stack, proxy):
    stack.apply(GRANTED)
    proxy.on("GET /keystone/v3/role_assignments", lambda call: call.forward().with_json({"role_assignments": []}))
    denied = proxy.on("GET /keystone/v3/projects/.*/roles/", lambda call: refusal(404), times=4)
    assert stack.plan().actions == {}
    assert denied.remaining == 0


@pytest.mark.parametrize("status", [403, 500])
def test_a_failed_read_is_an_error_and_never_an_absence(stack, proxy, status):
    stack.apply(GRANTED)
    proxy.on("GET /keystone/v3/role_assignments", lambda call: call.forward().with_json({"role_assignments": []}))
    proxy.on("GET /keystone/v3/projects/.*/roles/", lambda call: refusal(status, "the replica is away"))
    assert "the replica is away" in stack.refused()


def test_an_object_that_is_listed_but_denied_by_id_exists(stack, proxy):
    stack.apply(GRANTED)
    proxy.on("GET /keystone/v3/projects/[0-9a-f]+$", lambda call: refusal(404))
    assert stack.plan().actions == {}


@pytest.mark.both_modes
def test_the_callers_own_memberships_and_grants_go_last_in_one_apply(stack, cloud, proxy):
    groups = [f"g{number}" for number in range(8)]
    kept = {"projects": {"p": {}}, "groups": dict.fromkeys(groups[:6]), "users": {f"u{n}": {} for n in range(5)}}
    stack.apply({
        **kept,
        "groups": dict.fromkeys(groups),
        "users": {"admin": {"existing": True, "groups": groups}, **{f"u{n}": {"groups": groups} for n in range(5)}},
        "role_assignments": [
            *({"role": "member", "group": group, "project": "p"} for group in groups),
            {"role": "reader", "group": "g0", "project": "admin"},
            {"role": "member", "user": "admin", "project": "p"},
        ],
    })  # fmt: skip
    assert cloud.members("g0")[0] == "admin"
    admin = cloud.one("users", "admin")["id"]
    stack.write({**kept, "networks": {"n": {"project": "p"}}})
    proxy.calls.clear()
    stack.run("apply", "--auto-approve", "--allow-data-loss")

    writes = proxy.writes()
    assert writes.index("POST /neutron/v2.0/networks") < min(at for at, call in enumerate(writes) if admin in call)
    stack.assert_converged()
    cloud = Cloud()
    assert [cloud.members(group) for group in groups[:6]] == [[]] * 6
    assert grants_on(cloud, "p") == []


def test_tasks_that_get_401_together_share_a_login_and_outlast_refused_fresh_tokens(stack, cloud, proxy):
    count = 6
    together, until = threading.Barrier(count), []

    def revoked(call):
        together.wait(20)
        return refusal(401)

    proxy.on("POST /keystone/v3/groups", revoked, times=count)
    stack.apply({"groups": {f"g{number}": None for number in range(count)}})
    assert len(proxy.seen("auth/tokens")) == 1

    def refusing_for_a_while(call):
        until.append(time.monotonic() + 1.5)
        return refusal(401) if time.monotonic() < until[0] else call.forward()

    proxy.on("DELETE /keystone/v3/groups", refusing_for_a_while)
    stack.destroy()
    assert cloud.names("groups") == []


@pytest.mark.both_modes
def test_a_password_is_sent_once_and_again_only_when_it_changes(stack, cloud, proxy):
    config = "{users: {u: {password: !env PASSWORD, email: %s}}, role_assignments: [{role: member, user: u, project: admin}]}"
    stack.environment["PASSWORD"] = "first-secret"
    stack.apply(config % "a@example.org")
    Cloud("u", "first-secret")
    stack.apply(config % "b@example.org")
    assert [call.json for call in proxy.calls if call.is_write] == [{"user": {"email": "b@example.org"}}]

    stack.environment["PASSWORD"] = "second-secret"
    shown = stack.run("plan").text
    assert "password: (secret) -> (secret)" in shown
    assert "-secret" not in shown + stack.plan().text
    stack.apply()
    assert [call.json for call in proxy.calls if call.is_write] == [{"user": {"password": "second-secret"}}]
    with pytest.raises(ApiError):
        Cloud("u", "first-secret")


def test_an_application_credential_that_loses_the_race_for_its_access_rule_is_made(stack, cloud, proxy):
    lost = proxy.on("POST .*/application_credentials", lambda _: refusal(409, "Duplicate entry found"), times=1)
    rules = [{"service": "compute", "method": "GET", "path": "/**"}]
    stack.apply({"application_credentials": {"ci": {"secret": "hunter2", "access_rules": rules}}})
    made = cloud.get("keystone", f"/users/{cloud.one('users', 'admin')['id']}/application_credentials")
    assert lost.fired.is_set() and [each["name"] for each in made] == ["ci"]


def test_names_resolve_each_in_its_own_domain(stack, cloud):
    ldap, labs = (cloud.create("keystone", "domain", name=name)["id"] for name in ("ldap", "labs"))
    cloud.create("keystone", "user", name="bob", domain_id="default")
    bob = cloud.create("keystone", "user", name="bob", domain_id=ldap)["id"]
    cloud.create("keystone", "project", name="p", domain_id="default")
    stack.apply("""
        projects: {p: {domain: labs}}
        groups: {g: }
        users: {bob: {existing: true, domain: ldap, groups: [g]}}
        role_assignments: [{role: reader, user: {name: bob, domain: ldap}, project: p}]
    """)
    project = cloud.one("projects", "p", domain_id=labs)["id"]
    (grant,) = cloud.get("keystone", f"/role_assignments?scope.project.id={project}")
    assert grant["user"]["id"] == bob
    assert [group["name"] for group in cloud.get("keystone", f"/users/{bob}/groups")] == ["g"]
    stack.destroy()
    assert len(cloud.all("users", name="bob")) == 2


def test_a_stranger_in_a_group_is_drift_and_makes_the_groups_delete_a_loss(stack, cloud):
    stack.apply("{groups: {g: , h: }, users: {u: {groups: [g]}}}")
    stranger = cloud.create("keystone", "user", name="stranger")["id"]
    cloud.call("keystone", "PUT", f"/groups/{cloud.one('groups', 'g')['id']}/users/{stranger}")
    assert [drift["address"] for drift in stack.apply().json["drift"]] == ["groups.g"]
    assert stranger in stack.refused("{groups: {h: }, users: {u: }}")
    stack.apply("{groups: {g: {exclusive: true}, h: }, users: {u: {groups: [g]}}}")
    assert cloud.members("g") == ["u"]


def test_a_role_is_granted_on_a_project_or_a_domain_directly_or_inherited(stack, cloud):
    scopes = [{scope: "x", "inherited": inherited} for scope in ("project", "domain") for inherited in (False, True)]
    sections = {"domains": {"x": None}, "projects": {"x": None}, "groups": {"g": None}}
    stack.apply(sections | {"role_assignments": [{"role": "reader", "group": "g", **scope} for scope in scopes]})
    path = f"/role_assignments?group.id={cloud.one('groups', 'g')['id']}"
    assert len({tuple(sorted(each["scope"])) for each in cloud.get("keystone", path)}) == 4
    stack.apply(sections)
    assert cloud.get("keystone", path) == []
