//! Filling an image: streamed in bounded memory, and checked against every digest that we have.

use std::{
    io,
    sync::{Arc, Mutex, PoisonError},
};

use futures::{StreamExt, TryStreamExt, stream};
use sha2::digest::DynDigest;
use stackfleet_schemas::{Fields, Json, Object, json, kinds::glance::parse_checksum};
use tokio_util::io::{ReaderStream, StreamReader};

use crate::{
    Reader,
    driver::{Endpoint, rest, text, wait, wire},
    openstack::{Error, Request, Result},
};

const CHUNK: usize = 256 * 1024;

/// A digest by its algorithm's name.
type Digests = Vec<(&'static str, String)>;

pub async fn fill(at: &Endpoint<'_>, image: &Object, declared: &Fields) -> Result<Object> {
    // Another run's upload may still be going; if that fails, the image is `queued` again.
    let image = &match image.text("status") {
        "queued" => image.clone(),
        _ if !at.kind.is_pending(image) => image.clone(),
        _ => wait::holds(at, &image.id, |image| image.text("status") == "queued" || !at.kind.is_pending(image)).await?,
    };
    let mut expected = Digests::from_iter(parse_checksum(text(declared, "checksum")));
    if image.text("status") == "queued" {
        // On Platform9 an image that Glance has fetched never boots.
        if declared.get("web_download") == Some(&Json::Bool(true)) && !at.service.is_platform9().await? {
            import(at, image, text(declared, "image_source_url")).await?;
        } else {
            expected.push(("sha512", upload(at, image, declared, expected.clone()).await?));
        }
    }

    // A read that lags has no checksum yet, and must not pass for a match.
    let (stored, image) = loop {
        let stored = at.service.send_if_present(Request::get(at.path_of(&image.id))).await?;
        match stored.map(|stored| wire::decode(at, stored.clone()).map(|image| (stored, image))).transpose()? {
            Some((stored, image)) if !at.kind.is_pending(&image) => break (stored, image),
            _ => drop(wait::ready(at, &image.id).await?),
        }
    };
    let computed = |algorithm: &str| {
        if algorithm == "md5" {
            stored["checksum"].as_str()
        } else {
            stored["os_hash_value"].as_str().filter(|_| stored["os_hash_algo"] == algorithm)
        }
    };
    if let Some(error) =
        expected.iter().find_map(|(algorithm, wanted)| mismatch(algorithm, wanted, computed(algorithm)?))
    {
        // Nobody must boot from it.
        at.driver.update(at, &image, &stackfleet_schemas::fields([("protected", false)])).await?;
        return rest::delete(at, &image.id).await.and(Err(Error::other(format!("{error}; the image was deleted"))));
    }
    Ok(image)
}

fn mismatch(algorithm: &str, wanted: &str, found: &str) -> Option<String> {
    (wanted != found).then(|| format!("the data's {algorithm} checksum is {found}, not {wanted}"))
}

/// Has Glance fetch the data itself.
async fn import(at: &Endpoint<'_>, image: &Object, url: &str) -> Result<()> {
    // The image names its import's task for as long as that runs, and is `queued` again after a failure.
    let importing = |image: &Object| image.get("properties")["os_glance_import_task"].is_string();
    if !importing(image) {
        let method = json!({"method": {"name": "web-download", "uri": url}});
        at.service.send(Request::post(format!("{}/import", at.path_of(&image.id))).json(method)).await?;
    }
    let image = wait::holds(at, &image.id, |image| {
        !at.kind.is_pending(image) || (image.text("status") == "queued" && !importing(image))
    })
    .await?;
    if at.kind.is_pending(&image) { Err(Error::other("Glance could not download the image's URL")) } else { Ok(()) }
}

/// Returns the SHA-512 of what was sent. Data with the wrong digest is cut off before its end, so Glance drops it.
async fn upload(at: &Endpoint<'_>, image: &Object, declared: &Fields, mut expected: Digests) -> Result<String> {
    let _turn = at.service.client.uploads.acquire().await;
    let source = match declared.get("local_file_path") {
        Some(file) => {
            expected.push(("blake3", file["digest"].as_str().unwrap_or_default().to_owned()));
            let files = at.errand.ok_or_else(|| Error::other("no files are at hand"))?.files;
            files
                .open(file["name"].as_str().unwrap_or_default())
                .await
                .map_err(|error| Error::other(format!("cannot get the image's file: {error:#}")))?
        }
        None => download(at, text(declared, "image_source_url")).await?,
    };
    let check = Arc::new(Mutex::new(Check::new(expected)));
    let with_check = {
        let check = check.clone();
        move |step: &dyn Fn(&mut Check) -> io::Result<()>| {
            step(&mut check.lock().unwrap_or_else(PoisonError::into_inner))
        }
    };
    let at_end = with_check.clone();
    let data = ReaderStream::with_capacity(source, CHUNK).map(move |chunk| match chunk {
        Ok(chunk) => with_check(&|check| check.update(&chunk)).map(|()| chunk),
        Err(error) => {
            with_check(&|check| check.fail(format!("cannot read the image's source: {error}"))).and(Err(error))
        }
    });
    let end = stream::once(async move { at_end(&Check::finish).map(|()| Default::default()) });

    let deadline = at.kind.lifecycle.as_ref().map(|lifecycle| lifecycle.deadline).unwrap_or_default();
    let sent = at
        .service
        .upload(&format!("{}/file", at.path_of(&image.id)), reqwest::Body::wrap_stream(data.chain(end)), deadline)
        .await;
    let check = check.lock().unwrap_or_else(PoisonError::into_inner);
    match &check.failure {
        Some(failure) => Err(Error::other(failure)),
        None => sent.map(|()| check.sha512.clone()),
    }
}

/// With a client of its own: the cloud's token and its trust settings are not for other hosts.
async fn download(at: &Endpoint<'_>, url: &str) -> Result<Reader> {
    let fetch = async {
        let client = reqwest::Client::builder().read_timeout(at.service.client.tuning.request_timeout).build()?;
        client.get(url).send().await?.error_for_status()
    };
    let failed = |error: reqwest::Error| {
        Error::other(format!("cannot download the image: {:#}", anyhow::Error::from(error.without_url())))
    };
    let body = fetch.await.map_err(failed)?.bytes_stream().map_err(|error| io::Error::other(error.without_url()));
    Ok(Box::pin(StreamReader::new(body)))
}

struct Check {
    expected: Digests,
    hashers: Vec<(&'static str, Box<dyn DynDigest + Send>)>,
    blake3: blake3::Hasher,
    sha512: String,
    failure: Option<String>,
}

impl Check {
    fn new(expected: Digests) -> Self {
        let mut hashers: Vec<(_, Box<dyn DynDigest + Send>)> = vec![
            ("sha512", Box::<sha2::Sha512>::default()),
            ("sha256", Box::<sha2::Sha256>::default()),
            ("md5", Box::<md5::Md5>::default()),
        ];
        hashers.retain(|(name, _)| *name == "sha512" || expected.iter().any(|(algorithm, _)| algorithm == name));
        Self { expected, hashers, blake3: blake3::Hasher::new(), sha512: String::new(), failure: None }
    }

    fn update(&mut self, chunk: &[u8]) -> io::Result<()> {
        self.hashers.iter_mut().for_each(|(_, hasher)| hasher.update(chunk));
        self.blake3.update(chunk);
        Ok(())
    }

    fn fail(&mut self, failure: String) -> io::Result<()> {
        Err(io::Error::other(self.failure.insert(failure).clone()))
    }

    fn finish(&mut self) -> io::Result<()> {
        let hex = |(name, hasher): (_, Box<dyn DynDigest + Send>)| {
            (name, hasher.finalize().iter().map(|byte| format!("{byte:02x}")).collect())
        };
        let found: Digests =
            self.hashers.drain(..).map(hex).chain([("blake3", self.blake3.finalize().to_string())]).collect();
        self.sha512.clone_from(&found[0].1);
        let wrong = self.expected.iter().find_map(|(algorithm, wanted)| {
            let error = mismatch(algorithm, wanted, &found.iter().find(|(name, _)| name == algorithm)?.1)?;
            Some(if *algorithm == "blake3" { "the file has changed since it was planned".to_owned() } else { error })
        });
        wrong.map_or(Ok(()), |wrong| self.fail(wrong))
    }
}
