//! Evaluates expressions: literals, simple arithmetic, and names through imports.

use std::rc::Rc;

use ruff_python_ast::{
    self as ast, ConversionFlag, Expr, FStringPart, InterpolatedStringElement, Number, Operator,
    UnaryOp,
};
use ruff_text_size::{Ranged, TextSize};

use super::reader::{LOOKUP_STEPS, SourceReader};
use super::scope::{Binding, Definition, END, Scope};
use crate::Value;
use crate::search::Location;

/// Modules whose names mean enough, and whose files are never read.
const KNOWN_MODULES: [&str; 6] = ["abc", "builtins", "enum", "gi", "pyml", "typing"];

/// What `from pyml import *` and `from enum import *` bring, of the names that matter.
const STARRED: [(&str, &[&str]); 2] = [
    ("pyml", &["Aggregator", "Property", "Sink", "Source", "Transform"]),
    ("enum", &["Enum", "IntEnum", "StrEnum", "auto"]),
];

/// How many `import *` are followed. A name from an earlier one is left to an import.
const MAX_STARS: usize = 64;
/// How deep names, operators and base classes are followed.
const MAX_DEPTH: usize = 400;

/// What an expression stands for.
pub(super) enum Object<'a> {
    Value(Value),
    Module(Location),
    /// A dotted name in one of the [`KNOWN_MODULES`], such as `pyml.Sink`.
    Known(String),
    Class(Rc<Scope<'a>>),
    EnumMember(Rc<Scope<'a>>, &'a str),
    Call(Call<'a>),
    /// A tuple or list, and the scope of its items.
    Items(Rc<Scope<'a>>, &'a [Expr]),
    /// Something of no interest, such as a dict, which is surely not a property.
    Other,
    Unknown,
}

pub(super) struct Call<'a> {
    /// Where its names are looked up.
    pub(super) scope: Rc<Scope<'a>>,
    pub(super) node: &'a ast::ExprCall,
}

impl<'a> SourceReader<'a, '_> {
    /// Runs `work` for `subject`, unless that would go in a circle, too deep, or over budget.
    pub(super) fn nested<S, T>(
        &mut self,
        subject: &S,
        work: impl FnOnce(&mut Self) -> Option<T>,
    ) -> Option<T> {
        let address = std::ptr::from_ref(subject).cast();
        self.spend(1, 0);
        if self.is_over_budget() || self.stack.len() > MAX_DEPTH || self.stack.contains(&address) {
            return None;
        }
        self.stack.push(address);
        let result = work(self);
        self.stack.pop();
        result
    }

    pub(super) fn eval(&mut self, scope: &Rc<Scope<'a>>, expression: &'a Expr) -> Object<'a> {
        self.nested(expression, |this| this.try_eval(scope, expression)).unwrap_or(Object::Unknown)
    }

    pub(super) fn eval_binding(
        &mut self,
        scope: &Rc<Scope<'a>>,
        binding: &Binding<'a>,
    ) -> Object<'a> {
        self.needs_import |= binding.is_conditional;
        match binding.definition {
            Definition::Assignment(value) => self.eval(scope, value),
            Definition::Import { level, module, member } => {
                let import = |this: &mut Self| match (this.import(scope, level, module)?, member) {
                    (module, Some(name)) => this.member(module, name),
                    (module, None) => Some(module),
                };
                self.nested(binding, import).unwrap_or(Object::Unknown)
            }
            Definition::Class(ref class) => Object::Class(class.clone()),
            Definition::Function(_) => Object::Other,
            Definition::Unknown => Object::Unknown,
        }
    }

    /// The object's value. If the source does not give one, the class needs an import.
    pub(super) fn require_value(&mut self, object: Object) -> Option<Value> {
        if let Object::Value(value) = object {
            return Some(value);
        }
        self.needs_import = true;
        None
    }

    pub(super) fn argument(
        &mut self,
        call: &Call<'a>,
        name: &str,
        at: usize,
    ) -> Option<Object<'a>> {
        Some(self.eval(&call.scope, call.node.arguments.find_argument_value(name, at)?))
    }

    pub(super) fn value(&mut self, scope: &Rc<Scope<'a>>, expression: &'a Expr) -> Option<Value> {
        let object = self.eval(scope, expression);
        self.require_value(object)
    }

    /// The binding that a name refers to where it stands, and the scope that has it.
    pub(super) fn find(
        &mut self,
        scope: &Rc<Scope<'a>>,
        name: &ast::ExprName,
    ) -> Option<(Rc<Scope<'a>>, Binding<'a>)> {
        let home = self.scope_of(scope, name)?;
        let binding = home.get_any(&name.id, name.start())?.clone();
        Some((home, binding))
    }

    /// `scope` if that binds the name, or else its module.
    fn scope_of(&mut self, scope: &Rc<Scope<'a>>, name: &ast::ExprName) -> Option<Rc<Scope<'a>>> {
        self.spend(0, name.id.len());
        match scope.get_any(&name.id, name.start()) {
            Some(_) => Some(scope.clone()),
            None => self.module(&scope.file),
        }
    }

    /// The `c` of `a.b.c`, even if it was imported under another name. This reads no other file.
    pub(super) fn last_name(
        &mut self,
        scope: &Rc<Scope<'a>>,
        expression: &'a Expr,
    ) -> Option<&'a str> {
        let Expr::Name(name) = expression else {
            return Some(&expression.as_attribute_expr()?.attr);
        };
        Some(match self.find(scope, name).map(|(_, binding)| binding.definition) {
            Some(Definition::Import { member: Some(member), .. }) => member,
            Some(Definition::Assignment(Expr::Attribute(member))) => &member.attr,
            _ => &name.id,
        })
    }

    fn try_eval(&mut self, scope: &Rc<Scope<'a>>, expression: &'a Expr) -> Option<Object<'a>> {
        Some(match expression {
            Expr::Name(name) => {
                let home = self.scope_of(scope, name)?;
                let builtin = || Object::Known(format!("builtins.{}", name.id));
                self.variable(&home, &name.id, name.start()).unwrap_or_else(builtin)
            }
            Expr::Attribute(member) => {
                let owner = self.eval(scope, &member.value);
                self.member(owner, &member.attr)?
            }
            Expr::Call(call) => {
                self.spend(call.arguments.len(), 0);
                Object::Call(Call { scope: scope.clone(), node: call })
            }
            Expr::Tuple(ast::ExprTuple { elts, .. }) | Expr::List(ast::ExprList { elts, .. }) => {
                Object::Items(scope.clone(), elts)
            }
            Expr::Subscript(_) | Expr::If(_) | Expr::BoolOp(_) | Expr::Named(_) => Object::Unknown,
            _ => self.constant(scope, expression).map_or(Object::Other, Object::Value),
        })
    }

    fn constant(&mut self, scope: &Rc<Scope<'a>>, expression: &'a Expr) -> Option<Value> {
        match expression {
            Expr::NoneLiteral(_) => Some(Value::None),
            Expr::BooleanLiteral(literal) => Some(Value::Bool(literal.value)),
            Expr::NumberLiteral(literal) => match &literal.value {
                Number::Int(number) => number.as_i64().map(Value::Int),
                Number::Float(number) => number.is_finite().then_some(Value::Float(*number)),
                Number::Complex { .. } => None,
            },
            Expr::StringLiteral(literal) => {
                self.spend(0, literal.range.len().into());
                Some(Value::Str(literal.value.to_str().into()))
            }
            Expr::FString(string) => self.format(scope, string).map(Value::Str),
            Expr::UnaryOp(unary) if unary.op == UnaryOp::USub => {
                compute(Value::Int(-1), Operator::Mult, self.value(scope, &unary.operand)?)
            }
            Expr::BinOp(binary) => compute(
                self.value(scope, &binary.left)?,
                binary.op,
                self.value(scope, &binary.right)?,
            ),
            _ => None,
        }
    }

    fn format(&mut self, scope: &Rc<Scope<'a>>, string: &'a ast::ExprFString) -> Option<String> {
        self.spend(0, string.range.len().into());
        let mut text = String::new();
        for part in &string.value {
            let FStringPart::FString(part) = part else {
                text += part.as_literal()?;
                continue;
            };
            for element in &part.elements {
                match element {
                    InterpolatedStringElement::Literal(literal) => text += literal,
                    InterpolatedStringElement::Interpolation(ast::InterpolatedElement {
                        expression,
                        debug_text: None,
                        conversion: ConversionFlag::None,
                        format_spec: None,
                        ..
                    }) => match self.value(scope, expression)? {
                        Value::Int(number) => text += &number.to_string(),
                        Value::Str(value) => text += &value,
                        _ => return None,
                    },
                    InterpolatedStringElement::Interpolation(_) => return None,
                }
            }
        }
        Some(text)
    }

    /// What `name` is `at` a position of `scope`. An `import *` comes before gst-python's binding.
    fn variable(
        &mut self,
        scope: &Rc<Scope<'a>>,
        name: &'a str,
        at: TextSize,
    ) -> Option<Object<'a>> {
        let stars = &scope.stars[..scope.stars.partition_point(|star| star.from <= at)];
        let followed = if scope.get_at(name, at).is_some() { 0 } else { MAX_STARS };
        let starred = stars.iter().rev().take(followed).find_map(|star| {
            match self.eval_binding(scope, star) {
                Object::Known(module) => {
                    let is_starred = STARRED
                        .iter()
                        .any(|(known, names)| *known == module && names.contains(&name));
                    is_starred.then(|| Object::Known(format!("{module}.{name}")))
                }
                module => self.nested(star, |this| this.member(module, name)),
            }
        });
        starred.or_else(|| Some(self.eval_binding(scope, scope.get_any(name, at)?)))
    }

    fn import(&mut self, importer: &Scope, level: u32, module: &str) -> Option<Object<'a>> {
        self.spend(0, module.len());
        if level == 0 && KNOWN_MODULES.contains(&module.split('.').next()?) {
            return Some(Object::Known(module.into()));
        }
        self.spend(LOOKUP_STEPS, 0);
        let location = match level as usize {
            0 => self.search.locate(module, Some(&importer.file)),
            level => self.search.locate_below(importer.file.ancestors().nth(level)?, module),
        };
        location.map(Object::Module)
    }

    fn member(&mut self, owner: Object<'a>, name: &'a str) -> Option<Object<'a>> {
        self.spend(0, name.len());
        match owner {
            Object::Known(module) => Some(Object::Known(format!("{module}.{name}"))),
            Object::Module(Location { file, folder }) => {
                let module = file.and_then(|file| self.module(&file));
                let bound = module.and_then(|module| self.variable(&module, name, END));
                let submodule = || self.search.locate_below(&folder?, name).map(Object::Module);
                bound.filter(|object| !matches!(object, Object::Unknown)).or_else(submodule)
            }
            Object::Class(class) => {
                let mro = self.mro(&class);
                let (home, binding) = mro.find(name)?;
                let is_enum = mro.known().any(|name| name.starts_with("enum."));
                Some(if is_enum {
                    Object::EnumMember(class, name)
                } else {
                    self.eval_binding(home, binding)
                })
            }
            _ => None,
        }
    }
}

fn compute(left: Value, operator: Operator, right: Value) -> Option<Value> {
    match (&left, operator, &right) {
        (Value::Str(a), Operator::Add, Value::Str(b)) => Some(Value::Str(format!("{a}{b}"))),
        (Value::Int(a), _, Value::Int(b)) if operator != Operator::Div => match operator {
            Operator::Add => a.checked_add(*b),
            Operator::Sub => a.checked_sub(*b),
            Operator::Mult => a.checked_mul(*b),
            Operator::Pow => a.checked_pow((*b).try_into().ok()?),
            _ => None,
        }
        .map(Value::Int),
        _ => {
            let (a, b) = (real(&left)?, real(&right)?);
            let result = match operator {
                Operator::Add => a + b,
                Operator::Sub => a - b,
                Operator::Mult => a * b,
                Operator::Div => a / b,
                _ => return None,
            };
            result.is_finite().then_some(Value::Float(result))
        }
    }
}

pub(super) fn real(value: &Value) -> Option<f64> {
    match value {
        Value::Int(number) => Some(*number as f64),
        Value::Float(number) => Some(*number),
        _ => None,
    }
}
