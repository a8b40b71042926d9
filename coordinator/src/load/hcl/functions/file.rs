//! Files and paths.

use std::{
    fs::{self, File},
    io::{self, Read},
    path::{Component, Path, PathBuf},
};

use globset::GlobBuilder;
use walkdir::WalkDir;

use super::{Args, Function, LARGEST, Result, check_size, encoding::base64, set::set_of};

pub const FUNCTIONS: &[Function] = &[
    ("abspath", 1..=1, absolute),
    ("basename", 1..=1, base_name),
    ("dirname", 1..=1, folder_name),
    ("file", 1..=1, read_text),
    ("filebase64", 1..=1, |args| Ok(base64(&read(args)?))),
    ("fileexists", 1..=1, exists),
    ("fileset", 2..=2, matching),
    ("pathexpand", 1..=1, |args| Ok(with_home(&args.text(0)?)?.to_string_lossy().into())),
];

fn with_home(path: &str) -> Result<PathBuf> {
    let Ok(rest) = Path::new(path).strip_prefix("~") else { return Ok(path.into()) };
    Ok(clean(&std::env::home_dir().ok_or("the home folder is not known")?.join(rest)))
}

fn path(args: &Args) -> Result<PathBuf> {
    Ok(args.base.join(with_home(&args.text(0)?)?))
}

/// Removes `.` and `..` without a look at the disk.
fn clean(path: &Path) -> PathBuf {
    let mut parts = Vec::new();
    for part in path.components() {
        match (part, parts.last()) {
            (Component::CurDir, _) | (Component::ParentDir, Some(Component::RootDir)) => {}
            (Component::ParentDir, Some(Component::Normal(_))) => drop(parts.pop()),
            _ => parts.push(part),
        }
    }
    if parts.is_empty() { ".".into() } else { parts.into_iter().collect() }
}

fn absolute(args: &Args) -> Result {
    let path = std::path::absolute(args.base.join(".").join(&*args.text(0)?)).map_err(|error| error.to_string())?;
    Ok(clean(&path).to_string_lossy().into())
}

fn base_name(args: &Args) -> Result {
    let path = args.text(0)?;
    let without_a_name = if path.is_empty() { "." } else { "/" };
    Ok(path.rsplit('/').find(|part| !part.is_empty()).unwrap_or(without_a_name).into())
}

fn folder_name(args: &Args) -> Result {
    Ok(clean(Path::new(args.text(0)?.trim_end_matches(|c| c != '/'))).to_string_lossy().into())
}

/// Opens the file that the first argument names.
pub fn with_file<T>(args: &Args, read: impl FnOnce(File) -> io::Result<T>) -> Result<T> {
    let path = path(args)?;
    let opened = check_regular(&path).and_then(|()| File::open(&path));
    opened.and_then(read).map_err(|error| unreadable(&path, &error))
}

/// A pipe or a device might never end.
fn check_regular(path: &Path) -> io::Result<()> {
    if fs::metadata(path)?.is_file() { Ok(()) } else { Err(io::Error::other("it is not a regular file")) }
}

fn unreadable(path: &Path, error: &io::Error) -> String {
    format!("cannot read {}: {error}", clean(path).display())
}

fn read(args: &Args) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    check_size(with_file(args, |file| file.take(LARGEST as u64 + 1).read_to_end(&mut bytes))?)?;
    Ok(bytes)
}

fn read_text(args: &Args) -> Result {
    let text = String::from_utf8(read(args)?);
    Ok(text.map_err(|_| "the file is not UTF-8 text; `filebase64` reads any file")?.into())
}

fn exists(args: &Args) -> Result {
    let path = path(args)?;
    match check_regular(&path) {
        Ok(()) => Ok(true.into()),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(false.into()),
        Err(error) => Err(unreadable(&path, &error)),
    }
}

fn matching(args: &Args) -> Result {
    let (root, pattern) = (path(args)?, clean(Path::new(&*args.text(1)?)));
    let is_literal = |part: &Component| !part.as_os_str().to_string_lossy().contains(['*', '?', '[', '{', '\\']);
    // Only the folders that the pattern can reach are read.
    let start: PathBuf = pattern.components().take_while(is_literal).collect();
    let levels = pattern.components().count() - start.components().count();
    let pattern = pattern.to_string_lossy();
    let glob = GlobBuilder::new(&pattern).literal_separator(true).build().map_err(|error| error.to_string())?;
    let (glob, start) = (glob.compile_matcher(), root.join(start));
    let mut found = Vec::new();
    if start.exists() {
        for entry in WalkDir::new(start).max_depth(if pattern.contains("**") { usize::MAX } else { levels }) {
            let path = entry.map_err(|error| error.to_string())?.into_path();
            let relative = path.strip_prefix(&root).unwrap_or(&path);
            if glob.is_match(relative) && path.is_file() {
                found.push(relative.to_string_lossy().into());
            }
        }
    }
    Ok(set_of(found)?.into())
}
