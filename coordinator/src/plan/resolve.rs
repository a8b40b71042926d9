//! What one resource's attribute will be, as far as that is known before the apply.

use stackfleet_schemas::{Address, Field, Json, Object, field::Compare, items, types::Type};

use super::{
    Halt,
    decide::{Decision, Decisions, Fate},
    diff::Difference,
    view::View,
};
use crate::model::{Resource, Term};

impl<'a> Decisions<'a> {
    /// `term`, which is `resource`'s field `name`, with what is known filled in.
    pub fn resolve(&self, view: &View<'a>, resource: &Resource, name: &str, term: &Term) -> Result<Term, Halt> {
        self.resolve_with(view, term, resource.kind.field(name))?
            .map_err(|message| resource.error(name, message).into())
    }

    /// It is `Open` if more will be known once the cloud has been read. The inner error is the expression's.
    pub fn resolve_with(
        &self,
        view: &View<'a>,
        term: &Term,
        field: Option<&Field>,
    ) -> Result<Result<Term, String>, Halt> {
        let attributes = term.attributes().into_iter();
        attributes.map(|(address, name)| self.attribute(view, address, name).map(drop)).fold(Ok(()), Result::and)?;
        let attribute = |address: &Address, name: &str| self.attribute(view, address, name).ok().flatten();
        Ok(field.map_or_else(|| term.resolve(&attribute), |field| term.resolve_as(field, &attribute)))
    }

    /// `None` is known only after the apply.
    pub fn attribute(&self, view: &View<'a>, address: &Address, name: &str) -> Result<Option<Term>, Halt> {
        let decision = self.get(address).ok_or(Halt::Open)?;
        let resource = decision.resource;
        let Some(field) = resource.kind.field(name) else {
            return match decision.fate {
                Fate::Undecided => Err(Halt::Open),
                Fate::Listed => Ok(decision.terms.get(name).cloned()),
                _ => Ok(decision.id().map(|id| Term::Known(id.into()))),
            };
        };
        // The cloud fills in what a record or a list of members leaves out.
        let completed = matches!(field.ty.element(), Type::Record(_)) || field.compare == Compare::Members;
        let declared = || decision.terms.get(name).filter(|_| !completed).cloned();
        let object = match decision.fate {
            Fate::Undecided => return Err(Halt::Open),
            Fate::Listed | Fate::Postponed => return Ok(None),
            Fate::Create | Fate::Replace(_) => return Ok(declared().filter(|_| !view.options.as_is)),
            Fate::Keep(_) | Fate::Trusted(_) if field.compare == Compare::Fingerprint => {
                return Ok(Some(
                    decision.terms.get(name).or(resource.fields.get(name)).cloned().unwrap_or(Term::Known(Json::Null)),
                ));
            }
            Fate::Keep(_) if decision.difference(name).is_some() => return Ok(declared()),
            Fate::Keep(object) if is_affected(decision, object, field) => return Ok(None),
            Fate::Uses(object) | Fate::Keep(object) => object,
            Fate::Trusted(id) => view.by_id(resource.kind, decision.region, id)?.ok_or_else(|| {
                resource.error("", format!("`{address}` is gone from the cloud; plan without --refresh=false"))
            })?,
        };
        let value = if field.first_of.is_some() || completed {
            derived(decision, object).get(name).clone()
        } else {
            object.get(name).clone()
        };
        Ok(Some(Term::Known(value)))
    }
}

/// Whether changing other fields may change this one.
fn is_affected(decision: &Decision<'_>, object: &Object, field: &Field) -> bool {
    decision.differences().iter().any(|Difference { field: other, after, .. }| match field.first_of {
        Some((list, key)) => list == other.name && !keeps_first(other, after, items(object.get(list)), key),
        None => field.follows == Some(other.name) || other.digest_in == Some(field.name) || other.travels_with(field),
    })
}

/// Whether the first element of the list `after` is one that is there already, with a value for `key`.
fn keeps_first(list: &Field, after: &Term, found: &[Json], key: &str) -> bool {
    let first = match after {
        Term::List(terms) => terms.first().and_then(Term::known),
        whole => whole.known().and_then(|list| items(list).first()),
    };
    first.is_some_and(|first| {
        found.iter().any(|each| list.ty.element().satisfied_by(first, each) && !each[key].is_null())
    })
}

pub fn derived(decision: &Decision<'_>, object: &Object) -> Object {
    let remembered = decision.entry.map(|entry| entry.options.clone()).unwrap_or_default();
    decision.resource.kind.derived(object.clone(), &remembered.into_iter().chain(decision.known()).collect())
}
