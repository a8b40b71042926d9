//! For each declaration: which object it is, and whether that must be created, changed or replaced.

use std::collections::{HashMap, HashSet};

use itertools::Itertools;
use stackfleet_schemas::{
    Address, Fields, Json, Object,
    field::{Fallback, Mode},
    kind::Nature,
    message::Question,
};

use super::{
    Halt,
    diff::{self, Difference},
    lookup, records,
    view::{Handle, View},
};
use crate::{
    ledger::Entry,
    model::{Resource, Term, Terms},
};

pub struct Decision<'a> {
    pub resource: &'a Resource,
    pub region: &'a str,
    /// The resource's fields as far as they are known, with the caller's project or domain where it names none.
    pub terms: Terms,
    /// What the ledger says of its object, perhaps under a former address.
    pub entry: Option<&'a Entry>,
    pub fate: Fate<'a>,
    pub notes: Vec<String>,
}

pub enum Fate<'a> {
    Undecided,
    /// A lookup found this.
    Uses(&'a Object),
    /// Unchanged since the last apply, and not read.
    Trusted(&'a str),
    Create,
    Keep(&'a Object, Vec<Difference>),
    Replace(&'a Object, Vec<Difference>),
}

impl<'a> Decision<'a> {
    /// The ID of the object that it has now and will keep.
    pub fn id(&self) -> Option<&'a str> {
        match self.fate {
            Fate::Uses(object) | Fate::Keep(object, _) => Some(&object.id),
            Fate::Trusted(id) => Some(id),
            Fate::Undecided | Fate::Create | Fate::Replace(..) => None,
        }
    }

    pub fn differences(&self) -> &[Difference] {
        match &self.fate {
            Fate::Keep(_, differences) | Fate::Replace(_, differences) => differences,
            _ => &[],
        }
    }
}

pub struct Decisions<'a> {
    /// In dependency order.
    list: Vec<Decision<'a>>,
    positions: HashMap<&'a Address, usize>,
    /// The address that each object has.
    pub taken: HashMap<Handle<'a>, &'a Address>,
    /// The ledger's entry for each object.
    owners: HashMap<Handle<'a>, &'a Entry>,
    /// Ledger addresses that some declaration has taken up.
    pub claimed: HashSet<&'a Address>,
    attempted: Vec<bool>,
}

pub fn all<'a>(view: &View<'a>) -> Decisions<'a> {
    let resources = if view.options.destroy { &[][..] } else { &view.desired.resources };
    let start = |resource: &'a Resource| Decision {
        resource,
        region: view.cloud.region_of(resource.kind, resource.controls.region.as_deref()),
        terms: Terms::new(),
        entry: None,
        fate: Fate::Undecided,
        notes: Vec::new(),
    };
    let mut decisions = Decisions {
        list: resources.iter().map(start).collect(),
        positions: resources.iter().enumerate().map(|(position, resource)| (&resource.address, position)).collect(),
        taken: HashMap::new(),
        owners: HashMap::new(),
        claimed: HashSet::new(),
        attempted: vec![false; resources.len()],
    };
    decisions.claim_entries(view);
    // A lookup is made only when something that is being looked at needs it.
    for (position, resource) in resources.iter().enumerate() {
        if resource.lookup.as_ref().is_none_or(|lookup| lookup.declared && !view.options.skip_refresh) {
            decisions.decide(view, position);
        }
    }
    decisions
}

impl<'a> Decisions<'a> {
    pub fn iter(&self) -> impl Iterator<Item = &Decision<'a>> {
        self.list.iter()
    }

    pub fn managed(&self) -> impl Iterator<Item = &Decision<'a>> {
        self.iter().filter(|decision| decision.resource.lookup.is_none())
    }

    pub fn get(&self, address: &Address) -> Option<&Decision<'a>> {
        self.list.get(*self.positions.get(address)?)
    }

    /// Gives each declaration its own entry, or failing that the one that it says it moved from.
    fn claim_entries(&mut self, view: &View<'a>) {
        let entries = &view.ledger.entries;
        for moving in [true, false] {
            for decision in self.list.iter_mut().filter(|each| each.resource.lookup.is_none() && each.entry.is_none()) {
                let Resource { address, controls, kind, .. } = decision.resource;
                let source = if moving {
                    controls.moved_from.as_ref().filter(|_| !entries.contains_key(address))
                } else {
                    Some(address)
                };
                let entry = source.and_then(|source| entries.get(source)).filter(|entry| entry.kind == *kind);
                decision.entry = entry.filter(|entry| self.claimed.insert(&entry.address));
            }
        }
        // A crash in the middle of a move leaves an ID under two addresses; the claimed one wins.
        for entry in entries.values().sorted_by_key(|entry| self.claimed.contains(&entry.address)) {
            let id = entry.id().or_else(|| Some(&view.locate(entry).ok()??.id));
            self.owners.extend(id.map(|id| ((entry.kind, entry.region.as_str(), id), entry)));
        }
    }

    fn decide(&mut self, view: &View<'a>, position: usize) {
        if std::mem::replace(&mut self.attempted[position], true) {
            return;
        }
        if let Some(id) = self.trusted(view, &self.list[position]) {
            self.list[position].fate = Fate::Trusted(id);
        } else {
            for need in self.list[position].resource.needs() {
                if let Some(&need) = self.positions.get(need) {
                    self.decide(view, need);
                }
            }
            let fate = self.fate(view, position);
            self.list[position].fate = view.attempt(fate).unwrap_or(Fate::Undecided);
        }

        let decision = &self.list[position];
        let Resource { address, kind, lookup: None, .. } = decision.resource else { return };
        self.claimed.extend(decision.entry.map(|entry| &entry.address));
        if let Some(other) = decision.id().and_then(|id| self.taken.insert((kind, decision.region, id), address)) {
            view.fail(decision.resource.error("", format!("`{address}` and `{other}` are the same {kind}")));
        }
    }

    /// Under `--refresh=false`: the ID of an object whose declaration, and all that it uses, are as last applied.
    fn trusted(&self, view: &View<'a>, decision: &Decision<'a>) -> Option<&'a str> {
        let (resource, entry) = (decision.resource, decision.entry.filter(|_| view.options.skip_refresh)?);
        let id =
            entry.id().filter(|_| entry.address == resource.address && entry.digest == records::digest(resource))?;
        let same_secret = |(name, term): (&String, &Term)| {
            term.known()
                .is_some_and(|secret| entry.fingerprints.get(name) == Some(&view.key.fingerprint(id, name, secret)))
        };
        let stands = |(address, attribute): (&Address, &str)| match self.get(address) {
            Some(need) if need.resource.lookup.is_none() => match &need.fate {
                Fate::Keep(object, differences) => {
                    need.entry.and_then(Entry::id) == Some(&object.id) && (attribute == "id" || differences.is_empty())
                }
                Fate::Create | Fate::Replace(..) => false,
                Fate::Undecided | Fate::Uses(_) | Fate::Trusted(_) => true,
            },
            _ => true,
        };
        let compared = resource
            .fields
            .iter()
            .filter(|(name, _)| resource.kind.field(name).is_some_and(|field| field.is_declarable()));
        (resource.fields.iter().filter(|(_, term)| term.is_secret()).all(same_secret)
            && compared.flat_map(|(_, term)| term.attributes()).all(stands))
        .then_some(id)
    }

    fn attribute(&self, view: &View<'a>, address: &Address, name: &str) -> Result<Option<Term>, Halt> {
        let decision = self.get(address).ok_or(Halt::Open)?;
        let resource = decision.resource;
        let known = |value: &Json| Ok(Some(Term::Known(value.clone())));
        let object = match decision.fate {
            Fate::Undecided => return Err(Halt::Open),
            Fate::Create | Fate::Replace(..) => return Ok(decision.terms.get(name).cloned()),
            _ if name == "id" => return known(&decision.id().into()),
            Fate::Uses(object) => object,
            _ if let Some(term) =
                resource.fields.get(name).filter(|term| term.is_secret() && term.known().is_some()) =>
            {
                return Ok(Some(term.clone()));
            }
            Fate::Trusted(id) => view.by_id(resource.kind, decision.region, id)?.ok_or_else(|| {
                resource.error("", format!("`{address}` is gone from the cloud; plan without --refresh=false"))
            })?,
            Fate::Keep(object, ref differences) => match differences.iter().find(|each| each.field.name == name) {
                Some(difference) => return Ok(Some(decision.terms.get(name).unwrap_or(&difference.after).clone())),
                None if decision.terms.get(name).is_some_and(Term::is_secret) => {
                    return Ok(decision.terms.get(name).cloned());
                }
                None => object,
            },
        };
        known(object.get(name))
    }

    /// `term` with what is known filled in. It is `Open` if more will be known once the cloud has been read.
    pub fn resolve(&self, view: &View<'a>, resource: &Resource, name: &str, term: &Term) -> Result<Term, Halt> {
        let halted = term
            .attributes()
            .into_iter()
            .filter_map(|(address, field)| self.attribute(view, address, field).err())
            .last();
        halted.map_or(Ok(()), Err)?;
        let attribute = |address: &Address, field: &str| self.attribute(view, address, field).ok().flatten();
        let resolved = match resource.kind.field(name) {
            Some(field) => term.resolve_as(field, &attribute),
            None => term.resolve(&attribute),
        };
        resolved.map_err(|message| resource.error(name, message).into())
    }

    fn fate(&mut self, view: &View<'a>, position: usize) -> Result<Fate<'a>, Halt> {
        let Decision { resource, region, entry, .. } = self.list[position];
        check_service(view, resource, region)?;
        // Everything is asked before anything is waited for, so that one round of reading serves them all.
        let located = entry.map(|entry| view.locate(entry)).transpose();
        let terms = resource
            .fields
            .iter()
            .map(|(name, term)| Ok((name.clone(), self.resolve(view, resource, name, term)?)))
            .collect_vec();
        let mut terms = terms.into_iter().collect::<Result<Terms, Halt>>()?;
        if resource.lookup.is_some() {
            return lookup::find(view, self, resource, region, &terms).map(Fate::Uses);
        }
        add_callers_scope(view, resource, &mut terms)?;
        self.list[position].terms = terms;

        let object = match located?.flatten() {
            Some(object) => object,
            None => match self.find_by_identity(view, position)? {
                Some((object, owner)) => {
                    self.list[position].entry = owner;
                    object
                }
                None => return Ok(Fate::Create),
            },
        };
        let (differences, notes) = diff::differences(view, &self.list[position], object);
        self.list[position].notes = notes;
        self.keep_or_replace(view, position, object, differences)
    }

    /// The object that a declaration describes, unless another declaration has it; and that object's entry.
    fn find_by_identity(
        &self,
        view: &View<'a>,
        position: usize,
    ) -> Result<Option<(&'a Object, Option<&'a Entry>)>, Halt> {
        let Decision { resource, region, terms, .. } = &self.list[position];
        let kind = resource.kind;
        let given = terms.iter().filter(|(name, _)| kind.identity.contains(&name.as_str()));
        let Some(known) =
            given.map(|(name, term)| Some((name.clone(), term.known()?.clone()))).collect::<Option<Fields>>()
        else {
            return Ok(None);
        };
        let found = view.matching(kind, region, &kind.identity_of(&known))?;
        let owned =
            found.into_iter().map(|object| (object, self.owners.get(&(kind, *region, object.id.as_str())).copied()));
        let mut free =
            owned.filter(|(_, owner)| owner.is_none_or(|owner| !self.claimed.contains(&owner.address))).collect_vec();
        // One that is ours under a former key is not made doubtful by a stranger of the same name.
        if free.iter().any(|(_, owner)| owner.is_some()) {
            free.retain(|(_, owner)| owner.is_some());
        }
        if free.len() > 1 {
            let ids = free.iter().map(|(object, _)| &object.id).join(", ");
            let error = resource.error("", format!("`{}` matches {} objects: {ids}", resource.address, free.len()));
            return Err(error
                .help("rename or delete all but one, or use one as it is with `existing: true` and its ID as `name`")
                .into());
        }
        Ok(free.pop())
    }

    fn keep_or_replace(
        &self,
        view: &View<'a>,
        position: usize,
        object: &'a Object,
        differences: Vec<Difference>,
    ) -> Result<Fate<'a>, Halt> {
        let Decision { resource, region, entry, .. } = self.list[position];
        let Resource { address, kind, .. } = resource;
        let forcing = differences.iter().find(|each| each.field.mode == Mode::CreateOnly).map(|each| each.field.name);
        let Some(field) = forcing.or(entry.filter(|entry| entry.region != region).map(|_| "region")) else {
            return Ok(Fate::Keep(object, differences));
        };
        if entry.is_none_or(|entry| entry.adopted) && matches!(kind.nature, Nature::Precious | Nature::Recreatable) {
            let error = resource.error(
                field,
                format!(
                    "`{field}` cannot change in place, and `{address}` is an adopted {kind}, which is never replaced"
                ),
            );
            let error = if kind.field(field).is_some_and(|field| field.secret) {
                error
            } else {
                error.help(format!("{} has {}; declare that, or choose another name", object.id, object.get(field)))
            };
            return Err(error.into());
        }
        if !kind.unique
            && let Some((twin, _)) = self.find_by_identity(view, position)?.filter(|(twin, _)| twin.id != object.id)
        {
            return Err(resource
                .error(field, format!("replacing `{address}` would duplicate the {kind} {}", twin.id))
                .into());
        }
        Ok(Fate::Replace(object, differences))
    }
}

/// Whether the cloud has the kind's service, in a version that has the declared fields.
fn check_service(view: &View<'_>, resource: &Resource, region: &str) -> Result<(), Halt> {
    let Some(api) = resource.kind.api else { return Ok(()) };
    if !view.cloud.offers(resource.kind, region) {
        let regions = view.cloud.caller.apis.keys().join(", ");
        let error = resource
            .error("", format!("a {} needs {api}, which the catalog does not list in region {region}", resource.kind));
        return Err(error.help(format!("the regions are {regions}")).into());
    }
    for (name, since) in resource.fields.keys().filter_map(|name| Some((name, resource.kind.field(name)?.since?))) {
        view.ask(region, Question::NewestMicroversion(api))?;
        if let Some(newest) = view.observed.newest_microversion(region, api).filter(|newest| *newest < since) {
            return Err(resource
                .error(name, format!("`{name}` needs {api} microversion {since}, and this cloud has {newest}"))
                .into());
        }
    }
    Ok(())
}

pub fn callers(view: &View<'_>, fallback: &Fallback) -> Option<Json> {
    match fallback {
        Fallback::CallerProject => view.cloud.caller.project.as_deref().map(Json::from),
        Fallback::CallerDomain => Some(view.cloud.caller.domain.as_str().into()),
        _ => None,
    }
}

fn add_callers_scope(view: &View<'_>, resource: &Resource, terms: &mut Terms) -> Result<(), Halt> {
    for field in resource.kind.fields.iter().filter(|field| !resource.fields.contains_key(field.name)) {
        match callers(view, &field.default) {
            Some(value) => drop(terms.insert(field.name.to_owned(), Term::Known(value))),
            None if field.default == Fallback::CallerProject => {
                return Err(resource
                    .error("", format!("give `{}`: the credentials are not scoped to a project", field.name))
                    .into());
            }
            None => {}
        }
    }
    Ok(())
}
