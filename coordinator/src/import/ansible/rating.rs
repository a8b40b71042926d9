//! CloudKitty's prices.

use stackfleet_schemas::Json;

use super::{
    super::Declaration,
    Converted, Converter,
    item::{Item, Stop},
};

const SWITCH: &str = "openstack_cloudkitty_enable";

pub fn field(converter: &mut Converter, item: &Item) -> Converted {
    let service = rated_service(converter, item)?;
    let field = converter.declare("rating_field", item.copy(&["name"])?.with("service", service))?;
    converter.within(item, "mappings", |converter, item| {
        price(converter, item, item.copy(&["value"])?.with("field", field.as_str()))
    });
    Ok(())
}

pub fn service(converter: &mut Converter, item: &Item) -> Converted {
    let service = rated_service(converter, item)?;
    price(converter, item, Declaration::default().with("service", service))
}

fn rated_service(converter: &mut Converter, item: &Item) -> Converted<String> {
    if converter.settings(&[SWITCH]).flag(SWITCH)? != Some(true) {
        return Err(Stop::Skip(format!("`{SWITCH}` is not true")));
    }
    converter.declare("rating_service", Declaration::default().with("name", item.required("service")?.clone()))
}

fn price(converter: &mut Converter, item: &Item, mapping: Declaration) -> Converted {
    let group = match item.get("group")? {
        Json::Null => None,
        name => Some(converter.declare("rating_group", Declaration::default().with("name", name.clone()))?),
    };
    let mapping = mapping.with("cost", item.get("cost")?.clone()).with("type", item.get("type")?.clone());
    converter.declare("rating_mapping", mapping.with("group", group)).map(drop)
}
