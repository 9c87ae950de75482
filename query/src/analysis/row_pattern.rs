//! The window of interest of a row pattern: what each partition keeps, and how far back a run must begin.
//!
//! With `WITHIN d` and `SKIP TO NEXT ROW`, each start is decided by the next `d` alone. Any other skip makes a start depend
//! on the match before it, and that on the one before: how `A A` pairs rows depends on all of them.

use crate::diagnostic::Diagnostic;
use crate::program::{RowPattern, RowsPerMatch, Skip, Step};
use crate::syntax::show_duration;

impl RowPattern {
    /// Nanoseconds, or why there is no bound.
    pub(crate) fn lookback(&self) -> Result<i64, String> {
        let within = self.within.ok_or("without `WITHIN`, a match can have rows of any age")?;
        match (self.kept_for_ever(), &self.skip) {
            (Some((_, why)), _) => Err(why.into()),
            // A row is unmatched unless a match that began up to that long before it has it.
            (_, Skip::ToNextRow) if self.rows == RowsPerMatch::AllAndUnmatched => Ok(within.saturating_mul(2)),
            (_, Skip::ToNextRow) => Ok(within),
            _ => Err("where a match may begin depends on all those before it, unless the skip is `TO NEXT ROW`".into()),
        }
    }

    /// What a partition keeps beside the rows of its open starts, and why.
    fn kept_for_ever(&self) -> Option<(String, &'static str)> {
        let rows = |count| if count == 1 { "its last row".to_owned() } else { format!("its last {count} rows") };
        match (self.rows_behind(), self.rows_ahead()) {
            (behind @ 1.., ahead) => {
                Some((rows(behind + ahead), "`PREV` can reach a row before the match, of any age"))
            }
            (_, ahead @ 1..) => Some((rows(ahead), "`NEXT` and `$` wait for a row, however long that takes")),
            _ if self.is_numbered() => Some(("a counter".into(), "`MATCH_NUMBER()` counts all matches")),
            _ => self.is_anchored().then(|| ("a mark".into(), "`^` holds only at the first row that there ever was")),
        }
    }

    /// For `explain`: what is kept, and why.
    pub(crate) fn kept(&self) -> (String, String) {
        let (own, why) = match self.within {
            Some(within) => (format!("for at most {}", show_duration(within)), "`WITHIN` ends each start"),
            None => ("for ever if it falls silent".into(), "there is no `WITHIN`"),
        };
        let open = format!("in each partition, the rows from its oldest open start, {own}");
        match self.kept_for_ever() {
            Some((more, because)) => (format!("{open}; also {more}, for ever"), format!("{why}; {because}")),
            None => (open, why.into()),
        }
    }

    /// The longest that a match can wait after its last row.
    pub(crate) fn delay(&self) -> Option<i64> {
        let is_fixed = self.steps.iter().all(|step| !matches!(step, Step::Split(..)));
        if is_fixed { Some(0) } else { self.within }.filter(|_| self.rows_ahead() == 0)
    }

    pub(super) fn warning(&self) -> Option<Diagnostic> {
        let takes = self.steps.iter().filter(|step| matches!(step, Step::Take { .. }));
        let loops = self.steps.iter().enumerate().any(|(place, step)| step.next(place).any(|next| next <= place));
        let can_grow = loops || (takes.count() > 1 && !self.partition.is_empty());
        (self.within.is_none() && can_grow).then(|| {
            let message =
                "state without a bound: the rows of a match that has begun are kept until a later row settles it";
            Diagnostic::warning(self.term.span, message)
                .with_help("limit it in time, as in `PATTERN ( … ) WITHIN INTERVAL '1' HOUR`")
        })
    }
}
