//! The readers, as a program calls them.
#![allow(clippy::unwrap_used)]

mod following;
mod identity;
mod loading;
mod manual;
mod rotating;
mod scene;
