use std::{fs, path::Path};

use itertools::Itertools;

use super::{Result, call, encoding::json_text, exists};
use crate::load::hcl::eval::{Machine, Scope};

fn evaluate(source: &str, base: &Path) -> Result {
    let value = Scope::new(&Machine::new(base, Default::default()), None).eval_text(source);
    value.map(|value| value.known().unwrap()).map_err(|error| error.diagnostic.message)
}

#[test]
fn functions_agree_with_opentofu() {
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir_all(folder.path().join("sub/deep")).unwrap();
    let files: [(_, &[u8]); _] =
        [("a.txt", "añ\n".as_bytes()), ("sub/b.txt", b"b"), ("sub/deep/c.txt", b"c"), ("binary", b"\xff\x00")];
    for (name, content) in files {
        fs::write(folder.path().join(name), content).unwrap();
    }
    let cases = include_str!("cases.txt").lines().filter(|line| !line.starts_with('#'));
    let differences: Vec<_> = cases
        .filter_map(|case| {
            let (source, expected) = case.rsplit_once(" => ").unwrap();
            let actual = evaluate(source, folder.path()).map(|value| json_text(&value));
            (actual.as_deref().unwrap_or("error") != expected).then(|| format!("{case}\n  but here: {actual:?}"))
        })
        .collect();
    assert!(differences.is_empty(), "{}", differences.join("\n"));
}

#[test]
fn every_function_has_a_case() {
    let names = super::FAMILIES.iter().copied().flatten().map(|(name, ..)| name);
    for name in names {
        assert!(exists(name) && include_str!("cases.txt").contains(&format!("{name}(")), "{name}");
    }
}

#[test]
fn a_result_cannot_fill_the_memory() {
    let wide = r#"format("%9999s", "")"#;
    for source in [
        "setproduct(range(999), range(999), range(999))".to_owned(),
        r#"indent(99999999999, "a\nb")"#.to_owned(),
        format!(r#"replace({wide}, " ", {wide})"#),
        format!(r#"replace({wide}, "/ /", {wide})"#),
        format!(r#"join({wide}, split("", {wide}))"#),
        format!(r#"formatlist("%9999s", split("", {wide}))"#),
    ] {
        assert!(evaluate(&source, Path::new(".")).unwrap_err().contains("over 64 MiB"), "{source}");
    }
}

#[test]
fn no_arguments_make_a_function_panic() {
    let awkward = serde_json::json!([
        null, "", "é%[0]9.", "::/0", "9999-12-31T23:59:59Z", "-170141183460469231731687303715884105728",
        0, -1, 128, 1e300, u64::MAX, [], [null, [1]], {"a": [null]},
    ]);
    let awkward = awkward.as_array().unwrap();
    let folder = tempfile::tempdir().unwrap();
    for (name, arity, _) in super::FAMILIES.iter().copied().flatten() {
        for count in (1..=3).filter(|count| arity.contains(count)) {
            for args in std::iter::repeat_n(awkward.iter().cloned(), count).multi_cartesian_product() {
                assert!(call(name, &args, folder.path()).is_some());
            }
        }
    }
}
