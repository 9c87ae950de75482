//! The `then` part of a checked rule.

use std::sync::Arc;

use super::{Expr, LocalId, Slot};

/// An action works on its own copies of the rows that it binds: a setter changes the copy, later reads in the action
/// see that, and `Update` hands the copy to the run. `modify` is its setters followed by an `Update`.
#[derive(Debug, Clone)]
pub enum Statement {
    Assign {
        local: LocalId,
        value: Expr,
    },
    Set {
        target: Target,
        field: usize,
        value: Expr,
    },
    If {
        condition: Expr,
        then: Vec<Statement>,
        otherwise: Vec<Statement>,
    },
    /// Of a record.
    Insert(Expr),
    /// Of a pattern at the top of the branch, as is `Update`.
    Delete(Slot),
    Update(Slot),
    /// `System.out.println(x)` has no target. `channels["c"].send(x)` has `c`, and `log.warn(x, y)` has `log.warn`.
    Output {
        target: Option<Arc<str>>,
        arguments: Vec<Expr>,
    },
}

/// What a setter is called on.
#[derive(Debug, Clone, Copy)]
pub enum Target {
    Row(Slot),
    /// A local that holds a record.
    Local(LocalId),
}
