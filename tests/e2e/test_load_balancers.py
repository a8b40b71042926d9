"""Octavia, which takes one change per load balancer at a time."""

import pytest
from harness.fleet import wait_until

NETWORK = {"networks": {"n": {"subnets": {"s": {"cidr": "10.0.0.0/24"}}}}}


def balancer(members, **member):
    listed = [{"address": f"10.0.0.{200 + number}", "protocol_port": 80, **member} for number in members]
    monitor = {"type": "TCP", "delay": 5, "timeout": 3, "max_retries": 2}
    return {
        "vip_subnet": "s",
        "listeners": {"web": {"protocol": "HTTP", "protocol_port": 80}},
        "pools": {
            "web": {
                "listener": "web",
                "protocol": "HTTP",
                "lb_method": "ROUND_ROBIN",
                "members": listed,
                "monitor": monitor,
            }
        },
    }


def members(cloud, pool):
    return cloud.get("octavia", f"/pools/{pool['id']}/members")


def until_free(cloud):
    wait_until(lambda: cloud.all("loadbalancers", provisioning_status="ACTIVE"))


@pytest.fixture
def conflicts(proxy):
    found = []

    def note(call):
        reply = call.forward()
        found.extend([str(call)] * (reply.status == 409))
        return reply

    proxy.on("(POST|PUT|DELETE) /octavia", note)
    return found


def test_ten_load_balancers_with_ten_members_each(stack, cloud, proxy, conflicts):
    before, config = cloud.census(), {f"lb{number}": balancer(range(10)) for number in range(10)}
    for name, each in config.items():
        each["pools"]["web"]["listener"] = f"{name}/web"
    routed = {"routers": {"r": {"external_network": "public", "interfaces": ["s"]}}}
    public = {"floating_ips": {"f": {"pool": "public", "port": "{{ load_balancers.lb0.vip_port }}"}}}
    stack.apply(NETWORK | routed | public | {"load_balancers": config})
    assert conflicts == []
    # That would have Octavia load every part of the load balancer, at each look.
    assert proxy.seen("GET /octavia/.*/loadbalancers/") == []
    assert len(proxy.seen("(POST|PUT) .*/members")) == 10
    assert len(cloud.all("loadbalancers", provisioning_status="ACTIVE")) == 10
    for pool in cloud.all("pools"):
        assert [each["provisioning_status"] for each in members(cloud, pool)] == ["ACTIVE"] * 10
        assert pool["healthmonitor_id"] and len(pool["listeners"]) == 1
    assert cloud.all("floatingips", port_id=cloud.one("loadbalancers", "lb0")["vip_port_id"])

    proxy.calls.clear()
    stack.destroy()
    assert len(proxy.seen("DELETE /octavia")) == 10 and cloud.census() == before


def test_others_changes_are_waited_out_and_their_members_stay(stack, cloud, proxy):
    stack.apply(NETWORK | {"load_balancers": {"b": balancer(range(2))}})
    pool = cloud.one("pools", "web")

    def add_a_stranger_first(call):
        cloud.call(
            "octavia", "POST", f"/pools/{pool['id']}/members", {"member": {"address": "10.0.0.99", "protocol_port": 80}}
        )
        return call.forward()

    proxy.on("PUT .*/members", add_a_stranger_first, times=1)
    stack.apply(NETWORK | {"load_balancers": {"b": balancer(range(1, 5), weight=3)}})
    found = {each["address"]: each["weight"] for each in members(cloud, pool)}
    assert found == {"10.0.0.99": 1} | {f"10.0.0.{200 + number}": 3 for number in range(1, 5)}
    assert len(stack.plan().json["drift"]) == 1

    listener = {
        "loadbalancer_id": cloud.one("loadbalancers", "b")["id"],
        "protocol": "TCP",
        "protocol_port": 22,
        "name": "theirs",
    }
    cloud.create("octavia", "listener", **listener)
    until_free(cloud)
    assert "listener theirs" in stack.run("destroy", "--auto-approve", code=1).text
    assert len(members(cloud, pool)) == 5
