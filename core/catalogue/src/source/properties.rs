//! The properties that a class body declares.

use std::collections::HashSet;
use std::rc::Rc;

use ruff_python_ast::helpers::{is_docstring_stmt, map_subscript};
use ruff_python_ast::{Expr, Stmt, StmtFunctionDef};

use super::eval::{Call, Object, real};
use super::mro::Mro;
use super::parse::docstring;
use super::reader::SourceReader;
use super::scope::{Binding, Definition, Scope};
use crate::class::trim_doc;
use crate::{Kind, PropertySpec, Value};

impl<'a> SourceReader<'a, '_> {
    /// The property that the attribute `name` is, if it is one.
    pub(super) fn property(
        &mut self,
        class: &Rc<Scope<'a>>,
        name: &str,
        binding: &Binding<'a>,
    ) -> Option<PropertySpec> {
        self.needs_import |= binding.is_conditional;
        let mut spec = PropertySpec {
            attribute: name.into(),
            kind: Kind::Str,
            default: Value::None,
            blurb: String::new(),
            writable: true,
        };
        let object = match binding.definition {
            Definition::Function(method) => return self.getter(class, method, spec),
            Definition::Assignment(Expr::BinOp(_) | Expr::UnaryOp(_) | Expr::FString(_)) => {
                return None;
            }
            // A constant is no property, and each that matters is checked where it is used.
            Definition::Assignment(Expr::Name(_) | Expr::Attribute(_))
                if !name.contains(char::is_lowercase) =>
            {
                return None;
            }
            Definition::Assignment(value) if self.is_imported(class, value) => Object::Unknown,
            Definition::Import { .. } => Object::Unknown,
            _ => self.eval_binding(class, binding),
        };
        match object {
            Object::Call(call) if self.is_gobject_property(&call.scope, &call.node.func) => {
                self.needs_import |= !call.node.arguments.args.is_empty();
                self.gobject_property(&call, &mut spec);
            }
            Object::Call(call) if self.is_pyml_property(&call) => {
                self.pyml_property(&call, &mut spec);
            }
            object => {
                let is_computed =
                    matches!(object, Object::Call(..) | Object::Known(_) | Object::Unknown);
                self.needs_import |= is_computed && !name.starts_with("__");
                return None;
            }
        }
        Some(spec)
    }

    /// An inherited `pyml` property, given another default by plain assignment.
    pub(super) fn with_default(
        &mut self,
        class: &Rc<Scope<'a>>,
        binding: &Binding<'a>,
        inherited: &PropertySpec,
    ) -> Option<PropertySpec> {
        let default = match self.eval_binding(class, binding) {
            Object::EnumMember(_, member) => Value::Str(member.into()),
            object => self.require_value(object)?,
        };
        Some(PropertySpec { default: inherited.kind.admit(&default)?, ..inherited.clone() })
    }

    /// Whether evaluating `a.b.c` would read the module of `a`, which may be a large library.
    fn is_imported(&mut self, scope: &Rc<Scope<'a>>, mut expression: &Expr) -> bool {
        while let Expr::Attribute(member) = expression {
            expression = &member.value;
        }
        let Expr::Name(name) = expression else { return false };
        self.find(scope, name)
            .is_none_or(|(_, binding)| matches!(binding.definition, Definition::Import { .. }))
    }

    /// Looks at the name first, so as not to read the module of every callee.
    fn is_pyml_property(&mut self, call: &Call<'a>) -> bool {
        let (scope, callee) = (&call.scope, map_subscript(&call.node.func));
        self.last_name(scope, callee) == Some("Property")
            && matches!(self.eval(scope, callee), Object::Known(name) if name.starts_with("pyml."))
    }

    fn is_gobject_property(&mut self, scope: &Rc<Scope<'a>>, callee: &'a Expr) -> bool {
        callee.as_attribute_expr().is_some_and(|member| {
            &member.attr == "Property" && self.last_name(scope, &member.value) == Some("GObject")
        })
    }

    fn keyword(&mut self, call: &Call<'a>, name: &str) -> Option<Value> {
        self.value(&call.scope, &call.node.arguments.find_keyword(name)?.value)
    }

    /// The property that `method` is the getter or the setter of, by `@GObject.Property`.
    fn getter(
        &mut self,
        class: &Rc<Scope<'a>>,
        method: &'a StmtFunctionDef,
        mut spec: PropertySpec,
    ) -> Option<PropertySpec> {
        let decorator =
            |method: &'a StmtFunctionDef| Some(&method.decorator_list.first()?.expression);
        let mut getter = method;
        spec.writable = false;
        if let Expr::Attribute(member) = decorator(method)?
            && &member.attr == "setter"
        {
            let owner = member.value.as_name_expr().and_then(|name| self.find(class, name));
            let Some(Definition::Function(owner)) = owner.map(|(_, owner)| owner.definition) else {
                self.needs_import = true;
                return None;
            };
            let first = method.body.iter().find(|statement| !is_docstring_stmt(statement));
            (getter, spec.writable) = (owner, !first.is_some_and(Stmt::is_raise_stmt));
        }
        let call = decorator(getter)?.as_call_expr();
        if !self.is_gobject_property(class, call.map_or(decorator(getter)?, |call| &call.func)) {
            return None;
        }
        spec.blurb = trim_doc(docstring(&getter.body));
        if let Some(node) = call {
            self.gobject_property(&Call { scope: class.clone(), node }, &mut spec);
        }
        // Its default is whatever the getter of a new instance returns.
        self.needs_import = true;
        Some(spec)
    }

    fn pyml_property(&mut self, call: &Call<'a>, spec: &mut PropertySpec) {
        spec.writable = self.keyword(call, "readonly") != Some(Value::Bool(true));
        match self.argument(call, "default", 0) {
            Some(Object::Value(value)) if value != Value::None => spec.default = value,
            Some(Object::EnumMember(class, member)) => {
                (spec.kind, spec.default) = (self.enumeration(&class), Value::Str(member.into()));
            }
            // Listed as text if it cannot be imported either. Text is parsed when it is set.
            _ => self.needs_import = true,
        }
        self.blurb_and_kind(call, spec, None);
    }

    fn gobject_property(&mut self, call: &Call<'a>, spec: &mut PropertySpec) {
        let default = self.keyword(call, "default").unwrap_or(Value::None);
        let [declared, flags] = ["type", "flags"].map(|name| {
            self.last_name(&call.scope, &call.node.arguments.find_keyword(name)?.value)
        });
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
        self.needs_import |= !is_plain;
        spec.default = default;
        spec.writable &= flags != Some("READABLE");
        self.blurb_and_kind(call, spec, Some((i32::MIN.into(), i32::MAX.into())));
    }

    /// The kind is that of the default. `widest` bounds an integer that states no bounds.
    fn blurb_and_kind(
        &mut self,
        call: &Call<'a>,
        spec: &mut PropertySpec,
        widest: Option<(i64, i64)>,
    ) {
        // `*` and `**` add arguments that cannot be seen.
        self.needs_import |= call.node.arguments.args.iter().any(Expr::is_starred_expr)
            || call.node.arguments.keywords.iter().any(|keyword| keyword.arg.is_none());
        if let Some(Value::Str(blurb)) = self.keyword(call, "blurb") {
            spec.blurb = blurb;
        }
        let bounds = ["minimum", "maximum"].map(|name| self.keyword(call, name));
        let [min, max] = bounds.each_ref().map(|bound| real(bound.as_ref()?));
        let [whole_min, whole_max] = bounds.map(|bound| match bound? {
            Value::Int(number) => Some(number),
            other => Some(real(&other)? as i64),
        });
        let (lowest, highest) = widest.unzip();
        spec.kind = match spec.default {
            Value::Bool(_) => Kind::Bool,
            Value::Int(_) => Kind::int(whole_min.or(lowest), whole_max.or(highest)),
            Value::Float(_) => Kind::float(min, max),
            Value::Str(_) | Value::None => return,
        };
    }

    fn enumeration(&mut self, class: &Rc<Scope<'a>>) -> Kind {
        let mro = self.mro(class);
        let is_text = mro.known().any(|name| name == "enum.StrEnum");
        self.needs_import |= class.is_opaque
            || mro.known().any(|name| name.ends_with("Flag"))
            || ["_generate_next_value_", "_ignore_", "__new__"].iter().any(|name| mro.has(name));

        let (mut members, mut values, mut last) = (Vec::new(), HashSet::new(), 0_i64);
        for (name, binding) in class.iter().filter(|(name, _)| !name.starts_with('_')) {
            self.spend(1, 2 * name.len());
            let value = match self.eval_binding(class, binding) {
                _ if matches!(binding.definition, Definition::Function(_)) => continue,
                Object::Call(call)
                    if self.last_name(&call.scope, &call.node.func) == Some("auto") =>
                {
                    Some(if is_text {
                        Value::Str(name.to_lowercase())
                    } else {
                        Value::Int(last.saturating_add(1))
                    })
                }
                object => self.require_value(object),
            };
            // A repeated value makes an alias, which Python does not list.
            if value.as_ref().is_some_and(|value| !values.insert(value.to_string())) {
                self.needs_import = true;
                continue;
            }
            let number = if let Some(Value::Int(number)) = value { Some(number) } else { None };
            last = last.max(number.unwrap_or(last));
            members.push((name.into(), number.and_then(|number| number.try_into().ok())));
        }
        Kind::enumeration(members)
    }
}

impl<'a> Mro<'a> {
    /// The attributes that making an instance may assign, through any method.
    pub(super) fn initialised(&self) -> HashSet<&'a str> {
        let (mut reached, mut pending) = (HashSet::new(), vec!["__init__"]);
        while let Some(name) = pending.pop() {
            if reached.insert(name) {
                pending
                    .extend(self.classes().filter_map(|class| class.self_uses.get(name)).flatten());
            }
        }
        reached
    }

    /// The attributes of its classes that are not plain methods.
    pub(super) fn data_members(&self) -> impl Iterator<Item = &'a str> {
        self.classes().flat_map(|class| class.iter()).filter_map(|(name, binding)| {
            match binding.definition {
                Definition::Function(method) if method.decorator_list.is_empty() => None,
                _ => Some(name),
            }
        })
    }
}
