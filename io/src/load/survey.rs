//! A look at the first rows of a file, which tells how its columns spell their values.

use crate::decode::{Route, Router, SURVEYED_ROWS};
use crate::error::Result;
use crate::frame::{Mark, Next, Rows};

/// Leaves the rows at `first`, where it begins.
pub fn survey(rows: &mut Rows, router: &mut Router, first: Mark) -> Result<()> {
    rows.rewind(first);
    for _ in 0..SURVEYED_ROWS {
        match rows.next_at_hand() {
            Next::Row => {
                if let Ok(route) = router.route(rows)? {
                    router.routes[route].survey(rows.row());
                }
            }
            Next::Malformed(_) => {}
            Next::Pending | Next::End => break,
        }
    }
    router.routes.iter_mut().for_each(Route::end_survey);
    rows.rewind(first);
    Ok(())
}
