//! Users keep ledgers for years. A sample of a released format is never edited: when these fail, write a migration.

use stackfleet_schemas::{Json, json};

use super::{Record, fingerprint::FingerprintKey, history::PastRun};
use crate::model::digest;

const FORMAT_1: &str = include_str!("format-1.jsonl");

#[test]
fn format_1_opens_whole() {
    for line in FORMAT_1.lines() {
        let record = Record::parse(line.as_bytes()).unwrap();
        assert_eq!(json!(record), serde_json::from_str::<Json>(line).unwrap());
    }
}

/// Another hash would read as a change: it would resend passwords and replace servers.
#[test]
fn format_1_fingerprints_still_match() {
    let key = FingerprintKey::from_text("a fingerprint key that is long enough");
    let hints = json!({"same_host": ["s2"], "group": "g1"});
    for fingerprint in [key.fingerprint("u1", "password", &json!("correct horse")), digest(&hints)] {
        assert!(FORMAT_1.contains(&format!("\"{fingerprint}\"")), "{fingerprint} is not in the sample");
    }
}

#[test]
fn a_run_of_format_1_opens_whole_and_shows() {
    let sample = include_str!("run-format-1.json");
    let run = PastRun::parse(sample.as_bytes()).unwrap();
    assert_eq!(json!(run), serde_json::from_str::<Json>(sample).unwrap());
    let text = crate::report::Document::as_text(&run.report).unwrap();
    assert!(text.contains("+ users.ada (create, failed)\n    password: (secret)\n!   the password is weak"), "{text}");
}
