//! The properties that a class body declares.

use std::collections::HashSet;
use std::rc::Rc;

use super::Program;
use super::lineage::Lineage;
use super::term::{Call, Class, Getter, Id, Term};
use crate::{Kind, PropertySpec, Value};

impl Program<'_, '_> {
    /// The property that the attribute `name` is, if it is one.
    pub(super) fn property(&mut self, name: &str, id: Id) -> Option<PropertySpec> {
        let mut spec = PropertySpec {
            attribute: name.into(),
            kind: Kind::Str,
            default: Value::None,
            blurb: String::new(),
            writable: true,
        };
        self.budget.spend_on_text(self.terms[id].text_len());
        match self.terms[id].clone() {
            Term::Call(call) if self.terms.is_member(call.callee, "GObject", "Property") => {
                self.in_doubt |= !call.positional.is_empty();
                self.gobject_property(&call, &mut spec);
            }
            Term::Call(call) if self.is_pyml_property(call.callee) => {
                self.pyml_property(&call, &mut spec)
            }
            Term::Getter(getter) => {
                let Getter { call, doc, has_setter } = &*getter;
                (spec.blurb, spec.writable) = (doc.to_string(), *has_setter);
                call.iter().for_each(|call| self.gobject_property(call, &mut spec));
                // Its default is whatever the getter of a new instance returns.
                self.in_doubt = true;
            }
            Term::Doubtful(inner) => {
                self.in_doubt = true;
                return self.property(name, inner);
            }
            Term::Member(owner, _) if matches!(self.terms[owner], Term::Class(_)) => {
                self.in_doubt |= !matches!(self.resolve(id), Term::Literal(_) | Term::Choice(..));
                return None;
            }
            // A constant is no property, and each that matters is checked where it is used.
            Term::Member(..) | Term::Free(..) if !name.contains(char::is_lowercase) => return None,
            Term::Call(_) | Term::Member(..) | Term::Free(..) | Term::Unknown => {
                self.in_doubt |= !name.starts_with("__");
                return None;
            }
            _ => return None,
        }
        Some(spec)
    }

    /// An inherited `pyml` property, given another default by plain assignment.
    pub(super) fn with_default(
        &mut self,
        inherited: &PropertySpec,
        id: Id,
    ) -> Option<PropertySpec> {
        let default = match (self.resolve(id), &inherited.kind) {
            (Term::Choice(_, member), Kind::Enum(_)) => Value::Str(member),
            (Term::Literal(Value::Int(number)), Kind::Float { .. }) => Value::Float(number as f64),
            (Term::Literal(value @ Value::Bool(_)), Kind::Bool)
            | (Term::Literal(value @ Value::Int(_)), Kind::Int { .. })
            | (Term::Literal(value @ Value::Float(_)), Kind::Float { .. })
            | (Term::Literal(value @ Value::Str(_)), Kind::Str) => value,
            _ => return None,
        };
        Some(PropertySpec { default, ..inherited.clone() })
    }

    /// Whether an instance may have attributes that g2g takes for properties
    /// when the class has no `g2g_properties`.
    pub(super) fn has_public_data(&self, lineage: &Lineage) -> bool {
        let is_public = |name: &str| !name.starts_with('_') && name.contains(char::is_lowercase);
        let mut members = lineage.classes().flat_map(|class| class.scope.iter());
        members.any(|(name, id)| match &self.terms[id] {
            Term::Function(function) => function.is_decorated && is_public(name),
            _ => is_public(name),
        }) || self.initialised(lineage).iter().any(|name| is_public(name))
    }

    /// Looks at the name first, so as not to read the module of every callee.
    fn is_pyml_property(&mut self, callee: Id) -> bool {
        self.terms.last_name(callee) == Some("Property")
            && matches!(self.resolve(callee), Term::Known(name) if name.starts_with("pyml."))
    }

    fn keyword(&mut self, call: &Call, name: &str) -> Option<Value> {
        self.value(*call.keywords.get(name)?)
    }

    fn pyml_property(&mut self, call: &Call, spec: &mut PropertySpec) {
        spec.writable = self.keyword(call, "readonly") != Some(Value::Bool(true));
        match call.argument(0, "default").map(|id| self.resolve(id)) {
            Some(Term::Literal(value)) if value != Value::None => spec.default = value,
            Some(Term::Choice(class, member)) => {
                self.blurb_and_kind(call, spec, None);
                (spec.kind, spec.default) = (self.enumeration(&class), Value::Str(member));
                return;
            }
            // Listed as text if it cannot be imported either. Text is parsed when it is set.
            _ => self.in_doubt = true,
        }
        self.blurb_and_kind(call, spec, None);
    }

    fn gobject_property(&mut self, call: &Call, spec: &mut PropertySpec) {
        let default = self.keyword(call, "default").unwrap_or(Value::None);
        let declared = call.keywords.get("type").and_then(|id| self.terms.last_name(*id));
        let (default, is_plain) = match (declared, default) {
            (Some("float"), Value::Int(number)) => (Value::Float(number as f64), true),
            (Some("bool"), value @ Value::Bool(_))
            | (Some("int"), value @ Value::Int(_))
            | (Some("float"), value @ Value::Float(_))
            | (Some("str"), value @ (Value::Str(_) | Value::None)) => (value, true),
            (Some("bool"), _) => (Value::Bool(false), false),
            (Some("int"), _) => (Value::Int(0), false),
            (Some("float"), _) => (Value::Float(0.0), false),
            (_, value) => (value, false),
        };
        self.in_doubt |= !is_plain;
        spec.default = default;
        spec.writable &= call
            .keywords
            .get("flags")
            .is_none_or(|id| self.terms.last_name(*id) != Some("READABLE"));
        self.blurb_and_kind(call, spec, Some((i32::MIN.into(), i32::MAX.into())));
    }

    /// The kind is that of the default. `widest` bounds an integer that states no bounds.
    fn blurb_and_kind(&mut self, call: &Call, spec: &mut PropertySpec, widest: Option<(i64, i64)>) {
        self.in_doubt |= call.is_open;
        if let Some(Value::Str(blurb)) = self.keyword(call, "blurb") {
            spec.blurb = blurb;
        }
        let [minimum, maximum] = ["minimum", "maximum"].map(|name| self.keyword(call, name));
        let whole = |bound: Option<Value>| match bound? {
            Value::Int(number) => Some(number),
            Value::Float(number) => Some(number as i64),
            _ => None,
        };
        let real = |bound: Option<Value>| match bound? {
            Value::Int(number) => Some(number as f64),
            Value::Float(number) => Some(number),
            _ => None,
        };
        let (lowest, highest) = widest.unzip();
        spec.kind = match spec.default {
            Value::Bool(_) => Kind::Bool,
            Value::Int(_) => Kind::int(whole(minimum).or(lowest), whole(maximum).or(highest)),
            Value::Float(_) => Kind::float(real(minimum), real(maximum)),
            Value::Str(_) | Value::None => Kind::Str,
        };
    }

    fn enumeration(&mut self, class: &Rc<Class>) -> Kind {
        let lineage = self.lineage(class);
        let counts_up =
            lineage.known().all(|name| !name.ends_with("Flag") && name != "enum.StrEnum");
        self.in_doubt |= class.scope.is_opaque
            || lineage.known().any(|name| name.ends_with("Flag"))
            || ["_generate_next_value_", "_ignore_", "__new__"]
                .iter()
                .any(|name| lineage.find(name).is_some());

        let (mut members, mut values, mut last) = (Vec::new(), HashSet::new(), 0_i64);
        for (name, id) in class.scope.iter().filter(|(name, _)| !name.starts_with('_')) {
            self.budget.spend(1);
            self.budget.spend_on_text(2 * name.len());
            let value = match &self.terms[id] {
                Term::Function(_) => continue,
                Term::Call(call) if self.terms.last_name(call.callee) == Some("auto") => {
                    Some(if counts_up {
                        Value::Int(last.saturating_add(1))
                    } else {
                        Value::Str(name.to_lowercase())
                    })
                }
                _ => self.value(id),
            };
            // A repeated value makes an alias, which may be the default.
            if value.as_ref().is_some_and(|value| !values.insert(value.to_string())) {
                self.in_doubt = true;
                continue;
            }
            let number = match value {
                Some(Value::Int(number)) => Some(number),
                _ => None,
            };
            last = last.max(number.unwrap_or(last));
            members.push((name.into(), number.and_then(|number| number.try_into().ok())));
        }
        Kind::enumeration(members)
    }

    /// The attributes that making an instance may assign, through any method.
    pub(super) fn initialised(&self, lineage: &Lineage) -> HashSet<String> {
        let (mut reached, mut pending) = (HashSet::new(), vec!["__init__"]);
        while let Some(name) = pending.pop() {
            if reached.insert(name.to_owned()) {
                for id in lineage.classes().filter_map(|class| class.scope.get(name)) {
                    if let Term::Function(function) = &self.terms[id] {
                        pending.extend(function.touches.iter().map(String::as_str));
                    }
                }
            }
        }
        reached
    }
}
