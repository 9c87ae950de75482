//! Working out a field's `@compute` for one row after another.

use std::sync::Arc;

use whilst_storage::model::{TypeDef, Value};

use super::scope::Scope;
use crate::cell::Heap;
use crate::check::check_formula;
use crate::diagnostic::Diagnostic;
use crate::plan::{Typed, lower_alone};
use crate::program::{ExprKind, Type};

/// The text of earlier rows is dropped once there is so much.
const HEAP_BYTES: usize = 1 << 16;

#[derive(Debug)]
pub struct Formula {
    code: Typed,
    /// The fields that it reads.
    reads: Vec<(usize, Type)>,
    constants: Heap,
    scope: Scope,
}

impl Formula {
    pub fn new(def: &Arc<TypeDef>, field: usize) -> Result<Formula, Diagnostic> {
        let (expr, mut constants, mut reads) = (check_formula(def, field)?, Heap::default(), Vec::new());
        expr.visit(&mut |part| match part.kind {
            ExprKind::Local(field) if reads.iter().all(|(read, _)| *read != field) => {
                reads.push((field, part.ty.clone()))
            }
            _ => {}
        });
        let code = Typed { code: lower_alone(&expr, &mut constants), ty: expr.ty.clone() };
        let scope = Scope::of_locals(def.fields.len(), constants.clone(), [Arc::clone(def)].into());
        Ok(Formula { code, reads, constants, scope })
    }

    pub fn ty(&self) -> &Type {
        &self.code.ty
    }

    /// `field` gives the value of the field with an index.
    pub fn value(&mut self, field: impl Fn(usize) -> Value) -> Value {
        if self.scope.heap().bytes() > self.constants.bytes() + HEAP_BYTES {
            *self.scope.heap_mut() = self.constants.clone();
        }
        for (index, ty) in &self.reads {
            let cell = self.scope.heap_mut().cell(&field(*index), ty);
            self.scope.set_local(*index, cell);
        }
        self.scope.value(&self.code)
    }
}
