//! What each resource comes after: what it refers to, and what the kinds' declarations add to that.

use hashbrown::{HashMap, HashSet};

use itertools::Itertools;
use stackfleet_schemas::{Address, Json, KindRef, kind::Nature, kinds, message::Question, types::Type};

use super::{
    decide::{Decision, Decisions, Fate},
    view::View,
};
use crate::model::Term;

/// For each managed resource, the managed resources that come first.
pub type Needs<'a> = HashMap<&'a Address, Box<[Address]>>;

/// An object that exists, or the entry that will make it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Pointee<'d> {
    Id(&'d str),
    Pending(&'d Address),
}

/// How many references may lead from a field's target up to the start of a chain.
const LONGEST_CLIMB: usize = 3;

pub fn all<'a>(view: &View<'a>, decisions: &Decisions<'a>) -> Needs<'a> {
    let web = Web::new(decisions);
    let access = Access::new(view, &web);
    let mut needs = Needs::new();
    let mut refused = HashSet::new();
    for decision in decisions.managed() {
        let (address, kind) = (&decision.resource.address, decision.resource.kind);
        let mut earlier: Vec<&Address> = decision.resource.needs().collect();
        earlier.extend(kind.after.iter().flat_map(|(field, chain)| web.follow(decision, field, chain)));
        if kind.narrowed_by.is_none_or(|field| !decision.resource.fields.contains_key(field)) {
            earlier.extend(kind.after_every.iter().filter_map(|kind| web.by_kind.get(kind)).flatten());
        }
        // What it needed when it was made still decides the order in which things go.
        earlier.extend(decision.entry.into_iter().flat_map(|entry| &entry.needs));
        match pointee(decision, "project")
            .filter(|_| kind.scoped)
            .map(|project| (project, access.to(view, &web, project)))
        {
            Some((_, Some(grants))) => earlier.extend(grants),
            Some((project, None)) if decision.id().is_none() && refused.insert(project) => {
                let name = web
                    .by_pointee
                    .get(&project)
                    .and_then(|project| project.terms.get("name")?.known()?.as_str())
                    .unwrap_or_default();
                let error = decision.resource.error("project", format!("the credentials have no role on the project `{name}`, and a {kind} is created with a token that is scoped to its project"));
                view.fail(error.help("add the caller to `role_assignments` for that project"));
            }
            _ => {}
        }
        let is_managed = |need: &&Address| {
            *need != address && decisions.get(need).is_some_and(|need| need.resource.lookup.is_none())
        };
        needs.insert(address, earlier.into_iter().filter(is_managed).sorted().dedup().cloned().collect());
    }
    needs
}

/// What a decision's references point to, by field.
fn pointees<'d>(decision: &'d Decision<'_>) -> Vec<(&'static str, &'static str, Pointee<'d>)> {
    fn walk<'d>(ty: &'static Type, term: &'d Term) -> Vec<(&'static str, Pointee<'d>)> {
        match (ty, term) {
            (_, Term::Known(value)) => {
                ty.targets(value).into_iter().map(|(reference, id)| (reference.kind, Pointee::Id(id))).collect()
            }
            (Type::Reference(reference), Term::Attribute(address, _)) => {
                vec![(reference.kind, Pointee::Pending(address))]
            }
            (Type::List(item) | Type::Set(item), Term::List(items)) => {
                items.iter().flat_map(|each| walk(item, each)).collect()
            }
            (Type::Record(fields), Term::Map(entries)) => {
                fields.iter().filter_map(|field| Some(walk(&field.ty, entries.get(field.name)?))).flatten().collect()
            }
            _ => Vec::new(),
        }
    }
    let kind = decision.resource.kind;
    if let Fate::Uses(object) = decision.fate {
        return kind
            .targets(&object.fields)
            .map(|target| (target.field.name, target.kind.name, Pointee::Id(target.id)))
            .collect();
    }
    let given = kind.fields.iter().filter_map(|field| Some((field, decision.terms.get(field.name)?)));
    given
        .flat_map(|(field, term)| walk(&field.ty, term).into_iter().map(|(kind, target)| (field.name, kind, target)))
        .collect()
}

/// What the single reference `field` points to.
pub fn pointee<'d>(decision: &'d Decision<'_>, field: &str) -> Option<Pointee<'d>> {
    match (decision.fate, decision.terms.get(field)) {
        (Fate::Uses(object), _) => object.get(field).as_str().map(Pointee::Id),
        (_, Some(Term::Known(Json::String(id)))) => Some(Pointee::Id(id)),
        (_, Some(Term::Attribute(address, _))) => Some(Pointee::Pending(address)),
        _ => None,
    }
}

fn itself<'d>(decision: &'d Decision<'_>) -> Pointee<'d> {
    decision.id().map_or(Pointee::Pending(&decision.resource.address), Pointee::Id)
}

/// The references between resources, in both directions.
struct Web<'d, 'a> {
    decisions: &'d Decisions<'a>,
    by_pointee: HashMap<Pointee<'d>, &'d Decision<'a>>,
    by_kind: HashMap<&'static str, Vec<&'d Address>>,
    referrers: HashMap<(&'static str, Pointee<'d>), Vec<&'d Decision<'a>>>,
}

impl<'d, 'a> Web<'d, 'a> {
    fn new(decisions: &'d Decisions<'a>) -> Self {
        let mut web =
            Self { decisions, by_pointee: HashMap::new(), by_kind: HashMap::new(), referrers: HashMap::new() };
        for decision in decisions.iter() {
            let kind = decision.resource.kind;
            // A setting has its parent's ID.
            if kind.nature != Nature::Setting {
                web.by_pointee.insert(itself(decision), decision);
            }
            web.by_kind.entry(kind.name).or_default().push(&decision.resource.address);
            pointees(decision)
                .into_iter()
                .for_each(|(_, _, target)| web.referrers.entry((kind.name, target)).or_default().push(decision));
        }
        web
    }

    fn climb(&self, (kind, from): (&str, Pointee<'d>), goal: &str, steps: usize, found: &mut HashSet<Pointee<'d>>) {
        if kind == goal {
            found.insert(from);
        } else if let Some(decision) = self.by_pointee.get(&from).filter(|_| steps > 0) {
            pointees(decision).into_iter().for_each(|(_, kind, next)| self.climb((kind, next), goal, steps - 1, found));
        }
    }

    /// See [`Kind::after`](stackfleet_schemas::Kind::after).
    fn follow(&self, decision: &'d Decision<'a>, field: &str, chain: &[&'static str]) -> Vec<&'d Address> {
        let Some((top, below)) = chain.split_first() else { return Vec::new() };
        let resolved =
            pointees(decision).into_iter().filter(|(name, ..)| *name == field).map(|(_, kind, target)| (kind, target));
        // Where a value is another entry's attribute, such as a server's port, the way up is through that entry.
        let written = decision
            .resource
            .fields
            .get(field)
            .into_iter()
            .flat_map(Term::attributes)
            .filter_map(|(address, _)| self.decisions.get(address));
        let mut level = HashSet::new();
        resolved
            .chain(written.map(|entry| (entry.resource.kind.name, itself(entry))))
            .for_each(|start| self.climb(start, top, LONGEST_CLIMB, &mut level));

        let concerns_us = |other: &&Decision<'a>| {
            let grantee = pointee(other, "project").filter(|_| other.resource.kind.nature == Nature::Grant);
            other.region == decision.region
                && grantee
                    .is_none_or(|grantee| grantee == Pointee::Id("*") || Some(grantee) == pointee(decision, "project"))
        };
        let mut earlier = Vec::new();
        for kind in below {
            let referrers = level.iter().filter_map(|target| self.referrers.get(&(*kind, *target))).flatten().copied();
            let referrers: Vec<_> = referrers.filter(concerns_us).collect();
            earlier.extend(referrers.iter().map(|referrer| &referrer.resource.address));
            level = referrers.into_iter().map(itself).collect();
        }
        earlier
    }
}

/// Where the caller can scope a token, and the grants in the config that let it.
struct Access<'d>(HashMap<Pointee<'d>, Vec<&'d Address>>);

impl<'d> Access<'d> {
    fn new<'a: 'd>(view: &'d View<'a>, web: &Web<'d, 'a>) -> Self {
        let caller = &view.cloud.caller;
        let elsewhere =
            |decision: &Decision<'a>| pointee(decision, "project") != caller.project.as_deref().map(Pointee::Id);
        if web
            .decisions
            .managed()
            .any(|decision| decision.resource.kind.scoped && decision.id().is_none() && elsewhere(decision))
        {
            view.attempt(view.ask(&view.cloud.place.region, Question::Footing));
        }
        let mut holders: Vec<Pointee<'d>> =
            view.observed.footing.revoking.iter().chain([&caller.user]).map(|id| Pointee::Id(id)).collect();
        let mut reached: HashMap<_, Vec<&Address>> = holders.iter().map(|holder| (*holder, Vec::new())).collect();
        let conferring: Vec<KindRef> = kinds::all().iter().filter(|kind| !kind.confers.is_empty()).collect();
        while let Some(holder) = holders.pop() {
            for grant in conferring.iter().filter_map(|kind| web.referrers.get(&(kind.name, holder))).flatten() {
                let is_set = |flag: &str| grant.terms.get(flag).and_then(Term::known) == Some(&Json::Bool(true));
                let conferrals = grant
                    .resource
                    .kind
                    .confers
                    .iter()
                    .filter(|each| each.when.is_none_or(|(flag, value)| is_set(flag) == value));
                let held =
                    conferrals.filter(|each| each.holders.iter().any(|field| pointee(grant, field) == Some(holder)));
                for target in held.filter_map(|each| pointee(grant, each.target)) {
                    if !reached.contains_key(&target) {
                        reached.insert(target, [reached[&holder].as_slice(), &[&grant.resource.address]].concat());
                        holders.push(target);
                    }
                }
            }
        }
        Self(reached)
    }

    /// The grants that must be in place first; `None` if there is no way in.
    fn to(&self, view: &View<'_>, web: &Web<'d, '_>, project: Pointee<'d>) -> Option<Vec<&'d Address>> {
        let domain = web.by_pointee.get(&project).and_then(|project| pointee(project, "domain"));
        let ways = || [Some(project), domain].into_iter().flatten();
        let open = |way| matches!(way, Pointee::Id(id) if view.observed.footing.reachable.contains(id) || view.cloud.caller.project.as_deref() == Some(id));
        ways().find_map(|way| self.0.get(&way).cloned()).or_else(|| ways().any(open).then(Vec::new))
    }
}
