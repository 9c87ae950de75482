//! Events that have missed a deadline, and would be reported again because an edit has lengthened it.

use std::collections::HashMap;

use whilst_query::Firing;

use super::recovery::Recovery;
use super::repeat::{Repeat, events_of};
use super::succession::{Succession, unless_failing};
use crate::Result;
use crate::live::Driver;

impl Succession<'_> {
    /// Those of the groups that are wanted, which late rows have added.
    pub fn late_repeats(self, recovery: Recovery<'_>, is_wanted: impl Fn(usize) -> bool) -> Result<Vec<Repeat>> {
        let subjects = self.subjects(recovery.monitor, is_wanted);
        let [old, new] = [self.before, self.after].map(|rules| Self::warmed_up(recovery, &subjects, rules));
        let mut repeats = unless_failing(old.and_then(|mut old| self.repeats(recovery, &mut old, &mut new?)))?;
        repeats.retain(|repeat| !self.after.edition.repeats.contains(repeat));
        Ok(repeats)
    }

    /// The matches that the new rules wait for and the old ones did not, about events that an old one has reported.
    pub fn repeats(self, recovery: Recovery<'_>, old: &mut Driver, new: &mut Driver) -> Result<Vec<Repeat>> {
        let subjects = self.subjects(recovery.monitor, |_| true);
        if subjects.rules().next().is_none() {
            return Ok(Vec::new());
        }
        let began = |firing: &Firing| events_of(firing).filter_map(|event| Some(event.interval?.0.as_nanos())).min();
        let mut added = HashMap::<_, Vec<_>>::new();
        for firing in new.awaited().into_iter().filter(|firing| began(firing).is_some()) {
            if let Some(subject) = subjects.of_new(&firing) {
                added.entry(subject).or_default().push(firing);
            }
        }
        // An event can wait for several deadlines. The old rule was waiting for the latest of them too.
        for subject in self.awaited_before(recovery.state, &subjects, old) {
            added.get_mut(&subject).map(Vec::pop);
        }
        let Some(from) = added.values().flatten().filter_map(began).min() else { return Ok(Vec::new()) };
        let mut repeats = Vec::new();
        for (subject, _) in self.told(recovery, &subjects, from, |subject| added.contains_key(subject))? {
            repeats.extend(added.get_mut(&subject).filter(|it| !it.is_empty()).map(|it| Repeat::of(&it.remove(0))));
        }
        Ok(repeats)
    }
}
