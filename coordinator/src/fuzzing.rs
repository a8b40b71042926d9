//! What `tests/fuzz` runs. It is here so that every build checks it; the binary leaves it out as unused.
//!
//! A target writes its input to files in the current folder, and reads whatever those name: confine it first.

use std::{collections::BTreeMap, fs, io, path::Path};

use futures::executor::block_on;
use reqwest::{StatusCode, header::HeaderMap};
use serde::de::DeserializeOwned;
use stackfleet_agents::openstack::{self, Profile};
use stackfleet_schemas::{
    Address, Json,
    message::{self, Presence, Report, Survey, SurveyReply, Task},
};

use crate::{
    import::{Notes, ansible, tfstate},
    ledger::{Store, file::FileStore, history::PastRun},
    load::{self, Variables},
    report,
};

/// Separates the files in one input.
const FORM_FEED: u8 = 12;

/// Fails only if its own files cannot be written.
pub type Target = fn(&[u8]) -> io::Result<()>;

pub const TARGETS: [(&str, Target); 3] = [
    ("yaml", |input| config(["config.yaml", "data"], input)),
    ("hcl", |input| config(["main.tf", "terraform.tfvars", "data", "module/main.tf"], input)),
    ("small", small),
];

fn config<const N: usize>(names: [&str; N], input: &[u8]) -> io::Result<()> {
    let folder = Path::new("config");
    fs::create_dir_all(folder.join("module"))?;
    let mut parts = input.splitn(N, |byte| *byte == FORM_FEED);
    for name in names {
        fs::write(folder.join(name), parts.next().unwrap_or_default())?;
    }
    drop(load::load(folder, &Variables::default()).map(|config| config.render()));
    Ok(())
}

/// The first byte chooses the parser.
fn small(input: &[u8]) -> io::Result<()> {
    let Some((parser, input)) = input.split_first() else { return Ok(()) };
    let saved = |name: &'static str| fs::write(name, input).map(|()| Path::new(name));
    match parser {
        b'a' => {
            if let Some(address) = str::from_utf8(input).ok().and_then(|text| text.parse::<Address>().ok()) {
                assert_eq!(address.to_string().parse().ok(), Some(address));
            }
        }
        b'c' => drop(saved("clouds.yaml").map(|_| Profile::load_with(Some("cloud"), &BTreeMap::new()))?),
        b'e' => drop(openstack::Error::reply("GET /", StatusCode::CONFLICT, &HeaderMap::new(), input)),
        b'h' => drop(PastRun::parse(input).map(|run| report::Document::as_text(&run.report))),
        b'l' => drop(saved("s.ledger.jsonl").map(|_| block_on(FileStore { folder: ".".into() }.read("s")))?),
        b'm' => messages(input),
        // Mutations of JSON get further than those of MessagePack.
        b'j' => messages(&message::encode(&serde_json::from_slice::<Json>(input).ok()).unwrap_or_default()),
        b't' => drop(tfstate::State::read(saved("terraform.tfstate")?, &mut Notes::default())),
        b'v' => drop(ansible::convert(&[saved("variables.yml")?.to_owned()])),
        _ => {}
    }
    Ok(())
}

fn messages(bytes: &[u8]) {
    fn decode<T: DeserializeOwned>(bytes: &[u8]) {
        drop(message::decode::<T>(bytes));
    }
    for decode in [decode::<Presence>, decode::<Survey>, decode::<SurveyReply>, decode::<Task>, decode::<Report>] {
        decode(bytes);
    }
}
