//! Telling systemd how a service is doing. Without systemd, nothing is sent.

use std::time::Duration;

use sd_notify::NotifyState;
use tokio_util::sync::CancellationToken;

/// Says that the service is ready, and feeds the watchdog from `work`'s own task, so that a hang there is noticed.
pub async fn supervised<T>(stop: &CancellationToken, work: impl Future<Output = T>) -> T {
    notify(NotifyState::Ready);
    let feed = async {
        let pause = sd_notify::watchdog_enabled().map_or(Duration::MAX, |limit| limit / 3);
        loop {
            tokio::time::sleep(pause).await;
            notify(NotifyState::Watchdog);
        }
    };
    let announce_stop = async {
        stop.cancelled().await;
        notify(NotifyState::Stopping);
        std::future::pending().await
    };
    tokio::select! { biased; never = announce_stop => never, never = feed => never, result = work => result }
}

fn notify(state: NotifyState<'_>) {
    if let Err(error) = sd_notify::notify(&[state]) {
        tracing::warn!(%error, "cannot notify systemd");
    }
}
