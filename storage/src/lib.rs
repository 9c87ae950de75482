//! Internal to `whilst`, with no stable API: the data model and the durable log.

pub mod model;
