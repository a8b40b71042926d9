//! Finding a declaration's object, and whether it is kept, replaced or still to be made.

use itertools::Itertools;
use stackfleet_schemas::{
    Field, Fields, Kind, Object,
    field::{Compare, Mode},
    kind::Nature,
};

use super::{
    Decision, Decisions, Fate,
    context::{add_callers_scope, check_service},
};
use crate::{
    ledger::Entry,
    model::Resource,
    plan::{Halt, diff, lookup, search, view::View},
};

impl<'a> Decisions<'a> {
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

    pub(super) fn fate(&mut self, view: &View<'a>, position: usize) -> Result<Fate<'a>, Halt> {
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
                .filter(|name| terms.contains_key(name))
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

/// Whether a field is looked at only when its text has changed, or the object is to be made.
fn is_lazy(kind: &Kind, field: &Field) -> bool {
    match field.mode {
        Mode::Inherited(parent) => kind.field(parent).is_some_and(|parent| is_lazy(kind, parent)),
        _ => field.compare == Compare::AsWritten,
    }
}
