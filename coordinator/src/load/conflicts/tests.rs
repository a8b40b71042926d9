use crate::load::tests::load_files;

fn subnet(fields: &str) -> String {
    format!("networks:\n  n:\n    subnets:\n      s: {{{fields}}}\n")
}

fn pools(cidr: &str, pools: &[(&str, &str)], more: &str) -> String {
    let pools: String = pools.iter().map(|(start, end)| format!("{{start: '{start}', end: '{end}'}},")).collect();
    subnet(&format!("cidr: '{cidr}', allocation_pool: [{pools}], {more}"))
}

const NET: &str = "10.0.0.0/24";
const TWO_NETWORKS: &str =
    "networks: {a: {subnets: {s: {cidr: 10.0.0.0/16}}}, b: {subnets: {t: {cidr: 10.0.5.0/24}}}}\n";

#[test]
fn what_the_services_refuse_is_refused_with_its_place_and_a_remedy() {
    let node = |name, macs| format!("{name}: {{driver: ipmi, ports: [{macs}]}}");
    for (text, cause) in [
        (subnet("cidr: 0.0.0.0/0"), "is every address"),
        (subnet("cidr: 10.0.0.0/31, enable_dhcp: true"), "too small for DHCP"),
        (subnet("cidr: 10.0.0.0/24, gateway_ip: 10.0.0.255"), "network or broadcast address"),
        (subnet("cidr: 10.0.0.0/24, gateway_ip: 'fe80::1'"), "another IP version"),
        (pools(NET, &[("10.0.0.2", "10.0.1.9")], ""), "10.0.1.9 is outside 10.0.0.0/24"),
        (pools(NET, &[("10.0.0.2", "10.0.0.255")], ""), "choose from 10.0.0.1 to 10.0.0.254"),
        (pools("fd00::/64", &[("fd00::", "fd00::9")], ""), "choose from fd00::1 to fd00::ffff:ffff:ffff:ffff"),
        (pools(NET, &[("10.0.0.9", "10.0.0.2")], ""), "backwards"),
        (pools(NET, &[("10.0.0.10", "10.0.0.20"), ("10.0.0.2", "10.0.0.10")], ""), "overlap"),
        (pools(NET, &[("10.0.0.2", "10.0.0.9")], "gateway_ip: 10.0.0.9"), "inside the pool"),
        (
            "networks: {n: {subnets: {a: {cidr: 10.0.0.0/8}, b: {cidr: 10.1.0.0/24}, c: {cidr: 10.2.0.0/24}}}}".into(),
            "`networks.n.subnets.c` and `networks.n.subnets.a` cannot both have the same addresses in one network",
        ),
        (format!("{TWO_NETWORKS}routers: {{r: {{interfaces: [s, t]}}}}"), "10.0.5.0/24 overlaps 10.0.0.0/16"),
        (
            "ports: {a: {network: n, mac_address: FA-16-3E-00-00-0A}, b: {network: n, mac_address: 'fa:16:3e:00:00:0a'}}".into(),
            "fa:16:3e:00:00:0a",
        ),
        (
            "ports: {a: {network: n, fixed_ips: {subnet: s, ip_address: 'fd00::0:1'}}, b: {network: n, fixed_ips: {ip_address: 'FD00::1'}}}".into(),
            "IP address in one network: fd00::1",
        ),
        (format!("baremetal_nodes: {{{}, {}}}", node("a", "52-54-00-00-00-01"), node("b", "'52:54:00:00:00:01'")), "52:54:00:00:00:01"),
        (
            format!("baremetal_nodes: {{{}}}\nbaremetal_ports: {{p: {{node: a, address: '52:54:00:00:00:01'}}}}", node("a", "'52:54:00:00:00:01'")),
            "`baremetal_ports.p` and `baremetal_nodes.a`",
        ),
        ("security_groups: {g: {rules: [{protocol: tcp}, {protocol: 6, remote_ip_prefix: 0.0.0.0/0}]}}".into(), "describe the same"),
        (
            "groups: {a: {depends_on: groups.c}, b: {depends_on: groups.a}, c: {depends_on: groups.b}, d: {depends_on: groups.a}}".into(),
            "circle: `groups.a` needs `groups.c` needs `groups.b` needs `groups.a`\n",
        ),
    ] {
        let shown = load_files(&[("a.yaml", &text)], &[]).err().unwrap_or_else(|| panic!("accepted: {text}"));
        assert!([cause, "--> a.yaml:", "help: "].iter().all(|part| shown.contains(part)), "{cause} in\n{shown}");
    }
}

#[test]
fn what_the_services_may_accept_is_at_most_doubted() {
    let port = |name, network| format!("{name}: {{network: {network}, mac_address: 'fa:16:3e:00:00:0a'}}");
    let node = |name, region| format!("{name}: {{driver: ipmi, region: {region}, ports: ['52:54:00:00:00:01']}}");
    for (text, doubt) in [
        (subnet("cidr: 10.0.0.0/24, gateway_ip: 10.0.1.1"), "a.yaml:4: `networks.n.subnets.s`: the gateway 10.0.1.1 is outside"),
        (subnet("cidr: 10.0.0.0"), "10.0.0.0/32 is too small for DHCP"),
        (pools(NET, &[("10.0.0.1", "10.0.0.9")], ""), "which a new subnet takes as its gateway"),
        (pools(NET, &[("10.0.0.1", "10.0.0.9"), ("10.0.0.10", "10.0.0.254")], "no_gateway: true"), ""),
        (pools("10.0.0.0/31", &[("10.0.0.0", "10.0.0.1")], "no_gateway: true, enable_dhcp: false"), ""),
        (pools(NET, &[("10.0.0.2", "10.0.0.9")], "gateway_ip: 10.0.0.5, ignore: [allocation_pool]"), ""),
        (subnet("cidr: 'fd00::/64', gateway_ip: 'fe80::1'"), ""),
        (subnet("cidr: 'fd00::/64', gateway_ip: 'fd00::'"), ""),
        ("networks: {n: {subnets: {a: {cidr: 10.0.0.0/25}, b: {cidr: 10.0.0.128/25}, c: {cidr: '::a00:0/120'}}}}".into(), ""),
        ("networks: {n: {subnets: {a: {cidr: '::/64'}, b: {cidr: '::/64'}}}}".into(), ""),
        (format!("{TWO_NETWORKS}routers: {{q: {{interfaces: [s]}}, r: {{interfaces: [t]}}}}"), ""),
        (format!("ports: {{{}, {}}}", port("a", "n"), port("b", "m")), ""),
        (format!("baremetal_nodes: {{{}, {}}}", node("a", "one"), node("b", "two")), ""),
        // A bond takes the address of one of its ports.
        ("baremetal_nodes: {a: {driver: ipmi, ports: ['52:54:00:00:00:01'], port_groups: {g: {address: '52:54:00:00:00:01'}}}}".into(), ""),
    ] {
        let doubts = load_files(&[("a.yaml", &text)], &[]).unwrap_or_else(|errors| panic!("{errors}")).doubts().join("\n");
        assert!(doubts.contains(doubt) && doubts.is_empty() == doubt.is_empty(), "{text}\n{doubts}");
    }
}

#[test]
fn terraform_files_get_the_same_checks() {
    let block = |kind: &str, body: &str| format!("resource \"openstack_networking_{kind}_v2\" \"x\" {{\n{body}\n}}\n");
    let in_network = |kind, body: &str| {
        block(kind, &format!("{body}\nnetwork_id = openstack_networking_network_v2.x.id"))
            + &block("network", "name = \"n\"")
    };
    let rule = "count = 2\ndirection = \"ingress\"\nethertype = \"IPv4\"\nsecurity_group_id = \"g\"";
    for (text, line, cause) in [
        (
            in_network("subnet", "count = 2\ncidr = \"10.0.0.0/${16 + count.index}\""),
            3,
            "10.0.0.0/16 overlaps 10.0.0.0/17",
        ),
        (in_network("subnet", "cidr = \"10.0.0.0/24\"\ngateway_ip = \"10.0.0.0\""), 3, "network or broadcast"),
        (
            in_network(
                "subnet",
                "cidr = \"10.0.0.0/24\"\nallocation_pool {\nstart = \"10.0.0.2\"\nend = \"10.0.1.2\"\n}",
            ),
            3,
            "is outside",
        ),
        (in_network("port", "count = 2\nmac_address = \"fa:16:3e:00:00:0a\""), 3, "MAC address in one network"),
        (block("secgroup_rule", rule), 1, "describe the same security group rule"),
    ] {
        let shown = load_files(&[("a.tf", &text)], &[]).err().unwrap_or_else(|| panic!("accepted: {text}"));
        assert!(
            [cause, &format!("a.tf:{line}:"), "help: "].iter().all(|part| shown.contains(part)),
            "{cause} in\n{shown}"
        );
    }
}

#[test]
fn a_circle_through_a_module_is_named_whole() {
    let root = "locals {\na = module.m.out\n}\nmodule \"m\" {\nsource = \"./m\"\ngiven = local.a\n}\n";
    let inner = "variable \"given\" {}\noutput \"out\" {\nvalue = var.given\n}\n";
    let shown = load_files(&[("a.tf", root), ("m/b.tf", inner)], &[]).err().unwrap();
    assert!(
        shown.contains("`local.a` needs `module.m.output.out` needs `module.m.var.given` needs `local.a`"),
        "{shown}"
    );
}
