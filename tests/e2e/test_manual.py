"""The manual's examples, commands and links. Only the README's example needs a cloud."""

import functools
import re
import subprocess
import textwrap

import pytest
import yaml
from conftest import BINARY
from harness.lab import ROOT, clean_environment

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), ROOT / "tests/lab/README.md"]
FENCE = re.compile(r"^( *)```(\w*)\n(.*?)^\1```$", re.MULTILINE | re.DOTALL)
# What an example may refer to without declaring it.
SURROUNDINGS = {
    "flavors": {"small": {"ram": 512, "vcpus": 1, "disk": 1}},
    "servers": {"web": {"flavor": "small", "image": "debian", "networks": ["front"]}},
    "floating_ips": {"web": {"pool": "public"}},
}
# The top keys of YAML for other programs: clouds.yaml and pipelines.
FOREIGN = {"clouds", "jobs", "stages"}


def blocks(page, *languages):
    return [textwrap.dedent(text) for _, language, text in FENCE.findall(page.read_text()) if language in languages]


def prose(page):
    return FENCE.sub("", page.read_text())


def run(*arguments, folder=ROOT, **variables):
    environment = clean_environment() | variables
    return subprocess.run([BINARY, *arguments], cwd=folder, env=environment, capture_output=True, text=True)


def validate_yaml(text, folder):
    document = yaml.load(text, yaml.BaseLoader)
    if FOREIGN & set(document):
        return
    (folder / "example.yaml").write_text(text)
    missing = {section: entries for section, entries in SURROUNDINGS.items() if section not in document}
    (folder / "surroundings.yaml").write_text(yaml.safe_dump(missing))
    for name in re.findall(r"!(?:file|template|csv) ([\w./-]+)", text):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text("name,user,group\nphysics,ann,physics\n")
    unset = [f"--var={name}=given" for name, value in document.get("vars", {}).items() if value == ""]
    result = run("validate", *unset, folder=folder, **dict.fromkeys(re.findall(r"!env (\w+)", text), "given"))
    assert result.returncode == 0, f"{text}\n{result.stderr}"


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "yaml", "hcl")], ids=lambda page: page.name)
def test_each_config_validates(page, tmp_path_factory):
    for text in blocks(page, "yaml"):
        validate_yaml(text, tmp_path_factory.mktemp("example"))
    for text in blocks(page, "hcl"):
        folder = tmp_path_factory.mktemp("example")
        (folder / "main.tf").write_text(text + 'resource "null_resource" "surroundings" {}\n')
        result = run("validate", folder=folder)
        assert result.returncode == 0, f"{text}\n{result.stderr}"


@functools.cache
def usage(*command):
    """A command's subcommands, and its flags."""
    text = run(*command, "--help").stdout
    listed = text.partition("Commands:\n")[2].partition("\n\n")[0]
    flags = re.findall(r"^ {2,6}(?:-\w, )?(--[\w-]+)", text, re.MULTILINE)
    return set(re.findall(r"^  ([a-z][\w-]*)", listed, re.MULTILINE)) - {"help"}, set(flags)


def every_command(*command):
    yield command
    for name in usage(*command)[0]:
        yield from every_command(*command, name)


def unknown_words(line):
    command, words = (), re.split(r"[|;&#>)]", line)[0].split()
    while words and usage(*command)[0] and re.fullmatch("[a-z-]+", words[0]) and not words[0].startswith("-"):
        if words[0] not in usage(*command)[0]:
            return [words[0]]
        command += (words.pop(0),)
    return sorted(set(re.findall(r"(?<!\S)--[\w-]+", " ".join(words))) - usage(*command)[1])


def test_each_command_and_flag_that_is_named_exists():
    assert (unknown_words("ledger shwo"), unknown_words("plan --auto-approve --json")) == (["shwo"], ["--auto-approve"])
    scripts = subprocess.run(["git", "grep", "-hoE", '"--[a-z-]+"', "tests", "deploy"], cwd=ROOT, capture_output=True)
    flags = set().union(
        *(usage(*each)[1] for each in every_command()), scripts.stdout.decode().replace('"', "").split()
    )
    for page in PAGES:
        spans = re.findall(r"`([^`]+)`", prose(page))
        code = "\n".join(spans + blocks(page, "sh", "console", "yaml"))
        lines = re.findall(r"(?:^|[ (])stackfleet +([a-z-].*)", code, re.MULTILINE)
        lines += [span for span in spans if span.partition(" ")[0] in usage()[0] and " --" in span]
        assert {line: unknown_words(line) for line in lines if unknown_words(line)} == {}, page
        assert {flag for span in spans for flag in re.findall(r"^--[\w-]+", span)} - flags == set(), page


def test_each_command_and_page_is_listed():
    commands = (ROOT / "docs/commands.md").read_text()
    assert [name for name in usage()[0] if f"`{name}" not in commands] == []
    readme = PAGES[0].read_text()
    assert [page.name for page in ROOT.glob("docs/*.md") if f"(docs/{page.name})" not in readme] == []


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_each_link_leads_somewhere():
    for page in [*PAGES, ROOT / "CHANGELOG.md"]:
        for link in set(re.findall(r"\]\((?!https?:)([^)]+)\)", re.sub("`[^`]*`", "", prose(page)))):
            path, _, anchor = link.partition("#")
            target = page.parent / path if path else page
            assert target.exists(), f"{page.name}: {link}"
            assert not anchor or anchor in anchors(target), f"{page.name}: {link}"


@pytest.mark.in_process
def test_the_readme_shows_a_real_plan(stack, cloud):
    (config,), (session,) = blocks(PAGES[0], "yaml"), blocks(PAGES[0], "console")
    shown = session.removeprefix("$ stackfleet plan\n")
    earlier = config
    for before, after in re.findall(r': "?([^"\s]+)"? -> "?([^"\s]+)', shown):
        earlier = earlier.replace(after, before)
    stack.apply(earlier)
    stack.write(config)
    assert stack.run("plan").stdout == shown
    stack.apply()
    assert cloud.one("subnets", "main")["cidr"] == "10.0.0.0/24"
    assert cloud.get("nova", f"/os-quota-sets/{cloud.one('projects', 'physics')['id']}")["cores"] == 200
