//! Moving a ledger to the other store. At no moment can a run use both, and a move that was cut short can be repeated.

use anyhow::{Context, ensure};

use super::{FORMAT, FORMAT_OF_MOVED, Header, Ledger, Record, Writer};

/// One of a move's two stores, locked.
pub struct End<'a> {
    /// As the other end's users are told to look for it.
    pub name: &'a str,
    pub ledger: &'a Ledger,
    pub writer: &'a mut dyn Writer,
}

pub async fn move_ledger(from: End<'_>, to: End<'_>) -> anyhow::Result<()> {
    let header = from.ledger.header.as_ref().with_context(|| format!("there is no ledger in {}", from.name))?;
    let is_closed = |ledger: &Ledger| ledger.header.as_ref().is_some_and(|header| header.moved_to.is_some());
    if let Some(place) = &header.moved_to {
        let was_cut_short = is_closed(to.ledger) && from.ledger.entries == to.ledger.entries;
        ensure!(was_cut_short, "the ledger of `{}` has already moved to {place}", header.stack);
    }
    ensure!(
        is_closed(to.ledger) || to.ledger.entries.is_empty(),
        "{} has a ledger of `{}` too; drop its entries with `stackfleet ledger forget`, or use another stack name",
        to.name,
        header.stack
    );
    let pointing_to = |place: &str| {
        Record::Header(Header { format: FORMAT_OF_MOVED, moved_to: Some(place.to_owned()), ..header.clone() })
    };
    let removals = |ledger: &Ledger| -> Vec<_> { ledger.entries.keys().cloned().map(Record::Remove).collect() };
    let entries = from.ledger.entries.values().cloned().map(Record::Put).collect();

    to.writer.commit(vec![pointing_to(from.name)]).await?;
    to.writer.commit([removals(to.ledger), entries].concat()).await?;
    from.writer.commit(vec![pointing_to(to.name)]).await?;
    to.writer.commit(vec![Record::Header(Header { format: FORMAT, moved_to: None, ..header.clone() })]).await?;
    from.writer.commit(removals(from.ledger)).await
}
