//! For each declaration: which object it is, and whether that must be created, changed or replaced.

use std::collections::{HashMap, HashSet};

use itertools::Itertools;
use stackfleet_schemas::{
    Address, Field, Fields, Json, Kind, Object,
    field::{Compare, Fallback, Mode},
    kind::Nature,
    message::Question,
};

use super::{
    Halt,
    diff::{self, Comparison, Difference},
    lookup, records, search,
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
    /// Those that matter only at creation are here only if they had to be looked at.
    pub terms: Terms,
    /// What the ledger says of its object, perhaps under a former address.
    pub entry: Option<&'a Entry>,
    pub fate: Fate<'a>,
    pub comparison: Comparison,
}

#[derive(Clone, Copy)]
pub enum Fate<'a> {
    Undecided,
    /// A lookup found this.
    Uses(&'a Object),
    /// A search found the IDs that are among its terms.
    Listed,
    /// A search that must wait for the apply.
    Postponed,
    /// Unchanged since the last apply, and not read.
    Trusted(&'a str),
    Create,
    Keep(&'a Object),
    Replace(&'a Object),
}

impl<'a> Decision<'a> {
    /// The ID of the object that it has now and will keep.
    pub fn id(&self) -> Option<&'a str> {
        match self.fate {
            Fate::Uses(object) | Fate::Keep(object) => Some(&object.id),
            Fate::Trusted(id) => Some(id),
            Fate::Undecided | Fate::Listed | Fate::Postponed | Fate::Create | Fate::Replace(_) => None,
        }
    }

    pub fn differences(&self) -> &[Difference] {
        &self.comparison.differences
    }

    pub fn difference(&self, field: &str) -> Option<&Difference> {
        self.differences().iter().find(|each| each.field.name == field)
    }

    /// The terms that are known and not secret.
    pub fn known(&self) -> Fields {
        let open = self.terms.iter().filter(|(_, term)| !term.is_secret());
        open.filter_map(|(name, term)| Some((name.clone(), term.known()?.clone()))).collect()
    }

    /// Whether its replacement is made before the old object goes. One with a fixed ID cannot be.
    pub fn supersedes(&self) -> bool {
        let kind = self.resource.kind;
        let Some((option, keep)) = kind.retires else { return false };
        let is_kept = self.terms.get(option).and_then(Term::known).is_some_and(|given| given == keep);
        // Its old project may have to go before its new one comes.
        let is_rehomed = self.differences().iter().any(|each| each.field.reference().is_some());
        (is_kept || !is_rehomed)
            && !self.terms.contains_key(kind.mark)
            && matches!(self.fate, Fate::Replace(object) if !kind.is_pending(object))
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
        comparison: Comparison::default(),
    };
    let mut decisions = Decisions {
        list: resources.iter().map(start).collect(),
        positions: resources.iter().enumerate().map(|(position, resource)| (&resource.address, position)).collect(),
        taken: HashMap::with_capacity(view.ledger.entries.len()),
        owners: HashMap::with_capacity(view.ledger.entries.len()),
        claimed: HashSet::with_capacity(view.ledger.entries.len()),
        attempted: vec![false; resources.len()],
    };
    decisions.claim_entries(view);
    // A lookup is made only when something that is being looked at needs it.
    for (position, resource) in resources.iter().enumerate() {
        let is_wanted = !view.options.as_is || view.options.selection.includes(&resource.address);
        if is_wanted
            && resource
                .lookup
                .as_ref()
                .is_none_or(|lookup| lookup.declared && view.options.refreshes(&resource.address))
        {
            decisions.decide(view, position);
        }
    }
    decisions.decide_endangered(view);
    view.desired.outputs.values().for_each(|output| decisions.decide_needs(view, output));
    decisions
}

/// Whether a field is looked at only when its text has changed, or the object is to be made.
fn is_lazy(kind: &Kind, field: &Field) -> bool {
    match field.mode {
        Mode::Inherited(parent) => kind.field(parent).is_some_and(|parent| is_lazy(kind, parent)),
        _ => field.compare == Compare::AsWritten,
    }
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
        let entries: HashMap<&Address, &Entry> = view.ledger.entries.iter().collect();
        for moving in [true, false] {
            for decision in self.list.iter_mut().filter(|each| each.resource.lookup.is_none() && each.entry.is_none()) {
                let Resource { address, controls, kind, .. } = decision.resource;
                let source = if moving {
                    let mut former = controls.moved_from.iter().chain(&controls.formerly);
                    former.find(|former| entries.contains_key(former)).filter(|_| !entries.contains_key(address))
                } else {
                    Some(address)
                };
                let entry = source.and_then(|source| entries.get(source).copied()).filter(|entry| entry.kind == *kind);
                decision.entry = entry.filter(|entry| self.claimed.insert(&entry.address));
            }
        }
        // A crash in the middle of a move leaves an ID under two addresses; the claimed one wins.
        for entry in view.ledger.entries.values().sorted_by_cached_key(|entry| self.claimed.contains(&entry.address)) {
            let id = entry.id().or_else(|| Some(&view.locate(entry).ok()??.id));
            self.owners.extend(id.map(|id| ((entry.kind, entry.region.as_str(), id), entry)));
        }
    }

    /// Even under `--refresh=false`, an entry with `existing: true` is looked up if this plan may take its object away.
    fn decide_endangered(&mut self, view: &View<'a>) {
        if !view.options.skip_refresh || view.options.as_is {
            return;
        }
        let departed = view.ledger.entries.values().filter(|entry| !self.claimed.contains(&entry.address));
        let changed =
            self.iter().filter(|each| matches!(each.fate, Fate::Replace(_)) || each.difference("name").is_some());
        let kinds: HashSet<_> =
            departed.map(|entry| entry.kind).chain(changed.map(|each| each.resource.kind)).collect();
        for position in 0..self.list.len() {
            let Resource { kind, lookup, .. } = self.list[position].resource;
            if lookup.as_ref().is_some_and(|lookup| lookup.declared) && kinds.contains(kind) {
                self.decide(view, position);
            }
        }
    }

    fn decide_needs(&mut self, view: &View<'a>, term: &Term) {
        for (need, _) in term.attributes() {
            if let Some(&position) = self.positions.get(need) {
                self.decide(view, position);
            }
        }
    }

    fn decide(&mut self, view: &View<'a>, position: usize) {
        if std::mem::replace(&mut self.attempted[position], true) {
            return;
        }
        let fate = match self.trusted(view, &self.list[position]) {
            Some(id) => {
                self.list[position].terms = self.references(self.list[position].resource);
                Ok(Fate::Trusted(id))
            }
            None => self.fate(view, position),
        };
        self.list[position].fate = view.attempt(fate).unwrap_or(Fate::Undecided);

        let decision = &self.list[position];
        let Resource { address, kind, lookup: None, .. } = decision.resource else { return };
        self.claimed.extend(decision.entry.map(|entry| &entry.address));
        if let Some(other) = decision.id().and_then(|id| self.taken.insert((kind, decision.region, id), address)) {
            view.fail(decision.resource.error("", format!("`{address}` and `{other}` are the same {kind}")));
        }
    }

    /// Under `--refresh=false`: the ID of an object whose declaration, and all that it uses, are as last applied.
    fn trusted(&self, view: &View<'a>, decision: &Decision<'a>) -> Option<&'a str> {
        let resource = decision.resource;
        let entry = decision.entry.filter(|_| !view.options.refreshes(&resource.address))?;
        let id = entry
            .id()
            .filter(|_| entry.address == resource.address && entry.digest == records::digest(self, resource))?;
        let same_secret = |(name, term): (&String, &Term)| {
            term.known()
                .is_some_and(|secret| entry.fingerprints.get(name) == Some(&view.key.fingerprint(id, name, secret)))
        };
        let stands = |(address, attribute): (&Address, &str)| match self.get(address) {
            Some(need) if need.resource.lookup.is_none() => match need.fate {
                Fate::Keep(object) => {
                    need.entry.and_then(Entry::id) == Some(&object.id)
                        && (attribute == "id" || need.differences().is_empty())
                }
                Fate::Create | Fate::Replace(_) => false,
                Fate::Undecided | Fate::Uses(_) | Fate::Listed | Fate::Postponed | Fate::Trusted(_) => true,
            },
            _ => true,
        };
        let compared =
            resource.fields.iter().filter(|(name, _)| resource.kind.field(name).is_some_and(Field::is_declarable));
        (resource.fields.iter().filter(|(_, term)| term.is_secret()).all(same_secret)
            && compared.flat_map(|(_, term)| term.attributes()).all(stands))
        .then_some(id)
    }

    /// The references of a resource that is not looked at, since others' order may still go by them.
    fn references(&self, resource: &Resource) -> Terms {
        let id =
            |address: &Address, name: &str| Some(Term::Known(self.get(address)?.id().filter(|_| name == "id")?.into()));
        let references = resource.fields.iter().filter(|(_, term)| matches!(term, Term::Attribute(..)));
        references.filter_map(|(name, term)| Some((name.clone(), term.resolve(&id).ok()?))).collect()
    }

    /// Adds the `wanted` fields to the decision's terms. Each is asked about before any is waited for, so that one
    /// round of reading serves them all.
    fn resolve_fields(
        &mut self,
        view: &View<'a>,
        position: usize,
        wanted: impl Fn(&Field) -> bool,
    ) -> Result<(), Halt> {
        let resource = self.list[position].resource;
        let mut outcome = Ok(());
        for (name, term) in resource.fields.iter().filter(|(name, _)| resource.kind.field(name).is_none_or(&wanted)) {
            if !self.list[position].terms.contains_key(name) {
                self.decide_needs(view, term);
                match self.resolve(view, resource, name, term) {
                    Ok(resolved) => {
                        self.list[position].terms.make_room(resource.fields.len());
                        self.list[position].terms.insert(name.clone(), resolved);
                    }
                    Err(halt) => outcome = outcome.and(Err(halt)),
                }
            }
        }
        outcome
    }

    fn fate(&mut self, view: &View<'a>, position: usize) -> Result<Fate<'a>, Halt> {
        let Decision { resource, region, entry, .. } = self.list[position];
        let kind = resource.kind;
        check_service(view, resource, region)?;
        if let Some(lookup) = &resource.lookup {
            lookup.home.iter().for_each(|home| self.decide_needs(view, home));
            self.resolve_fields(view, position, |_| true)?;
            if let Some(search) = &lookup.search {
                let (fate, found) = search::make(view, self, &self.list[position], search)?;
                self.list[position].terms.extend(found);
                return Ok(fate);
            }
            return lookup::find(view, self, resource, region, &self.list[position].terms).map(Fate::Uses);
        }
        let located = entry.map(|entry| view.locate(entry)).transpose();
        // While its object is yet to be read, only the fields that may ask for more are worth the work.
        let may_ask = |field: &Field| resource.fields.get(field.name).is_some_and(|term| term.known().is_none());
        self.resolve_fields(view, position, |field| !is_lazy(kind, field) && (located.is_ok() || may_ask(field)))?;
        add_callers_scope(view, resource, &mut self.list[position].terms)?;

        let mut object = located?.flatten();
        if let (None, Some(id)) = (entry, &resource.controls.import) {
            object = imported(view, resource, region, id)?;
            self.list[position].entry =
                object.and_then(|object| self.owners.get(&(kind, region, object.id.as_str())).copied());
        }
        if object.is_none() {
            self.resolve_fields(view, position, |field| kind.identity.contains(&field.name))?;
            if let Some((found, owner)) = self.find_by_identity(view, position)? {
                (object, self.list[position].entry) = (Some(found), owner);
            }
        }
        let fate = match object {
            None if view.options.as_is => return Ok(Fate::Create),
            Some(object) if view.options.as_is => return Ok(Fate::Keep(object)),
            None => Fate::Create,
            Some(object) => {
                let entry = self.list[position].entry;
                self.resolve_fields(view, position, |field| diff::is_rewritten(resource, entry, field))?;
                self.list[position].comparison = diff::compare(view, &self.list[position], object)?;
                self.keep_or_replace(view, position, object)?
            }
        };
        if !matches!(fate, Fate::Keep(_)) {
            if let Some(lacks) = &resource.controls.lacks {
                return Err(resource.error("", format!("`{}` has to be created: {lacks}", resource.address)).into());
            }
            self.resolve_fields(view, position, |_| true)?;
        }
        Ok(fate)
    }

    /// The object that a declaration describes, unless another declaration has it; and that object's entry.
    fn find_by_identity(
        &self,
        view: &View<'a>,
        position: usize,
    ) -> Result<Option<(&'a Object, Option<&'a Entry>)>, Halt> {
        let Decision { resource, region, terms, .. } = &self.list[position];
        let kind = resource.kind;
        let telling = |name: &str| {
            kind.also_known_by
                .filter(|name| terms.contains_key(*name))
                .map_or(kind.identity.contains(&name), |only| only == name)
        };
        let given = terms.iter().filter(|(name, _)| telling(name));
        let known = given.map(|(name, term)| Some((name.clone(), term.known()?.clone()))).collect::<Option<Fields>>();
        let Some(known) = known.filter(|known| !known.is_empty()) else { return Ok(None) };

        let found = view.matching(kind, region, &kind.identity_of(&known))?;
        let owned =
            found.into_iter().map(|object| (object, self.owners.get(&(kind, *region, object.id.as_str())).copied()));
        let is_free = |owner: &Entry| !self.claimed.contains(&owner.address) && !owner.retiring;
        let mut free = owned.filter(|(_, owner)| owner.is_none_or(is_free)).collect_vec();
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

    fn keep_or_replace(&self, view: &View<'a>, position: usize, object: &'a Object) -> Result<Fate<'a>, Halt> {
        let decision @ Decision { resource, region, entry, .. } = &self.list[position];
        let Resource { address, kind, .. } = resource;
        let forcing = decision.differences().iter().find(|each| each.replaces).map(|each| each.field.name);
        let Some(field) = forcing.or(entry.filter(|entry| entry.region != *region).map(|_| "region")) else {
            return Ok(Fate::Keep(object));
        };
        if entry.is_none_or(|entry| entry.adopted) && matches!(kind.nature, Nature::Precious | Nature::Recreatable) {
            let message = format!(
                "`{field}` cannot change in place, and `{address}` is an adopted {kind}, which is never replaced"
            );
            let now = object
                .fields
                .get(field)
                .map_or("declare it as it was".to_owned(), |value| format!("{} has {value}; declare that", object.id));
            return Err(resource.error(field, message).help(format!("{now}, or choose another key and name")).into());
        }
        // Where the service refuses a twin, the old object would be gone by the time that it did.
        if (!kind.unique || kind.nature != Nature::Grant)
            && let Some((twin, owner)) = self.find_by_identity(view, position)?
            && twin.id != object.id
            && (!kind.unique || owner.is_none_or(|owner| owner.adopted))
        {
            return Err(resource
                .error(field, format!("replacing `{address}` would duplicate the {kind} {}", twin.id))
                .into());
        }
        Ok(Fate::Replace(object))
    }
}

/// `None` leaves it to the identity, which is as good where the service keeps it unique. A link has no ID of its own.
fn imported<'a>(view: &View<'a>, resource: &Resource, region: &str, id: &str) -> Result<Option<&'a Object>, Halt> {
    let kind = resource.kind;
    if kind.unique && kind.field("name").is_none() {
        return Ok(None);
    }
    match view.by_id(kind, region, id)? {
        None if !kind.unique => Err(resource.error("", format!("there is no {kind} `{id}` to import")).into()),
        found => Ok(found),
    }
}

/// Whether the cloud has the kind's service, in a version that has the declared fields.
fn check_service(view: &View<'_>, resource: &Resource, region: &str) -> Result<(), Halt> {
    let Some(api) = resource.kind.api else { return Ok(()) };
    if !view.cloud.offers(resource.kind, region) {
        let regions = view.cloud.caller.apis.keys().join(", ");
        let error = resource
            .error("", format!("a {} needs {api}, which the catalog does not list in region {region}", resource.kind));
        let help = format!(
            "remove the entry, use a region that has it (the regions are {regions}), or set `TYPE_endpoint_override` in clouds.yaml"
        );
        return Err(error.help(help).into());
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
    view.cloud.caller.scope(fallback).map(Json::from)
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
