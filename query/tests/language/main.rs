//! The rule language from its text: what is accepted, what each mistake is told, and that no text panics.

mod functions;
mod golden;
mod limits;
mod mutation;

use whilst_query::check::{Environment, check_file, check_types};
use whilst_query::diagnostic::Diagnostic;
use whilst_query::program::Program;

/// The store that every test checks its rules against.
const STORED: &str = "
    declare enum Level LOW, MEDIUM, HIGH; end
    declare Order
        @role( event ) @timestamp( ts )
        ts : Date  id : long  amount : double  customer : String  tags : List<String>  level : Level  rush : boolean
    end
    declare Paid @role( event ) @timestamp( ts )  ts : Date  id : long  amount : double end
    declare Call @role( event ) @timestamp( ts ) @duration( length )  ts : long  length : long @unit( s ) end
    declare Customer  name : String @key  credit : long end
    declare Alert @role( event )  id : long  note : String end
";

fn environment() -> Environment {
    Environment { stored: check_types(STORED, &[]).unwrap(), ..Environment::default() }
}

fn check(text: &str) -> Result<Program, Vec<Diagnostic>> {
    check_file(text, &environment())
}
