//! Dates and times, as RFC 3339 text.

use itertools::Itertools;
use time::{OffsetDateTime, UtcOffset, format_description::well_known::Rfc3339};

use super::{Args, Function, Result};

pub const FUNCTIONS: &[Function] = &[
    ("formatdate", 2..=2, format_date),
    ("timeadd", 2..=2, add),
    ("timecmp", 2..=2, |args| Ok((moment(args, 0)?.cmp(&moment(args, 1)?) as i8).into())),
    ("timestamp", 0..=0, |_| written(OffsetDateTime::now_utc())),
];

fn moment(args: &Args, at: usize) -> Result<OffsetDateTime> {
    let parsed = OffsetDateTime::parse(&args.text(at)?, &Rfc3339);
    parsed.map_err(|error| format!("argument {} must be a time such as 2030-01-31T08:00:00Z: {error}", at + 1))
}

fn written(moment: OffsetDateTime) -> Result {
    Ok(moment.truncate_to_second().format(&Rfc3339).map_err(|error| error.to_string())?.into())
}

fn add(args: &Args) -> Result {
    let (start, text) = (moment(args, 0)?, args.text(1)?);
    let length = humantime::parse_duration(text.trim_start_matches(['-', '+'])).ok();
    let length: time::Duration =
        length.and_then(|length| length.try_into().ok()).ok_or("argument 2 must be a duration such as 1h30m")?;
    let end = if text.starts_with('-') { start.checked_sub(length) } else { start.checked_add(length) };
    written(end.ok_or("the result is out of range")?)
}

fn format_date(args: &Args) -> Result {
    let (layout, moment) = (args.text(0)?, moment(args, 1)?);
    let (mut text, mut quoted) = (String::new(), false);
    for (count, c) in layout.chars().dedup_with_count() {
        match c {
            // Two quotes stand for one.
            '\'' => {
                text.push_str(&"'".repeat(count / 2));
                quoted ^= count % 2 == 1;
            }
            _ if quoted || !c.is_ascii_alphabetic() => text.extend(std::iter::repeat_n(c, count)),
            _ => text.push_str(&part(moment, c, count).ok_or_else(|| format!("{count} times `{c}` is no date part"))?),
        }
    }
    if quoted { Err("the layout has a quote that does not end".into()) } else { Ok(text.into()) }
}

fn part(moment: OffsetDateTime, letter: char, count: usize) -> Option<String> {
    let padded = |number: u8| format!("{number:0count$}");
    let word = |word: String| if count == 3 { word.chars().take(3).collect() } else { word };
    Some(match (letter, count) {
        ('Y', 2) => format!("{:02}", moment.year() % 100),
        ('Y', 4) => format!("{:04}", moment.year()),
        ('M', 1 | 2) => padded(moment.month().into()),
        ('M', 3 | 4) => word(moment.month().to_string()),
        ('D', 1 | 2) => padded(moment.day()),
        ('E', 3 | 4) => word(moment.weekday().to_string()),
        ('h', 1 | 2) => padded(moment.hour()),
        ('H', 1 | 2) => padded((moment.hour() + 11) % 12 + 1),
        ('A', 2) => if moment.hour() < 12 { "AM" } else { "PM" }.to_owned(),
        ('a', 2) => if moment.hour() < 12 { "am" } else { "pm" }.to_owned(),
        ('m', 1 | 2) => padded(moment.minute()),
        ('s', 1 | 2) => padded(moment.second()),
        ('Z', 1) if moment.offset().is_utc() => "Z".to_owned(),
        ('Z', 3) if moment.offset().is_utc() => "UTC".to_owned(),
        ('Z', 1 | 5) => zone(moment.offset(), ":"),
        ('Z', 3 | 4) => zone(moment.offset(), ""),
        _ => return None,
    })
}

fn zone(offset: UtcOffset, separator: &str) -> String {
    let sign = if offset.is_negative() { '-' } else { '+' };
    format!("{sign}{:02}{separator}{:02}", offset.whole_hours().abs(), offset.minutes_past_hour().abs())
}
