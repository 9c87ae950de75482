//! The ids that a store's matches have in the output.

/// Runs in which both count up together, in the store's order. There are few, since most lines are passed on as they come.
#[derive(Debug, Default)]
pub struct Ids(Vec<Run>);

#[derive(Debug)]
struct Run {
    own: u64,
    sent: u64,
    length: u64,
}

impl Ids {
    /// `own` is above all before it.
    pub fn add(&mut self, own: u64, sent: u64) {
        match self.0.last_mut() {
            Some(run) if (run.own + run.length, run.sent + run.length) == (own, sent) => run.length += 1,
            _ => self.0.push(Run { own, sent, length: 1 }),
        }
    }

    /// None if the output lacks it.
    pub fn sent(&self, own: u64) -> Option<u64> {
        let run = self.0[..self.0.partition_point(|run| run.own <= own)].last()?;
        (own - run.own < run.length).then(|| run.sent + (own - run.own))
    }
}
