//! Rule text, which is compiled anew for each call because the stored types can change.

use pyo3::prelude::*;
use whilst::{Rules, Store, TypeInfo};

use crate::failure::Result;

/// A `whilst._requests.Source`.
#[derive(Debug, FromPyObject)]
pub struct Source {
    pub text: String,
    pub name: String,
    bare_conditions: bool,
}

impl Source {
    pub fn against(&self, store: &Store) -> Result<Rules> {
        self.compile(store.types()?)
    }

    pub fn compile(&self, types: Vec<TypeInfo>) -> Result<Rules> {
        let builder = Rules::builder().file_name(&self.name).types(types);
        Ok(if self.bare_conditions { builder.compile_conditions(&self.text) } else { builder.compile(&self.text) }?)
    }
}
