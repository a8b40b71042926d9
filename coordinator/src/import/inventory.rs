//! The objects that a config may declare or refer to, and how they hang together.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use stackfleet_schemas::{
    Fields, Json, KindRef, Object,
    field::Fallback,
    kind::Placement,
    kinds,
    message::{Caller, Footing},
};

use super::Handle;

#[derive(Default)]
pub struct Inventory {
    objects: BTreeMap<KindRef, BTreeMap<String, Object>>,
    /// The IDs of each kind's objects, by name.
    by_name: HashMap<KindRef, HashMap<String, Vec<String>>>,
    /// For the ID of an object, the objects that refer to it.
    referrers: HashMap<String, BTreeSet<(KindRef, String)>>,
    pub caller: Caller,
    /// Whether the caller sees the whole cloud, not only its project and what is shared with that.
    pub is_admin: bool,
    pub footing: Footing,
    /// For each quota, the limits of a project that has none of its own.
    pub default_limits: HashMap<KindRef, Fields>,
}

impl Inventory {
    pub fn new(caller: Caller) -> Self {
        Self { caller, ..Self::default() }
    }

    /// The first of two objects with one ID stays.
    pub fn insert(&mut self, kind: KindRef, object: Object) {
        if self.get((kind, &object.id)).is_some() {
            return;
        }
        self.by_name
            .entry(kind)
            .or_default()
            .entry(object.text("name").to_owned())
            .or_default()
            .push(object.id.clone());
        for target in kind.targets(&object.fields) {
            self.referrers.entry(target.id.to_owned()).or_default().insert((kind, object.id.clone()));
        }
        self.objects.entry(kind).or_default().insert(object.id.clone(), object);
    }

    pub fn get(&self, (kind, id): Handle<'_>) -> Option<Item<'_>> {
        Some(Item { kind, object: self.objects.get(kind)?.get(id)?, inventory: self })
    }

    /// The object of `kind` whose ID is `id`.
    pub fn find(&self, kind: &str, id: &Json) -> Option<Item<'_>> {
        self.get((kinds::named(kind)?, id.as_str()?))
    }

    pub fn all(&self) -> impl Iterator<Item = Item<'_>> {
        self.objects.keys().flat_map(|kind| self.of(kind.name))
    }

    pub fn of(&self, kind: &str) -> impl Iterator<Item = Item<'_>> + use<'_> {
        let objects = kinds::named(kind).and_then(|kind| self.objects.get_key_value(kind)).into_iter();
        objects.flat_map(move |(kind, all)| all.values().map(move |object| Item { kind, object, inventory: self }))
    }

    pub fn named(&self, kind: KindRef, name: &str) -> impl Iterator<Item = Item<'_>> + use<'_> {
        let ids = self.by_name.get(kind).and_then(|names| names.get(name)).into_iter().flatten();
        ids.filter_map(move |id| self.get((kind, id)))
    }

    /// What a field holds when a config leaves it out, where that is known.
    pub fn implied(&self, fallback: &Fallback) -> Option<Json> {
        match fallback {
            Fallback::Value(value) => Some(value.clone()),
            other => self.caller.scope(other).map(Json::from),
        }
    }
}

/// An object of an inventory.
#[derive(Clone, Copy)]
pub struct Item<'a> {
    pub kind: KindRef,
    pub object: &'a Object,
    pub inventory: &'a Inventory,
}

impl<'a> Item<'a> {
    pub fn handle(self) -> Handle<'a> {
        (self.kind, &self.object.id)
    }

    pub fn get(self, field: &str) -> &'a Json {
        self.object.get(field)
    }

    pub fn text(self, field: &str) -> &'a str {
        self.object.text(field)
    }

    pub fn name(self) -> &'a str {
        self.text("name")
    }

    /// What the reference `field` points to.
    pub fn target(self, field: &str) -> Option<Self> {
        self.inventory.get((self.kind.target_of(field)?, self.text(field)))
    }

    /// The objects that are part of its identity.
    pub fn scopes(self) -> impl Iterator<Item = Self> {
        self.kind.identity.iter().filter_map(move |field| self.target(field))
    }

    /// The objects of `kind` that refer to it.
    pub fn referrers(self, kind: &'a str) -> impl Iterator<Item = Self> {
        self.all_referrers().filter(move |referrer| referrer.kind.name == kind)
    }

    pub fn all_referrers(self) -> impl Iterator<Item = Self> {
        let referrers = self.inventory.referrers.get(&self.object.id).into_iter().flatten();
        // Objects of two kinds can share an ID.
        referrers.filter_map(move |(kind, id)| self.inventory.get((kind, id))).filter(move |referrer| {
            referrer.kind.targets(&referrer.object.fields).any(|target| (target.kind, target.id) == self.handle())
        })
    }

    /// Where a config declares it: inside another entry if it can, else at the top.
    pub fn placement(self) -> Option<&'static Placement> {
        let placements = &self.kind.placements;
        let is_filled = |placement: &&Placement| placement.parent.is_some_and(|(_, link)| self.target(link).is_some());
        placements.iter().find(is_filled).or_else(|| placements.iter().find(|placement| placement.parent.is_none()))
    }

    pub fn parent(self) -> Option<Self> {
        self.target(self.placement()?.parent?.1)
    }

    /// Itself, its parent, and so on up.
    pub fn lineage(self) -> impl Iterator<Item = Self> {
        std::iter::successors(Some(self), |item| item.parent())
    }

    /// The ID of the project that it lies in or concerns.
    pub fn project(self) -> Option<&'a str> {
        match self.kind.name {
            "project" => Some(&self.object.id),
            _ if self.kind.is_owned() && !self.text("project").is_empty() => Some(self.text("project")),
            _ => self.scopes().filter(|scope| scope.kind != self.kind).find_map(Self::project),
        }
    }

    /// How a message names it.
    pub fn describe(self) -> String {
        format!("{} {}", self.kind, if self.name().is_empty() { &self.object.id } else { self.name() })
    }
}
