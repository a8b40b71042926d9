//! The words that a kind's declaration is written in.

use super::*;

impl Kind {
    pub fn new(name: &'static str, api: impl Into<Option<Api>>) -> Self {
        Self {
            name,
            api: api.into(),
            rest: Rest::default(),
            placements: Vec::new(),
            fields: Vec::new(),
            identity: &["name"],
            unique: false,
            nature: Nature::Precious,
            mark: "description",
            listed_by: None,
            read_singly: false,
            one_per_region: false,
            collections: Vec::new(),
            machinery: None,
            swept_with: None,
            part_of: None,
            locks: &[],
            contends: &[],
            side_effects: Vec::new(),
            requires: None,
            bulk: (1, None),
            cost: 40,
            complete: None,
            inspect: None,
            claims: Vec::new(),
            example: Json::Null,
            also_known_by: None,
            lifecycle: None,
            scoped: false,
            confers: Vec::new(),
            after: Vec::new(),
            after_every: Vec::new(),
            narrowed_by: None,
            overwrites: None,
            resends: &[],
            retires: None,
            consumes: Vec::new(),
        }
    }

    pub fn rest(mut self, path: &'static str, one: &'static str, many: &'static str) -> Self {
        (self.rest.path, self.rest.envelope) = (path, (one, many));
        self
    }

    pub fn list_path(mut self, path: &'static str) -> Self {
        self.rest.list_path = Some(path);
        self
    }

    pub fn all_projects(mut self, query: &'static str) -> Self {
        self.rest.all_projects = Some(query);
        self
    }

    pub fn unfiltered(mut self) -> Self {
        self.rest.unfiltered = true;
        self
    }

    /// Listed by the reference `parent`, and found in that object's `field`.
    pub fn inside(mut self, parent: &'static str, field: &'static str) -> Self {
        self.rest.inside = Some(field);
        self.listed_by(parent)
    }

    pub fn named_by_path(mut self) -> Self {
        self.rest.named_by_path = true;
        self.unique().unfiltered()
    }

    pub fn id_in(mut self, key: &'static str) -> Self {
        self.rest.id = Some(key);
        self
    }

    pub fn updated_by(mut self, update: Update) -> Self {
        self.rest.update = Some(update);
        self
    }

    pub fn system_wide(mut self) -> Self {
        self.rest.system_wide = true;
        self
    }

    pub fn microversion(mut self, major: u16, minor: u16) -> Self {
        self.rest.microversion = Some(Microversion(major, minor));
        self
    }

    pub fn section(mut self, section: &'static str, shape: Shape) -> Self {
        self.placements.push(Placement { parent: None, section, shape, shorthand: None });
        self
    }

    /// Nests as `section` in the kind that `field` refers to. Declare the fields first.
    pub fn nested(mut self, field: &'static str, section: &'static str, shape: Shape) -> Self {
        let parent = self.field(field).and_then(Field::reference).map(|reference| (reference.kind, field));
        debug_assert!(parent.is_some(), "{}.{field} is not a reference", self.name);
        self.placements.push(Placement { parent, section, shape, shorthand: None });
        self
    }

    /// In the placement just declared, a lone value stands for `field`.
    pub fn shorthand(mut self, field: &'static str) -> Self {
        if let Some(placement) = self.placements.last_mut() {
            placement.shorthand = Some(field);
        }
        self
    }

    pub fn fields(mut self, fields: impl IntoIterator<Item = Field>) -> Self {
        self.fields.extend(fields);
        self
    }

    pub fn identity(self, identity: &'static [&'static str]) -> Self {
        Self { identity, ..self }
    }

    pub fn also_known_by(self, field: &'static str) -> Self {
        Self { also_known_by: Some(field), ..self }
    }

    pub fn lifecycle(self, pending: &'static [&'static str], failed: &'static [&'static str], minutes: u64) -> Self {
        let lifecycle = Some(Lifecycle { pending, failed, fatal: &[], deadline: Duration::from_mins(minutes) });
        Self { lifecycle, ..self }.fields([crate::field::text("status").computed()])
    }

    /// The key of the lifecycle's status, if that is not `status`.
    pub fn status_in(mut self, wire: &'static str) -> Self {
        self.fields.iter_mut().filter(|field| field.name == "status").for_each(|field| field.wire = wire);
        self
    }

    pub fn fatal(mut self, states: &'static [&'static str]) -> Self {
        self.lifecycle.iter_mut().for_each(|lifecycle| lifecycle.fatal = states);
        self
    }

    pub fn narrowed_by(self, field: &'static str) -> Self {
        Self { narrowed_by: Some(field), ..self }
    }

    pub fn overwrites(self, target: &'static str, unless: &'static str, what: &'static str) -> Self {
        Self { overwrites: Some((target, unless, what)), ..self }
    }

    pub fn one_per_region(self) -> Self {
        Self { one_per_region: true, ..self }.unique()
    }

    pub fn read_singly_in(self, parent: &'static str) -> Self {
        let own_id = crate::field::text("uuid").wire("id").filter("").computed();
        Self { read_singly: true, ..self }.listed_by(parent).fields([own_id])
    }

    pub fn scoped(self) -> Self {
        Self { scoped: true, ..self }
    }

    pub fn confers(
        mut self,
        holders: &'static [&'static str],
        target: &'static str,
        when: Option<(&'static str, bool)>,
    ) -> Self {
        self.confers.push(Conferral { holders, target, when });
        self
    }

    pub fn after(mut self, field: &'static str, chain: &'static [&'static str]) -> Self {
        self.after.push((field, chain));
        self
    }

    pub fn after_every(mut self, kind: &'static str) -> Self {
        self.after_every.push(kind);
        self
    }

    pub fn resends(self, resends: &'static [&'static str]) -> Self {
        Self { resends, ..self }
    }

    pub fn retires(self, option: &'static str, value: &'static str) -> Self {
        Self { retires: Some((option, value)), ..self }
    }

    /// It also waits for that quota, which this plan may be raising.
    pub fn consumes(mut self, chain: &'static [&'static str; 2], limits: &[(&'static str, Amount)]) -> Self {
        self.consumes.extend(limits.iter().map(|&(limit, amount)| Consumption { quota: chain[1], limit, amount }));
        self.after("project", chain)
    }

    pub fn unique(self) -> Self {
        Self { unique: true, ..self }
    }

    pub fn mark(self, mark: &'static str) -> Self {
        Self { mark, ..self }
    }

    pub fn recreatable(self) -> Self {
        Self { nature: Nature::Recreatable, ..self }
    }

    pub fn grant(self) -> Self {
        Self { nature: Nature::Grant, ..self }.unique()
    }

    /// A setting of the object that its one identity field refers to.
    pub fn setting(self, parent: &'static [&'static str; 1]) -> Self {
        Self { nature: Nature::Setting, ..self }.identity(parent).unique().swept_with(parent[0])
    }

    pub fn listed_by(self, field: &'static str) -> Self {
        Self { listed_by: Some(field), ..self }
    }

    pub fn member_of(mut self, field: &'static str, watch: Watch) -> Self {
        self.collections.push(Collection { field, watch, purged_by: None });
        self
    }

    /// For the collection just declared.
    pub fn purged_by(mut self, option: &'static str) -> Self {
        if let Some(collection) = self.collections.last_mut() {
            collection.purged_by = Some(option);
        }
        self
    }

    pub fn machinery(self, recognises: fn(&Fields) -> bool) -> Self {
        Self { machinery: Some(recognises), ..self }
    }

    pub fn swept_with(self, field: &'static str) -> Self {
        Self { swept_with: Some(field), ..self }
    }

    pub fn part_of(self, field: &'static str) -> Self {
        Self { part_of: Some(field), ..self }
    }

    pub fn locks(self, locks: &'static [&'static str]) -> Self {
        Self { locks, ..self }
    }

    pub fn contends(self, contends: &'static [&'static str]) -> Self {
        Self { contends, ..self }
    }

    pub fn sets(mut self, target: &'static str, flag: &'static str, when: (&'static str, &'static str)) -> Self {
        self.side_effects.push(SideEffect { when, target, flag });
        self
    }

    pub fn requires(self, target: &'static str, field: &'static str, value: impl Into<Json>) -> Self {
        Self { requires: Some((target, field, value.into())), ..self }
    }

    pub fn bulk(self, most: usize, sharing: Option<&'static str>) -> Self {
        Self { bulk: (most, sharing), ..self }
    }

    pub fn cost(self, cost: u32) -> Self {
        Self { cost, ..self }
    }

    pub fn inspect(self, inspect: Inspection) -> Self {
        Self { inspect: Some(inspect), ..self }
    }

    pub fn claims(mut self, claim: Claim) -> Self {
        self.claims.push(claim);
        self
    }

    pub fn example(self, example: Json) -> Self {
        Self { example, ..self }
    }

    pub fn complete(self, complete: Completion) -> Self {
        Self { complete: Some(complete), ..self }
    }
}
