//! Base64, JSON, CSV and URL encoding.

use std::io::{Read, Write};

use base64::{Engine, prelude::BASE64_STANDARD};
use flate2::{Compression, read::GzDecoder, write::GzEncoder};
use itertools::Itertools;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

use super::{
    Args, Function, Json, LARGEST, Result, check_size,
    convert::{number, text_of},
    size,
};

pub const FUNCTIONS: &[Function] = &[
    ("base64decode", 1..=1, |args| utf8(base64_bytes(args)?)),
    ("base64encode", 1..=1, |args| Ok(base64(args.text(0)?.as_bytes()))),
    ("base64gunzip", 1..=1, gunzip),
    ("base64gzip", 1..=1, gzip),
    ("csvdecode", 1..=1, decode_csv),
    ("jsondecode", 1..=1, decode_json),
    ("jsonencode", 1..=1, |args| Ok(json_text(args.get(0)).into())),
    ("urldecode", 1..=1, |args| utf8(percent_decode_str(&args.text(0)?.replace('+', " ")).collect())),
    ("urlencode", 1..=1, |args| Ok(utf8_percent_encode(&args.text(0)?, ESCAPED).to_string().replace(' ', "+").into())),
];

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~').remove(b' ');

pub fn base64(bytes: &[u8]) -> Json {
    BASE64_STANDARD.encode(bytes).into()
}

fn base64_bytes(args: &Args) -> Result<Vec<u8>> {
    BASE64_STANDARD.decode(args.text(0)?.replace(['\r', '\n'], "")).map_err(|_| "the string is not base64".into())
}

fn utf8(bytes: Vec<u8>) -> Result {
    String::from_utf8(bytes).map(Json::from).map_err(|_| "the decoded bytes are not UTF-8 text".into())
}

fn gzip(args: &Args) -> Result {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
    let packed = encoder.write_all(args.text(0)?.as_bytes()).and_then(|()| encoder.finish());
    Ok(base64(&packed.map_err(|error| error.to_string())?))
}

fn gunzip(args: &Args) -> Result {
    let (packed, mut bytes) = (base64_bytes(args)?, Vec::new());
    let read = GzDecoder::new(packed.as_slice()).take(LARGEST as u64 + 1).read_to_end(&mut bytes);
    check_size(read.map_err(|error| format!("the data is not gzip: {error}"))?)?;
    utf8(bytes)
}

fn decode_csv(args: &Args) -> Result {
    let text = args.text(0)?;
    let refuse = |error: csv::Error| error.to_string();
    let mut reader = csv::Reader::from_reader(text.as_bytes());
    let columns = reader.headers().map_err(refuse)?.clone();
    if columns.is_empty() {
        return Err("the header line is missing".into());
    }
    if let Some(column) = columns.iter().duplicates().next() {
        return Err(format!("the column `{column}` comes twice"));
    }
    let mut total = 0;
    let rows = reader.records().map(|row| {
        let row: Json = columns.iter().zip(&row.map_err(refuse)?).collect();
        total += size(&row);
        check_size(total).map(|()| row)
    });
    rows.collect()
}

fn decode_json(args: &Args) -> Result {
    let text = args.text(0)?;
    // Two bytes of text can become an element.
    check_size(text.matches([',', '[', '{']).count() * size_of::<Json>())?;
    with_whole_numbers(serde_json::from_str(&text).map_err(|error| format!("not valid JSON: {error}"))?)
}

/// Makes `1.0` the same value as `1`.
pub fn with_whole_numbers(value: Json) -> Result {
    match value {
        Json::Number(float) if float.is_f64() => number(float.as_f64().unwrap_or_default()),
        Json::Array(items) => items.into_iter().map(with_whole_numbers).collect(),
        Json::Object(entries) => entries.into_iter().map(|(key, item)| Ok((key, with_whole_numbers(item)?))).collect(),
        other => Ok(other),
    }
}

/// JSON as Terraform writes it, byte for byte: a server is replaced when its user data differs.
pub fn json_text(value: &Json) -> String {
    match value {
        Json::Array(items) => format!("[{}]", items.iter().map(json_text).join(",")),
        Json::Object(entries) => {
            let entry = |(key, item): (&String, _)| format!("{}:{}", json_text(&key.as_str().into()), json_text(item));
            format!("{{{}}}", entries.iter().map(entry).join(","))
        }
        Json::String(_) => ['<', '>', '&', '\u{2028}', '\u{2029}']
            .into_iter()
            .fold(value.to_string(), |text, c| text.replace(c, &format!("\\u{:04x}", u32::from(c)))),
        _ => text_of(value).map_or_else(|| "null".to_owned(), Into::into),
    }
}
