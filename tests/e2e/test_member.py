"""A plain member of a project, with no admin role."""

from dataclasses import replace

import pytest
import test_kinds
from scenarios.core import KEY
from scenarios.member import MEMBER_SCENARIOS

pytestmark = pytest.mark.in_process


@pytest.fixture
def become_member(cloud, credentials):
    def become(project):
        cloud.create("keystone", "user", name="member", password="pw")
        # Barbican's default policy, and Octavia's before 2025.1, want roles of their own besides.
        for role in ("creator", "load-balancer_member"):
            cloud.create("keystone", "role", name=role)
            cloud.grant(role, "member", project)
        cloud.grant("member", "member", project)
        credentials({"username": "member", "password": "pw", "project_name": project})

    return become


def test_a_member_manages_a_whole_project_and_shares_with_one_that_they_cannot_see(stack, cloud, become_member):
    own, other = (cloud.create("keystone", "project", name=name)["id"] for name in ("p", "other"))
    become_member("p")
    (stack.folder / "disk.raw").write_bytes(bytes(4096))
    stack.apply(f"""
        application_credentials: {{ci: {{secret: s, roles: [reader]}}}}
        keypairs: {{k: {KEY}}}
        networks: {{n: {{subnets: {{s: {{cidr: 10.0.0.0/24}}}}}}}}
        rbac_policies: [{{network: n, access: access_as_shared, project: "{other}"}}]
        security_groups: {{g: {{rules: [{{protocol: icmp}}]}}}}
        images: {{i: {{disk_format: raw, container_format: bare, local_file_path: disk.raw, visibility: shared, members: ["{other}"]}}}}
        volumes: {{v: {{size: 1}}}}
        backups: {{b: {{volume: v}}}}
        server_groups: {{g: affinity}}
        servers:
          vm: {{flavor: m1.tiny, image: i, networks: [n], security_groups: [g], key_pair: k, volume_attachments: [v], scheduler_hints: {{group: g}}}}
        share_networks: {{n: {{neutron_net: n, neutron_subnet: s}}}}
        dns_zones: {{example.org: {{email: a@example.org, disable_status_check: true, shared_with: ["{other}"]}}}}
        secrets: {{s: {{payload: hunter2, acl: {{read: {{users: [member]}}}}}}}}
    """)
    assert cloud.one("servers", "vm", tenant_id=own)["status"] == "ACTIVE"
    assert cloud.get("glance", f"/images/{cloud.one('images', 'i')['id']}/members")[0]["member_id"] == other
    assert len(cloud.all("rbac_policies", target_tenant=other)) == 1
    credentials = f"/users/{cloud.one('users', 'member')['id']}/application_credentials"
    assert [role["name"] for role in cloud.get("keystone", credentials)[0]["roles"]] == ["reader"]
    assert "project_p" in stack.run("inventory").stdout
    attached = {"volumes": {"w": {"size": 1, "host_attachments": [{"host_name": "h", "device": "/dev/sdz"}]}}}
    stack.write(attached, "attached.yaml")
    assert "only to an admin" in stack.run("apply", "--auto-approve", code=1).text
    stack.destroy()
    for collection in ("servers", "server_groups", "volumes", "backups", "share_networks"):
        assert cloud.all(collection) == []
    assert (cloud.names("networks"), cloud.names("images"), cloud.get("keystone", credentials)) == (
        ["public"],
        ["tiny"],
        [],
    )
    (stack.folder / "attached.yaml").unlink()
    assert "403" in stack.refused("users: {someone-else: {}}")


def test_anothers_public_template_is_not_taken_for_the_members_own(stack, cloud, become_member):
    image = {"name": "i", "disk_format": "raw", "container_format": "bare", "visibility": "public"}
    image = cloud.call("glance", "POST", "/images", image | {"os_distro": "fedora-coreos"})["id"]
    template = {"name": "t", "coe": "kubernetes", "image_id": image, "external_network_id": "public", "public": True}
    cloud.call("magnum", "POST", "/clustertemplates", template)
    cloud.create("keystone", "project", name="p")
    become_member("p")
    assert stack.plan({"cluster_templates": {"t": {"coe": "kubernetes", "image": image}}}).counts == {"create": 1}


@pytest.mark.as_member
@pytest.mark.parametrize("scenario", MEMBER_SCENARIOS, ids=lambda scenario: scenario.kind)
def test_a_kinds_life_as_a_member(scenario, request, cloud, proxy, stack, become_member):
    (stack.folder / "disk.raw").write_bytes(bytes(4096))
    stack.write(scenario.provided())
    stack.run("apply", "--auto-approve", "--allow-data-loss")
    become_member("admin")
    entry = test_kinds.Subject(scenario, cloud).with_ids(scenario.entry)
    test_kinds.test_a_kinds_life(replace(scenario, entry=entry), request, cloud, proxy)
