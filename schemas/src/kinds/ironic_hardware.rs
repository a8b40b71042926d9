//! A node's RAID and BIOS settings, from the ways that people write them to the one that Ironic takes.

use super::Checked;
use crate::{Fields, Json, items, json, plain};

pub fn complete_node(fields: &mut Fields) -> Checked {
    // These are the least that a node must have reached, so false asks for nothing.
    fields.retain(|name, value| {
        !matches!(name.as_str(), "manage" | "inspect" | "clean" | "available") || *value != false
    });
    parse_json_text(fields, &["raid_config", "bios_settings", "clean_steps"])?;
    let is_partitioned = fields.contains_key("root_device");
    if let Some(raid) = fields.get_mut("raid_config").filter(|raid| !raid.is_null()) {
        let expected = "expected a mapping with `logical_disks`, `hardwareRAIDVolumes` or `softwareRAIDVolumes`";
        *raid = logical_disks(raid, is_partitioned).ok_or(("raid_config", expected.to_owned()))?;
    }
    if let Some(bios) = fields.get_mut("bios_settings").filter(|bios| !bios.is_null()) {
        let expected = "expected a mapping from a setting's name to its value";
        *bios = settings(bios).ok_or(("bios_settings", expected.to_owned()))?;
    }
    for field in ["bios_settings", "clean_steps"] {
        if let Some(key) = fields.get(field).and_then(password_in) {
            return Err((
                field,
                format!("`{key}` looks like a password, and this field is shown in plans and kept on the node"),
            ));
        }
    }
    let is_step = |step: &Json| step["interface"].is_string() && step["step"].is_string();
    match fields.get("clean_steps") {
        None | Some(Json::Null) => Ok(()),
        Some(Json::Array(steps)) if steps.iter().all(is_step) => Ok(()),
        Some(_) => Err(("clean_steps", "expected a list of steps, each with `interface` and `step`".to_owned())),
    }
}

/// A key, or the `name` beside a value, that stands for a password itself and not for a setting about one.
fn password_in(value: &Json) -> Option<&str> {
    let is_password =
        |key: &&str| ["password", "passwd", "passphrase", "secret"].iter().any(|end| key.to_lowercase().ends_with(end));
    let Some(entries) = value.as_object() else { return items(value).iter().find_map(password_in) };
    let mut names = entries.keys().map(String::as_str).chain(value["name"].as_str());
    names.find(is_password).or_else(|| entries.values().find_map(password_in))
}

/// Terraform's provider takes these as JSON text, and empty text as none.
pub fn parse_json_text(fields: &mut Fields, names: &[&'static str]) -> Checked {
    for name in names {
        match fields.get(name).and_then(Json::as_str).map(str::trim) {
            Some("") => fields.remove(name),
            Some(text) => {
                let parsed = serde_json::from_str(text).map_err(|error| (*name, format!("it is not JSON: {error}")))?;
                fields.insert((*name).into(), parsed)
            }
            None => None,
        };
    }
    Ok(())
}

/// Ironic's own form, or Metal3's. Without root device hints, the first volume is the root.
fn logical_disks(raid: &Json, has_root_hints: bool) -> Option<Json> {
    if raid["logical_disks"].is_array() {
        return Some(raid.clone());
    }
    let hardware = items(&raid["hardwareRAIDVolumes"]);
    let is_software = hardware.is_empty();
    let volumes = if is_software { raid["softwareRAIDVolumes"].as_array()? } else { hardware };
    let disk = |(position, volume): (usize, &Json)| {
        let size = volume["sizeGibibytes"].as_u64().filter(|size| *size > 0);
        let hints = |disk: &Json| disk.get("deviceName").map_or_else(|| disk.clone(), |name| json!({"name": name}));
        let physical = volume["physicalDisks"].as_array().map(|disks| disks.iter().map(hints).collect::<Json>());
        let mut disk = json!({
            "raid_level": plain(volume.get("level")?),
            "size_gb": size.map_or(json!("MAX"), Json::from),
            "volume_name": volume["name"],
            "disk_type": volume["rotational"].as_bool().map(|rotational| if rotational { "hdd" } else { "ssd" }),
            "number_of_physical_disks": volume["numberOfPhysicalDisks"],
            "controller": if is_software { Some("software") } else { volume["controller"].as_str() },
            "physical_disks": physical,
            "is_root_volume": (position == 0 && !has_root_hints).then_some(true),
        });
        disk.as_object_mut()?.retain(|_, value| !value.is_null());
        Some(disk)
    };
    Some(json!({"logical_disks": volumes.iter().enumerate().map(disk).collect::<Option<Json>>()?}))
}

/// A mapping, or Ironic's own list of names and values.
fn settings(bios: &Json) -> Option<Json> {
    match bios {
        Json::Object(named) => Some(named.iter().map(|(name, value)| (name, plain(value))).collect()),
        listed => {
            listed.as_array()?.iter().map(|each| Some((each["name"].as_str()?, plain(each.get("value")?)))).collect()
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fields;

    #[test]
    fn the_providers_json_text_becomes_what_ironic_takes() {
        let mut node = fields([
            (
                "raid_config",
                json!(
                    r#"{"hardwareRAIDVolumes": [{"level": "1", "rotational": false}, {"level": "5", "sizeGibibytes": 9}]}"#
                ),
            ),
            ("bios_settings", json!(r#"[{"name": "Threads", "value": 2}]"#)),
            ("clean_steps", json!("")),
            ("clean", json!(false)),
        ]);
        complete_node(&mut node).unwrap();
        let disks = json!([
            {"raid_level": "1", "size_gb": "MAX", "disk_type": "ssd", "is_root_volume": true},
            {"raid_level": "5", "size_gb": 9},
        ]);
        assert_eq!(
            Json::from(node),
            json!({"raid_config": {"logical_disks": disks}, "bios_settings": {"Threads": "2"}})
        );
    }

    #[test]
    fn a_password_among_the_settings_is_refused() {
        let step = json!([{"interface": "bios", "step": "apply", "args": {"settings": [{"name": "SetupPassword"}]}}]);
        assert!(complete_node(&mut fields([("clean_steps", step)])).is_err());
        assert!(complete_node(&mut fields([("bios_settings", json!({"SetupPassword": "x"}))])).is_err());
        assert!(complete_node(&mut fields([("bios_settings", json!({"PasswordStatus": "Locked"}))])).is_ok());
    }

    #[test]
    fn a_raid_layout_of_no_known_form_is_refused() {
        assert_eq!(complete_node(&mut fields([("raid_config", json!({"disks": []}))])).unwrap_err().0, "raid_config");
    }
}
