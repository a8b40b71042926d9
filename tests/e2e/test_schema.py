"""`schema`, judged by a validator that is not ours. No lab is needed."""

import json
import subprocess

import pytest
import yaml
from conftest import BINARY
from harness import lab
from jsonschema import Draft7Validator
from scenarios import SCENARIOS, Seen


class AsAnEditor(yaml.SafeLoader):
    """It sees a tagged value without its tag."""


for tag in ("!env", "!file", "!csv", "!template", "!raw"):
    AsAnEditor.add_constructor(tag, AsAnEditor.construct_scalar)


def stackfleet(*arguments):
    return subprocess.run([BINARY, *arguments], check=True, capture_output=True, text=True).stdout


@pytest.fixture(scope="module")
def validator():
    schema = json.loads(stackfleet("schema"))
    Draft7Validator.check_schema(schema)
    return Draft7Validator(schema)


def test_every_example_is_accepted(validator):
    configs = list((lab.ROOT / "examples").glob("*/*.yaml"))
    texts = [path.read_text() for path in configs]
    kinds = [line.split()[0] for line in stackfleet("explain").splitlines()[1:]]
    texts += [stackfleet("explain", kind).partition("Example:")[2] for kind in kinds]
    assert configs and set(kinds) >= {scenario.kind for scenario in SCENARIOS}
    for text in texts:
        for document in yaml.load_all(text, AsAnEditor):
            validator.validate(document)


def test_every_field_that_the_suite_applies_is_accepted(validator):
    for scenario in SCENARIOS:
        validator.validate(scenario.config(scenario.entry))
        for name, update in scenario.updates.items():
            value = update.value if isinstance(update, Seen) else update
            is_several = isinstance(value, dict) and name.split()[0] in value
            validator.validate(scenario.config(value if is_several else {name: value}))


def test_what_stands_for_a_value_is_accepted(validator):
    text = """
    stack: "{{ name }}"
    x-anchors: &small {mtu: "1400"}
    for_each: !csv tenants.csv
    as: tenant
    vars: {name: }
    flavors:
      "{{ item }}": {for_each: [a, b], ram: !env RAM, vcpus: "{{ 2 * index }}", disk: !file sizes/disk, is_public: "No"}
    networks:
      n: {<<: *small, tenant_id: p, project_name: ~, protect: true, ignore: mtu, tags: one, subnets: "{{ subnets }}"}
    role_assignments: {roles: [member, reader], user: {name: bob, domain: ldap}, project: p}
    security_groups:
      g: {rules: [{for_each: [22], direction: Ingress, port_range_min: "{{ item }}", "{{ key }}": 1}]}
    users: {u: {password: !env PASSWORD, groups: [staff, {name: all, domain: ldap}], email: !raw "{{"}}
    """
    validator.validate(yaml.load(text, AsAnEditor))


def test_typos_are_rejected(validator):
    for text in (
        "netwroks: {}",
        "networks: {n: {mtuu: 1400}}",
        "networks: {n: {mtu: big}}",
        "networks: {n: {mtu: -1}}",
        "networks: {n: {shared: maybe}}",
        "networks: {n: {protcet: true}}",
        "networks: [n]",
        "networks: {n: {subnets: {s: {cdir: 10.0.0.0/24}}}}",
        "networks: {n: {subnets: {s: {allocation_pool: [{strat: 10.0.0.2}]}}}}",
        "networks: {n: {project: {nmae: p}}}",
        "security_groups: {g: {rules: [{direction: ingres}]}}",
        "security_groups: {g: {rules: [{port_range_max: 65536}]}}",
        "lb_pools: {p: {lb_method: ROUND_ROBN}}",
        "routers: {r: {interfaces: [{subent: s}]}}",
        "projects: {p: {compute_quota: {coers: 1}}}",
        "servers: {s: {access_ip_v4: 10.0.0.1}}",
    ):
        assert not validator.is_valid(yaml.safe_load(text)), text


def test_hover_text_is_the_reference_pages(validator):
    hover = validator.schema["definitions"]["flavor"]["properties"]["swap"]["description"]
    assert hover == "whole number, 0 or more; default: `0`; a change replaces"
