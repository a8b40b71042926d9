//! Digests of strings and files, and UUIDs.

use std::io;

use md5::Md5;
use sha1::Sha1;
use sha2::{Digest, Sha256, Sha512};
use uuid::Uuid;

use super::{Args, Function, Json, Result, encoding::base64, file::with_file};

pub const FUNCTIONS: &[Function] = &[
    ("base64sha256", 1..=1, |args| of_text::<Sha256>(args, base64)),
    ("base64sha512", 1..=1, |args| of_text::<Sha512>(args, base64)),
    ("filebase64sha256", 1..=1, |args| of_file::<Sha256>(args, base64)),
    ("filebase64sha512", 1..=1, |args| of_file::<Sha512>(args, base64)),
    ("filemd5", 1..=1, |args| of_file::<Md5>(args, hex)),
    ("filesha1", 1..=1, |args| of_file::<Sha1>(args, hex)),
    ("filesha256", 1..=1, |args| of_file::<Sha256>(args, hex)),
    ("filesha512", 1..=1, |args| of_file::<Sha512>(args, hex)),
    ("md5", 1..=1, |args| of_text::<Md5>(args, hex)),
    ("sha1", 1..=1, |args| of_text::<Sha1>(args, hex)),
    ("sha256", 1..=1, |args| of_text::<Sha256>(args, hex)),
    ("sha512", 1..=1, |args| of_text::<Sha512>(args, hex)),
    ("uuid", 0..=0, |_| Ok(Uuid::new_v4().to_string().into())),
    ("uuidv5", 2..=2, named_uuid),
];

fn hex(bytes: &[u8]) -> Json {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect::<String>().into()
}

fn of_text<D: Digest>(args: &Args, encode: fn(&[u8]) -> Json) -> Result {
    Ok(encode(&D::digest(args.text(0)?.as_bytes())))
}

/// The file may be an image of any size, so it is never in memory whole.
fn of_file<D: Digest + io::Write>(args: &Args, encode: fn(&[u8]) -> Json) -> Result {
    let mut digest = D::new();
    with_file(args, |mut file| io::copy(&mut file, &mut digest))?;
    Ok(encode(&digest.finalize()))
}

fn named_uuid(args: &Args) -> Result {
    let namespace = match &*args.text(0)? {
        "dns" => Uuid::NAMESPACE_DNS,
        "url" => Uuid::NAMESPACE_URL,
        "oid" => Uuid::NAMESPACE_OID,
        "x500" => Uuid::NAMESPACE_X500,
        other => other.parse().map_err(|_| "the namespace must be `dns`, `url`, `oid`, `x500` or a UUID")?,
    };
    Ok(Uuid::new_v5(&namespace, args.text(1)?.as_bytes()).to_string().into())
}
