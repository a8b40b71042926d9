//! `explain`: a kind's fields, which of them replace its object, and an example.

use anyhow::bail;
use itertools::Itertools;
use stackfleet_schemas::{
    KindRef, example,
    field::Mode,
    kinds,
    reference::{self, FieldText},
    types::Type,
};

use crate::{
    Exit,
    diagnostic::Diagnostic,
    import::yaml::Yaml,
    load::hcl,
    report::{self, table},
};

pub fn explain(name: Option<&str>) -> anyhow::Result<Exit> {
    let text = match name {
        Some(name) => page(find(name)?),
        None => {
            let row = |kind: KindRef| [kind.name.to_owned(), reference::home(kind), paths(kind).join(", ")];
            table(["KIND", "SERVICE", "SECTION"], kinds::all().iter().filter(|it| !it.placements.is_empty()).map(row))
        }
    };
    report::print(&text).map(|()| Exit::Success)
}

/// Each of its sections, after the sections that it nests in: `networks.subnets`.
fn paths(kind: KindRef) -> Vec<String> {
    let of_placement = |placement: &stackfleet_schemas::kind::Placement| match placement
        .parent
        .and_then(|(parent, _)| kinds::named(parent))
    {
        Some(parent) => paths(parent).iter().map(|path| format!("{path}.{}", placement.section)).collect(),
        None => vec![placement.section.to_owned()],
    };
    kind.placements.iter().flat_map(of_placement).collect()
}

fn find(given: &str) -> anyhow::Result<KindRef> {
    let name = given.trim().to_lowercase().replace(['-', ' '], "_");
    let by_path = || kinds::all().iter().find(|kind| paths(kind).contains(&name));
    if let Some(kind) = kinds::named(&name).or_else(by_path).or_else(|| hcl::kind_of_type(&name)) {
        return Ok(kind);
    }
    let sections = |kind: KindRef| kind.placements.iter().map(|placement| placement.section);
    match kinds::all().iter().filter(|kind| sections(kind).any(|section| section == name)).collect_vec().as_slice() {
        [] => {}
        [only] => return Ok(only),
        several => bail!(
            "several kinds have a section `{name}`; name one of {}",
            several.iter().map(|kind| format!("`{}`", kind.name)).join(", ")
        ),
    }

    let own = kinds::all().iter().flat_map(|kind| sections(kind).chain([kind.name]));
    let names = own.map(str::to_owned).chain(hcl::type_names()).collect_vec();
    let containing = kinds::all().iter().filter(|kind| kind.name.split('_').any(|word| word == name)).collect_vec();
    if !containing.is_empty() {
        bail!("no kind is named `{name}`; try {}", containing.iter().map(|kind| format!("`{}`", kind.name)).join(", "));
    }
    let nearest = Diagnostic::new(None, "").suggest(&name, names.iter().map(String::as_str)).help;
    bail!(
        "there is no kind, section or Terraform type `{}`; {}`stackfleet explain` lists the kinds",
        report::printable(given),
        nearest.map(|nearest| nearest + " ").unwrap_or_default()
    )
}

fn page(kind: KindRef) -> String {
    let row =
        |prefix: &str, FieldText { name, holds, default, notes }| [format!("{prefix}{name}"), holds, default, notes];
    let rows = kind.fields.iter().flat_map(|field| {
        let parts = if let Type::Record(parts) = field.ty.element() { parts.as_slice() } else { &[] };
        let parts = parts.iter().filter_map(reference::field).map(|part| row("  .", part));
        reference::field(field).map(|text| row("", text)).into_iter().chain(parts)
    });
    let replacing = kind.fields.iter().filter(|field| field.mode == Mode::CreateOnly || field.fixed_entries);
    let replacing = replacing.map(|field| field.name).join(", ");
    let children =
        kinds::sections(Some(kind)).iter().map(|(child, it)| format!("{} ({})", it.section, child.name)).join(", ");
    let example = example::config(kind).map(|config| Yaml::from(config).document());
    let paragraphs = [
        Some(format!("{} ({})\n{}\n", kind.name, reference::home(kind), reference::summary(kind))),
        Some(table(reference::COLUMNS, rows)),
        Some(format!("Replaced by a change to: {}\n", if replacing.is_empty() { "no field" } else { &replacing })),
        (!children.is_empty()).then(|| format!("Sections inside it: {children}\n")),
        example.map(|example| format!("{EXAMPLE}{example}")),
    ];
    paragraphs.into_iter().flatten().join("\n")
}

const EXAMPLE: &str = "Example:\n\n";

#[cfg(test)]
mod tests {
    use super::*;
    use crate::load::tests::load_files;

    #[test]
    fn every_kinds_example_is_valid_and_declares_that_kind() {
        let mut faults = Vec::new();
        for kind in kinds::all().iter().filter(|kind| !kind.placements.is_empty()) {
            let page = page(kind);
            match load_files(&[("a.yaml", page.split_once(EXAMPLE).unwrap().1)], &[]) {
                Ok(config) => {
                    assert!(config.desired.resources.iter().any(|it| it.kind == kind && it.lookup.is_none()), "{page}");
                    assert_eq!(config.doubts(), [""; 0]);
                }
                Err(errors) => faults.push(format!("give the {kind} an `example`:\n{errors}")),
            }
        }
        assert!(faults.is_empty(), "{}", faults.join("\n"));
    }

    #[test]
    fn a_kind_answers_to_each_of_its_names() {
        for name in ["subnet", "subnets", "networks.subnets", "Subnet", "openstack_networking_subnet_v2"] {
            assert_eq!(find(name).unwrap().name, "subnet", "{name}");
        }
        for (name, kind) in
            [("projects", "project"), ("floating-ip", "floating_ip"), ("openstack_compute_instance_v2", "server")]
        {
            assert_eq!(find(name).unwrap().name, kind);
        }
        for (name, said) in [
            ("subent", "did you mean `subnet`?"),
            ("openstack_compute_instnace_v2", "did you mean `openstack_compute_instance`?"),
            ("rules", "`security_group_rule`, `l7_rule`"),
        ] {
            let error = find(name).unwrap_err().to_string();
            assert!(error.contains(said), "{error}");
        }
    }

    #[test]
    fn every_kind_in_the_cloud_has_a_terraform_type() {
        for kind in kinds::all().iter().filter(|kind| kind.api.is_some()) {
            assert_eq!(hcl::kind_of_type(&format!("openstack_{}", kind.name)), Some(kind));
        }
    }

    #[test]
    fn the_page_says_what_replaces() {
        let page = page(find("subnet").unwrap());
        assert!(
            page.contains("Replaced by a change to: network, cidr, subnetpool,") && page.contains("  .start"),
            "{page}"
        );
    }
}
