"""How the services of 2024.1 are served. They have no WSGI modules yet, and they need eventlet."""

from . import site

IN_USE = site.RELEASE <= "2024.1"

SERVER_OPTIONS = ("--worker-class", "eventlet")

# For each WSGI module of the newest release, the function that makes the same application.
_FACTORIES = {
    "cinder.wsgi.api": "cinder.wsgi.wsgi:initialize_application",
    "cloudkitty.wsgi.api": "cloudkitty.api.app:build_wsgi_app",
    "designate.wsgi.api": "designate.api.wsgi:init_application",
    "glance.wsgi.api": "glance.common.wsgi_app:init_app",
    "ironic.wsgi": "ironic.api.wsgi:initialize_wsgi_app",
    "keystone.wsgi.api": "keystone.server.wsgi:initialize_public_application",
    "magnum.wsgi.api": "magnum.api.app:build_wsgi_app",
    "manila.wsgi.api": "manila.wsgi.wsgi:initialize_application",
    "neutron.wsgi.api": "neutron.cmd.eventlet.server:main_api_eventlet",
    "nova.wsgi.osapi_compute": "nova.api.openstack.compute.wsgi:init_application",
    "octavia.wsgi.api": "octavia.api.app:setup_app",
    "placement.wsgi.api": "placement.wsgi:init_application",
}


def loading(module: str) -> str | None:
    """Code that defines `application`, where this release lacks `module`."""
    if not IN_USE or module not in _FACTORIES:
        return None
    source, factory = _FACTORIES[module].split(":")
    return f"from {source} import {factory}\napplication = {factory}()"
