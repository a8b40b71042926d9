//! Which part of a cloud to import.

use anyhow::{Context, bail};
use globset::{Glob, GlobMatcher};
use itertools::Itertools;
use stackfleet_schemas::{KindRef, kinds};

use super::inventory::{Inventory, Item};

/// An object must pass each flag that is given, for any one of its values.
#[derive(Default, clap::Args)]
pub struct Filter {
    /// Import only this project and what lies in it
    #[arg(long = "project", value_name = "NAME_OR_ID")]
    pub projects: Vec<String>,
    /// Import only this kind or section, and what nests in it
    #[arg(long = "kind", value_name = "KIND", value_delimiter = ',', value_parser = kind)]
    pub kinds: Vec<KindRef>,
    /// Import only objects whose name fits this pattern, in which `*` stands for anything
    #[arg(long = "name", value_name = "PATTERN", value_parser = pattern)]
    pub names: Vec<GlobMatcher>,
    /// Also import the caller, the service accounts, the catalog, and what the services make for themselves
    #[arg(long)]
    pub machinery: bool,
}

fn kind(word: &str) -> anyhow::Result<KindRef> {
    let spellings = kinds::all().iter().filter(|kind| kind.api.is_some()).flat_map(|kind| {
        let sections = kind.placements.iter().map(|placement| (placement.parent.is_some(), placement.section));
        sections.chain([(false, kind.name)]).map(move |(nested, spelling)| (nested, spelling, kind))
    });
    // `projects` is also a list inside a flavor.
    let spellings = spellings.sorted_by_key(|(nested, ..)| *nested);
    let nearest = spellings.min_by_key(|(_, spelling, _)| strsim::levenshtein(spelling, word));
    match nearest.context("there are no kinds")? {
        (_, spelling, kind) if spelling == word => Ok(kind),
        (_, spelling, _) => bail!("there is no such kind; the nearest is `{spelling}`"),
    }
}

fn pattern(text: &str) -> Result<GlobMatcher, globset::Error> {
    Ok(Glob::new(text)?.compile_matcher())
}

impl Filter {
    pub(super) fn wants_kind(&self, kind: KindRef) -> bool {
        let mut parents = kind.placements.iter().filter_map(|placement| kinds::named(placement.parent?.0));
        self.kinds.is_empty()
            || self.kinds.contains(&kind)
            || parents.any(|parent| parent != kind && self.wants_kind(parent))
    }

    pub(super) fn on<'a>(&'a self, inventory: &'a Inventory) -> anyhow::Result<Scope<'a>> {
        let find = |wanted: &String| {
            let fitting = inventory.of("project").filter(|each| each.name() == wanted || each.object.id == *wanted);
            match fitting.map(|project| project.object.id.as_str()).collect_vec()[..] {
                [id] => Ok(id),
                [] => bail!("--project: no project has the name or ID `{wanted}`"),
                ref ids => bail!("--project: several projects are named `{wanted}`; give one ID: {}", ids.join(", ")),
            }
        };
        Ok(Scope { filter: self, projects: self.projects.iter().map(find).try_collect()? })
    }
}

/// A filter, with its projects found.
pub(super) struct Scope<'a> {
    pub filter: &'a Filter,
    projects: Vec<&'a str>,
}

impl Scope<'_> {
    pub fn includes(&self, item: Item<'_>) -> bool {
        let in_project = self.projects.is_empty() || item.project().is_some_and(|id| self.projects.contains(&id));
        self.filter.wants_kind(item.kind) && in_project && self.fits_name(item) && is_manageable(item)
    }

    /// Whether something that is read through `parent` could be included.
    pub fn may_reach(&self, parent: Item<'_>) -> bool {
        let in_project = self.projects.is_empty() || parent.project().is_none_or(|id| self.projects.contains(&id));
        in_project && is_manageable(parent)
    }

    /// A child goes by its parent, and what has no name by the objects that it joins.
    fn fits_name(&self, item: Item<'_>) -> bool {
        let names = &self.filter.names;
        let fits = |item: Item<'_>| names.iter().any(|pattern| pattern.is_match(item.name()));
        let is_named = item.kind.field("name").is_some();
        names.is_empty()
            || if is_named { fits(item) } else { item.scopes().any(fits) }
            || item.parent().is_some_and(|parent| self.fits_name(parent))
    }
}

/// A member of a project also sees what others share, and what the admins provide.
fn is_manageable(item: Item<'_>) -> bool {
    let Inventory { caller, is_admin, .. } = item.inventory;
    *is_admin
        || item.project().map_or(item.text("user") == caller.user, |project| Some(project) == caller.project.as_deref())
}
