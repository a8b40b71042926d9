//! What a kind's declaration says of its fields and its objects.

use itertools::Itertools;

use super::{Kind, KindRef, Nature};
use crate::{
    Api, Field, Fields, Json, Name, Object,
    field::{Fallback, Mode, Reference},
    items, kinds,
};

impl Kind {
    pub fn field(&self, name: &str) -> Option<&Field> {
        self.fields.iter().find(|field| field.name == name)
    }

    /// The kind that the reference `field` points to.
    pub fn target_of(&self, field: &str) -> Option<KindRef> {
        kinds::named(self.field(field)?.reference()?.kind)
    }

    /// Every object that `fields` refers to.
    pub fn targets<'v>(&'static self, fields: &'v Fields) -> impl Iterator<Item = Target<'v>> {
        let present = self.fields.iter().filter_map(|field| Some((field, fields.get(field.name)?)));
        present.flat_map(|(field, value)| {
            field.ty.targets(value).into_iter().filter_map(move |(reference, id)| {
                Some(Target { field, reference, kind: kinds::named(reference.kind)?, id })
            })
        })
    }

    /// Whether an object has every value of `pattern`. A field that holds several references has each of them.
    pub fn matches(&'static self, pattern: &Fields, object: &Object) -> bool {
        pattern.iter().all(|(name, wanted)| {
            self.field(name).is_some_and(|field| {
                let found = object.get(name);
                field.satisfied_by(wanted, found) || field.ty.targets(found).iter().any(|(_, id)| wanted == id)
            })
        })
    }

    /// The values by which the object that `fields` declares is recognised.
    pub fn identity_of(&self, fields: &Fields) -> Fields {
        if let Some((name, value)) = self.also_known_by.and_then(|name| Some((name, fields.get(name)?))) {
            return crate::fields([(name, value.clone())]);
        }
        let value = |name: &&str| match (fields.get(name), &self.field(name)?.default) {
            (Some(value), _) | (None, Fallback::Value(value)) => Some((Name::from(*name), value.clone())),
            _ => None,
        };
        self.identity.iter().filter_map(value).collect()
    }

    /// A declaration with what follows from it filled in, or a field and what is wrong. See [`super::Completion`].
    pub fn completed(&self, mut fields: Fields) -> Result<Fields, (&'static str, String)> {
        let missing = self.fields.iter().filter(|field| field.required && !fields.contains_key(field.name));
        let missing: Vec<String> = missing.map(|field| format!("`{}`", field.name)).collect();
        if !missing.is_empty() {
            return Err(("", format!("a {self} needs {}", missing.join(" and "))));
        }
        self.complete.map_or(Ok(()), |complete| complete(&mut fields)).map(|()| fields)
    }

    /// What to ask for, to be sure of the object `id` in the parent that it is listed by.
    pub fn locator(&self, parent: &str, id: &str) -> Option<Fields> {
        Some(crate::fields([(self.listed_by?, parent)].into_iter().chain(self.read_singly.then_some(("uuid", id)))))
    }

    /// Whether a create with `fields` has room for a mark.
    pub fn takes_mark(&self, fields: &Fields) -> bool {
        self.nature != Nature::Grant && self.field(self.mark).is_some() && !fields.contains_key(self.mark)
    }

    /// Whether a create with `fields` makes an object that nothing tells from another of the same identity.
    pub fn is_mistakable(&self, fields: &Fields) -> bool {
        let has_own_id = matches!(self.nature, Nature::Precious | Nature::Recreatable);
        has_own_id && !self.unique && !self.takes_mark(fields)
    }

    pub fn is_pending(&self, object: &Object) -> bool {
        self.lifecycle.as_ref().is_some_and(|lifecycle| lifecycle.pending.contains(&object.text("status")))
    }

    pub fn is_beyond_repair(&self, object: &Object) -> bool {
        self.lifecycle.as_ref().is_some_and(|lifecycle| lifecycle.fatal.contains(&object.text("status")))
    }

    /// Why the object is unusable, if it is.
    pub fn failure(&self, object: &Object) -> Option<String> {
        let status = Some(object.text("status"))
            .filter(|status| self.lifecycle.as_ref().is_some_and(|each| each.failed.contains(status)))?;
        let fault = Some(object.text("fault")).filter(|fault| !fault.is_empty()).map(|fault| format!(": {fault}"));
        Some(format!("the {self} {} is in state {status}{}", object.id, fault.unwrap_or_default()))
    }

    /// `object` with the fields that follow from the order of the lists in `declared`, which the cloud does not keep.
    pub fn derived(&self, mut object: Object, declared: &Fields) -> Object {
        for (field, (list, key)) in self.fields.iter().filter_map(|field| Some((field, field.first_of?))) {
            let (wanted, found) = (declared.get(list).map_or(&[][..], items), items(object.get(list)));
            let partners = self.field(list).map(|list| list.ty.element().pair(wanted, found)).unwrap_or_default();
            let positions = partners.into_iter().flatten().chain(0..found.len()).unique();
            let in_order: Vec<Json> = positions.map(|at| found[at].clone()).collect();
            let first = in_order.iter().map(|each| &each[key]).find(|value| !value.is_null()).cloned();
            object.fields.insert(field.name.into(), first.unwrap_or_default());
            if let Some(found) = object.fields.get_mut(list) {
                *found = in_order.into();
            }
        }
        object
    }

    /// The kind whose objects show this one's in a field of their own.
    pub fn holder(&self) -> Option<KindRef> {
        self.rest.inside.and(self.target_of(self.listed_by?))
    }

    /// Whether `target`, which is of `kind`, is not as this kind [requires](Self::requires), so that none refers to it.
    pub fn is_ruled_out_by(&self, kind: KindRef, target: &Object) -> bool {
        self.requires.as_ref().is_some_and(|(field, flag, needed)| {
            self.target_of(field) == Some(kind) && target.fields.get(flag).is_some_and(|found| found != needed)
        })
    }

    pub fn is_machinery(&self, fields: &Fields) -> bool {
        self.machinery.is_some_and(|recognises| recognises(fields))
    }

    /// Whether its objects belong to a project, rather than merely naming one.
    pub fn is_owned(&self) -> bool {
        self.field("project")
            .is_some_and(|field| field.default == Fallback::CallerProject || matches!(field.mode, Mode::Inherited(_)))
    }

    pub fn is_regional(&self) -> bool {
        self.api.is_some_and(Api::is_regional)
    }
}

/// One reference from one object to another.
pub struct Target<'v> {
    pub field: &'static Field,
    pub reference: &'static Reference,
    pub kind: KindRef,
    pub id: &'v str,
}
