//! The members of an aggregate, and the values of its functions.

mod accumulator;
mod group;
mod groups;
mod member;
mod ranks;
mod roll;
mod sum;
mod tally;

pub use group::Group;
pub use groups::Groups;
pub use member::Member;
