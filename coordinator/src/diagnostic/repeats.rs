//! One mistake in a config, made in many places or repeated by a loop.

use std::collections::HashMap;

use itertools::Itertools;

use super::Diagnostic;

/// Up to this many like errors are each shown in full.
const FEW: usize = 3;
/// Of more, this many besides the first get a line.
const LISTED: usize = 8;

/// Each error to show in full, with the others that differ from it only in their place and their names.
pub fn fold_repeats(diagnostics: Vec<Diagnostic>) -> Vec<(Diagnostic, Vec<Diagnostic>)> {
    let without_names = |text: &str| text.split('`').step_by(2).collect::<String>();
    let mut groups: HashMap<_, Vec<_>> = HashMap::new();
    for diagnostic in diagnostics.into_iter().sorted().dedup_by(|a, b| (a.span, &a.message) == (b.span, &b.message)) {
        groups.entry((without_names(&diagnostic.message), diagnostic.help.clone())).or_default().push(diagnostic);
    }
    let fold = |mut group: Vec<Diagnostic>| match group.len() {
        ..=FEW => group.into_iter().map(|each| (each, Vec::new())).collect(),
        _ => vec![(group.remove(0), group)],
    };
    groups.into_values().flat_map(fold).sorted().collect()
}

/// Counts `others`, and lists some by `describe`: those with a message of their own first.
pub fn list_repeats(
    first: &Diagnostic,
    others: &[Diagnostic],
    describe: impl Fn(&Diagnostic) -> String,
) -> Option<String> {
    let distinct = others.iter().filter(|other| other.message != first.message).unique_by(|other| &other.message);
    let lines = distinct.chain(others).take(LISTED * 2).map(describe).unique().take(LISTED).collect_vec();
    let such_as = if lines.len() < others.len() { ", such as" } else { "" };
    (!others.is_empty()).then(|| format!("and {} more like it{such_as}:\n{}", others.len(), lines.join("\n")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_many_like_errors_are_folded() {
        let missing = |number| Diagnostic::new(None, format!("there is no flavor `f{number:03}`"));
        assert_eq!(fold_repeats((0..3).map(missing).collect()).len(), 3);
        let folded = fold_repeats((0..400).map(missing).chain([Diagnostic::new(None, "unlike")]).collect());
        let [(first, others), _] = &folded[..] else { panic!() };
        let listed = list_repeats(first, others, |other| other.message.clone()).unwrap();
        assert!(
            listed.starts_with("and 399 more like it, such as:\nthere is no flavor `f001`\n")
                && listed.lines().count() == 9
        );
    }
}
