//! Whether a service answers, for `stackfleet status`.

use std::time::Duration;

use super::Service;

/// Well within the time that a coordinator waits for an agent.
const PATIENCE: Duration = Duration::from_secs(2);

impl Service<'_> {
    /// What is wrong, if anything. One call to the service's root, which does not queue behind tasks.
    pub async fn fault(&self) -> Option<String> {
        let probe = async { self.client.exchange(self.api, self.client.http.get(self.url().await?), PATIENCE).await };
        match tokio::time::timeout(PATIENCE, probe).await {
            Err(_) => Some(format!("no answer within {} s", PATIENCE.as_secs())),
            // A root may want a token, or be no page at all. Either way the service is there.
            Ok(Err(error)) if error.status().is_none_or(|status| status >= 500) => Some(error.to_string()),
            Ok(_) => None,
        }
    }
}
