//! What a deployment's first boot reads. Ironic builds the image.

use anyhow::Context;
use base64::prelude::{BASE64_STANDARD, Engine};
use reqwest::Certificate;
use stackfleet_schemas::{Fields, Json, json, plain};

use crate::{
    driver::{Endpoint, text},
    openstack::{Error, Result},
};

/// Ironic's limit on a config drive is 64 MiB, and its API takes far less.
const LARGEST_USER_DATA: usize = 16 << 20;

/// `None` if the deployment declares nothing for it.
pub async fn of(at: &Endpoint<'_>, deployment: &Fields) -> Result<Option<Json>> {
    let user_data = match text(deployment, "user_data_url") {
        "" => text(deployment, "user_data").to_owned(),
        url => download(at, url, deployment)
            .await
            .map_err(|error| Error::other(format!("cannot download `user_data_url`: {error:#}")))?,
    };
    let mut drive = json!({
        "user_data": Some(user_data).filter(|data| !data.is_empty()),
        "network_data": deployment.get("network_data"),
        "meta_data": deployment.get("metadata"),
    });
    drive.as_object_mut().into_iter().for_each(|parts| parts.retain(|_, part| !part.is_null() && *part != json!({})));
    Ok(Some(drive).filter(|drive| *drive != json!({})))
}

async fn download(at: &Endpoint<'_>, url: &str, deployment: &Fields) -> anyhow::Result<String> {
    // A redirect would carry the headers to another host.
    let mut client = reqwest::Client::builder().redirect(reqwest::redirect::Policy::none());
    let authority = text(deployment, "user_data_url_ca_cert").trim();
    if !authority.is_empty() {
        let pem = BASE64_STANDARD.decode(authority).context("`user_data_url_ca_cert` is not base64")?;
        client = client.tls_certs_only(Certificate::from_pem_bundle(&pem)?);
    }
    let headers = deployment.get("user_data_url_headers").and_then(Json::as_object).into_iter().flatten();
    let request = client.timeout(at.service.client.tuning.request_timeout).build()?.get(url);
    let request = headers.fold(request, |request, (name, value)| request.header(name, plain(value)));
    let mut reply = request.send().await.map_err(reqwest::Error::without_url)?;
    anyhow::ensure!(reply.status().is_success(), "the server said {}", reply.status());
    let mut data = Vec::new();
    while let Some(chunk) = reply.chunk().await.map_err(reqwest::Error::without_url)? {
        data.extend(chunk);
        anyhow::ensure!(data.len() <= LARGEST_USER_DATA, "it is larger than {} MiB", LARGEST_USER_DATA >> 20);
    }
    String::from_utf8(data).context("it is not UTF-8 text")
}
