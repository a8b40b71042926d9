"""Rating: the API alone, so prices can be set and nothing is ever charged."""

from ..process import run
from ..service import Service, config_file, serve_wsgi, write_config

# CloudKitty's package ships no pipeline.
_PIPELINE = """\
[pipeline:cloudkitty+keystone]
pipeline = request_id authtoken api

[app:api]
paste.app_factory = cloudkitty.api.app:app_factory

[filter:request_id]
paste.filter_factory = oslo_middleware:RequestId.factory

[filter:authtoken]
paste.filter_factory = cloudkitty.api.middleware:AuthTokenMiddleware.factory
acl_public_routes = /, /v1
"""


def configure() -> None:
    pipeline = config_file("cloudkitty").with_name("api_paste.ini")
    pipeline.write_text(_PIPELINE)
    storage = {"version": 1, "backend": "sqlalchemy"}
    write_config("cloudkitty", {"DEFAULT": {"api_paste_config": pipeline}, "storage": storage})


def migrate() -> None:
    run("cloudkitty-dbsync", "--config-file", config_file("cloudkitty"), "upgrade")


def start() -> None:
    load_policy = "from cloudkitty.common import policy; policy.init()"
    serve_wsgi("cloudkitty", "cloudkitty.wsgi.api", load_policy=load_policy, workers=1)


SERVICE = Service(
    "cloudkitty", "rating", "", "/v1/rating/module_config/hashmap/groups", configure, migrate, start, uses_queue=True
)  # fmt: skip
