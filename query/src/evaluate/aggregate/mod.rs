//! The members of one group of an aggregate, and the values of its functions.

mod ranks;
mod roll;
mod running;
mod sum;

use smallvec::SmallVec;

use self::roll::Roll;
use self::running::Running;
use super::Words;
use super::persist::persist;
use super::ring::mix;
use super::scope::Scope;
use crate::cell::Cell;
use crate::plan::layout::STEP;
use crate::plan::{Addend, Aggregate, Contribution, FunctionKind, Keeps};

/// A match of the patterns inside an aggregate.
#[derive(Debug, Default)]
pub struct Member {
    /// A hash of what tells it from the others.
    fingerprint: u64,
    order: Words,
    inputs: Vec<Cell>,
}

/// Adds a word to a member's fingerprint. Twice, since `mix` drops a bit, and neighbours must not cancel in a sum.
#[inline(always)]
pub(super) fn fingerprint(so_far: u64, word: u64) -> u64 {
    mix(mix(so_far, word), word.rotate_left(32))
}

impl Member {
    #[inline(always)]
    pub fn read(&mut self, contribution: &Contribution, scope: &mut Scope) {
        // A member that binds nothing, such as a lone `not`, must change the sum too.
        self.fingerprint = contribution.identity.is_empty().into();
        for code in &contribution.identity {
            self.fingerprint = fingerprint(self.fingerprint, scope.cell(code).unwrap_or(0));
        }
        if !contribution.order.is_empty() || !self.order.is_empty() {
            self.order = scope.words(&contribution.order);
        }
        self.inputs.clear();
        for input in &contribution.inputs {
            self.inputs.push(scope.cell(input));
        }
    }
}

#[derive(Debug)]
pub struct Group {
    pub members: i64,
    /// The sum of its members' fingerprints.
    fingerprint: u64,
    /// By function.
    running: SmallVec<[Running; 1]>,
    roll: Option<Box<Roll>>,
}

persist!(Group { members, fingerprint, running, roll });

impl Group {
    /// `shrinks` says whether members may leave it.
    pub fn new(aggregate: &Aggregate, shrinks: bool) -> Group {
        Group {
            members: 0,
            fingerprint: 0,
            running: aggregate.functions.iter().map(|function| Running::new(function, shrinks)).collect(),
            roll: (aggregate.keeps != Keeps::Nothing).then(Box::default),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.members == 0
    }

    /// Adds a member if `sign` is 1, and takes it out again if it is -1.
    #[inline(always)]
    pub fn add(&mut self, aggregate: &Aggregate, member: &Member, sign: i64, scope: &Scope) {
        self.count(member.fingerprint, sign);
        for (running, function) in self.running.iter_mut().zip(&aggregate.functions) {
            if let Some(&Some(word)) = member.inputs.get(function.input) {
                running.add(|| function, word, sign);
            }
        }
        if let Some(roll) = &mut self.roll {
            roll.add(aggregate, member, sign, scope);
        }
    }

    /// The same for a row that is a member all by itself.
    #[inline(always)]
    pub fn add_row(&mut self, addend: &Addend, row: &[u64], sign: i64) {
        self.count(fingerprint(0, row[STEP]), sign);
        // Most aggregates have one function, and a loop costs as much as adding does.
        match (&mut self.running[..], &addend.inputs[..]) {
            ([running], [input]) => running.add_from(row, *input, || &addend.aggregate.functions[0], sign),
            _ => self.add_to_each(addend, row, sign),
        }
    }

    #[inline(never)]
    fn add_to_each(&mut self, addend: &Addend, row: &[u64], sign: i64) {
        for ((running, input), function) in self.running.iter_mut().zip(&addend.inputs).zip(&addend.aggregate.functions)
        {
            running.add_from(row, *input, || function, sign);
        }
    }

    #[inline(always)]
    fn count(&mut self, fingerprint: u64, sign: i64) {
        self.members += sign;
        self.fingerprint = self.fingerprint.wrapping_add(fingerprint.wrapping_mul(sign as u64));
    }

    /// Sets the aggregate's locals. False if a function is undefined, which leaves its local null.
    #[inline(always)]
    pub fn bind(&mut self, aggregate: &Aggregate, scope: &mut Scope) -> bool {
        let mut defined = true;
        for (index, (running, function)) in self.running.iter().zip(&aggregate.functions).enumerate() {
            let result = match &mut self.roll {
                _ if matches!(function.kind, FunctionKind::CountMembers) => Some(Some(self.members as u64)),
                Some(roll) if function.reads_members() => roll.result(index, function, scope),
                _ => running.result(function),
            };
            scope.locals[function.result] = result.flatten();
            defined &= result.is_some();
        }
        scope.locals[aggregate.fingerprint] = Some(self.fingerprint);
        if let Some(oldest) = self.roll.as_ref().and_then(|roll| roll.oldest()) {
            aggregate.oldest.clone().zip(oldest.iter()).for_each(|(local, &word)| scope.locals[local] = Some(word));
        }
        defined
    }
}
