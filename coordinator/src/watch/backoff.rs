//! Not fighting whoever keeps changing a resource, nor a repair that keeps failing.

use std::{collections::HashMap, time::Duration};

use stackfleet_schemas::Address;
use tokio::time::Instant;

/// This many repairs come without a pause.
const PROMPT_REPAIRS: u32 = 2;
const FIRST_PAUSE: Duration = Duration::from_mins(1);
const LONGEST_PAUSE: Duration = Duration::from_hours(4);
/// After this long without a repair, a resource starts afresh.
const MEMORY: Duration = Duration::from_hours(12);

/// For each resource: its repairs so far, and when the last one was.
#[derive(Default)]
pub struct Backoff(HashMap<Address, (u32, Instant)>);

impl Backoff {
    pub fn allows(&self, address: &Address, now: Instant) -> bool {
        self.0.get(address).is_none_or(|(repairs, last)| {
            repairs.checked_sub(PROMPT_REPAIRS).is_none_or(|doublings| {
                now >= *last + FIRST_PAUSE.saturating_mul(2_u32.saturating_pow(doublings)).min(LONGEST_PAUSE)
            })
        })
    }

    pub fn note_repairs(&mut self, addresses: impl IntoIterator<Item = Address>, now: Instant) {
        self.0.retain(|_, (_, last)| now < *last + MEMORY);
        for address in addresses {
            self.0.entry(address).and_modify(|record| *record = (record.0 + 1, now)).or_insert((1, now));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pauses_double_up_to_a_limit_and_are_forgotten() {
        let (address, mut backoff, mut now) = (Address::from_iter(["a"]), Backoff::default(), Instant::now());
        let mut pauses = Vec::new();
        for _ in 0..12 {
            backoff.note_repairs([address.clone()], now);
            let minutes = (0..).find(|minutes| backoff.allows(&address, now + Duration::from_mins(*minutes))).unwrap();
            now += Duration::from_mins(minutes);
            pauses.push(minutes);
        }
        assert_eq!(pauses, [0, 1, 2, 4, 8, 16, 32, 64, 128, 240, 240, 240]);
        backoff.note_repairs([address.clone()], now + MEMORY);
        assert!(backoff.allows(&address, now + MEMORY));
    }
}
