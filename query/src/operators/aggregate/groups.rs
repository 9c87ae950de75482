//! The groups of an aggregate, by small numbers. A row's key is looked up once, as its slice comes.

use foldhash::HashMap;

use crate::cell::Cell;
use crate::expr::Scope;
use crate::operators::common::Accumulator;
use crate::plan::{Aggregate, Code, Function, FunctionKind};
use crate::state::{Held, Inspector, Words, held};

/// A key with a null in it ties nothing. The rows that read by such a key see the first of these groups, which stays
/// empty, and the members that have one are in the second, which nothing reads. An aggregate without keys has only
/// the second.
pub const READS_NOTHING: usize = 0;
pub const UNREAD: usize = 1;

#[derive(Debug, Default)]
pub struct Group {
    key: Words,
    /// The key as `groupby` shows it.
    pub shown: Cell,
    pub members: u64,
    /// How many rows name it, whether or not they have entered.
    pub holders: u64,
    /// Of its oldest and its newest member, how many rows came before. For a session, `newest` is its end.
    pub oldest: u64,
    pub newest: u64,
    /// Whether members have left it at this instant, so that it is looked at when that closes.
    pub is_unlooked: bool,
    /// Whether no event has changed it since.
    pub is_unfired: bool,
    /// Whether an `@once` episode of it has fired.
    pub has_passed: bool,
}

held!(Group { key, shown, members, holders, oldest, newest, is_unlooked });

#[derive(Debug)]
pub struct Groups {
    all: Vec<Group>,
    /// By group, and then by function.
    totals: Vec<Accumulator>,
    /// Keys of one word, and the others.
    by_word: HashMap<u64, usize>,
    by_words: HashMap<Words, usize>,
    free: Vec<usize>,
    /// The key that is being looked up.
    key: Words,
}

impl Groups {
    pub fn new(aggregate: &Aggregate) -> Groups {
        let (all, totals, by_word, by_words, free, key) = Default::default();
        let mut groups = Groups { all, totals, by_word, by_words, free, key };
        [READS_NOTHING, UNREAD].into_iter().for_each(|_| _ = groups.add_group(aggregate));
        groups
    }

    #[inline(always)]
    pub fn get(&mut self, number: usize) -> &mut Group {
        &mut self.all[number]
    }

    /// The group with the key of the bound rows, which is made if there is none. Only in a `groupby` is null a key.
    #[inline(always)]
    pub fn of_key(&mut self, aggregate: &Aggregate, codes: &[Code], scope: &mut Scope) -> Option<usize> {
        if let [code] = codes
            && let Some(word) = scope.cell(code)
        {
            return Some(
                self.by_word.get(&word).copied().unwrap_or_else(|| self.make(aggregate, Words::from(&[word][..]))),
            );
        }
        self.key.clear();
        for code in codes {
            match scope.cell(code) {
                Some(word) => self.key.push(word),
                None => return aggregate.key.map(|_| self.of_key_with_null(aggregate, codes, scope)),
            }
        }
        Some(self.by_words.get(&self.key).copied().unwrap_or_else(|| self.make(aggregate, self.key.clone())))
    }

    #[cold]
    fn of_key_with_null(&mut self, aggregate: &Aggregate, codes: &[Code], scope: &mut Scope) -> usize {
        let key = scope.key(codes);
        self.by_words.get(&key).copied().unwrap_or_else(|| self.make(aggregate, key))
    }

    #[inline(never)]
    fn make(&mut self, aggregate: &Aggregate, key: Words) -> usize {
        let number = self.free.pop().unwrap_or_else(|| self.add_group(aggregate));
        match key[..] {
            [word] => self.by_word.insert(word, number),
            _ => self.by_words.insert(key.clone(), number),
        };
        self.all[number].key = key;
        number
    }

    fn add_group(&mut self, aggregate: &Aggregate) -> usize {
        self.all.push(Group::default());
        self.totals.extend(aggregate.functions.iter().map(|function| Accumulator::new(function, aggregate.shrinks)));
        self.all.len() - 1
    }

    /// Lets go of a group if no row names it, and nothing waits to look at it. Its totals are those of a new one.
    #[inline(always)]
    pub fn release(&mut self, number: usize) {
        if self.all[number].holders == 0 && !self.all[number].is_unlooked && number > UNREAD {
            self.remove(number);
        }
    }

    #[inline(never)]
    fn remove(&mut self, number: usize) {
        let key = std::mem::take(&mut self.all[number]).key;
        match key[..] {
            [word] => self.by_word.remove(&word),
            _ => self.by_words.remove(&key),
        };
        self.free.push(number);
    }

    /// Takes all the members out of a group at once.
    pub fn clear(&mut self, aggregate: &Aggregate, number: usize) {
        self.all[number].members = 0;
        let totals = self.totals[number * aggregate.functions.len()..].iter_mut().zip(&aggregate.functions);
        totals.for_each(|(total, function)| *total = Accumulator::new(function, aggregate.shrinks));
    }

    /// Adds a member with an input for each function if `sign` is 1, and takes it out again if it is -1.
    #[inline(always)]
    pub fn add(&mut self, aggregate: &Aggregate, number: usize, inputs: &[Cell], sign: i64) {
        let group = &mut self.all[number];
        group.members = group.members.wrapping_add_signed(sign);
        // Most aggregates have one function, and a loop costs as much as adding does.
        match inputs {
            [Some(word)] => self.totals[number].add(|| &aggregate.functions[0], *word, sign),
            [None] => {}
            _ => self.add_to_each(aggregate, number, inputs, sign),
        }
    }

    #[inline(never)]
    fn add_to_each(&mut self, aggregate: &Aggregate, number: usize, inputs: &[Cell], sign: i64) {
        let totals = self.totals[number * inputs.len()..].iter_mut().zip(&aggregate.functions);
        for ((total, function), input) in totals.zip(inputs) {
            input.iter().for_each(|&word| total.add(|| function, word, sign));
        }
    }

    /// Sets the aggregate's locals. False if a function is undefined, or if a group of a `groupby` has no members.
    #[inline(always)]
    pub fn bind(&self, aggregate: &Aggregate, number: usize, scope: &mut Scope) -> bool {
        let group = &self.all[number];
        let is_defined = match &aggregate.functions[..] {
            [function] => set_result(function, &self.totals[number], group.members, scope),
            functions => {
                let mut totals = functions.iter().zip(&self.totals[number * functions.len()..]);
                totals.all(|(function, total)| set_result(function, total, group.members, scope))
            }
        };
        is_defined
            && aggregate.key.is_none_or(|_| {
                scope.set_group(aggregate, group.shown);
                group.members > 0
            })
    }
}

#[inline(always)]
fn set_result(function: &Function, total: &Accumulator, members: u64, scope: &mut Scope) -> bool {
    let result =
        if matches!(function.kind, FunctionKind::CountMembers) { Some(Some(members)) } else { total.result(function) };
    result.map(|cell| scope.set_local(function.result, cell)).is_some()
}

impl Held for Groups {
    fn show(&self, to: &mut impl Inspector) {
        self.all.show(to);
        self.totals.show(to);
        self.by_word.show(to);
        self.by_words.show(to);
    }
}
