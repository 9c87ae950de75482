//! A checkpoint is taken up only by a plan whose state means the same.

use std::sync::Arc;

use whilst_query::check::{Environment, check_file};
use whilst_query::{Evaluator, Plan, PlanOptions};
use whilst_storage::model::Timestamp;

fn plan(conditions: &str) -> Arc<Plan> {
    let text = format!("declare A @role(event) x : long  y : long  s : String end  rule R when {conditions} then end");
    let program = check_file(&text, &Environment::default()).unwrap();
    Arc::new(Plan::stream(&program, &PlanOptions::default()).unwrap())
}

#[test]
fn another_shape_other_constants_and_another_version_are_refused() {
    let conditions = r#"accumulate( A( s + "" == "a", $v : x ) over window:length(3); $n : sum($v) )"#;
    let mut bytes = Evaluator::new(plan(conditions), Timestamp::from_nanos(0)).checkpoint().unwrap();
    assert!(Evaluator::restore(plan(conditions), &bytes).is_ok());
    for (old, new) in [("$v : x", "$v : y"), ("sum", "max"), (r#""a""#, r#""b""#)] {
        assert!(Evaluator::restore(plan(&conditions.replace(old, new)), &bytes).is_err(), "{new}");
    }
    bytes[0] += 1;
    assert!(Evaluator::restore(plan(conditions), &bytes).is_err());
}
