"""Groups and their rules."""

from harness.lab import openstack


def rules(cloud, group="g", direction="ingress"):
    return [
        rule for rule in cloud.one("security_groups", group)["security_group_rules"] if rule["direction"] == direction
    ]


def test_every_spelling_of_a_rule_converges(stack, cloud):
    stack.apply("""
        security_groups:
          g:
            rules:
              - {protocol: any, remote_ip_prefix: 10.1.0.0/16}
              - {protocol: TCP, port_range_min: 1, port_range_max: 65535, remote_ip_prefix: 0.0.0.0/0}
              - {protocol: 17, port_range_min: "53", port_range_max: 53, remote_ip_prefix: 10.0.0.7}
              - {protocol: icmp, port_range_min: -1, port_range_max: -1, remote_ip_prefix: 10.0.0.7/24}
              - {protocol: icmp, port_range_min: 8, remote_ip_prefix: "2001:DB8:0::/32"}
              - {protocol: icmp, port_range_min: 0, port_range_max: 0}
              - {remote_group: g, description: Ourselves}
              - {direction: egress, remote_ip_prefix: 0.0.0.0/0}
    """)
    assert (len(rules(cloud)), len(rules(cloud, direction="egress"))) == (7, 2)
    assert [rule["protocol"] for rule in rules(cloud) if rule["remote_ip_prefix"] == "10.1.0.0/16"] == [None]


def test_respelling_a_rule_makes_no_call(stack, proxy):
    stack.apply("security_groups: {g: {rules: [{protocol: tcp, remote_ip_prefix: 0.0.0.0/0}]}}")
    assert stack.apply("security_groups: {g: {rules: [{protocol: 6}]}}").counts == {}
    assert proxy.writes() == []


def test_a_rule_added_by_hand_is_drift_and_goes_only_under_exclusive(stack, cloud):
    config = "security_groups: {g: {exclusive: %s, rules: [{protocol: udp}]}}"
    assert stack.apply(config % "false").json["drift"] == []
    openstack("security", "group", "rule", "create", "--protocol", "tcp", "--dst-port", "23", "g")
    assert "protocol=tcp port_range_min=23" in stack.run("plan").stdout
    stack.apply()
    assert len(rules(cloud)) == 2
    assert stack.apply(config % "true").counts == {"delete": 1}
    assert ([rule["protocol"] for rule in rules(cloud)], len(rules(cloud, direction="egress"))) == (["udp"], 2)


def test_default_rules_are_deleted_on_request(stack, cloud):
    stack.apply("security_groups: {g: {delete_default_rules: true, rules: [{direction: egress}]}, h: {}}")
    assert [rule["ethertype"] for rule in rules(cloud, direction="egress")] == ["IPv4"]
    stack.apply("security_groups: {h: {delete_default_rules: true}}")
    assert rules(cloud, "h", "egress") == []


def test_groups_that_refer_to_each_other_come_and_go(stack, cloud):
    before = cloud.census()
    stack.apply("security_groups: {g: {rules: [{remote_group: h}]}, h: {rules: [{remote_group: g}]}}")
    assert rules(cloud)[0]["remote_group_id"] == cloud.one("security_groups", "h")["id"]
    stack.destroy()
    assert cloud.census() == before


def test_a_new_projects_default_group_takes_rules(stack, cloud):
    before = cloud.census()
    result = stack.apply(
        "{projects: {p: {}}, security_groups: {default: {project: p, rules: [{protocol: icmp}]}, g: {project: p}}}"
    )
    group = cloud.one("security_groups", "default", project_id=cloud.one("projects", "p")["id"])
    assert (result.counts, [rule["protocol"] for rule in group["security_group_rules"]].count("icmp")) == (
        {"create": 4},
        1,
    )
    assert stack.plan().json["drift"] == []
    stack.destroy()
    assert cloud.census() == before


def test_two_groups_of_one_name_fail_with_both_ids_and_an_id_chooses(stack, cloud):
    first, second = (cloud.create("neutron", "security_group", name="g")["id"] for _ in range(2))
    for config in ("security_groups: {g: {}}", "security_groups: {h: {rules: [{remote_group: g}]}}"):
        said = stack.refused(config, command="plan")
        assert first in said
        assert second in said
    stack.apply(f"security_groups: {{g: {{existing: true, name: {second}, rules: [{{remote_group: {first}}}]}}}}")
    assert [
        rule["remote_group_id"]
        for rule in cloud.get("neutron", f"/security-group-rules?security_group_id={second}&direction=ingress")
    ] == [first]


def test_a_plan_leaves_no_default_group_in_the_projects_that_it_reads(stack, cloud):
    cloud.create("keystone", "project", name="p")
    before = cloud.census()
    stack.plan("security_groups: {g: {project: p}}")
    assert cloud.census() == before


def test_one_bad_rule_fails_alone_with_the_services_reason(stack, cloud):
    good = [{"protocol": "tcp", "port_range_min": port, "port_range_max": port} for port in range(1, 6)]
    stack.write(
        {"security_groups": {"g": {"rules": [*good, {"protocol": "gre", "port_range_min": 5, "port_range_max": 5}]}}}
    )
    result = stack.run("apply", "--auto-approve", "--json", code=1)
    assert result.counts == {"create": 6, "failed": 1}
    assert len(rules(cloud)) == 5
    stack.apply({"security_groups": {"g": {"rules": good}}})
