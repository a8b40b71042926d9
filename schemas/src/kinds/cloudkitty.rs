//! CloudKitty: the prices of its hashmap module.

use super::{child_of, exactly_one, name};
use crate::{
    Api::CloudKitty,
    Field, Kind,
    field::*,
    json,
    kind::{Shape::*, Watch},
};

pub(super) fn kinds() -> Vec<Kind> {
    let mapping =
        price("rating_mapping", "rating/module_config/hashmap/mappings", "mappings", text("value").nullable())
            .id_in("mapping_id")
            .example(json!({"service": "my-rating-service"}))
            .identity(&["service", "field", "value", "group", "project"])
            .complete(|fields| {
                exactly_one(fields, &["service", "field"])?;
                match (fields.contains_key("field"), fields.contains_key("value")) {
                    (true, false) => Err(("", "a field's mapping needs the `value` that it prices".to_owned())),
                    (false, true) => Err(("value", "only a field's mapping takes a `value`".to_owned())),
                    _ => Ok(()),
                }
            });
    let threshold =
        price("rating_threshold", "rating/module_config/hashmap/thresholds", "thresholds", number("level").required())
            .id_in("threshold_id")
            .example(json!({"service": "my-rating-service"}))
            .identity(&["service", "field", "level", "project"])
            .complete(|fields| exactly_one(fields, &["service", "field"]));
    vec![
        named("rating_service", "rating/module_config/hashmap/services", "services")
            .id_in("service_id")
            .section("rating_services", Keyed),
        named("rating_field", "rating/module_config/hashmap/fields", "fields")
            .id_in("field_id")
            .fields([child_of("service", "rating_service", "service_id").cascades()])
            .nested("service", "fields", Keyed)
            .identity(&["service", "name"])
            .listed_by("service"),
        named("rating_group", "rating/module_config/hashmap/groups", "groups")
            .id_in("group_id")
            .section("rating_groups", Keyed),
        mapping,
        threshold,
    ]
}

fn named(kind: &'static str, path: &'static str, many: &'static str) -> Kind {
    Kind::new(kind, CloudKitty).rest(path, "", many).unfiltered().fields([name().create_only()]).unique().recreatable()
}

/// CloudKitty lets no price change once it applies, so a new one replaces it.
fn price(kind: &'static str, path: &'static str, many: &'static str, condition: Field) -> Kind {
    let fields = [
        reference("service", "rating_service", "service_id").cascades().nullable(),
        reference("field", "rating_field", "field_id").cascades().nullable(),
        condition,
        number("cost").required(),
        choice("type", &["flat", "rate"]).default("flat"),
        reference("group", "rating_group", "group_id").blocks().nullable(),
        reference("project", "project", "tenant_id").nullable(),
    ];
    Kind::new(kind, CloudKitty)
        .rest(path, "", many)
        .fields(fields.map(Field::create_only))
        .nested("service", many, Listed)
        .nested("field", many, Listed)
        .grant()
        .member_of("service", Watch::Exclusive)
        .member_of("field", Watch::Exclusive)
}
