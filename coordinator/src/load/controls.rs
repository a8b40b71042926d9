//! The keys that an entry of any kind may have.

use stackfleet_schemas::{Address, Json, field::Compare, kind::Shape, kinds, types::Type};

use super::{keys::Keys, node::Node};
use crate::{
    diagnostic::Diagnostic,
    model::{Lookup, Resource},
};

pub const NAMES: [&str; 8] =
    ["existing", "protect", "exclusive", "ignore", "moved_from", "depends_on", "region", "namesake"];

pub fn set(resource: &mut Resource, name: &str, node: &Node, keys: &Keys) -> Result<(), Option<Diagnostic>> {
    let kind = resource.kind;
    let text = |node: &Node| node.text().ok_or_else(|| node.error(format!("`{name}`: expected text")));
    let flag = || {
        let value = Type::Flag.coerce(&node.to_json()).map_err(|why| node.error(format!("`{name}`: {why}")));
        value.map(|flag| flag == Json::Bool(true))
    };
    match name {
        _ if node.is_null() => {}
        "existing" if kind.field("name").is_none() => {
            return Err(node.error(format!("a {kind} has no name to be found by")));
        }
        "existing" => {
            resource.lookup = flag()?.then(|| Box::new(Lookup { foreign: true, declared: true, ..Lookup::default() }))
        }
        "protect" => resource.controls.protect = flag()?,
        "namesake" if kind.unique => return Err(node.error(format!("the service refuses a second such {kind}"))),
        "namesake" => resource.controls.namesake = flag()?,
        "exclusive" => {
            let has_members = kinds::all()
                .iter()
                .any(|member| member.collections.iter().any(|each| member.target_of(each.field) == Some(kind)));
            if !has_members && kind.fields.iter().all(|field| field.compare != Compare::Members) {
                return Err(node.error(format!("a {kind} has no collection for `exclusive` to govern")));
            }
            resource.controls.exclusive = flag()?;
        }
        "region" if !kind.is_regional() => return Err(node.error(format!("a {kind} belongs to no region"))),
        "region" => resource.controls.region = Some(text(node)?),
        "ignore" => {
            let sections = kinds::sections(Some(kind)).iter().filter(|(_, placement)| placement.shape == Shape::Listed);
            let known: Vec<&str> =
                kind.fields.iter().map(|field| field.name).chain(sections.map(|(_, each)| each.section)).collect();
            for item in node.items() {
                let given = text(item)?;
                let field =
                    stackfleet_schemas::Field::named(&kind.fields, &given).map_or(given.as_str(), |field| field.name);
                if !known.contains(&field) {
                    return Err(item
                        .error(format!("a {kind} has no field `{given}`"))
                        .map(|error| error.suggest(&given, known)));
                }
                resource.controls.ignore.insert(field.to_owned());
            }
        }
        "moved_from" => resource.controls.moved_from = Some(former_address(resource, &text(node)?)),
        _ => {
            for item in node.items() {
                let address: Address = text(item)?.parse().map_err(|error| item.error(format!("{error}")))?;
                let before = resource.controls.depends_on.len();
                resource.controls.depends_on.extend(keys.under(&address).map(|(each, _)| each.clone()));
                if resource.controls.depends_on.len() == before && keys.under(&address).next().is_none() {
                    return Err(item.error(format!("the config has no `{address}`")));
                }
            }
        }
    }
    Ok(())
}

/// A whole address, or just the former key in the same section.
fn former_address(resource: &Resource, text: &str) -> Address {
    let parts = resource.address.parts();
    let whole = text
        .parse::<Address>()
        .ok()
        .filter(|former| former.parts().len() > 1 && former.parts().first() == parts.first());
    whole.unwrap_or_else(|| parts.iter().take(parts.len().saturating_sub(1)).cloned().collect::<Address>().join(text))
}
