"""A config beyond each limit, and a run of `validate` that has 512 MB for it."""

import os
import resource
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

CAP = 512_000_000
ROLE = 'resource "openstack_identity_role_v3" "r"'
ONE_MIB = "x" * 2**20
TOO_MANY = "beyond 3000000 values"

Files = dict[str, str]


class Case(NamedTuple):
    refusal: str
    files: Callable[[], Files]
    # The limit is reached only by doing the work, which takes an unoptimized binary too long for CI.
    laborious: bool = False


class Run(NamedTuple):
    code: int
    said: str
    cpu: float


def validate(binary: Path, files: Files, cap: int = CAP) -> Run:
    """RLIMIT_DATA counts the heap and every thread's stack, touched or not."""
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile("w+") as output:
        for name, text in files.items():
            (path := Path(folder, name)).parent.mkdir(exist_ok=True)
            path.write_text(text)
        process = subprocess.Popen(
            [binary, "validate", folder],
            stdout=output,
            stderr=output,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (cap, cap)),
        )
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        return Run(process.returncode, output.read(), usage.ru_utime + usage.ru_stime)


def lines(count: int, line: str) -> str:
    """`#` is the line's number, and `@` the next one."""
    return "".join(line.replace("#", str(number)).replace("@", str(number + 1)) + "\n" for number in range(count))


def output(expression: str) -> Files:
    return {"a.yaml": f'outputs: {{o: "{expression}"}}'}


def groups(count: int, description: str, data: str = "") -> Files:
    entry = f"'g{{{{ item }}}}': {{for_each: '{{{{ range({count}) }}}}', description: {description}}}"
    return {"a.yaml": f"groups: {{{entry}}}", "data": data}


def local(expression: str, data: str = "") -> Files:
    return {"main.tf": f"locals {{\n  r = range(1000)\n  a = {expression}\n}}", "data": data}


def call(source: str, count: int = 1, name: str = "m") -> str:
    return f'module "{name}" {{\n  source = "{source}"\n  count = {count}\n}}\n'


def chain_of_modules(depth: int, names: str) -> Files:
    def calls(source: str) -> str:
        return "".join(call(source, name=name) for name in names)

    levels = {f"m{level}/main.tf": calls(f"../m{level + 1}") for level in range(depth)}
    return {"main.tf": calls("./m0"), **levels, f"m{depth}/main.tf": ""}


def nested(depth: int, around: str, core: str) -> str:
    before, after = around.split("_BODY_")
    return before * depth + core + after * depth


CASES = {
    "yaml file size": Case("larger than 64 MiB", lambda: {"a.yaml": f"# {ONE_MIB}\n" * 65}),
    "yaml nesting": Case("more than 32 levels", lambda: {"a.yaml": "a: " + "[" * 100_000}),
    "yaml written values": Case(
        "more than 3000000 values", lambda: {"a.yaml": "x-a:\n" + "- a: b\n" * 1_100_000}, True
    ),
    "yaml aliases of aliases": Case(
        "anchors hold more than", lambda: {"a.yaml": "x-: &a0 x\n" + lines(12, "x-#: &a@ [" + "*a#, " * 9 + "]")}
    ),
    "yaml aliases of a list": Case(
        "more than 3000000 values", lambda: {"a.yaml": f"x-a: &a [{'a, ' * 10_000}]\nx-b: [{'*a, ' * 10_000}]"}
    ),
    "yaml anchored values": Case("anchors hold more than", lambda: {"a.yaml": "x-a: &a\n" + "- a\n" * 500_001}, True),
    "yaml aliases of text": Case(
        "larger than 64 MiB", lambda: {"a.yaml": f"x-a: &a {'x' * 100_000}\nx-b: [{'*a, ' * 10_000}]"}
    ),
    "yaml for_each in for_each": Case(
        TOO_MANY,
        lambda: {"a.yaml": "outputs: {o: " + nested(3, "[{for_each: '{{ range(1000) }}', a: _BODY_}]", "1") + "}"},
    ),
    "yaml for_each of its element": Case(
        TOO_MANY,
        lambda: {
            "a.yaml": "outputs: {o: [{for_each: '{{ range(9999) }}', a: [{for_each: '{{ range(item) }}', a: [1, 2, 3]}]}]}"
        },
    ),
    "yaml for_each of a file": Case(TOO_MANY, lambda: groups(1000, "!file data", ONE_MIB)),
    "yaml range": Case("range has too many elements", lambda: output("{{ range(100001) }}")),
    "yaml repeated text": Case(
        "more than 3000000 steps", lambda: output("{% set a = 'x' * 90000000 %}{{ a ~ a ~ a }}")
    ),
    "yaml repeated list": Case(TOO_MANY, lambda: output("{{ [['x' * 6400] * 10000] * 10000 }}")),
    "yaml doubled variables": Case(
        TOO_MANY, lambda: {"a.yaml": "vars:\n  a0: 1\n" + lines(40, "  a@: \"{{ {'x': a#, 'y': a#} }}\"")}, True
    ),
    "yaml nested variables": Case(
        "more than 48 levels", lambda: {"a.yaml": "vars:\n  a0: 1\n" + lines(1000, "  a@: '{{ [a#] }}'")}
    ),
    "yaml operators": Case("over 500 operators", lambda: output("{{ 1" + "+1" * 100_000 + " }}")),
    "yaml steps of one expression": Case(
        "more than 3000000 steps", lambda: output(nested(3, "{% for a in range(9999) %}_BODY_{% endfor %}", ""))
    ),
    "yaml steps of all": Case(
        "more than 30000000 steps", lambda: groups(9999, "'{% for a in range(99999) %}{% endfor %}'"), True
    ),
    "csv file size": Case("larger than 64 MiB", lambda: groups(1, "!csv data", f"{ONE_MIB}\n" * 65)),
    "csv rows": Case(TOO_MANY, lambda: groups(1, "!csv data", "a\n" * 9_000_000), True),
    "csv columns": Case(TOO_MANY, lambda: groups(1, "!csv data", "a," * 3_000_001)),
    "csv header in each row": Case(TOO_MANY, lambda: groups(1, "!csv data", "x" * 100_000 + "\na" * 100_000)),
    "hcl file size": Case("larger than 64 MiB", lambda: {"main.tf": f"# {ONE_MIB}\n" * 65}),
    "hcl written values": Case("more than 3000000 lines and commas", lambda: local(f"[{'1,' * 3_000_001}]")),
    "hcl nesting": Case("64 nested levels", lambda: local("[" * 100_000)),
    "hcl references": Case(
        "more than 10000 deep", lambda: {"main.tf": f"locals {{\n{lines(10_001, 'a# = local.a@')}}}"}
    ),
    "hcl nested values": Case(
        "more than 48 levels", lambda: {"main.tf": f"locals {{\na0 = 1\n{lines(99, 'a@ = [local.a#]')}}}"}
    ),
    "hcl doubled values": Case(
        TOO_MANY, lambda: {"main.tf": f"locals {{\na0 = 1\n{lines(40, 'a@ = [local.a#, local.a#]')}}}"}
    ),
    "hcl doubled text": Case(
        "longer than 16 MiB",
        lambda: {"main.tf": 'locals {\na0 = "x"\n' + lines(40, 'a@ = "${local.a#}${local.a#}"') + "}"},
    ),
    "hcl function result": Case("over 64 MiB", lambda: local("setproduct(local.r, local.r, local.r)")),
    "hcl range": Case("at most 1024", lambda: local("range(1e9)")),
    "hcl for in for": Case(TOO_MANY, lambda: local(f"flatten({nested(4, '[for a in local.r : _BODY_]', 'a')})")),
    "hcl text in a loop": Case(TOO_MANY, lambda: local('"%{for a in local.r}${file("data")}%{endfor}"', ONE_MIB)),
    "hcl steps": Case(
        "more than 20000000 steps",
        lambda: local("[for a in local.r : [for b in local.r : length([for c in local.r : 1 if a + b < -c])]]"),
        True,
    ),
    "hcl template in itself": Case(
        "more than 10000 deep", lambda: local('templatefile("data", {})', '${templatefile("data", {})}')
    ),
    "hcl count": Case("500000 instances", lambda: {"main.tf": f"{ROLE} {{ count = 1e12 }}"}),
    "hcl for_each": Case(
        "500000 instances",
        lambda: {
            "main.tf": f'{ROLE} {{ for_each = {{for p in setproduct(range(999), range(501)) : "${{p[0]}}-${{p[1]}}" => 1}} }}'
        },
        True,
    ),
    "hcl count of a file": Case(
        TOO_MANY, lambda: {"main.tf": f'{ROLE} {{\ncount = 9999\nname = file("data")\n}}', "data": ONE_MIB}
    ),
    "hcl dynamic in dynamic": Case(
        TOO_MANY,
        lambda: {
            "main.tf": f"{ROLE} {{\n"
            + nested(3, 'dynamic "d" {\nfor_each = range(999)\ncontent {\n_BODY_}\n}\n', "a = 1\n")
            + "}"
        },
        True,
    ),
    "hcl count in count": Case(
        "500000 instances", lambda: {"main.tf": call("./m", 1000), "m/main.tf": f"{ROLE} {{ count = 1000 }}"}
    ),
    "hcl module in itself": Case("calls itself", lambda: {"main.tf": call("./m"), "m/main.tf": call("../m")}),
    "hcl module depth": Case("more than 32 deep", lambda: chain_of_modules(40, "a")),
    "hcl module fan-out": Case("150000 instances of modules", lambda: chain_of_modules(30, "ab"), True),
}

NETWORK = "description: d, mtu: 1400, shared: false, project: p, tags: [a, b]"
HCL_NETWORK = 'description = "d"\nmtu = 1400\nshared = false\ntenant_id = "p"\ntags = ["a", "b"]\n'
BLOCK = 'resource "openstack_networking_network_v2" "n#" {\n'

# Each has 100,000 resources, and is within every limit.
LEGAL: dict[str, Callable[[], Files]] = {
    "yaml written": lambda: {"a.yaml": "networks:\n" + lines(100_000, f"  n#: {{{NETWORK}}}")},
    "yaml merged": lambda: {"a.yaml": f"x-a: &a {{{NETWORK}}}\nnetworks:\n" + lines(100_000, "  n#: {<<: *a}")},
    "yaml from csv": lambda: {
        "a.yaml": "for_each: !csv data\nnetworks: {'{{ item.name }}': {description: '{{ item.note }}', mtu: '{{ item.mtu }}', project: '{{ item.project }}'}}",
        "data": "name,note,mtu,project\n" + lines(100_000, "n#,d,1400,p"),
    },
    "hcl written": lambda: {"main.tf": lines(100_000, f'{BLOCK}name = "n#"\n{HCL_NETWORK}}}')},
    "hcl counted": lambda: {"main.tf": lines(1, f'{BLOCK}count = 100000\nname = "n${{count.index}}"\n{HCL_NETWORK}}}')},
    "hcl modules": lambda: {"main.tf": call("./m", 100_000), "m/main.tf": lines(1, f"{BLOCK}{HCL_NETWORK}}}")},
}
