//! A spreadsheet's export as a list of rows.

use std::io::Read;

use anyhow::{Context, bail, ensure};
use csv::{Position, ReaderBuilder, StringRecord};
use itertools::Itertools;

use super::node::{Key, Node, Value};
use crate::{
    diagnostic::Span,
    model::limits::{self, Tally},
};

/// The parser lets a quote that is never closed swallow the remaining rows. It then swallows this one too.
const LAST_ROW: &str = "\n\0end";

/// Each row is a mapping from column name to text, placed at `span`. An empty cell is null.
pub fn rows(text: &str, span: Span, tally: &mut Tally) -> anyhow::Result<Value> {
    let (delimiter, announced) = delimiter(text);
    // The parser holds a whole row before it can be counted.
    let widest = text.lines().map(|line| line.bytes().filter(|byte| *byte == delimiter).count()).max();
    Tally::default().add(widest.unwrap_or(0)).map_err(anyhow::Error::msg)?;

    let mut reader = ReaderBuilder::new();
    reader.delimiter(delimiter).has_headers(false).flexible(true);
    let records = reader.from_reader(text.as_bytes().chain(LAST_ROW.as_bytes())).into_records();
    let mut records = records
        .filter_ok(|record| record.iter().any(|cell| !cell.trim().is_empty()) && !record.iter().eq([&LAST_ROW[1..]]))
        .skip(announced.into())
        .map(|record| well_quoted(record?));

    let header = records.next().context("it has no header row")??;
    let columns = header.iter().map(str::trim).collect_vec();
    let named = columns.iter().enumerate().filter(|(_, column)| !column.is_empty()).collect_vec();
    if let Some(twice) = named.iter().map(|(_, column)| column).duplicates().next() {
        bail!("it has two columns named `{twice}`");
    }
    let per_row = 1 + named.iter().map(|(_, column)| 1 + limits::text(column.len())).sum::<usize>();
    let row = |record: anyhow::Result<StringRecord>| {
        let record = record?;
        tally.add(per_row + record.as_slice().len() / 64).map_err(anyhow::Error::msg)?;
        let is_stray =
            |(at, cell): (usize, &str)| !cell.trim().is_empty() && columns.get(at).is_none_or(|it| it.is_empty());
        ensure!(
            !record.iter().enumerate().any(is_stray),
            "line {} has a cell under no column name; the first row must be the header, and a cell with `{}` in it needs quotes",
            line(&record),
            delimiter.escape_ascii()
        );
        let cell = |&(at, column): &(usize, &&str)| {
            let text = record.get(at).map(str::trim).filter(|cell| !cell.is_empty());
            let value = text.map_or(Value::Null, |text| Value::Scalar(text.into()));
            (Key { span, text: (*column).to_owned() }, Node { span, value })
        };
        Ok(Node { span, value: Value::Map(named.iter().map(cell).collect()) })
    };
    records.map(row).try_collect().map(Value::List)
}

/// Spreadsheets separate with semicolons wherever the comma is the decimal mark. True if a first line says so.
fn delimiter(text: &str) -> (u8, bool) {
    let header = text.split(['\r', '\n']).find(|line| line.contains(char::is_alphanumeric)).unwrap_or_default();
    if let Some(&[announced]) = header.trim_matches('"').strip_prefix("sep=").map(str::as_bytes) {
        return (announced, true);
    }
    let unquoted: String = header.split('"').step_by(2).collect();
    let commonest = [b'\t', b';', b','].into_iter().max_by_key(|each| unquoted.matches(char::from(*each)).count());
    (commonest.unwrap_or(b','), false)
}

fn well_quoted(record: StringRecord) -> anyhow::Result<StringRecord> {
    let line = line(&record);
    ensure!(!record.as_slice().ends_with(LAST_ROW), "line {line} opens a quote that is never closed");
    // The parser would keep such a quote, and split the cell at its commas.
    let is_late = |cell: &str| cell.starts_with(' ') && cell.trim_start().starts_with('"');
    ensure!(!record.iter().any(is_late), "line {line} has a space before an opening quote; remove the space");
    Ok(record)
}

fn line(record: &StringRecord) -> u64 {
    record.position().map_or(0, Position::line)
}

#[cfg(test)]
mod tests {
    use stackfleet_schemas::{Json, json};

    use super::*;

    fn read(text: &str) -> Result<Json, String> {
        let span = Span { file: 0, start: 0, end: 0 };
        let value = rows(text, span, &mut Tally::default()).map_err(|error| error.to_string())?;
        Ok(Node { span, value }.to_json())
    }

    #[test]
    fn a_spreadsheets_export_reads_like_a_clean_file() {
        let clean = json!([{"name": "a, b", "id": "007"}, {"name": "c", "id": null}]);
        for text in [
            "name,id\n\"a, b\",007\nc,\n",
            ";;\r\nname ; id;\r\na, b;007;\r\n;;\r\nc\r\n",
            "name\tid\na, b\t007\nc\t",
            "name;id\ra, b;007\r\rc;\"\"",
            "sep=;\r\nname;id\r\na, b;007\r\nc;\r\n",
            "\"sep=|\"\nname|id\na, b|007\nc",
        ] {
            assert_eq!(read(text), Ok(clean.clone()), "{text:?}");
        }
        assert_eq!(read("\"last, first\";id\nx, y;1"), Ok(json!([{"last, first": "x, y", "id": "1"}])));
    }

    #[test]
    fn a_file_that_could_be_misread_is_refused_at_its_line() {
        for (text, cause) in [
            ("Tenants,\nname,id\n", "line 2 has a cell under no column name"),
            ("name,note\na,\"19 inch\nb,x\nc,y\n", "line 2 opens a quote that is never closed"),
            ("name, note, id\na, \"b, c\"\n", "line 2 has a space before an opening quote"),
            ("a,a\n", "two columns named `a`"),
            ("\n,\n", "no header row"),
        ] {
            assert!(read(text).unwrap_err().contains(cause), "{text:?}");
        }
    }
}
