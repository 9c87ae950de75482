//! The readers, as a program calls them.
#![allow(clippy::unwrap_used)]

mod loading;
mod manual;
