//! Why a row cannot be stored.

/// What is wrong with a row.
#[derive(Debug)]
pub struct Fault {
    pub field: Option<String>,
    pub value: Option<String>,
    pub reason: String,
    pub can_skip: bool,
}

impl Fault {
    pub fn of_row(reason: String) -> Box<Fault> {
        Box::new(Fault { field: None, value: None, reason, can_skip: true })
    }
}
