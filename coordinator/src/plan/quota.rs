//! Warnings that a plan will not fit its projects' quotas. Nothing is refused: use changes all the time.

use hashbrown::HashMap;
use std::collections::BTreeMap;

use stackfleet_schemas::{
    Address, Json, Object,
    kind::{Amount, Nature},
    kinds,
    message::Question,
};

use super::{
    decide::{Decision, Decisions, Fate},
    needs::{Pointee, pointee},
    removal::Removals,
    view::View,
};
use crate::model::Term;

pub fn warnings<'a>(
    view: &View<'a>,
    decisions: &Decisions<'a>,
    removals: &Removals<'a>,
    selected: &impl Fn(&Address) -> bool,
) -> Vec<String> {
    // By quota, region and project: how much more of each limit is needed.
    let mut growth: HashMap<_, BTreeMap<&str, i64>> = HashMap::new();
    for decision in decisions.managed().filter(|decision| selected(&decision.resource.address)) {
        let Some(project) = project_of(decisions, decision) else { continue };
        for each in &decision.resource.kind.consumes {
            let more = match (decision.fate, each.amount) {
                (Fate::Create | Fate::Replace(_), amount) => planned(view, decisions, decision, amount),
                (Fate::Keep(object), Amount::Field(name) | Amount::Of(name, _))
                    if decision.difference(name).is_some() =>
                {
                    planned(view, decisions, decision, each.amount)
                        - held(view, decision.region, decision.resource.kind, object, each.amount)
                }
                _ => continue,
            };
            *growth.entry((each.quota, decision.region, project)).or_default().entry(each.limit).or_default() += more;
        }
    }
    for removal in removals.list.iter().filter(|removal| selected(&removal.address)) {
        for each in &removal.kind.consumes {
            let limits = growth.get_mut(&(each.quota, removal.region, Pointee::Id(removal.object.text("project"))));
            if let Some(more) = limits.and_then(|limits| limits.get_mut(each.limit)) {
                *more -= held(view, removal.region, removal.kind, removal.object, each.amount);
            }
        }
    }

    let settings = decisions.managed().filter(|decision| decision.resource.kind.nature == Nature::Setting);
    let declared: HashMap<_, _> = settings
        .filter_map(|quota| Some(((quota.resource.kind.name, quota.region, pointee(quota, "project")?), quota)))
        .collect();
    let mut warnings = Vec::new();
    for (key @ (quota, region, project), limits) in
        growth.into_iter().filter(|(_, limits)| limits.values().any(|more| *more > 0))
    {
        let Some(kind) = kinds::named(quota) else { continue };
        let (id, name) = match project {
            Pointee::Id(id) => (
                Some(id.to_owned()),
                kind.target_of("project").map(|kind| view.name(kind, region, id)).unwrap_or_default(),
            ),
            Pointee::Pending(address) => (None, address.parts().last().map(ToString::to_string).unwrap_or_default()),
        };
        view.attempt(view.ask(region, Question::Usage(kind, id.clone())));
        for (limit, more) in limits {
            let Some((current, used)) = view.observed.usage(region, kind, id.clone(), limit) else { continue };
            let allowed =
                declared.get(&key).and_then(|quota| quota.terms.get(limit)?.known()?.as_i64()).unwrap_or(current);
            if more > 0 && allowed >= 0 && used + more > allowed {
                warnings.push(format!(
                    "project `{name}` would use {} of `{limit}`, and its `{quota}` allows {allowed}",
                    used + more
                ));
            }
        }
    }
    warnings.sort();
    warnings
}

/// A new child's project is its parent's.
fn project_of<'d>(decisions: &'d Decisions<'_>, decision: &'d Decision<'_>) -> Option<Pointee<'d>> {
    match decision.terms.get("project")? {
        Term::Attribute(parent, attribute) if attribute != "id" => project_of(decisions, decisions.get(parent)?),
        _ => pointee(decision, "project"),
    }
}

/// What is not known yet counts as nothing.
fn planned<'a>(view: &View<'a>, decisions: &Decisions<'a>, decision: &Decision<'a>, amount: Amount) -> i64 {
    let term = match amount {
        Amount::One => return 1,
        Amount::Field(name) => decision.terms.get(name).cloned(),
        Amount::Of(reference, name) => match decision.resource.fields.get(reference) {
            Some(Term::Attribute(target, _)) => decisions.attribute(view, target, name).ok().flatten(),
            _ => None,
        },
    };
    term.as_ref().and_then(Term::known).and_then(Json::as_i64).unwrap_or(0)
}

fn held(view: &View<'_>, region: &str, kind: stackfleet_schemas::KindRef, object: &Object, amount: Amount) -> i64 {
    let value = match amount {
        Amount::One => return 1,
        Amount::Field(name) => Some(object.get(name)),
        Amount::Of(reference, name) => {
            let target = kind
                .target_of(reference)
                .and_then(|kind| view.by_id(kind, region, object.text(reference)).ok().flatten());
            target.map(|target| target.get(name))
        }
    };
    value.and_then(Json::as_i64).unwrap_or(0)
}
