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

#[cfg(test)]
mod tests {
    use async_trait::async_trait;
    use tokio_util::sync::CancellationToken;

    use super::*;
    use crate::ledger::history::PastRun;

    /// A store that takes so many records, and then fails.
    struct Failing(Ledger, usize);

    #[async_trait]
    impl Writer for Failing {
        fn epoch(&self) -> u64 {
            0
        }

        fn lost(&self) -> CancellationToken {
            CancellationToken::new()
        }

        async fn commit(&mut self, records: Vec<Record>) -> anyhow::Result<()> {
            for record in records {
                self.1 = self.1.checked_sub(1).context("cut short")?;
                self.0.apply(record);
            }
            Ok(())
        }

        async fn remember(&mut self, _: PastRun) -> anyhow::Result<()> {
            Ok(())
        }

        async fn release(self: Box<Self>) -> anyhow::Result<()> {
            Ok(())
        }
    }

    async fn attempt([from, to]: [Ledger; 2], budgets: (usize, usize)) -> [Ledger; 2] {
        let (mut old, mut new) = (Failing(from.clone(), budgets.0), Failing(to.clone(), budgets.1));
        let ends =
            (End { name: "old", ledger: &from, writer: &mut old }, End { name: "new", ledger: &to, writer: &mut new });
        drop(move_ledger(ends.0, ends.1).await);
        [old.0, new.0]
    }

    #[tokio::test]
    async fn a_move_cut_short_anywhere_opens_one_whole_ledger_at_most_and_can_be_finished() {
        let mut whole = Ledger::default();
        include_str!("format-1.jsonl").lines().for_each(|line| whole.apply(Record::parse(line.as_bytes()).unwrap()));
        let is_open = |ledger: &&Ledger| ledger.header.is_some() && ledger.refuse_moved().is_ok();
        for budgets in itertools::iproduct!(0..9, 0..9) {
            let cut = attempt([whole.clone(), Ledger::default()], budgets).await;
            let open: Vec<_> = cut.iter().filter(is_open).collect();
            assert!(open.len() <= 1 && open.iter().all(|ledger| ledger.entries == whole.entries), "{budgets:?}");
            let [old, new] = attempt(cut, (99, 99)).await;
            assert!(!is_open(&&old) && new.header == whole.header && new.entries == whole.entries, "{budgets:?}");
        }
    }
}
