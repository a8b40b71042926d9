//! Magnum: templates for Kubernetes clusters.

use super::{name, project};
use crate::{Api::Magnum, Kind, field::*, json, kind::Shape::*};

pub(super) fn kinds() -> Vec<Kind> {
    vec![cluster_template()]
}

fn cluster_template() -> Kind {
    #[rustfmt::skip]
    let optional = [
        "keypair_id", "dns_nameserver", "volume_driver", "docker_storage_driver", "insecure_registry", "http_proxy",
        "https_proxy", "no_proxy",
    ];
    let off = ["public", "hidden", "master_lb_enabled", "registry_enabled", "tls_disabled"];
    Kind::new("cluster_template", Magnum)
        .rest("clustertemplates", "", "clustertemplates")
        .id_in("uuid")
        .unfiltered()
        .section("cluster_templates", Keyed)
        .fields([
            name(),
            project(),
            text("coe").create_only().required(),
            reference("image", "image", "image_id").foreign().required(),
            reference("flavor", "flavor", "flavor_id"),
            reference("master_flavor", "flavor", "master_flavor_id"),
            reference("external_network", "network", "external_network_id").foreign().prefer("external"),
            reference("fixed_network", "network", "fixed_network").foreign().nullable(),
            reference("fixed_subnet", "subnet", "fixed_subnet").foreign().nullable(),
            text("network_driver"),
            choice("server_type", &["vm", "bm"]).create_only().default("vm"),
            bounded("apiserver_port", 1024, 65535).nullable(),
            integer("docker_volume_size", 1).nullable(),
            flag("floating_ip_enabled").default(true),
            text("labels").map(),
            text("cluster_distro").computed(),
        ])
        .fields(optional.map(|name| text(name).nullable()))
        .fields(off.map(|name| flag(name).default(false)))
        .identity(&["project", "name"])
        .scoped()
        .listed_by("project")
        .recreatable()
        .example(json!({"coe": "kubernetes"}))
}
