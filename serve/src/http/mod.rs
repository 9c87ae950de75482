//! The one HTTP port. `listener` keeps connections within their limits, `guard` says who may ask, and `routes` answers.

mod body;
mod guard;
mod listener;
mod routes;

pub use guard::Guard;
pub use listener::{bind, listen};
pub use routes::Routes;
