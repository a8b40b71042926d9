"""Lines of code per kind: its declaration and its driver, without blanks, comments, imports and tests.

A top-level item counts for the kinds whose declaration or driver reaches it by name, in equal shares.
The generic driver and the Terraform mapping count for none.
"""

import re
import statistics
from collections import Counter, defaultdict
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
AGENTS = ("identity", "network", "compute", "storage", "baremetal")
FOLDERS = [ROOT / "schemas/src/kinds", *(ROOT / "agents/src" / agent for agent in AGENTS)]
START = re.compile(r"(?:pub\S* )?(?:async )?(?:(?:fn|struct|enum|const|static|type|trait) |impl\S* (?:.* for )?)(\w+)")

Item = tuple[Path, str]


def read_items() -> dict[Item, list[str]]:
    items: dict[Item, list[str]] = defaultdict(list)
    for path in sorted(path for folder in FOLDERS for path in folder.rglob("*.rs") if path.name != "tests.rs"):
        name = None
        for line in re.split(r"#\[cfg\(test\)\]\nmod tests \{", path.read_text())[0].splitlines():
            if line[:1].isalpha():
                name = start[1] if (start := START.match(line)) else None
            if name and line.strip() and not line.strip().startswith(("//", "#[")):
                items[path, name].append(line)
    return items


def roots(items: dict[Item, list[str]]) -> dict[str, set[Item]]:
    """For each kind, the function that declares it and the types that drive it."""
    found: dict[str, set[Item]] = defaultdict(set)
    makers = {name for (_, name), lines in items.items() if re.search(r"-> Kind \{", " ".join(lines))}
    for item, lines in items.items():
        text = "\n".join(lines)
        if item[0].is_relative_to(FOLDERS[0]):
            for kind in re.findall(rf'(?<![.\w])(?:Kind::new|{"|".join(makers)})\(\s*"(\w+)",', text):
                found[kind].add(item)
        elif item[1] == "driver":
            for names, arm in re.findall(r'((?:"\w+"[\s|]*)+)=> ([^"]*)', text):
                for kind in re.findall(r"\w+", names):
                    found[kind] |= named_in(arm, item[0], items)
    return found


def named_in(text: str, home: Path, items: dict[Item, list[str]]) -> set[Item]:
    imports = "".join(re.findall(r"^use [^;]*;", home.read_text(), re.MULTILINE))
    words = set(re.findall(r"(?<![.\w])(?:(\w+)::)*(\w+)", re.sub(r'".*?"', "", text)))
    words |= {("", qualifier) for qualifier, _ in words}

    def is_named(path: Path, name: str) -> bool:
        module = path.parent.name if path.stem == "mod" else path.stem
        is_near = path == home or (path.stem == "mod" and home.is_relative_to(path.parent))
        is_imported = re.search(rf"\b{module}::(\{{[^}}]*)?\b{name}\b", imports) is not None
        is_same_crate = path.is_relative_to(FOLDERS[0]) == home.is_relative_to(FOLDERS[0])
        is_qualified = is_same_crate and not words.isdisjoint({(module, name), (path.parent.name, name)})
        return is_qualified or (("", name) in words and (is_near or is_imported))

    names = {name for _, name in words} - {"kinds", "driver"}
    return {item for item in items if item[1] in names and is_named(*item)}


def main() -> None:
    items = read_items()
    starts = roots(items)
    declarations = {item for each in starts.values() for item in each if item[0].is_relative_to(FOLDERS[0])}
    uses = {item: named_in("\n".join(lines), item[0], items) - declarations for item, lines in items.items()}
    reached = {}
    for kind, seen in starts.items():
        while more := set().union(*(uses[item] for item in seen)) - seen:
            seen = seen | more
        reached[kind] = seen
    sharers = Counter(item for seen in reached.values() for item in seen)
    lines = {kind: sum(len(items[item]) / sharers[item] for item in seen) for kind, seen in reached.items()}
    for kind in sorted(lines, key=lines.__getitem__):
        print(f"{lines[kind]:5.0f}  {kind}")
    rest = sum(len(text) for item, text in items.items() if item not in sharers)
    print(f"{len(lines)} kinds, median {statistics.median(lines.values()):.0f}")
    print(f"{sum(lines.values()):.0f} lines are counted, and {rest} in these folders belong to no kind")


if __name__ == "__main__":
    main()
