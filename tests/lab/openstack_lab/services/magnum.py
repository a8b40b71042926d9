"""Container infrastructure: the API alone, which is enough for cluster templates."""

from .. import site
from ..process import run
from ..service import Service, config_file, serve_wsgi, write_config


def configure() -> None:
    write_config("magnum", {"api": {"api_paste_config": site.VENV / "etc/magnum/api-paste.ini"}})


def migrate() -> None:
    run("magnum-db-manage", "--config-file", config_file("magnum"), "upgrade")


def start() -> None:
    # Each request would log in to the domain of the clusters' own users, of which there are none here.
    load_policy = (
        "from magnum.common import keystone, policy\n"
        "keystone.KeystoneClientV3.trustee_domain_id = 'trustees'\n"
        "policy.init().load_rules()"
    )
    serve_wsgi("magnum", "magnum.wsgi.api", load_policy=load_policy, workers=1)


SERVICE = Service(
    "magnum", "container-infra", "/v1", "/v1/clustertemplates", configure, migrate, start,
    needs=("neutron", "nova", "glance"), uses_queue=True,
)  # fmt: skip
