//! Files that a config is made of, or brings in.

use std::{fs::File, io::Read, path::Path};

use anyhow::{Context, bail, ensure};
use itertools::Itertools;
use stackfleet_schemas::Json;

const LARGEST_FILE: u64 = 64 << 20;

/// A file's text, without the byte-order mark that Windows editors add.
pub fn read_text(path: &Path) -> anyhow::Result<String> {
    let mut text = String::new();
    let read = File::open(path).and_then(|file| file.take(LARGEST_FILE + 1).read_to_string(&mut text));
    let length = read.with_context(|| format!("cannot read {}", path.display()))?;
    ensure!(length as u64 <= LARGEST_FILE, "{} is larger than {} MiB", path.display(), LARGEST_FILE >> 20);
    Ok(text.strip_prefix('\u{feff}').map(str::to_owned).unwrap_or(text))
}

/// The BLAKE3 digest of a file of any size.
pub fn digest(path: &Path) -> anyhow::Result<String> {
    let hash = || anyhow::Ok(blake3::Hasher::new().update_reader(File::open(path)?)?.finalize().to_string());
    hash().with_context(|| format!("cannot read {}", path.display()))
}

/// A CSV file's rows, each a mapping from column name to text. An empty cell is null.
pub fn rows(text: &str) -> anyhow::Result<Json> {
    // Spreadsheets separate with semicolons wherever the comma is the decimal mark.
    let header = text.lines().find(|line| line.contains(char::is_alphanumeric)).unwrap_or_default();
    let delimiter =
        [b'\t', b';', b','].into_iter().max_by_key(|each| header.matches(char::from(*each)).count()).unwrap_or(b',');
    let mut reader = csv::ReaderBuilder::new();
    reader.delimiter(delimiter).has_headers(false).flexible(true).trim(csv::Trim::All);
    let mut records = reader
        .from_reader(text.as_bytes())
        .into_records()
        .filter_ok(|record| record.iter().any(|cell| !cell.is_empty()));

    let columns = records.next().context("it has no header row")??;
    if let Some(twice) = columns.iter().filter(|column| !column.is_empty()).duplicates().next() {
        bail!("it has two columns named `{twice}`");
    }
    let row = |record: csv::Result<csv::StringRecord>| {
        let record = record?;
        if record.iter().enumerate().any(|(at, cell)| !cell.is_empty() && columns.get(at).is_none_or(str::is_empty)) {
            bail!(
                "line {} has a cell under no column name; the first row must be the header",
                record.position().map_or(0, csv::Position::line)
            );
        }
        let named = columns.iter().enumerate().filter(|(_, column)| !column.is_empty());
        Ok(named
            .map(|(at, column)| (column, Json::from(record.get(at).filter(|cell| !cell.is_empty()))))
            .collect::<Json>())
    };
    records.map(row).collect()
}

#[cfg(test)]
mod tests {
    use stackfleet_schemas::json;

    use super::*;

    #[test]
    fn a_spreadsheets_export_reads_like_a_clean_file() {
        let clean = json!([{"name": "a, b", "id": "007"}, {"name": "c", "id": null}]);
        for text in
            ["name,id\n\"a, b\",007\nc,\n", ";;\r\nname ; id;\r\na, b;007;\r\n;;\r\nc\r\n", "name\tid\na, b\t007\nc\t"]
        {
            assert_eq!(rows(text).unwrap(), clean, "{text:?}");
        }
        assert!(rows("Tenants,\nname,id\n").unwrap_err().to_string().contains("line 2"));
    }
}
