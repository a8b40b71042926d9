//! A YAML config's JSON Schema, for editors. It describes a file as it is written, before anything is expanded.

use itertools::Itertools;
use stackfleet_schemas::{
    Field, Fields, Json, JsonMap, KindRef, fields, json,
    kind::{Placement, Shape},
    kinds, reference,
    types::Type,
};

const EXPRESSION: &str = r"\{[{%]";
/// An editor checks a tagged value without its tag, so this is how a variable's name or a path looks.
const TAG_ARGUMENT: &str = r"^[A-Z_][A-Z0-9_]*$|[A-Za-z].*[./]|[./].*[A-Za-z]";

pub fn json_schema() -> Json {
    let declarable = kinds::all().iter().filter(|kind| !kind.placements.is_empty());
    let mut definitions: Fields = declarable.map(|kind| (kind.name.to_owned(), entry(kind))).collect();
    definitions.extend(controls().map(|(name, ty, text)| (format!("control-{name}"), described(value(&ty), text))));

    let anything = || json!({"type": ["object", "string", "null"]});
    let own = [
        ("stack", described(value(&Type::Text), "Names the ledger. Defaults to the file's or folder's name.")),
        (
            "vars",
            described(anything(), "Variables by name. One with no value must be given with `--var` or `--var-file`."),
        ),
        ("outputs", described(anything(), "Values that `stackfleet output` prints.")),
    ];
    let mut schema = mapping(JsonMap::from(fields(own)).into_iter().chain(sections(None)), false.into());
    schema["patternProperties"]["^x-"] = described(json!({}), "Ignored: a place for anchors.");
    schema["type"] = json!(["object", "null"]);
    schema["$schema"] = "http://json-schema.org/draft-07/schema#".into();
    schema["title"] = format!("stackfleet {} config", env!("CARGO_PKG_VERSION")).into();
    schema["definitions"] = definitions.into();
    schema
}

fn controls() -> [(&'static str, Type, &'static str); 10] {
    let texts = || Type::Set(Box::new(Type::Text));
    [
        ("existing", Type::Flag, "Find the object by its name or ID, and never change it."),
        ("protect", Type::Flag, "Refuse any plan that deletes or replaces it."),
        ("exclusive", Type::Flag, "Remove members that others added."),
        ("ignore", texts(), "Fields to send at creation and never compare."),
        ("moved_from", Type::Text, "Its former key or address, when its key and name both change."),
        ("depends_on", texts(), "Addresses of entries that come first, though it does not refer to them."),
        ("region", Type::Text, "Another region than the run's."),
        ("namesake", Type::Flag, "Let it have the same name as another entry."),
        ("for_each", Type::Any, "Repeat this for each element of a list or a mapping."),
        ("as", Type::Text, "The name of the element of `for_each`, instead of `item`."),
    ]
}

/// Editors prefer the Markdown, which is not part of the standard.
fn described(mut schema: Json, text: &str) -> Json {
    schema["description"] = text.into();
    schema["markdownDescription"] = text.into();
    schema
}

fn definition(name: &str) -> Json {
    json!({"$ref": format!("#/definitions/{name}")})
}

fn control(name: &str) -> (String, Json) {
    (name.to_owned(), definition(&format!("control-{name}")))
}

/// Text that stands for a value of another type.
fn deferred() -> String {
    format!("{EXPRESSION}|{TAG_ARGUMENT}")
}

fn any_case<'w>(words: impl IntoIterator<Item = &'w str>) -> String {
    let letter = |c: char| match c {
        _ if c.is_ascii_alphabetic() => format!("[{}{}]", c.to_ascii_lowercase(), c.to_ascii_uppercase()),
        _ => format!("[{c}]"),
    };
    format!(r"^\s*({})\s*$", words.into_iter().map(|word| word.chars().map(letter).join("")).join("|"))
}

/// A mapping with these keys, whose other keys take `others`. Any mapping may repeat, or merge another in.
fn mapping(properties: impl IntoIterator<Item = (String, Json)>, others: Json) -> Json {
    let common = [control("for_each"), control("as"), ("<<".to_owned(), json!({"doNotSuggest": true}))];
    let mut schema = json!({
        "type": ["object", "string", "null"],
        "pattern": deferred(),
        "properties": common.into_iter().chain(properties).collect::<Json>(),
    });
    if others == false {
        schema["patternProperties"] = json!({EXPRESSION: {}});
    }
    schema["additionalProperties"] = others;
    schema
}

/// A lone value counts as a list of one.
fn list(item: &Json) -> Json {
    json!({"anyOf": [{"type": "array", "items": item}, item]})
}

fn sections(parent: Option<KindRef>) -> impl Iterator<Item = (String, Json)> {
    kinds::sections(parent).iter().map(|(kind, placement)| {
        let text = format!("`{}`. {}", kind.name, reference::summary(kind));
        (placement.section.to_owned(), described(section(kind, placement), &text))
    })
}

fn section(kind: KindRef, placement: &Placement) -> Json {
    let entry = match placement.shorthand.and_then(|field| kind.field(field)) {
        Some(field) => json!({"anyOf": [definition(kind.name), value(&field.ty)]}),
        None => definition(kind.name),
    };
    match placement.shape {
        Shape::Keyed => mapping([], entry),
        Shape::Listed => list(&entry),
        Shape::Single => json!({"allOf": [entry]}),
    }
}

fn entry(kind: KindRef) -> Json {
    let controls = super::controls::NAMES.into_iter().filter(|name| match *name {
        "existing" => kind.field("name").is_some(),
        "region" => kind.is_regional(),
        _ => true,
    });
    mapping(controls.map(control).chain(sections(Some(kind))).chain(properties(&kind.fields)), false.into())
}

fn properties(fields: &[Field]) -> Vec<(String, Json)> {
    let (mut other_names, mut own_names) = (Vec::new(), Vec::new());
    for (field, text) in
        fields.iter().filter(|it| it.is_declarable()).filter_map(|it| Some((it, reference::field(it)?)))
    {
        let schema = if field.fans_out { list(&value(&field.ty)) } else { value(&field.ty) };
        let default = match text.default.as_str() {
            "" | "required" => text.default,
            default => format!("default: {default}"),
        };
        let hover = [text.holds, default, text.notes].into_iter().filter(|part| !part.is_empty()).join("; ");
        let mut schema = described(schema, &hover);
        own_names.push((field.name.to_owned(), schema.clone()));

        schema["doNotSuggest"] = true.into();
        let suffixed = ["id", "name"].into_iter().filter(|_| field.reference().is_some());
        let names =
            suffixed.map(|suffix| format!("{}_{suffix}", field.name)).chain(field.aliases.iter().map(|&it| it.into()));
        other_names.extend(names.map(|name| (name, schema.clone())));
    }
    // Of two with one name, the later counts.
    other_names.into_iter().chain(own_names).collect()
}

fn value(ty: &Type) -> Json {
    let or_spelled = |ty: &str, spelling: &str| json!({"type": [ty, "string", "null"], "pattern": format!("{spelling}|{}", deferred())});
    match ty {
        Type::Any => json!({}),
        Type::Text | Type::File => json!({"type": ["string", "number", "boolean", "null"]}),
        Type::Ip | Type::Cidr => json!({"type": ["string", "null"]}),
        // YAML reads one that has only digits as a number.
        Type::Mac => json!({"type": ["string", "number", "null"]}),
        Type::Flag => or_spelled("boolean", &any_case(["true", "false", "yes", "no", "on", "off"])),
        Type::Number => or_spelled("number", r"^\s*[-+]?[0-9.]+([eE][-+]?[0-9]+)?\s*$"),
        Type::Integer { min, max } => {
            let mut schema = or_spelled("integer", r"^\s*[-+]?[0-9]+(\.0)?\s*$");
            schema["minimum"] = (*min).into();
            if *max < i64::MAX {
                schema["maximum"] = (*max).into();
            }
            schema
        }
        Type::Choice(choices) => {
            // A misspelling of a choice in capitals would pass for a variable's name.
            let is_in_capitals = choices.iter().any(|choice| **choice == choice.to_uppercase());
            let otherwise = if is_in_capitals { EXPRESSION.to_owned() } else { deferred() };
            let spelled = format!("{}|{otherwise}", any_case(choices.iter().copied()));
            json!({"anyOf": [{"enum": choices}, {"type": ["string", "null"], "pattern": spelled}]})
        }
        Type::Reference(_) => json!({
            "type": ["string", "number", "boolean", "object", "null"],
            "anyOf": [{"required": ["name"]}, {"required": ["id"]}],
        }),
        Type::List(item) | Type::Set(item) => list(&value(item)),
        Type::Map(item) => mapping([], value(item)),
        Type::Record(parts) => {
            let lone = parts.first().map(|first| json!({"allOf": [value(&first.ty), {"not": {"type": "object"}}]}));
            json!({"anyOf": std::iter::once(mapping(properties(parts), false.into())).chain(lone).collect::<Json>()})
        }
    }
}

#[test]
fn every_control_is_described() {
    assert!(super::controls::NAMES.iter().all(|name| controls().iter().any(|(each, ..)| each == name)));
}
