//! Typed properties, of a class or of its host, and the checks on their values.

use std::fmt;

use pyml_media::{Result, error};
use serde::{Deserialize, Serialize};

/// A property's value. An enum member travels as its name, and a list or dict as JSON.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Value {
    None,
    Bool(bool),
    Int(i64),
    Float(f64),
    Str(String),
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::None => f.write_str("nothing"),
            Self::Bool(value) => value.fmt(f),
            Self::Int(value) => value.fmt(f),
            Self::Float(value) => value.fmt(f),
            Self::Str(value) => write!(f, "{value:?}"),
        }
    }
}

/// One member of an enum property.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Choice {
    /// The member's name in Python, such as `NEAREST_EDGE`.
    pub member: String,
    /// Its value if all members have distinct 32-bit ones, else its position.
    pub number: i32,
}

impl Choice {
    /// How a pipeline spells the member, such as `nearest-edge`.
    pub fn nick(&self) -> String {
        self.member.to_lowercase().replace('_', "-")
    }
}

/// A property's type and the values that it admits. Bounds are inclusive.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Kind {
    Bool,
    Int {
        min: i64,
        max: i64,
    },
    Float {
        min: f64,
        max: f64,
    },
    Str,
    Enum(Vec<Choice>),
    /// A value of this and of `Dict` is JSON text.
    List,
    Dict,
}

impl Kind {
    pub fn int(min: Option<i64>, max: Option<i64>) -> Self {
        Self::Int { min: min.unwrap_or(i64::MIN), max: max.unwrap_or(i64::MAX) }
    }

    pub fn float(min: Option<f64>, max: Option<f64>) -> Self {
        Self::Float {
            min: min.unwrap_or(f64::MIN).max(f64::MIN),
            max: max.unwrap_or(f64::MAX).min(f64::MAX),
        }
    }

    /// An enum of `(name, value if it is an integer)` members.
    pub fn enumeration(members: Vec<(String, Option<i32>)>) -> Self {
        let distinct: std::collections::HashSet<_> = members.iter().flat_map(|m| m.1).collect();
        let numbered = distinct.len() == members.len();
        let choices = members.into_iter().zip(0..);
        Self::Enum(
            choices
                .map(|((member, value), position)| Choice {
                    member,
                    number: value.filter(|_| numbered).unwrap_or(position),
                })
                .collect(),
        )
    }

    /// `value` as this type, if it is in range. Text is parsed.
    pub(crate) fn admit(&self, value: &Value) -> Option<Value> {
        let float = |number: f64, min: &f64, max: &f64| {
            (*min..=*max).contains(&number).then_some(Value::Float(number))
        };
        match (self, value) {
            (Self::Bool, Value::Bool(_)) | (Self::Str, Value::Str(_) | Value::None) => {
                Some(value.clone())
            }
            (Self::Bool, Value::Str(text)) => parse_bool(text).map(Value::Bool),
            (Self::Int { min, max }, Value::Int(number)) => {
                (min..=max).contains(&number).then(|| value.clone())
            }
            (Self::Int { .. }, Value::Str(text)) => self.admit(&Value::Int(text.parse().ok()?)),
            (Self::Float { min, max }, Value::Float(number)) => float(*number, min, max),
            (Self::Float { min, max }, Value::Int(number)) => float(*number as f64, min, max),
            (Self::Float { min, max }, Value::Str(text)) => float(text.parse().ok()?, min, max),
            (Self::List | Self::Dict, Value::Str(text)) => {
                let json: serde_json::Value = serde_json::from_str(text).ok()?;
                let fits = if *self == Self::List { json.is_array() } else { json.is_object() };
                fits.then(|| value.clone())
            }
            (Self::Enum(choices), Value::Int(_) | Value::Str(_)) => choices
                .iter()
                .find(|choice| match value {
                    Value::Str(text) => {
                        *text == choice.member
                            || text.eq_ignore_ascii_case(&choice.nick())
                            || text.parse() == Ok(choice.number)
                    }
                    _ => *value == Value::Int(choice.number.into()),
                })
                .map(|choice| Value::Str(choice.member.clone())),
            _ => None,
        }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fn range<T: fmt::Display + PartialEq>(bounds: (T, T), open: (T, T)) -> String {
            match (bounds.0 == open.0, bounds.1 == open.1) {
                (true, true) => String::new(),
                (true, false) => format!(" of at most {}", bounds.1),
                (false, true) => format!(" of at least {}", bounds.0),
                (false, false) => format!(" from {} to {}", bounds.0, bounds.1),
            }
        }
        match self {
            Self::Bool => f.write_str("true or false"),
            Self::Int { min, max } => {
                write!(f, "an integer{}", range((*min, *max), (i64::MIN, i64::MAX)))
            }
            Self::Float { min, max } => {
                write!(f, "a number{}", range((*min, *max), (f64::MIN, f64::MAX)))
            }
            Self::Str => f.write_str("text"),
            Self::List => f.write_str(r#"a JSON list, such as '["car",2]' in single quotes"#),
            Self::Dict => f.write_str(r#"a JSON object, such as '{"car":2}' in single quotes"#),
            Self::Enum(choices) => {
                let nicks: Vec<_> = choices.iter().map(Choice::nick).collect();
                write!(f, "one of {}", nicks.join(", "))
            }
        }
    }
}

/// A boolean in any spelling that a pipeline uses.
pub fn parse_bool(text: &str) -> Option<bool> {
    match text.to_ascii_lowercase().as_str() {
        "true" | "t" | "yes" | "on" | "1" => Some(true),
        "false" | "f" | "no" | "off" | "0" => Some(false),
        _ => None,
    }
}

/// The declaration of one property.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct PropertySpec {
    /// The attribute's name in Python, such as `model_name`.
    pub attribute: String,
    pub kind: Kind,
    pub default: Value,
    pub blurb: String,
    pub writable: bool,
}

impl PropertySpec {
    /// How a pipeline spells the property, such as `model-name`.
    pub fn name(&self) -> String {
        self.attribute.replace('_', "-")
    }

    /// Whether `name`, with dashes or underscores, means this property.
    pub fn is_called(&self, name: &str) -> bool {
        self.attribute == name.replace('-', "_")
    }

    /// `value` as this property's own type. Text is parsed.
    pub fn check(&self, value: &Value) -> Result<Value> {
        let (name, kind) = (self.name(), &self.kind);
        if !self.writable {
            return Err(error!(Property, "property \"{name}\" is read-only"));
        }
        kind.admit(value)
            .ok_or_else(|| error!(Property, "property \"{name}\" takes {kind}, not {value}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(kind: Kind, text: &str) -> Result<Value, String> {
        let spec = PropertySpec {
            attribute: "my_knob".into(),
            kind,
            default: Value::None,
            blurb: String::new(),
            writable: true,
        };
        spec.check(&Value::Str(text.into())).map_err(|e| e.to_string())
    }

    #[test]
    fn text_is_parsed_as_the_declared_type() {
        assert_eq!(check(Kind::Bool, "No"), Ok(Value::Bool(false)));
        assert_eq!(check(Kind::int(Some(1), Some(9)), "9"), Ok(Value::Int(9)));
        assert_eq!(check(Kind::float(None, None), "2"), Ok(Value::Float(2.0)));
    }

    #[test]
    fn a_refusal_names_the_property_and_its_range() {
        assert_eq!(
            check(Kind::int(Some(1), Some(9)), "10").unwrap_err(),
            "property \"my-knob\" takes an integer from 1 to 9, not \"10\""
        );
        assert!(check(Kind::float(None, None), "nan").is_err());
    }

    #[test]
    fn an_enum_member_is_found_by_nick_name_or_number() {
        let kind = Kind::enumeration(vec![("FAST".into(), Some(4)), ("VERY_FINE".into(), Some(7))]);
        for spelling in ["very-fine", "VERY_FINE", "7"] {
            assert_eq!(check(kind.clone(), spelling), Ok(Value::Str("VERY_FINE".into())));
        }
        assert!(check(kind, "1").is_err());
    }
}
