"""Designate, Barbican, Manila, Magnum and CloudKitty, beyond each kind's life."""

import base64
import http.client

from harness import lab
from harness.proxy import refusal
from scenarios.services import COREOS


def payload(cloud, secret):
    connection = http.client.HTTPConnection("127.0.0.1", lab.PORTS["barbican"])
    connection.request(
        "GET", f"/v1/secrets/{lab.id_of(secret)}/payload", headers={"X-Auth-Token": cloud.token, "Accept": "*/*"}
    )
    return connection.getresponse().read()


def test_a_zone_changes_hands_and_its_key_is_never_seen(stack, cloud, tmp_path):
    config = """
        projects: {old: {}, new: {}}
        dns_zones:
          example.org: {project: old, email: a@example.org, disable_status_check: true}
        dns_transfer_requests:
          handover: {zone: example.org, target_project: new}
        dns_transfer_acceptances: [{request: handover}]
    """
    before, said = cloud.census(), stack.apply(config).text
    assert cloud.one("zones", "example.org.")["project_id"] == cloud.one("projects", "new")["id"]
    key = cloud.get("designate", "/zones/tasks/transfer_requests")[0]["key"]
    assert key not in said and not [path for path in tmp_path.rglob("*.blk") if key.encode() in path.read_bytes()]
    stack.destroy()
    assert cloud.census() == before


def test_a_zone_of_many_records_and_one_that_a_stranger_wrote_in(stack, cloud, proxy):
    records = [{"name": f"h{n}.example.org", "type": "A", "records": [f"10.0.0.{n}", "10.0.1.1"]} for n in range(25)]
    assert "give the full name" in stack.refused({"dns_record_sets": [records[0] | {"zone": "z", "name": "www"}]})
    zone = {"email": "a@example.org", "record_sets": records}
    stack.apply({"dns_zones": {"example.org": zone}})
    path = f"/zones/{cloud.one('zones', 'example.org.')['id']}/recordsets"
    assert [each["status"] for each in cloud.get("designate", f"{path}?type=A&limit=99")] == ["ACTIVE"] * 25

    cloud.call("designate", "POST", path, {"name": "theirs.example.org.", "type": "A", "records": ["10.0.9.9"]})
    proxy.calls.clear()
    assert len(stack.plan().json["drift"]) == 1 and len(proxy.seen("/designate")) == 2
    assert "theirs.example.org." in stack.run("destroy", "--auto-approve", code=1).text
    stack.apply({"dns_zones": {"example.org": zone | {"exclusive": True}}})
    assert len(cloud.get("designate", f"{path}?limit=99")) == 27


def test_secrets_in_another_project_with_their_acl(stack, cloud, proxy, tmp_path):
    def config(text):
        acl = {"read": {"users": ["ada"]}}
        return {
            "projects": {"p": {}},
            "users": {"ada": {"password": "x"}},
            "role_assignments": [{"role": "admin", "user": "admin", "project": "p"}],
            "secrets": {
                "text": {"project": "p", "payload": text, "metadata": {"a": "b"}, "acl": acl},
                "bytes": {
                    "project": "p",
                    "payload": base64.b64encode(b"\0\xff").decode(),
                    "payload_content_encoding": "base64",
                },
            },
            "secret_containers": {
                "both": {"project": "p", "type": "generic", "secret_refs": [{"name": "t", "secret": "text"}]}
            },
            "secret_orders": {"key": {"project": "p", "type": "key", "algorithm": "aes", "bit_length": 256}},
        }

    said = stack.apply(config("marked-ü")).text
    inside = lab.Cloud(project="p")
    secret, ada = inside.one("secrets", "text"), cloud.one("users", "ada")["id"]
    assert (payload(inside, secret), payload(inside, inside.one("secrets", "bytes"))) == (
        "marked-ü".encode(),
        b"\0\xff",
    )
    assert len(payload(inside, inside.one("secrets", "key"))) == 32 and cloud.all("secrets") == []
    path = f"/secrets/{lab.id_of(secret)}"
    assert (inside.get("barbican", f"{path}/metadata"), inside.get("barbican", f"{path}/acl")["users"]) == (
        {"a": "b"},
        [ada],
    )

    inside.call("barbican", "PUT", f"{path}/acl", {"read": {"users": [ada, "a-stranger"], "project-access": False}})
    assert stack.apply().change("secrets.text")["after"]["acl"]["read"]["project_access"] is True
    assert inside.get("barbican", f"{path}/acl")["users"] == [ada]
    assert not proxy.seen(lab.id_of(inside.one("secrets", "key")))

    assert "--allow-data-loss" in stack.refused(config("marked-2"))
    said += stack.apply(None, "--allow-data-loss").text
    assert (
        inside.one("containers", "both")["secret_refs"][0]["secret_ref"] == inside.one("secrets", "text")["secret_ref"]
    )
    assert "marked-" not in said and not [path for path in tmp_path.rglob("*.blk") if b"marked-" in path.read_bytes()]
    stack.destroy()
    assert lab.sql("SELECT count(*) FROM barbican.secrets WHERE NOT deleted") == "0"


def test_a_secrets_acl_and_metadata_are_read_only_where_a_config_has_used_them(stack, cloud, proxy):
    def details_read_by_a_plan():
        proxy.calls.clear()
        assert stack.plan().counts == {}
        return [call.path.rpartition("/")[2] for call in proxy.seen("GET /barbican/.*/(acl|metadata)")]

    stack.apply({"secrets": {"s": {"payload": "x", "metadata": {"a": "b"}}}})
    assert details_read_by_a_plan() == ["metadata"]
    stack.apply({"secrets": {"s": {"payload": "x"}}})
    assert cloud.get("barbican", f"/secrets/{lab.id_of(cloud.one('secrets', 's'))}/metadata") == {}
    assert details_read_by_a_plan() == []


def test_a_tenants_share_on_a_private_type_gives_its_mount_path(stack, cloud):
    before = cloud.census()
    config = """
        projects: {p: {share_quota: {shares: 1}}}
        role_assignments: [{role: member, user: admin, project: p}]
        share_types:
          fast: {is_public: false, projects: [p], extra_specs: {driver_handles_share_servers: false, snapshot_support: true}}
        shares:
          data: {project: p, share_proto: nfs, size: 1, share_type: fast, access_rules: [{access_type: ip, access_to: 10.0.0.1}]}
        security_services: {directory: {project: p, type: ldap, password: marked}}
        share_networks: {net: {project: p, security_services: [directory]}}
        outputs: {path: "{{ shares.data.export_location }}"}
    """
    result = stack.apply(config)
    share = cloud.one("shares", "data", project_id=cloud.one("projects", "p")["id"], share_type_name="fast")
    locations = cloud.get("manila", f"/shares/{share['id']}/export_locations")
    assert [each["path"] for each in locations if each["preferred"]] == [result.json["outputs"]["path"]]
    assert stack.plan().json["outputs"] == result.json["outputs"]
    attached = cloud.get(
        "manila", f"/security-services?all_tenants=1&share_network_id={cloud.one('share_networks', 'net')['id']}"
    )
    assert [each["name"] for each in attached] == ["directory"] and "marked" not in result.text
    stack.destroy()
    assert cloud.census() == before


def test_a_share_that_cannot_be_placed_gives_manilas_reason(stack):
    stack.write("""
        share_types: {odd: {extra_specs: {driver_handles_share_servers: false, no_backend_has: this}}}
        shares: {data: {share_proto: nfs, size: 1, share_type: odd}}
    """)
    assert "No storage could be allocated" in stack.run("apply", "--auto-approve", code=1).text
    stack.destroy()


def test_a_template_that_names_its_references_is_adopted_unchanged(stack, cloud, proxy):
    (stack.folder / "disk.raw").write_bytes(bytes(512))
    stack.apply({"images": {"coreos": COREOS}})
    names = {"image": "coreos", "flavor": "m1.tiny", "master_flavor": "m1.tiny", "external_network": "public"}
    cloud.call(
        "magnum",
        "POST",
        "/clustertemplates",
        {"name": "t", "coe": "kubernetes"} | {f"{key}_id": name for key, name in names.items()},
    )
    assert stack.apply(
        {"images": {"coreos": COREOS}, "cluster_templates": {"t": names | {"coe": "kubernetes"}}}
    ).counts == {"adopt": 1}
    assert proxy.writes() == []


def test_a_price_list_changes_one_price(stack, cloud, proxy):
    def config(first):
        prices = [{"value": f"m{n}", "cost": first if n == 0 else n / 10, "group": "uptime"} for n in range(12)]
        instance = {"fields": {"flavor_id": {"mappings": prices}}, "mappings": [{"cost": "0.0000001"}]}
        return {"rating_groups": {"uptime": {}}, "rating_services": {"instance": instance}}

    before = cloud.census()
    # What CloudKitty says when two creates deadlock.
    proxy.on("POST /cloudkitty/.*/mappings", lambda _: refusal(400, "No mapping type: flat"), times=2)
    stack.apply(config(1))
    assert stack.apply(config(2.5)).counts == {"replace": 1}
    assert len(proxy.seen("GET /cloudkitty")) < 8
    prices = {
        each["value"]: float(each["cost"])
        for each in cloud.get("cloudkitty", "/mappings?all=true")
        if not each["deleted"]
    }
    assert len(prices) == 13 and prices["m0"] == 2.5 and min(prices.values()) == 1e-7
    stack.destroy()
    assert cloud.census() == before
