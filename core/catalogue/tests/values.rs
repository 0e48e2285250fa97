#[path = "../../../tests/harness/mutations.rs"]
mod mutations;

use pyml_catalogue::{Kind, PropertySpec, Value};

use crate::mutations::check_all;

#[test]
fn a_value_that_is_taken_is_within_its_range_and_is_taken_again() {
    let members = vec![("FAST".into(), Some(4)), ("VERY_FINE".into(), Some(-7))];
    let kinds = [
        Kind::Bool,
        Kind::int(Some(-5), Some(4000)),
        Kind::float(Some(0.0), None),
        Kind::enumeration(members),
    ];
    let specs = kinds.map(|kind| {
        let (attribute, default, blurb) = ("my_knob".into(), Value::None, String::new());
        PropertySpec { attribute, kind, default, blurb, writable: true }
    });
    let samples = ["true", "Off", "42", "-7", "0.25", "1e-3", "very-fine", "FAST"];
    check_all(5000, &samples, &["+", "e", "inf", "0x"], |text| {
        for spec in &specs {
            let value = match spec.check(&Value::Str(text.into())) {
                Ok(value) => value,
                Err(cause) => {
                    let cause = cause.to_string();
                    assert!(cause.contains("my-knob") && !cause.contains('\0'));
                    continue;
                }
            };
            assert_eq!(spec.check(&value).as_ref(), Ok(&value));
            assert!(match value {
                Value::Int(number) => (-5..=4000).contains(&number),
                Value::Float(number) => number.is_finite() && number >= 0.0,
                Value::Str(member) => ["FAST", "VERY_FINE"].contains(&member.as_str()),
                other => matches!(other, Value::Bool(_)),
            });
        }
    });
}
