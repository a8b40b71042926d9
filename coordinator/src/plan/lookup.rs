//! Finding an existing object by its name or ID.

use itertools::Itertools;
use stackfleet_schemas::{Fields, Json, Object, field::Fallback, fields, plain};

use super::{
    Halt,
    decide::{Decisions, callers},
    view::View,
};
use crate::{
    diagnostic::Diagnostic,
    model::{Lookup, Resource, Term, Terms},
};

pub fn find<'a>(
    view: &View<'a>,
    decisions: &Decisions<'a>,
    resource: &Resource,
    region: &'a str,
    terms: &Terms,
) -> Result<&'a Object, Halt> {
    let (kind, lookup) = (resource.kind, resource.lookup.as_ref().ok_or(Halt::Open)?);
    let known =
        terms.iter().map(|(name, term)| Some((name.clone(), term.known()?.clone()))).collect::<Option<Fields>>();
    let pattern = known.ok_or_else(|| {
        resource.error("", format!("an existing {kind} cannot be in something that this plan creates"))
    })?;
    let text = pattern.get("name").map(plain).unwrap_or_default();

    let by_id = || view.by_id(kind, region, &text);
    let by_name = || by_name(view, decisions, resource, lookup, region, pattern.clone());
    // Such as a floating IP's address.
    let other_name =
        kind.also_known_by.and_then(|name| Some((name, kind.field(name)?.ty.coerce(&text.as_str().into()).ok()?)));
    let found = if let Some(other_name) = other_name {
        view.matching(kind, region, &fields([other_name]))?
    } else if looks_like_id(&text) {
        by_id()?.map_or_else(by_name, |object| Ok(vec![object]))?
    } else {
        Some(by_name()?).filter(|named| !named.is_empty()).map_or_else(|| by_id().map(Vec::from_iter), Ok)?
    };
    match found.as_slice() {
        [only] => Ok(only),
        [] => Err(no_match(decisions, resource, lookup, &text).into()),
        several => {
            let ids = several.iter().map(|object| &object.id).join(", ");
            Err(resource
                .error("", format!("{} objects are a {kind} named `{text}`: {ids}", several.len()))
                .help("give the ID of the one that you mean")
                .into())
        }
    }
}

fn looks_like_id(text: &str) -> bool {
    text.len() >= 32 && text.chars().all(|c| c.is_ascii_hexdigit() || c == '-')
}

fn by_name<'a>(
    view: &View<'a>,
    decisions: &Decisions<'a>,
    resource: &Resource,
    lookup: &Lookup,
    region: &'a str,
    mut pattern: Fields,
) -> Result<Vec<&'a Object>, Halt> {
    let kind = resource.kind;
    if kind.field("name").is_none() {
        return Ok(Vec::new());
    }
    let qualified = pattern.len() > 1;
    for field in
        kind.fields.iter().filter(|field| matches!(field.default, Fallback::CallerDomain | Fallback::CallerUser))
    {
        pattern.set_default(field.name.into(), callers(view, &field.default).into());
    }
    if qualified || !kind.is_owned() {
        return view.matching(kind, region, &pattern);
    }
    // `None` is a project that does not exist yet, and so owns nothing.
    let home = || -> Result<Option<Json>, Halt> {
        match &lookup.home {
            Some(term) => Ok(decisions.resolve(view, resource, "project", term)?.known().cloned()),
            None => Ok(callers(view, &Fallback::CallerProject)),
        }
    };
    if !lookup.foreign {
        let Some(home) = home()? else { return Ok(Vec::new()) };
        pattern.insert("project".into(), home);
        return view.matching(kind, region, &pattern);
    }
    let mut found = view.matching(kind, region, &pattern)?;
    if lookup.declared || kind.field("visibility").is_some() {
        // An entry's children would write to it, and a private object cannot be used: another project's must be shared.
        let home = home()?;
        found.retain(|object| object.is_shared() || Some(object.get("project")) == home.as_ref());
    }
    if let Some(flag) = &lookup.prefer {
        narrow(&mut found, |object| *object.get(flag) == true);
    }
    if found.len() > 1 {
        let home = home()?;
        narrow(&mut found, |object| !kind.is_pending(object) && *object.get("hidden") != true);
        narrow(&mut found, |object| Some(object.get("project")) == home.as_ref());
        narrow(&mut found, |object| object.text("visibility") == "public");
    }
    Ok(found)
}

/// Keeps the `preferred`, if there are any.
fn narrow(found: &mut Vec<&Object>, preferred: impl Fn(&Object) -> bool) {
    if found.iter().any(|object| preferred(object)) {
        found.retain(|object| preferred(object));
    }
}

fn no_match(decisions: &Decisions<'_>, resource: &Resource, lookup: &Lookup, text: &str) -> Diagnostic {
    let kind = resource.kind;
    let mut error = resource.error("", format!("no {kind} has the key, name or ID `{text}`"));
    if kind.is_owned() && !lookup.foreign {
        error = error.help("a name is sought in the same project; for another, write `{name: …, project: …}`");
    }
    let declared = decisions.managed().map(|each| each.resource).filter(|each| each.kind == kind);
    let keys = declared
        .filter_map(|each| {
            Some((each.address.parts().last()?.to_string(), each.fields.get("name").and_then(Term::known)))
        })
        .collect_vec();
    match keys.iter().find(|(_, name)| name.is_some_and(|name| name == text)) {
        Some((key, _)) => error.help(format!("refer to the entry of that name by its key, `{key}`")),
        None => error.suggest(text, keys.iter().map(|(key, _)| key.as_str())),
    }
}
