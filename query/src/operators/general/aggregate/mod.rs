//! The members of an aggregate, and the values of its functions.

mod group;
mod groups;
mod member;
mod roll;
mod tally;

pub use group::Group;
pub use groups::Groups;
pub use member::Member;
