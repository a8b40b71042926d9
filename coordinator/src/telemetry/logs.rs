//! Log lines on stderr: for people, for the journal, or as JSON.

use std::{
    fmt,
    io::{IsTerminal, stderr},
    os::unix::fs::MetadataExt,
};

use anyhow::bail;
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::{
    EnvFilter, Layer, Registry,
    filter::{FilterExt, filter_fn},
    fmt::{FmtContext, FormatEvent, FormatFields, format, format::Writer},
    registry::LookupSpan,
};

use super::{is_ours, variable};

pub fn layer(is_daemon: bool) -> anyhow::Result<impl Layer<Registry>> {
    let usual = if is_daemon { "warn,stackfleet=info" } else { "error" };
    let asked = EnvFilter::try_from_env("STACKFLEET_LOG").unwrap_or_else(|_| usual.into());
    // Below this, libraries log addresses and messages whole, with any password in them.
    let discreet = filter_fn(|metadata| is_ours(metadata) || *metadata.level() <= Level::INFO);

    let plain = tracing_subscriber::fmt::layer().with_writer(stderr).with_ansi(false);
    let style = variable("STACKFLEET_LOG_FORMAT");
    let layer = match style.as_deref().unwrap_or(if stderr_is_journal() { "journal" } else { "text" }) {
        "text" => plain.with_ansi(stderr().is_terminal()).boxed(),
        "journal" => plain.event_format(Journal).boxed(),
        "json" => plain.json().flatten_event(true).with_current_span(false).boxed(),
        other => bail!("STACKFLEET_LOG_FORMAT is `{other}`; it takes text, journal or json"),
    };
    Ok(layer.with_filter(asked.and(discreet)))
}

/// The variable alone is not enough, since a child with a pipe for stderr inherits it.
fn stderr_is_journal() -> bool {
    variable("JOURNAL_STREAM").is_some_and(|journal| {
        std::fs::metadata("/dev/stderr").is_ok_and(|ours| journal == format!("{}:{}", ours.dev(), ours.ino()))
    })
}

/// One line that starts with its syslog priority. The journal adds the time.
struct Journal;

impl<S, N> FormatEvent<S, N> for Journal
where
    S: Subscriber + for<'a> LookupSpan<'a>,
    N: for<'a> FormatFields<'a> + 'static,
{
    fn format_event(&self, context: &FmtContext<'_, S, N>, mut writer: Writer<'_>, event: &Event<'_>) -> fmt::Result {
        let priority = match *event.metadata().level() {
            Level::ERROR => 3,
            Level::WARN => 4,
            Level::INFO => 6,
            _ => 7,
        };
        let mut line = String::new();
        let bare = format().without_time().with_level(false).with_target(false);
        bare.format_event(context, Writer::new(&mut line), event)?;
        writeln!(writer, "<{priority}>{}", crate::report::printable(line.trim()))
    }
}
