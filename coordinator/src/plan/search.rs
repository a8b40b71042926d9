//! Making a data source's search: now, or during the apply if it depends on what that makes.

use std::collections::BTreeMap;

use stackfleet_schemas::{Address, Fields, KindRef, message::Question};

use super::{
    Halt,
    decide::{Decision, Decisions, Fate},
    view::View,
};
use crate::model::{ALL_IDS, Pick, Search, Term, Terms};

/// A search that the executor makes, before the first step that needs its result.
pub struct Postponed {
    pub kind: KindRef,
    pub region: String,
    pub search: Search,
    pub terms: Terms,
}

/// The fate, and the attributes that are not those of one object.
pub fn make<'a>(
    view: &View<'a>,
    decisions: &Decisions<'a>,
    decision: &Decision<'a>,
    search: &Search,
) -> Result<(Fate<'a>, Terms), Halt> {
    let Decision { resource, region, terms, .. } = decision;
    let (kind, caller) = (resource.kind, &view.cloud.caller);
    let mut changing = Vec::new();
    for need in resource.needs().filter_map(|need| decisions.get(need)) {
        match need.fate {
            Fate::Undecided if need.resource.lookup.is_none() && !view.options.as_is => return Err(Halt::Open),
            Fate::Create | Fate::Replace(_) => changing.push(need.resource.kind),
            Fate::Keep(_) if !need.differences().is_empty() => changing.push(need.resource.kind),
            _ => {}
        }
    }
    let values =
        terms.iter().map(|(name, term)| Some((name.clone(), term.known()?.clone()))).collect::<Option<Fields>>();
    let Some(values) = values else { return Ok((Fate::Postponed, Terms::new())) };

    let candidates = match Search::question(kind, &values, caller) {
        Question::Matching(_, pattern) => view.matching(kind, region, &pattern)?,
        _ => Vec::from_iter(view.by_id(kind, region, values["id"].as_str().unwrap_or_default())?),
    };
    let failed = |message: String| resource.error("", message);
    let found = search.fitting(kind, &values, candidates).map_err(failed)?;
    // What is found now will do unless the apply may give another answer: waiting would replace whatever reads it.
    let is_new =
        |need: &Decision<'_>| need.resource.kind == kind && need.id().is_none() && need.resource.lookup.is_none();
    let may_differ =
        found.is_empty() || search.pick == Pick::All || resource.needs().filter_map(|it| decisions.get(it)).any(is_new);
    Ok(match search.pick {
        _ if may_differ && !changing.is_empty() => (Fate::Postponed, Terms::new()),
        Pick::All => (Fate::Listed, [(ALL_IDS.into(), Term::Known(Search::ids(&found)))].into()),
        _ => (Fate::Uses(search.choose(kind, &values, found, caller).map_err(failed)?), Terms::new()),
    })
}

pub fn postponed(decisions: &Decisions<'_>) -> BTreeMap<Address, Postponed> {
    let waiting = decisions.iter().filter(|decision| matches!(decision.fate, Fate::Postponed));
    let postponed = |Decision { resource, region, terms, .. }: &Decision<'_>| {
        let search = resource.lookup.as_ref()?.search.clone()?;
        Some((
            resource.address.clone(),
            Postponed { kind: resource.kind, region: (*region).to_owned(), search, terms: terms.clone() },
        ))
    };
    waiting.filter_map(postponed).collect()
}
