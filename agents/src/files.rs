//! How an agent gets a file's contents. It never opens a path that a task names.

use std::pin::Pin;

use async_trait::async_trait;
use tokio::io::AsyncRead;

pub type Reader = Pin<Box<dyn AsyncRead + Send>>;

#[async_trait]
pub trait Files: Send + Sync {
    /// The file that the coordinator has offered as `name`.
    async fn open(&self, name: &str) -> anyhow::Result<Reader>;
}
