//! The module `whilst._native`. The package around it, in `../whilst`, is what users import.
//!
//! Whatever can take long runs without the GIL.

mod columns;
mod failure;
mod found;
mod handle;
mod layout;
mod monitor;
mod run;
mod signals;
mod source;
mod store;
mod table;
mod value;

#[pyo3::pymodule]
mod _native {
    #[pymodule_export]
    use crate::found::Match;
    #[pymodule_export]
    use crate::monitor::Monitor;
    #[pymodule_export]
    use crate::run::join_summaries;
    #[pymodule_export]
    use crate::store::Store;
    #[pymodule_export]
    use crate::value::{parse_duration, parse_time};

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
