"""Volumes and images."""

import hashlib
import threading
import time
from contextlib import suppress
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from harness import lab
from harness.fleet import wait_until
from harness.proxy import Reply, refusal

FORMAT = {"disk_format": "raw", "container_format": "bare"}
DATA = b"image" * 100_000


def image(**fields):
    return {"images": {"i": FORMAT | fields}}


@pytest.fixture
def web(tmp_path):
    """Serves DATA at the URL that it gives."""
    (tmp_path / "www").mkdir()
    (tmp_path / "www/disk").write_bytes(DATA)
    server = ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path / "www"))
    threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
    yield f"http://127.0.0.1:{server.server_port}/disk"
    server.shutdown()


def test_a_volume_comes_from_an_image_a_snapshot_or_a_volume_and_outlives_it(stack, cloud):
    before = cloud.census()
    copies = {"restored": {"size": 1, "snapshot": "first/s"}, "clone": {"size": 2, "source_volume": "first"}}
    stack.apply(
        {
            "volumes": {"first": {"size": 1, "image": "tiny", "snapshots": {"s": None}}, **copies},
            "backups": {"b": {"volume": "clone"}},
        }
    )
    first = cloud.one("volumes", "first")
    assert first["volume_image_metadata"]["image_name"] == "tiny"
    assert cloud.one("volumes", "restored")["snapshot_id"] == cloud.one("snapshots", "s")["id"]
    assert cloud.one("volumes", "clone")["source_volid"] == first["id"]

    cloud.call("cinder", "DELETE", f"/volumes/{cloud.one('volumes', 'clone')['id']}")
    wait_until(lambda: "clone" not in cloud.names("volumes"))
    assert stack.apply().actions == {"volumes.clone": "create"}
    stack.destroy()
    assert cloud.census() == before


def test_a_volume_never_shrinks(stack):
    stack.apply("volumes: {v: {size: 2}}")
    assert "cannot shrink" in stack.refused("volumes: {v: {size: 1}}", "--allow-data-loss")


def test_a_volume_that_fails_says_why(stack, cloud):
    stack.write(
        "{volume_types: {t: {extra_specs: {volume_backend_name: none}}}, volumes: {v: {size: 1, volume_type: t}}}"
    )
    assert "Could not find any available weighted backend" in stack.run("apply", "--auto-approve", code=1).stdout
    assert stack.apply("volumes: {v: {size: 1}}").change("volumes.v")["action"] == "replace"
    assert [volume["status"] for volume in cloud.all("volumes")] == ["available"]


def test_a_new_types_quota_is_set_in_the_same_apply(stack, cloud):
    stack.apply("{volume_types: {t: }, projects: {p: {blockstorage_quota: {volume_type_quota: {volumes_t: 3}}}}}")
    assert cloud.get("cinder", f"/os-quota-sets/{cloud.one('projects', 'p')['id']}")["volumes_t"] == 3
    stack.apply("projects: {p: {}}")


@pytest.mark.parametrize("by_glance", [False, True])
def test_an_image_comes_from_a_url_and_a_wrong_checksum_leaves_none_active(stack, cloud, web, by_glance):
    source = {"image_source_url": web, "web_download": by_glance}
    stack.write(image(**source, checksum="md5:" + "0" * 32))
    assert f"md5 checksum is {hashlib.md5(DATA).hexdigest()}" in stack.run("apply", "--auto-approve", code=1).stdout
    assert cloud.all("images", name="i", status="active") == []
    stack.write(image(image_source_url=web + "-missing", web_download=by_glance))
    assert "download" in stack.run("apply", "--auto-approve", code=1).stdout

    digest = hashlib.sha512(DATA).hexdigest()
    stack.apply(image(**source, checksum=f"sha512:{digest}"))
    assert cloud.one("images", "i", status="active", visibility="private")["os_hash_value"] == digest


@pytest.mark.both_modes
def test_a_failed_upload_is_finished_by_the_next_apply(stack, cloud, proxy):
    (stack.folder / "disk").write_bytes(DATA)
    proxy.on("PUT .*/file", lambda call: refusal(500), times=1)
    stack.write(image(local_file_path="disk"))
    stack.run("apply", "--auto-approve", code=1)
    record = cloud.one("images", "i", status="queued")["id"]
    stack.apply()
    assert cloud.one("images", "i", status="active", size=len(DATA))["id"] == record


def test_an_image_that_never_became_active_has_not_converged(stack, cloud):
    cloud.call("glance", "POST", "/images", {"name": "i", **FORMAT})
    (stack.folder / "disk").write_bytes(DATA)
    assert stack.plan(image(local_file_path="disk")).change("images.i")["before"] == {"status": "queued"}
    stack.apply()
    assert cloud.one("images", "i")["status"] == "active"


def test_a_changed_source_refreshes_the_image_and_leaves_its_servers(stack, cloud, proxy):
    def config(file, **fields):
        return image(local_file_path=file, **fields) | {
            "servers": {"vm": {"flavor": "m1.tiny", "image": "i", "networks": []}}
        }

    for name, data in (("one", DATA), ("moved", DATA)):
        (stack.folder / name).write_bytes(data)
    stack.apply(config("one"))
    first, server = cloud.one("images", "i")["id"], cloud.one("servers", "vm")
    assert stack.plan(config("moved")).actions == {}

    (stack.folder / "one").write_bytes(DATA * 2)
    assert stack.apply(config("one", on_replace="retire")).actions == {"images.i": "replace"}
    assert [call.split()[0] for call in proxy.writes()] == ["POST", "PUT", "PATCH"]
    (retired,) = cloud.all("hidden_images")
    assert (retired["id"], retired["name"].startswith("i-retired-"), cloud.one("images", "i")["size"]) == (
        first,
        True,
        2 * len(DATA),
    )

    (stack.folder / "one").write_bytes(DATA * 3)
    assert "data loss" in stack.refused(config("one"))
    stack.apply(None, "--allow-data-loss")
    assert [call.split()[0] for call in proxy.writes()] == ["POST", "PUT", "DELETE"]
    assert (cloud.names("images"), cloud.one("servers", "vm")["image"]) == (["i", "tiny"], server["image"])


def test_an_image_is_retired_only_once_its_successor_is_there(stack, cloud, proxy):
    (stack.folder / "disk").write_bytes(DATA)
    stack.apply(image(local_file_path="disk", on_replace="retire"))
    first = cloud.one("images", "i")["id"]
    (stack.folder / "disk").write_bytes(DATA * 2)
    proxy.on("PUT .*/file", lambda call: refusal(500), times=1)
    stack.run("apply", "--auto-approve", code=1)
    assert cloud.one("images", "i", status="active")["id"] == first
    stack.apply()
    assert (cloud.one("images", "i")["size"], [each["id"] for each in cloud.all("hidden_images")]) == (
        2 * len(DATA),
        [first],
    )


def test_a_file_that_changed_after_the_plan_is_not_uploaded(stack, cloud):
    (stack.folder / "disk").write_bytes(DATA)
    stack.write(image(local_file_path="disk"))
    stack.run("plan", "--out", "saved")
    (stack.folder / "disk").write_bytes(DATA[::-1])
    assert "has changed since it was planned" in stack.run("apply", "saved", code=1).stdout
    assert cloud.all("images", name="i", status="active") == []


def peak_megabytes(pid):
    (line,) = (line for line in Path(f"/proc/{pid}/status").read_text().splitlines() if line.startswith("VmHWM"))
    return int(line.split()[1]) / 1024


class TestALargeImage:
    @pytest.fixture
    def environment(self, environment):
        """Past the proxy, which would hold the whole body."""
        return environment | {"OS_CLIENT_CONFIG_FILE": str(lab.CLOUDS_YAML)}

    @pytest.mark.both_modes
    @pytest.mark.timeout(900)
    def test_it_uploads_in_a_quarter_of_its_size_in_memory(self, stack, cloud, fleet):
        size = 600 << 20
        with (stack.folder / "disk").open("wb") as disk:
            disk.truncate(size)
        stack.write(image(local_file_path="disk"))
        process = stack.start("apply", "--auto-approve")
        # Its peak at exit would count the pytest that it was forked from.
        peaks = {}
        while process.poll() is None:
            with suppress(ValueError):
                peaks["coordinator"] = peak_megabytes(process.pid)
            time.sleep(0.1)
        assert (process.returncode, list(peaks)) == (0, ["coordinator"]), process.communicate()
        peaks |= {name: peak_megabytes(each.pid) for name, each in (fleet.processes if fleet else {}).items()}
        assert cloud.one("images", "i", status="active")["size"] == size
        stack.assert_converged()
        stack.destroy()
        assert max(peak for name, peak in peaks.items() if name != "nats") < 150


def test_many_volumes_are_waited_for_with_short_lists(stack, cloud, proxy):
    quota = {"admin": {"existing": True, "blockstorage_quota": {"volumes": 20}}}
    stack.apply({"projects": quota, "volumes": {f"v{number}": {"size": 1} for number in range(20)}})
    assert len(cloud.all("volumes", status="available")) == 20
    assert proxy.seen(r"volumes/detail\?all_tenants=1$") == []


def test_a_delete_that_the_backend_puts_back_fails(stack, proxy):
    stack.apply("volumes: {v: {size: 1}}")
    proxy.on("DELETE /cinder", lambda call: Reply(202), times=1)
    assert "Cinder did not delete it; it is available again" in stack.run("destroy", "--auto-approve", code=1).stdout
    stack.destroy()
