"""Credentials, TLS, catalogs, paging and overload."""

import json
import re
import ssl
import time
from urllib.parse import parse_qs, urlsplit

import pytest
import trustme
from harness.lab import PASSWORD, Cloud, sql
from harness.proxy import Proxy, Reply, refusal

pytestmark = pytest.mark.in_process

EVERY_SERVICE = "projects: {p: {compute_quota: {cores: 1}, network_quota: {port: 9}, blockstorage_quota: {volumes: 1}}}"
ADMIN = {"username": "admin", "password": PASSWORD}


def test_each_way_to_log_in_works(stack, cloud, credentials):
    admin = cloud.one("users", "admin")["id"]
    made = cloud.call(
        "keystone", "POST", f"/users/{admin}/application_credentials", {"application_credential": {"name": "ci"}}
    )
    made = made["application_credential"]
    cloud.call("keystone", "PUT", f"/domains/default/users/{admin}/roles/{cloud.one('roles', 'admin')['id']}")
    secret = {"application_credential_secret": made["secret"]}
    ways = {
        "by-ids": ({"user_id": admin, "password": PASSWORD, "project_id": cloud.one("projects", "admin")["id"]}, {}),
        "token": ({"token": Cloud().token, "project_name": "admin"}, {"auth_type": "v3token"}),
        "credential": ({"application_credential_id": made["id"], **secret}, {"auth_type": "v3applicationcredential"}),
        "named-credential": ({"application_credential_name": "ci", "username": "admin", **secret}, {}),
        "domain": (ADMIN | {"domain_name": "Default"}, {"interface": "internal"}),
        "system": (ADMIN | {"system_scope": "all"}, {}),
    }
    for name, (auth, options) in ways.items():
        credentials(auth, **options)
        stack.apply({"groups": {name: None}})
        assert cloud.names("groups") == [name]
    assert "not scoped to a project" in stack.refused("networks: {n: {}}")


def test_secure_yaml_and_the_environment_give_credentials(stack, cloud, credentials, proxy):
    credentials({"username": "admin", "project_name": "admin", "password": "wrong"})
    assert "cannot log in to cloud `lab`" in stack.refused("groups: {a: }")
    assert len(proxy.calls) == 1
    stack.write({"clouds": {"lab": {"auth": {"password": PASSWORD}}}}, "secure.yaml")
    stack.apply()

    del stack.environment["OS_CLOUD"], stack.environment["OS_CLIENT_CONFIG_FILE"]
    assert "no OpenStack credentials" in stack.refused()
    stack.environment |= {
        "OS_AUTH_URL": f"{proxy.url}/keystone/v3/",
        "OS_USERNAME": "admin",
        "OS_PASSWORD": PASSWORD,
        "OS_PROJECT_NAME": "admin",
    }
    stack.apply("groups: {b: }")
    assert cloud.names("groups") == ["b"]


def test_tls_settings_apply_to_every_service(stack, credentials, tmp_path):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    client = authority.issue_cert("operator.test")
    client.cert_chain_pems[0].write_to_path(tmp_path / "cert.pem")
    client.private_key_pem.write_to_path(tmp_path / "key.pem")
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.configure_trust(context)
    stack.proxy = Proxy(context)
    auth = ADMIN | {"project_name": "admin", "auth_url": f"{stack.proxy.url}/keystone"}

    credentials(auth)
    said = stack.refused(EVERY_SERVICE)
    assert stack.proxy.url in said
    assert "`cacert`" in said
    credentials(auth, verify=False)
    stack.apply()
    assert {call.service for call in stack.proxy.calls} == {"keystone", "nova", "neutron", "cinder"}

    context.verify_mode = ssl.CERT_REQUIRED
    credentials(auth, cacert=str(tmp_path / "ca.pem"))
    stack.refused()
    credentials(
        auth,
        **{
            option: str(tmp_path / f"{option.removesuffix('cert') or option}.pem")
            for option in ("cacert", "cert", "key")
        },
    )
    stack.destroy()
    stack.proxy.close()


@pytest.mark.parametrize("types", [["block-storage"], ["volumev3"], ["volumev3", "block-storage"], []])
def test_cinder_is_found_under_any_of_its_types_or_an_override(stack, cloud, proxy, credentials, types):
    def relisted(call):
        reply = call.forward()
        body = reply.json
        catalog = body["token"]["catalog"]
        (cinder,) = (service for service in catalog if service["type"] == "block-storage")
        catalog.remove(cinder)
        catalog += [cinder | {"type": each} for each in types]
        return reply.with_json(body)

    proxy.on("auth/tokens", relisted)
    if not types:
        assert "needs Cinder" in stack.refused(EVERY_SERVICE)
        credentials(block_storage_endpoint_override=f"{proxy.url}/cinder")
    stack.apply(EVERY_SERVICE)
    assert cloud.get("cinder", f"/os-quota-sets/{cloud.one('projects', 'p')['id']}")["volumes"] == 1


def in_pages_of_two(call):
    path, _, query = call.path.partition("?")
    call.path = f"{path}?" + "&".join([*re.findall(r"(?:^|&)(?!limit=)([^&]+)", query), "limit=2"])
    return call.forward()


def test_every_page_is_read_and_a_failed_page_fails_the_read(new_stack, cloud, proxy):
    many = {
        "networks": {f"n{number}": {} for number in range(9)},
        "flavors": {f"f{number}": {"ram": 1, "vcpus": 1, "disk": 1} for number in range(9)},
        "volume_types": {f"t{number}": {} for number in range(3)},
        "lb_flavor_profiles": {f"l{number}": {"provider_name": "amphora"} for number in range(9)},
    }
    new_stack().apply(many)
    proxy.on(r"GET .*/(networks|flavors/detail|types|flavorprofiles)\b", in_pages_of_two)
    second = new_stack()
    assert second.plan(many).counts == {"adopt": 30}
    assert {call.service for call in proxy.seen("marker=")} == {"neutron", "nova", "cinder", "octavia"}

    def without_its_marker(call):
        (marker,) = parse_qs(urlsplit(call.path).query)["marker"]
        cloud.call("neutron", "DELETE", f"/networks/{marker}")
        return in_pages_of_two(call)

    proxy.rules.insert(0, proxy.on("networks.*marker=", without_its_marker, times=1))
    assert second.plan(many).counts == {"adopt": 29, "create": 1}
    proxy.rules.insert(0, proxy.on("networks.*marker=", lambda call: refusal(403, "page two")))
    assert "page two" in second.refused()


def test_keystone_is_read_past_the_thousand_that_it_gives_unasked(stack):
    rows = "SELECT LPAD(seq, 32, 0), 'default', seq, '{}' FROM keystone.seq_1_to_1010"
    sql(f"INSERT INTO keystone.`group` (id, domain_id, name, extra) {rows}")
    assert stack.plan({"groups": {str(number): None for number in range(996, 1006)}}).counts == {"adopt": 10}


def test_a_neutron_without_its_optional_extensions_serves_all_but_their_kinds(stack, cloud, proxy):
    optional = "trunks|qos/|segments|address-groups|address-scopes|subnetpools"
    proxy.on(rf"/neutron/v2.0/({optional})", lambda call: refusal(404, "The resource could not be found."))
    config = {"projects": {"p": {}}, "networks": {"n": {"project": "p"}}, "ports": {"a": {"network": "n"}}}
    assert "lacks the extension" in stack.refused(config | {"qos_policies": {"q": {}}})
    stack.apply(config)
    stack.destroy()
    assert cloud.names("networks") == ["public"]


def test_a_field_that_octavia_is_too_old_for_is_refused_before_any_write(stack, proxy):
    proxy.on("GET /octavia/$", lambda call: Reply(200, b'{"versions": [{"id": "v2.9"}, {"id": "v2.27"}]}'))
    balancer = {"vip_network": "public", "security_groups": ["g"]}
    said = stack.refused({"security_groups": {"g": None}, "load_balancers": {"b": balancer}})
    assert "`security_groups` needs Octavia microversion 2.29, and this cloud has 2.27" in said


def test_glances_relative_link_keeps_the_endpoints_prefix(stack, cloud, proxy):
    stack.apply("projects: {p: {}}")
    owner = cloud.one("projects", "p")["id"]
    images = [cloud.call("glance", "POST", "/images", {"name": f"i{n}", "owner": owner})["id"] for n in range(5)]
    proxy.on(r"GET /glance/v2/images\?", in_pages_of_two)
    said = stack.refused(command="destroy")
    assert all(image in said for image in images)
    assert proxy.seen(r"GET /glance/v2/images\?.*marker=")


def test_a_list_that_keystone_cuts_short_is_not_believed(new_stack, proxy):
    many = {"groups": {f"g{number}": None for number in range(12)}}
    first = new_stack()
    first.apply(many)

    def truncated(call):
        reply = call.forward()
        whole = "name" in parse_qs(urlsplit(call.path).query)
        return reply if whole else reply.with_json({"groups": reply.json["groups"][:3], "truncated": True})

    proxy.on(r"GET /keystone/v3/groups\?", truncated)
    assert first.plan().actions == {}
    assert new_stack().plan(many).counts == {"adopt": 12}


def test_overload_is_waited_out_on_reads_and_writes(stack, cloud, proxy):
    arrivals = []

    def slow_down(call):
        arrivals.append(time.monotonic())
        return refusal(429, Retry_After="1") if len(arrivals) == 1 else call.forward()

    proxy.on("GET /neutron", slow_down, times=2)
    proxy.on("POST /neutron", lambda call: refusal(429), times=3)
    proxy.on("POST /neutron", lambda call: Reply(503, b"<h1>No server is available</h1>"), times=2)
    stack.apply("networks: {n: {}}")
    assert arrivals[1] - arrivals[0] >= 1
    assert cloud.names("networks") == ["n", "public"]


def test_a_read_that_hangs_times_out_and_is_tried_again(stack, proxy):
    stack.environment["STACKFLEET_REQUEST_TIMEOUT"] = "2"
    proxy.on("GET /neutron", lambda call: time.sleep(20), times=1)
    assert stack.plan("networks: {n: {}}").counts == {"create": 1}
    assert len(proxy.seen("GET /neutron/v2.0/networks")) == 2


def test_awkward_names_stay_text(stack, cloud):
    names = ["a b/c?d&e=f#g%41", "物理 *.>", "\x1b[31mred", ".."]
    stack.write(json.dumps({"stack": "../a b.*", "groups": dict.fromkeys(names), "networks": dict.fromkeys(names)}))
    assert "\x1b" not in stack.run("plan").text
    stack.apply()
    assert (cloud.names("groups"), cloud.names("networks")) == (sorted(names), sorted([*names, "public"]))
    assert len(list(stack.folder.glob("*.ledger.jsonl"))) == 1
    assert "Keystone drops the spaces" in stack.refused({"stack": "../a b.*", "groups": {"padded ": None}})
