//! Columns for a terminal.

use itertools::Itertools;

use super::printable;

pub fn table<const N: usize>(heading: [&str; N], rows: impl Iterator<Item = [String; N]>) -> String {
    let rows = rows.map(|row| row.map(|cell| printable(&cell)));
    let rows = std::iter::once(heading.map(str::to_owned)).chain(rows).collect_vec();
    let widths: [usize; N] =
        std::array::from_fn(|column| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or_default());
    let padded = |(cell, width): (&String, usize)| format!("{cell}{}", " ".repeat(width - cell.chars().count()));
    rows.iter().map(|row| row.iter().zip(widths).map(padded).join("  ").trim_end().to_owned() + "\n").collect()
}
