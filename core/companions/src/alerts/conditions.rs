//! What a rule asks of a box's attributes.

use pyml_media::{Attribute, Attributes};
use serde_json::{Number, Value};

use crate::companion::labels::{composed, fits};

pub(super) const EXPECTED: &str = "an object such as {\"color\": \"red\", \"age\": {\"min\": 18}}, \
    with text, numbers, bools, ranges of \"min\" and \"max\", or lists of those";

/// For each name, tests of which its attribute must pass one.
#[derive(Debug, Clone, Default, PartialEq)]
pub(super) struct Conditions(Vec<(String, Vec<Test>)>);

#[derive(Debug, Clone, PartialEq)]
enum Test {
    /// In which `*` stands for any text.
    Text(String),
    Bool(bool),
    /// Both ends count.
    Range(Option<Number>, Option<Number>),
}

impl Conditions {
    pub(super) fn new(json: &Value) -> Option<Self> {
        let condition = |(name, value): (&String, &Value)| {
            let listed = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
            let tests: Vec<_> = listed.iter().map(Test::new).collect::<Option<_>>()?;
            (!tests.is_empty()).then(|| (name.clone(), tests))
        };
        json.as_object()?.iter().map(condition).collect::<Option<_>>().map(Self)
    }

    pub(super) fn hold_for(&self, attributes: &Attributes) -> bool {
        self.0.iter().all(|(name, tests)| {
            attributes.get(name).is_some_and(|value| tests.iter().any(|test| test.passes(value)))
        })
    }
}

impl Test {
    fn new(json: &Value) -> Option<Self> {
        Some(match json {
            Value::String(pattern) => Self::Text(composed(pattern).into()),
            Value::Bool(flag) => Self::Bool(*flag),
            Value::Number(number) => Self::Range(Some(number.clone()), Some(number.clone())),
            Value::Object(ends) => {
                let [min, max] = ["min", "max"].map(|end| ends.get(end)?.as_number().cloned());
                let is_whole = min.iter().chain(&max).count() == ends.len().max(1);
                let is_ordered =
                    min.as_ref().zip(max.as_ref()).is_none_or(|(a, b)| a.as_f64() <= b.as_f64());
                (is_whole && is_ordered).then_some(Self::Range(min, max))?
            }
            _ => return None,
        })
    }

    fn passes(&self, value: &Attribute) -> bool {
        match (self, value) {
            (Self::Text(pattern), Attribute::Text(text)) => fits(pattern, &composed(text)),
            (Self::Bool(wanted), Attribute::Bool(flag)) => wanted == flag,
            (Self::Range(min, max), Attribute::Int(_) | Attribute::Float(_)) => {
                min.iter().all(|min| compare(value, min).is_some_and(|order| order.is_ge()))
                    && max.iter().all(|max| compare(value, max).is_some_and(|order| order.is_le()))
            }
            _ => false,
        }
    }
}

fn compare(value: &Attribute, end: &Number) -> Option<std::cmp::Ordering> {
    match (value, end.as_i64(), end.as_f64()?) {
        (Attribute::Int(number), Some(end), _) => Some(number.cmp(&end)),
        (Attribute::Int(number), _, end) => (*number as f64).partial_cmp(&end),
        // A model's 0.7 has 32 bits, and is no less than a rule's.
        (Attribute::Float(number), _, end) if f64::from(*number as f32) == *number => {
            (*number as f32).partial_cmp(&(end as f32))
        }
        (Attribute::Float(number), _, end) => number.partial_cmp(&end),
        _ => None,
    }
}
