//! What the cloud would refuse, found offline from each kind's claims and inspection. No kind is named here.

#[cfg(test)]
mod tests;

use std::{collections::BTreeMap, net::IpAddr};

use itertools::Itertools;
use stackfleet_schemas::{
    Address, Fields, Json, Name, items,
    kind::{Claim, Flaw},
    kinds::PROVISIONAL_CIDR,
    types::{Type, parse_cidr},
};

use super::Config;
use crate::{
    diagnostic::Diagnostic,
    model::{Resource, Term},
};

type Resources = BTreeMap<Address, Resource>;

/// One slip in a template can make a doubt about every entry.
const MOST_DOUBTS: usize = 20;

pub fn errors(resources: &Resources) -> impl Iterator<Item = Diagnostic> {
    let certain = flaws(resources.values()).filter(|(_, flaw)| flaw.is_certain);
    let certain = certain.map(|(resource, flaw)| {
        resource.error(flaw.field, format!("`{}`: {}", resource.address, flaw.message)).help(flaw.remedy)
    });
    certain.chain(clashes(resources))
}

impl Config {
    /// What the cloud may well accept, and is likely to be a slip all the same.
    pub fn doubts(&self) -> Vec<String> {
        let mut likely = flaws(self.desired.resources.iter()).filter(|(_, flaw)| !flaw.is_certain);
        let describe = |(resource, flaw): (&Resource, Flaw)| {
            let place =
                resource.error(flaw.field, "").span.map(|span| self.sources.place(span) + ": ").unwrap_or_default();
            format!("{place}`{}`: {}; {}", resource.address, flaw.message, flaw.remedy)
        };
        let mut doubts = likely.by_ref().take(MOST_DOUBTS).map(describe).collect_vec();
        doubts.extend(Some(likely.count()).filter(|more| *more > 0).map(|more| format!("and {more} more like these")));
        doubts
    }
}

/// An ignored field is never sent to an object that exists, so it may say anything.
fn binding<'r>(resource: &'r Resource, field: &str) -> Option<&'r Term> {
    resource.fields.get(field).filter(|_| resource.lookup.is_none() && !resource.controls.ignore.contains(field))
}

fn flaws<'r>(resources: impl Iterator<Item = &'r Resource>) -> impl Iterator<Item = (&'r Resource, Flaw)> {
    resources.filter_map(|resource| Some((resource, resource.kind.inspect?))).flat_map(|(resource, inspect)| {
        let visible = |name: &Name| match binding(resource, name) {
            Some(Term::Known(value)) => (name.clone(), value.clone()),
            _ => (name.clone(), Json::Null),
        };
        let fields: Fields = resource.fields.keys().map(visible).collect();
        inspect(&fields).into_iter().map(move |flaw| (resource, flaw))
    })
}

/// Two holdings clash if they are in one contest and their extents meet.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Contest<'r> {
    what: &'static str,
    region: Option<&'r str>,
    within: Option<(&'r Address, &'r str)>,
    /// The value itself, unless that is a network.
    value: Option<&'r str>,
}

struct Holding<'r> {
    contest: Contest<'r>,
    /// A network's first and last address.
    extent: Option<(IpAddr, IpAddr)>,
    value: &'r str,
    holder: &'r Resource,
    claim: &'static Claim,
}

impl Holding<'_> {
    fn error(&self, message: String) -> Diagnostic {
        self.holder.error(self.claim.path.split('/').next().unwrap_or_default(), message)
    }
}

fn clashes(resources: &Resources) -> Vec<Diagnostic> {
    let claims = resources.values().flat_map(|holder| holder.kind.claims.iter().map(move |claim| (holder, claim)));
    let mut holdings = claims.filter_map(|(holder, claim)| holdings(resources, holder, claim)).flatten().collect_vec();
    holdings.sort_by(|a, b| (&a.contest, a.extent).cmp(&(&b.contest, b.extent)));

    let mut errors = Vec::new();
    // Of those so far in this contest, the one that reaches furthest.
    let mut widest: Option<&Holding<'_>> = None;
    for this in &holdings {
        let (first, last) = this.extent.unzip();
        let rival = widest.filter(|other| other.contest == this.contest && other.extent.unzip().1 >= first);
        errors.extend(rival.map(|other| clash(this, other)));
        widest = rival.filter(|other| other.extent.unzip().1 >= last).or(Some(this));
    }
    errors
}

fn clash(this: &Holding<'_>, other: &Holding<'_>) -> Diagnostic {
    let (one, two, what) = (&this.holder.address, &other.holder.address, this.claim.what);
    let values = if this.value == other.value {
        this.value.to_owned()
    } else {
        format!("{} overlaps {}", this.value, other.value)
    };
    let message = if one == two {
        format!("`{one}` has the same {what} twice: {values}")
    } else {
        format!("`{one}` and `{two}` cannot both have the same {what}: {values}")
    };
    this.error(message)
        .also(other.error(String::new()).span.filter(|_| one != two), "the other one")
        .help(this.claim.remedy)
}

fn holdings<'r>(resources: &'r Resources, holder: &'r Resource, claim: &'static Claim) -> Option<Vec<Holding<'r>>> {
    let within = match claim.within.map(|field| binding(holder, field)) {
        None => None,
        Some(Some(Term::Attribute(address, attribute))) => Some((address, attribute.as_str())),
        Some(_) => return None,
    };
    let (ty, values) = values_at(resources, holder, claim.path)?;
    let holding = |value: &'r str| {
        let extent = parse_cidr(value).filter(|_| matches!(ty, Type::Cidr)).map(|net| (net.network(), net.broadcast()));
        let region = holder.controls.region.as_deref();
        let contest = Contest { what: claim.what, region, within, value: extent.is_none().then_some(value) };
        Holding { contest, extent, value, holder, claim }
    };
    Some(values.into_iter().filter_map(Json::as_str).filter(|value| *value != PROVISIONAL_CIDR).map(holding).collect())
}

/// The known values at a claim's path, and their type.
fn values_at<'r>(
    resources: &'r Resources,
    resource: &'r Resource,
    path: &str,
) -> Option<(&'static Type, Vec<&'r Json>)> {
    let (name, inner) = path.split_once('/').unwrap_or((path, ""));
    let open = |term: &'r Term| term.known().filter(|_| !term.is_secret());
    match (resource.kind.field(name)?.ty.element(), binding(resource, name)?) {
        (Type::Reference(_), Term::Attribute(target, attribute)) if attribute == "id" => {
            values_at(resources, resources.get(target)?, inner)
        }
        (Type::Record(parts), records) => {
            let part = |record: &'r Term| match record {
                Term::Map(entries) => open(entries.get(inner)?),
                whole => open(whole)?.get(inner),
            };
            let values = match records {
                Term::List(records) => records.iter().filter_map(part).collect(),
                whole => items(open(whole)?).iter().map(|record| &record[inner]).collect(),
            };
            Some((&parts.iter().find(|part| part.name == inner)?.ty, values))
        }
        (ty, term) => Some((ty, vec![open(term)?])),
    }
}
