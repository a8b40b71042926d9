//! Reading a file from the object store chunk by chunk, since its own reader needs the right to create a consumer.

use std::io;

use anyhow::{Context, ensure};
use async_nats::jetstream::object_store::ObjectInfo;
use base64::prelude::{BASE64_URL_SAFE, Engine};
use futures::{TryStreamExt, stream};
use stackfleet_schemas::subject::{self, FILE_BUCKET};
use tokio_util::io::StreamReader;

use super::Nats;
use crate::{Files, Reader};

#[async_trait::async_trait]
impl Files for Nats {
    async fn open(&self, name: &str) -> anyhow::Result<Reader> {
        let description = format!("$O.{FILE_BUCKET}.M.{}", BASE64_URL_SAFE.encode(name));
        let description = self.last(subject::FILE_STREAM, &description).await?.context("no such file was offered")?;
        let info: ObjectInfo = serde_json::from_slice(&description.payload)?;
        ensure!(!info.deleted, "the file has been withdrawn");

        let store = self.jetstream.get_stream_no_info(subject::FILE_STREAM).await?;
        let source = (self.clone(), store, format!("$O.{FILE_BUCKET}.C.{}", info.nuid));
        let chunks = stream::try_unfold((source, info.chunks, 1), async |(source, left, from)| {
            if left == 0 {
                return anyhow::Ok(None);
            }
            let (nats, store, subject) = &source;
            // Any replica answers, and one that lags has the chunk a moment later.
            let read = || async { Ok(store.direct_get_next_for_subject(subject, Some(from)).await?) };
            let chunk = nats.persist(subject::FILE_STREAM, read).await.context("cannot read a chunk of the file")?;
            Ok(Some((chunk.payload, (source, left - 1, chunk.sequence + 1))))
        });
        Ok(Box::pin(StreamReader::new(chunks.map_err(|error| io::Error::other(format!("{error:#}"))))))
    }
}
