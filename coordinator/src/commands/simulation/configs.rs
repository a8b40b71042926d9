//! Random configs, made from the kinds' declarations, so that a new kind takes part by itself.

use std::{collections::HashSet, sync::LazyLock};

use itertools::Itertools;
use stackfleet_schemas::{
    Address, Field, Fields, Json, KindRef,
    field::{Compare, Fallback, Mode, OnDelete},
    json,
    kind::{Placement, Shape},
    kinds,
    types::Type,
};

use super::{
    cloud::{NATIVES, State},
    dice::{Throw, hash},
};

/// Entries of one kind, at most.
const SLOTS: usize = 3;
/// Each slot has two values of its own for a field. This one passes from slot to slot.
const SPARE: usize = 9;
/// Wraps a list whose order has a meaning.
const ORDERED: &str = "(ordered)";

/// Every kind that a config can declare in the cloud, each after those that it refers to.
pub static KINDS: LazyLock<Vec<KindRef>> = LazyLock::new(|| {
    fn visit(kind: KindRef, seen: &mut HashSet<KindRef>, order: &mut Vec<KindRef>) {
        if kind.api.is_some() && !kind.placements.is_empty() && seen.insert(kind) {
            let needs_it =
                |other: KindRef| given(&other.fields).filter(|it| it.required).flat_map(targets).any(|it| it == kind);
            given(&kind.fields)
                .flat_map(targets)
                .filter(|it| !needs_it(it))
                .for_each(|target| visit(target, seen, order));
            order.push(kind);
        }
    }
    let (mut seen, mut order) = (HashSet::new(), Vec::new());
    kinds::all().iter().for_each(|kind| visit(kind, &mut seen, &mut order));
    order
});

fn given(fields: &[Field]) -> impl Iterator<Item = &Field> {
    fields.iter().filter(|field| matches!(field.mode, Mode::Updatable | Mode::CreateOnly | Mode::Option))
}

fn targets(field: &Field) -> impl Iterator<Item = KindRef> {
    field.ty.references().into_iter().filter_map(|reference| kinds::named(reference.kind))
}

/// A few kinds, with what they need and some of what they may have, so that references are dense.
pub fn theme(throw: Throw<'_>) -> Vec<KindRef> {
    // Successive seeds take each kind in turn.
    let mut pending = vec![KINDS[throw.dice.seed as usize % KINDS.len()]];
    pending.extend(throw.pick("second root", &KINDS).copied());
    let mut chosen = HashSet::new();
    while let Some(kind) = pending.pop() {
        if chosen.insert(kind) {
            let is_wanted = |name: &str| throw.one_in(&format!("theme {kind} {name}"), 2);
            pending.extend(given(&kind.fields).filter(|it| it.required || is_wanted(it.name)).flat_map(targets));
            pending.extend(kinds::sections(Some(kind)).iter().map(|it| it.0).filter(|it| is_wanted(it.name)));
            pending.extend(kind.after.iter().filter_map(|(_, chain)| kinds::named(chain.last()?)).take(1));
        }
    }
    KINDS.iter().copied().filter(|kind| chosen.contains(kind)).collect()
}

struct Entry {
    kind: KindRef,
    placement: &'static Placement,
    parent: Option<usize>,
    key: String,
    /// Of a keyed entry.
    address: Address,
    body: Fields,
}

pub struct Config(Vec<Entry>);

struct Author<'a> {
    throw: Throw<'a>,
    entries: Vec<Entry>,
    /// Spare values and identities that some entry has.
    claimed: HashSet<String>,
}

impl Config {
    pub fn new(throw: Throw<'_>, theme: &[KindRef], cloud: &State) -> Self {
        let mut author = Author { throw, entries: Vec::new(), claimed: HashSet::new() };
        for (kind, slot) in theme.iter().cartesian_product(0..SLOTS) {
            if throw.roll(&format!("{}-{slot}", kind.name), 4) > 0 {
                let entry = (0..12).find_map(|attempt| author.entry(kind, slot, attempt, cloud));
                author.entries.extend(entry);
            }
        }
        Self(author.entries)
    }

    pub fn empty() -> Self {
        Self(Vec::new())
    }

    pub fn has(&self, control: &str) -> bool {
        self.0.iter().any(|entry| entry.body.contains_key(control))
    }

    pub fn addresses(&self) -> Vec<&Address> {
        self.0.iter().filter(|entry| entry.placement.shape == Shape::Keyed).map(|entry| &entry.address).collect()
    }

    /// Three files. `order` decides which has what, and the order of every key and list.
    pub fn files(&self, order: u64) -> Vec<(String, String)> {
        let file = |number| {
            let is_here = |at: usize| hash((order, at)) % 3 == number;
            (format!("{number}.yaml"), shuffled(&self.sections(None, &is_here).into(), order))
        };
        (0..3).map(file).collect()
    }

    fn sections(&self, parent: Option<usize>, is_here: &dyn Fn(usize) -> bool) -> Fields {
        let mut sections = Fields::new();
        for (at, entry) in self.0.iter().enumerate().filter(|(at, entry)| entry.parent == parent && is_here(*at)) {
            let body: Json = entry.body.clone().into_iter().chain(self.sections(Some(at), &|_| true)).collect();
            let section = sections.set_default(entry.placement.section.into(), Json::Null);
            match (entry.placement.shape, section) {
                (Shape::Keyed, section) => section[&entry.key] = body,
                (Shape::Listed, Json::Array(elements)) => elements.push(body),
                (Shape::Listed, section) => *section = json!([body]),
                (Shape::Single, section) => *section = body,
            }
        }
        sections
    }
}

impl std::fmt::Display for Config {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.sections(None, &|_| true).iter().try_for_each(|(name, section)| writeln!(f, "    {name}: {section}"))
    }
}

fn shuffled(value: &Json, order: u64) -> String {
    let joined = |parts: Vec<String>| parts.into_iter().sorted_by_key(|part| hash((order, part))).join(",\n ");
    match value {
        _ if let Json::Array(elements) = &value[ORDERED] => {
            format!("[{}]", elements.iter().map(|each| shuffled(each, order)).join(", "))
        }
        Json::Array(elements) => format!("[{}]", joined(elements.iter().map(|each| shuffled(each, order)).collect())),
        Json::Object(entries) => {
            let entries = entries.iter().map(|(key, each)| format!("{key:?}: {}", shuffled(each, order)));
            format!("{{{}}}", joined(entries.collect()))
        }
        scalar => scalar.to_string(),
    }
}

impl Author<'_> {
    /// `None` if these choices make no valid entry.
    fn entry(&mut self, kind: KindRef, slot: usize, attempt: usize, cloud: &State) -> Option<Entry> {
        let (throw, own) = (self.throw, format!("{}-{slot}", kind.name));
        let name = |choice: &str| format!("{own} {attempt} {choice}");
        let mut body = Fields::new();
        for field in given(&kind.fields) {
            let odds = if field.ty.references().is_empty() { 4 } else { 2 };
            if field.required || throw.one_in(&name(&format!("has {}", field.name)), odds) {
                let value = self.value((kind, field.name), &field.ty, slot, &name(field.name));
                body.extend(value.map(|value| (field.name.to_owned(), value)));
            }
        }
        let completed = kind.completed(body.clone()).ok()?;
        let is_flawed = kind.inspect.is_some_and(|inspect| inspect(&completed).iter().any(|flaw| flaw.is_certain));
        // The services want both to have the same parent.
        let strays = |(field, link): (&str, &str)| {
            let Some(other) = self.entries.iter().find(|it| body.get(field).is_some_and(|key| *key == it.key)) else {
                return false;
            };
            let parent = other.parent.map(|at| json!(self.entries[at].key));
            parent.as_ref().or(other.body.get(link)) != body.get(link)
        };
        if is_flawed || [("segment", "network"), ("port_group", "node")].into_iter().any(strays) {
            return None;
        }
        let callers = kind.fields.iter().filter_map(|field| match field.default {
            Fallback::CallerProject | Fallback::CallerUser => Some((field.name.into(), json!("admin"))),
            Fallback::CallerDomain => Some((field.name.into(), json!("Default"))),
            _ => None,
        });
        let identity = kind.identity_of(&callers.chain(completed).collect());
        let identity = identity.iter().map(|(name, value)| kind.field(name).unwrap().comparable(value));
        let identity = identity.filter(|_| !kind.one_per_region).join(",");
        if let Some((field, flag, wanted)) = &kind.requires {
            self.entries.iter().find(|it| body[*field] == it.key && it.body.get(flag) == Some(wanted))?;
        }

        let placement = throw.pick(&name("placement"), &kind.placements)?;
        let parent = match placement.parent {
            Some((_, link)) => body.remove(link).and_then(|key| self.entries.iter().position(|it| key == it.key)),
            None => None,
        };
        let is_placed =
            parent.is_some() == placement.parent.is_some() && (!body.is_empty() || placement.shape == Shape::Keyed);
        if !is_placed || !self.claimed.insert(format!("{kind} {identity}")) {
            return None;
        }
        let mut keys = [own.clone(), format!("{own}-again")];
        keys.rotate_left(throw.roll(&name("key"), 2));
        let [key, other_key] = keys;
        let section = parent.map(|at| self.entries[at].address.clone()).unwrap_or_default().join(placement.section);

        let sometimes = |control: &str, odds| throw.one_in(&name(control), odds);
        if placement.shape == Shape::Keyed && sometimes("moved_from", 2) {
            body.insert("moved_from".into(), other_key.into());
        }
        let is_parent = |member: KindRef| member.collections.iter().any(|it| member.target_of(it.field) == Some(kind));
        let has_members =
            KINDS.iter().copied().any(is_parent) || kind.fields.iter().any(|it| it.compare == Compare::Members);
        if has_members && sometimes("exclusive", 6) {
            body.insert("exclusive".into(), true.into());
        }
        // An address also stands for the entries under it.
        let leaves = self
            .entries
            .iter()
            .filter(|it| it.placement.shape == Shape::Keyed && kinds::sections(Some(it.kind)).is_empty());
        if sometimes("has depends_on", 8)
            && let Some(earlier) = throw.pick(&name("depends_on"), &leaves.collect_vec())
        {
            body.insert("depends_on".into(), earlier.address.to_string().into());
        }
        let exists = |name: &Json| cloud.all().any(|(each, object)| each == kind && object.get("name") == name);
        let is_findable =
            placement.shape == Shape::Keyed && placement.parent.is_none_or(|(_, link)| kind.identity.contains(&link));
        if is_findable && body.get("name").is_some_and(exists) && sometimes("existing", 12) {
            body.retain(|name, _| name == "name" || kind.identity.contains(&name.as_str()));
            body.insert("existing".into(), true.into());
        }
        Some(Entry { kind, placement, parent, address: section.join(key.as_str()), key, body })
    }

    fn value(&mut self, (kind, field): (KindRef, &str), ty: &Type, slot: usize, name: &str) -> Option<Json> {
        let throw = self.throw;
        let mut number = || match throw.roll(name, 3) {
            2 if self.claimed.insert(format!("spare {kind} {field}")) => SPARE,
            side => 1 + 2 * slot + side % 2,
        };
        Some(match ty {
            Type::Text if field == "name" => format!("{}.{}", kind.name, number()).into(),
            Type::Text if field.ends_with("_url") => format!("http://127.0.0.1/{}", number()).into(),
            Type::Text => format!("10{}", number()).into(),
            Type::Integer { min, max } => (min + number() as i64).min(*max).into(),
            Type::Number => (number() as f64 + 0.5).into(),
            Type::Ip => format!("10.{}.0.5", number()).into(),
            Type::Cidr => format!("10.{}.0.0/16", number()).into(),
            Type::Mac => format!("fa:16:3e:00:{:02x}:0{}", hash(kind) % 256, number()).into(),
            Type::Any => json!({"any": number()}),
            Type::Flag => throw.one_in(name, 2).into(),
            Type::Choice(choices) => (*throw.pick(name, choices)?).into(),
            Type::File => return None,
            // The service deletes such a target along with the referrer, whoever made it.
            Type::Reference(reference) if reference.on_delete == OnDelete::Owns => return None,
            Type::Reference(reference) => {
                let declared = self
                    .entries
                    .iter()
                    .filter(|it| it.kind.name == reference.kind && it.placement.shape == Shape::Keyed);
                let native = NATIVES.iter().filter(|(kind, _)| *kind == reference.kind).map(|(_, name)| *name);
                (*throw.pick(name, &declared.map(|it| it.key.as_str()).chain(native).collect_vec())?).into()
            }
            Type::List(item) | Type::Set(item) => {
                // Records must differ in what they claim, such as a port's MAC address.
                let claim = kind.claims.iter().find_map(|claim| claim.path.strip_prefix(field)?.strip_prefix('/'));
                let claimed = |each: &Json| claim.and_then(|key| each.get(key)).unwrap_or(each).clone();
                let elements = (0..throw.roll(name, 3))
                    .filter_map(|at| self.value((kind, field), item, slot, &format!("{name} {at}")));
                let elements: Json = elements.unique_by(claimed).collect();
                if matches!(ty, Type::List(_)) { json!({ORDERED: elements}) } else { elements }
            }
            Type::Map(item) => {
                let keys = ["volumes_a", "driver_handles_share_servers"].into_iter();
                let keys = keys.filter(|key| throw.one_in(&format!("{name} has {key}"), 2));
                keys.filter_map(|key| Some((key, self.value((kind, key), item, slot, &format!("{name} {key}"))?)))
                    .collect()
            }
            Type::Record(fields) => {
                let mut record = Fields::new();
                for (at, field) in given(fields).enumerate() {
                    let name = format!("{name} {}", field.name);
                    if at == 0 || field.required || throw.one_in(&format!("{name} given"), 3) {
                        match self.value((kind, field.name), &field.ty, slot, &name) {
                            None if at == 0 || field.required => return None,
                            value => record.extend(value.map(|value| (field.name.to_owned(), value))),
                        }
                    }
                }
                record.into()
            }
        })
    }
}
