//! Decoding the rows of one open table, a row ahead of the merge.

use std::sync::Arc;

use super::known::HEAD_ROWS;
use crate::decode::{Casts, Fault, Route, Router, STREAM_KEY, SURVEYED_ROWS};
use crate::error::Result;
use crate::frame::{BATCH_ROWS, Next, Rows, Supply, simplify};
use crate::load::context::Context;
use crate::load::cursor::Turn;
use crate::source::Input;

/// The least that a field counts towards the size of a load.
const NULL_BYTES: usize = 4;

pub struct Scan {
    pub rows: Rows,
    pub router: Router,
    /// The route of the row that waits.
    pub route: usize,
    /// For each route.
    casts: Vec<Casts>,
    /// The columns that name a row's type or stream.
    labels: Vec<usize>,
    /// How many rows have been dealt with. The next may be waiting for its turn.
    pub taken: u64,
    is_waiting: bool,
    /// The rows up to here have the same route, and are in the batch.
    run_end: u64,
    /// A bad row undoes what was cast ahead, so that reaches no further than the last bad row lies back.
    last_bad: Option<u64>,
    /// The hash of the first rows, once they have been seen.
    pub head: Option<u64>,
    /// How many rows were rejected since this was last asked.
    pub rejected: u64,
    pub has_ended: bool,
}

impl Scan {
    /// For a table at its first batch.
    pub fn new(input: &Input, mut rows: Rows, context: &Context) -> Result<Scan> {
        let mut router = Router::new(Arc::clone(&context.catalogue), input, &context.options, &context.notices, &rows);
        for _ in 0..SURVEYED_ROWS {
            if rows.next_at_hand() == Next::Row
                && let Ok(route) = router.route(&rows)?
            {
                router.routes[route].survey(rows.row());
            }
        }
        router.routes.iter_mut().for_each(Route::end_survey);
        let keys = [context.options.type_field.as_str(), STREAM_KEY].map(simplify);
        let labels = (0..rows.columns().len()).filter(|&at| keys.contains(&simplify(&rows.columns()[at]))).collect();
        let mut scan = Scan {
            rows,
            router,
            route: 0,
            casts: Vec::new(),
            labels,
            taken: 0,
            is_waiting: false,
            run_end: 0,
            last_bad: None,
            head: None,
            rejected: 0,
            has_ended: false,
        };
        scan.note_head();
        Ok(scan)
    }

    /// Passes the first rows, which are stored already. False if the file has fewer.
    pub fn pass(&mut self, count: u64, input: &Input) -> Result<bool> {
        self.add_casts();
        let has_memory = self.casts.iter().any(Casts::has_memory);
        while self.taken < count {
            let end = self.at_hand_end().min(count);
            if self.taken == end && self.next_batch(input)? != Supply::Rows {
                return Ok(false);
            }
            while has_memory && self.taken < end {
                if self.begin_run()?.is_ok()
                    && let Some((table, cells)) = self.rows.table_and_cells()
                {
                    self.router.routes[self.route].recall_typed(&mut self.casts[self.route], table, self.taken, cells);
                }
                self.taken += 1;
            }
            self.taken = end;
        }
        Ok(true)
    }

    #[inline]
    pub fn advance(&mut self, input: &Input, context: &mut Context) -> Result<Turn> {
        self.taken += u64::from(std::mem::take(&mut self.is_waiting));
        loop {
            if self.taken >= self.run_end {
                if self.taken == self.at_hand_end() {
                    match self.next_batch(input)? {
                        Supply::Rows => {}
                        Supply::Pending => return Ok(Turn::Pending),
                        Supply::End => return Ok(Turn::Ended),
                    }
                }
                if let Err(fault) = self.begin_run()? {
                    self.rows.spell_row(self.taken);
                    self.reject(*fault, input, context)?;
                    continue;
                }
            }
            context.bytes += self.row_bytes();
            let Some((table, cells)) = self.rows.table_and_cells() else { return Ok(Turn::Ended) };
            let (route, casts) = (&mut self.router.routes[self.route], &mut self.casts[self.route]);
            let reach = self.last_bad.map_or(BATCH_ROWS as u64, |bad| (self.taken - bad).max(1));
            match route.read_typed(casts, table, self.taken..self.run_end.min(self.taken + reach), cells) {
                Ok(entry) => {
                    self.is_waiting = true;
                    return Ok(Turn::Ready(entry));
                }
                Err(refusal) => {
                    self.rows.spell_row(self.taken);
                    let fault = route.refuse_typed(casts, refusal, self.rows.row());
                    self.last_bad = Some(self.taken);
                    if !context.make_room(input, &mut self.rows, &mut self.router, self.route)? {
                        self.rows.spell_row(self.taken);
                        self.reject(*fault, input, context)?;
                    }
                }
            }
        }
    }

    /// Adds the entry times of rows that follow the one that waits, on its route.
    pub fn look_ahead(&self, entries: &mut Vec<i64>) {
        self.router.routes[self.route].look_ahead(&self.casts[self.route], entries);
    }

    /// See [`Route::take_ahead`].
    pub fn take_ahead(&mut self, entries: &[i64], context: &mut Context) {
        self.router.routes[self.route].take_ahead(&mut self.casts[self.route], entries);
        self.taken += entries.len() as u64;
        context.bytes += self.row_bytes() * entries.len();
    }

    /// What a row of the present route counts towards the size of a load.
    #[inline]
    fn row_bytes(&self) -> usize {
        let given = self.rows.table().map_or(0, |table| table.row_bytes);
        given.max(NULL_BYTES * self.router.routes[self.route].fields.len())
    }

    fn reject(&mut self, fault: Fault, input: &Input, context: &mut Context) -> Result<()> {
        context.reject(input, &self.rows, fault)?;
        (self.taken, self.rejected) = (self.taken + 1, self.rejected + 1);
        Ok(())
    }

    /// Finds the route of the next row, and how many rows share it.
    #[inline(never)]
    fn begin_run(&mut self) -> Result<Result<(), Box<Fault>>> {
        let Some((table, cells)) = self.rows.table_and_cells().filter(|_| self.taken >= self.run_end) else {
            return Ok(Ok(()));
        };
        table.spell(self.taken, self.labels.iter().copied(), cells);
        self.route = match self.router.route(&self.rows)? {
            Ok(route) => route,
            Err(fault) => return Ok(Err(fault)),
        };
        self.add_casts();
        if let Some(table) = self.rows.table() {
            let labels = |row| self.labels.iter().fold(0, |hash, &column| table.at(column, row).hash(hash));
            let (first, end) = (labels(self.taken), table.at_hand().end);
            let next = if self.labels.is_empty() { end } else { self.taken + 1 };
            self.run_end = (next..end).find(|&row| labels(row) != first).unwrap_or(end);
        }
        Ok(Ok(()))
    }

    fn add_casts(&mut self) {
        for route in &self.router.routes[self.casts.len()..] {
            let mut casts = Casts::default();
            route.prepare(&mut casts);
            self.casts.push(casts);
        }
    }

    fn at_hand_end(&self) -> u64 {
        self.rows.table().map_or(0, |table| table.at_hand().end)
    }

    #[inline(never)]
    fn next_batch(&mut self, input: &Input) -> Result<Supply> {
        let supply = self.rows.next_batch().map_err(|error| input.unreadable(error))?;
        self.has_ended = supply == Supply::End;
        self.note_head();
        Ok(supply)
    }

    fn note_head(&mut self) {
        let table = self.rows.table().filter(|table| table.at_hand().contains(&(HEAD_ROWS - 1)));
        self.head = self.head.or(table.map(|table| table.digest(HEAD_ROWS)));
    }

    /// The names of the fields that took a decimal with more digits than they hold.
    pub fn rounded(&self) -> impl Iterator<Item = &str> {
        let routes = self.router.routes.iter().zip(&self.casts);
        routes.flat_map(|(route, casts)| casts.rounded().map(|field| route.fields[field].name.as_str()))
    }
}
