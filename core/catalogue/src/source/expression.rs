//! Turns an expression into a term, with each name as it is bound at that point.

use std::rc::Rc;

use ruff_python_ast::{
    self as ast, ConversionFlag, Expr, FStringPart, InterpolatedStringElement, Number, Operator,
    UnaryOp,
};

use super::outline::Outliner;
use super::term::{Call, Id, Term};
use crate::Value;

impl Outliner<'_> {
    pub(super) fn expression(&mut self, expression: &Expr) -> Id {
        let term = match expression {
            Expr::Name(name) => {
                let scopes = self.class.iter().chain([&self.outline.scope]);
                match scopes.filter_map(|scope| scope.get_any(&name.id)).next() {
                    Some(id) => return id,
                    None => Term::Free(name.id.to_string(), self.outline.stars.clone()),
                }
            }
            Expr::NoneLiteral(_) => Term::Literal(Value::None),
            Expr::BooleanLiteral(literal) => Term::Literal(Value::Bool(literal.value)),
            Expr::StringLiteral(literal) => text(literal.value.to_str()),
            Expr::NumberLiteral(literal) => match &literal.value {
                Number::Int(number) => number.as_i64().map(Value::Int),
                Number::Float(number) => number.is_finite().then_some(Value::Float(*number)),
                Number::Complex { .. } => None,
            }
            .map_or(Term::Inert, Term::Literal),
            Expr::UnaryOp(unary) if unary.op == UnaryOp::USub => {
                let minus_one = self.terms.add(Term::Literal(Value::Int(-1)));
                Term::Binary(minus_one, Operator::Mult, self.expression(&unary.operand))
            }
            Expr::BinOp(binary) => Term::Binary(
                self.expression(&binary.left),
                binary.op,
                self.expression(&binary.right),
            ),
            Expr::FString(string) => self.formatted(string),
            Expr::Attribute(attribute) => {
                Term::Member(self.expression(&attribute.value), attribute.attr.to_string())
            }
            Expr::Call(call) => self.call(call),
            Expr::Tuple(ast::ExprTuple { elts, .. }) | Expr::List(ast::ExprList { elts, .. }) => {
                Term::Items(elts.iter().map(|item| self.expression(item)).collect())
            }
            Expr::BytesLiteral(_)
            | Expr::Dict(_)
            | Expr::Set(_)
            | Expr::ListComp(_)
            | Expr::SetComp(_)
            | Expr::DictComp(_)
            | Expr::Compare(_)
            | Expr::UnaryOp(_)
            | Expr::Lambda(_) => Term::Inert,
            _ => Term::Unknown,
        };
        self.terms.add(term)
    }

    fn call(&mut self, call: &ast::ExprCall) -> Term {
        let ast::Arguments { args, keywords, .. } = &call.arguments;
        Term::Call(Rc::new(Call {
            callee: self.expression(ast::helpers::map_subscript(&call.func)),
            positional: args.iter().map(|argument| self.expression(argument)).collect(),
            keywords: keywords
                .iter()
                .filter_map(|keyword| {
                    Some((keyword.arg.as_ref()?.to_string(), self.expression(&keyword.value)))
                })
                .collect(),
            is_open: args.iter().any(Expr::is_starred_expr)
                || keywords.iter().any(|keyword| keyword.arg.is_none()),
        }))
    }

    fn formatted(&mut self, string: &ast::ExprFString) -> Term {
        let mut parts = Vec::new();
        for part in &string.value {
            let elements = match part {
                FStringPart::FString(string) => &string.elements,
                FStringPart::Literal(literal) => {
                    parts.push(self.terms.add(text(literal)));
                    continue;
                }
            };
            for element in elements {
                parts.push(match element {
                    InterpolatedStringElement::Literal(literal) => self.terms.add(text(literal)),
                    InterpolatedStringElement::Interpolation(ast::InterpolatedElement {
                        expression,
                        debug_text: None,
                        conversion: ConversionFlag::None,
                        format_spec: None,
                        ..
                    }) => self.expression(expression),
                    InterpolatedStringElement::Interpolation(_) => return Term::Inert,
                });
            }
        }
        Term::Text(parts.into())
    }
}

fn text(text: &str) -> Term {
    Term::Literal(Value::Str(text.into()))
}
