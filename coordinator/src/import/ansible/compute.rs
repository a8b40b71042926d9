//! What servers are made from: flavors, aggregates, volume types, images and cluster templates.

use stackfleet_schemas::{Fields, Json, kinds::glance::parse_checksum, plain};

use super::{
    super::Declaration,
    Converted, Converter,
    item::{Item, Stop},
};

pub fn flavor(converter: &mut Converter, item: &Item) -> Converted {
    let flavor = item
        .copy(&["name", "ram", "vcpus", "disk", "ephemeral", "swap", "is_public"])?
        .with("rx_tx_factor", item.get("rxtx_factor")?.clone())
        .with("flavor_id", Some(item.get("flavorid")?.clone()).filter(|id| id != "auto"))
        .with("extra_specs", item.texts("extra_specs")?);
    let projects = if item.flag("is_public")? == Some(false) { item.list("project")? } else { &[] };
    let flavor = converter.declare("flavor", flavor)?;
    for project in projects {
        let project = converter.find("project", project, &[])?;
        converter.declare(
            "flavor_access",
            Declaration::default().with("flavor", flavor.as_str()).with("project", project),
        )?;
    }
    Ok(())
}

pub fn aggregate(converter: &mut Converter, item: &Item) -> Converted {
    let aggregate = item.copy(&["name", "hosts"])?.with("zone", item.get("availability_zone")?.clone());
    converter.declare("aggregate", aggregate.with("metadata", item.texts("metadata")?)).map(drop)
}

pub fn volume_type(converter: &mut Converter, item: &Item) -> Converted {
    let volume_type = item.copy(&["name", "description"])?.with("is_public", item.flag("public")?);
    converter.declare("volume_type", volume_type.with("extra_specs", item.texts("extra_specs")?)).map(drop)
}

pub fn image(converter: &mut Converter, item: &Item) -> Converted {
    if item.get("image_url")?.is_null() {
        return Err(Stop::Skip(
            "it is built with diskimage-builder; build it, and declare the file as `local_file_path`".into(),
        ));
    }
    let all = converter.settings(&["os_images_public", "os_images_visibility", "os_images_common_properties"]);
    let by_flag = |is_public: bool| Json::from(if is_public { "public" } else { "private" });
    let given = |value: &Json| Some(value.clone()).filter(|value| !value.is_null());
    let visibility = given(item.get("visibility")?)
        .or(item.flag("is_public")?.map(by_flag))
        .or(given(all.get("os_images_visibility")?))
        .unwrap_or(by_flag(all.flag("os_images_public")?.unwrap_or(true)));

    let architecture = match item.get("architecture")?.as_str() {
        None => Some("x86_64"),
        Some("arm64" | "aarch64") => Some("aarch64"),
        Some(_) => None,
    };
    let layers = [
        all.texts("os_images_common_properties")?,
        architecture.map(|name| ("cpu_arch", name)).into_iter().collect(),
        item.texts("properties")?,
    ];
    let properties: Fields = layers.iter().filter_map(Json::as_object).flat_map(Clone::clone).collect();

    let checksum = given(item.get("checksum")?).filter(|checksum| parse_checksum(&plain(checksum)).is_some());
    if checksum.is_none() {
        item.skip("checksum", "a config takes an md5, sha256 or sha512 checksum itself, not the URL of one");
    }
    let image = item
        .copy(&["name"])?
        .with("project", converter.named_by(item, "owner", "project")?)
        .with("disk_format", given(item.get("type")?).unwrap_or("qcow2".into()))
        .with("container_format", "bare")
        .with("image_source_url", item.get("image_url")?.clone())
        .with("checksum", checksum)
        .with("visibility", visibility)
        .with("properties", (!properties.is_empty()).then_some(properties));
    converter.declare("image", image).map(drop)
}

pub fn cluster_template(converter: &mut Converter, item: &Item) -> Converted {
    #[rustfmt::skip]
    let mut template = item.copy(&[
        "name", "coe", "network_driver", "floating_ip_enabled", "dns_nameserver", "docker_volume_size",
        "registry_enabled", "tls_disabled", "keypair_id", "volume_driver", "http_proxy", "https_proxy", "no_proxy",
    ])?;
    for (field, key, kind) in [
        ("image", "image", "image"),
        ("flavor", "flavor", "flavor"),
        ("master_flavor", "master_flavor", "flavor"),
        ("external_network", "external_network_id", "network"),
        ("fixed_network", "fixed_network", "network"),
        ("fixed_subnet", "fixed_subnet", "subnet"),
    ] {
        template = template.with(field, converter.named_by(item, key, kind)?);
    }
    let all = converter.settings(&["os_container_clusters_public", "os_container_clusters_templates_hide"]);
    let template = template
        .with("labels", item.texts("labels")?)
        .with("master_lb_enabled", item.flag("master_lb_enabled")?.unwrap_or(true))
        .with("public", item.flag("public")?.or(all.flag("os_container_clusters_public")?))
        .with("hidden", item.flag("is_hidden")?.or(all.flag("os_container_clusters_templates_hide")?));
    converter.declare("cluster_template", template).map(drop)
}
