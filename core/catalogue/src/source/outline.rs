//! Follows the statements of a module and its class bodies, and notes what each binds.

use std::collections::HashSet;
use std::path::Path;
use std::rc::Rc;

use ruff_python_ast::visitor::{Visitor, walk_expr};
use ruff_python_ast::{self as ast, BoolOp, CmpOp, Expr, Stmt, UnaryOp};

use super::parse::docstring;
use super::term::{Anchor, Class, Function, Getter, Id, Outline, Scope, Term, Terms};

pub(super) const REGISTER: &str = "register_gst_element";

/// How many `import *` are followed. A name from an earlier one is left to an import.
const MAX_STARS: usize = 64;

/// Whether a statement runs when pyml imports the file, from surest to least sure.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Runs {
    Always,
    Maybe,
    /// In an `except` clause, where what the `try` bound is the likelier meaning.
    OnFailure,
    UnderGstPython,
    Never,
}

impl Runs {
    /// Whether the `else` of such a branch runs.
    fn otherwise(self) -> Self {
        match self {
            // The only tests that are known to hold are those for the host.
            Self::Always => Self::UnderGstPython,
            Self::UnderGstPython | Self::Never => Self::Always,
            Self::Maybe | Self::OnFailure => Self::Maybe,
        }
    }
}

pub(super) struct Outliner<'a> {
    pub(super) terms: &'a mut Terms,
    pub(super) outline: Outline,
    /// The body of the class that is being defined.
    pub(super) class: Option<Scope>,
    file: Rc<Path>,
}

pub(super) fn outline(file: &Path, body: &[Stmt], terms: &mut Terms) -> Outline {
    let mut outliner =
        Outliner { terms, outline: Outline::default(), class: None, file: file.into() };
    outliner.block(body, Runs::Always);
    outliner.outline
}

impl Outliner<'_> {
    fn scope(&mut self) -> &mut Scope {
        self.class.as_mut().unwrap_or(&mut self.outline.scope)
    }

    fn bind(&mut self, name: &str, id: Id, runs: Runs) {
        let likeliest = match runs {
            Runs::Always => return self.scope().bind(name, id),
            Runs::Maybe => id,
            Runs::OnFailure => self.scope().get(name).unwrap_or(id),
            Runs::UnderGstPython | Runs::Never => {
                self.scope().gst_only.insert(name.into(), id);
                return;
            }
        };
        let id = match self.terms[likeliest] {
            Term::Doubtful(_) => likeliest,
            _ => self.terms.add(Term::Doubtful(likeliest)),
        };
        self.scope().bind(name, id);
    }

    fn bind_term(&mut self, name: &str, term: Term, runs: Runs) {
        let id = self.terms.add(term);
        self.bind(name, id, runs);
    }

    fn block(&mut self, body: &[Stmt], runs: Runs) {
        if runs != Runs::Never {
            body.iter().for_each(|statement| self.statement(statement, runs));
        }
    }

    fn statement(&mut self, statement: &Stmt, runs: Runs) {
        let maybe = runs.max(Runs::Maybe);
        match statement {
            Stmt::Import(import) => {
                for alias in &import.names {
                    let top = alias.name.split('.').next().unwrap_or_default();
                    let (name, module) =
                        alias.asname.as_ref().map_or((top, top), |name| (name, &alias.name));
                    self.note_import(top, runs);
                    self.bind_term(
                        name,
                        Term::Module(Anchor::Importer(self.file.clone()), module.into()),
                        runs,
                    );
                }
            }
            Stmt::ImportFrom(import) => self.import_from(import, runs),
            Stmt::Assign(assign) => self.assign(&assign.targets, &assign.value, runs),
            Stmt::AnnAssign(ast::StmtAnnAssign { target, value: Some(value), .. }) => {
                self.assign(std::slice::from_ref(target), value, runs);
            }
            Stmt::AugAssign(assign) => self.obscure(&assign.target, runs),
            Stmt::Delete(delete) => {
                delete.targets.iter().for_each(|target| self.obscure(target, runs))
            }
            Stmt::Expr(ast::StmtExpr { value, .. }) if value.is_call_expr() => {
                self.assign(&[], value, runs);
                self.scope().is_opaque |= runs < Runs::UnderGstPython;
            }
            Stmt::FunctionDef(function) => {
                let term = self.function(function);
                self.bind_term(&function.name, term, runs);
            }
            Stmt::ClassDef(class) => {
                let term = self.class(class);
                self.bind_term(&class.name, term, runs);
            }
            Stmt::If(first) => {
                let later = first
                    .elif_else_clauses
                    .iter()
                    .map(|clause| (clause.test.as_ref(), &clause.body));
                let mut reached = runs;
                for (test, body) in [(Some(&*first.test), &first.body)].into_iter().chain(later) {
                    let holds = test.map_or(Runs::Always, condition);
                    self.block(body, reached.max(holds));
                    reached = reached.max(holds.otherwise());
                }
            }
            Stmt::Try(attempt) => {
                self.block(&attempt.body, runs);
                self.block(&attempt.orelse, runs);
                for ast::ExceptHandler::ExceptHandler(handler) in &attempt.handlers {
                    self.block(&handler.body, runs.max(Runs::OnFailure));
                }
                self.block(&attempt.finalbody, runs);
            }
            Stmt::With(with) => self.block(&with.body, runs),
            Stmt::For(repeat) => {
                self.obscure(&repeat.target, runs);
                self.block(&repeat.body, maybe);
            }
            Stmt::While(repeat) => self.block(&repeat.body, maybe),
            Stmt::Match(choice) => {
                choice.cases.iter().for_each(|case| self.block(&case.body, maybe))
            }
            _ => {}
        }
    }

    fn note_import(&mut self, module: &str, runs: Runs) {
        self.outline.imports_gi |= runs == Runs::Always && module.split('.').next() == Some("gi");
    }

    fn import_from(&mut self, import: &ast::StmtImportFrom, runs: Runs) {
        let name = import.module.as_deref().unwrap_or_default();
        let folder = self.file.ancestors().nth(import.level as usize).filter(|_| import.level > 0);
        let anchor = folder
            .map_or(Anchor::Importer(self.file.clone()), |folder| Anchor::Package(folder.into()));
        let module = self.terms.add(Term::Module(anchor, name.into()));
        if import.level == 0 {
            self.note_import(name, runs);
        }
        for alias in &import.names {
            if alias.name.as_str() == "*" {
                let stars = &self.outline.stars;
                let latest = &stars[stars.len().saturating_sub(MAX_STARS - 1)..];
                self.outline.stars = latest.iter().copied().chain([module]).collect();
            } else {
                let term = Term::Member(module, alias.name.to_string());
                self.bind_term(alias.asname.as_ref().unwrap_or(&alias.name), term, runs);
            }
        }
    }

    fn assign(&mut self, targets: &[Expr], value: &Expr, runs: Runs) {
        let id = self.expression(value);
        if let Term::Call(call) = &self.terms[id] {
            match self.terms.last_name(call.callee) {
                Some(REGISTER) if value.is_call_expr() => {
                    self.outline.registrations.push(call.clone())
                }
                Some("setattr") => self.note_patch(call.positional.first().copied()),
                _ => {}
            }
        }
        targets.iter().for_each(|target| self.unpack(target, id, runs));
    }

    fn unpack(&mut self, target: &Expr, id: Id, runs: Runs) {
        match target {
            Expr::Name(name) => self.bind(&name.id, id, runs),
            Expr::Tuple(ast::ExprTuple { elts, .. }) | Expr::List(ast::ExprList { elts, .. }) => {
                match &self.terms[id] {
                    Term::Items(items) if items.len() == elts.len() => {
                        let items = items.clone();
                        elts.iter()
                            .zip(&*items)
                            .for_each(|(target, id)| self.unpack(target, *id, runs));
                    }
                    _ => elts.iter().for_each(|target| self.obscure(target, runs)),
                }
            }
            Expr::Starred(starred) => self.obscure(&starred.value, runs),
            Expr::Attribute(attribute) => {
                let owner = self.expression(&attribute.value);
                self.note_patch(Some(owner));
            }
            // Such as `locals()[name] = …`.
            _ => self.scope().is_opaque = true,
        }
    }

    fn obscure(&mut self, target: &Expr, runs: Runs) {
        let unknown = self.terms.add(Term::Unknown);
        self.unpack(target, unknown, runs);
    }

    fn note_patch(&mut self, owner: Option<Id>) {
        if let Some(Term::Class(class)) = owner.map(|owner| &self.terms[owner]) {
            self.outline.patched.insert(Rc::as_ptr(class));
        }
    }

    fn class(&mut self, class: &ast::StmtClassDef) -> Term {
        let bases = class.bases().iter().map(ast::helpers::map_subscript);
        let bases = bases.map(|base| self.expression(base)).collect();
        let outer = self.class.replace(Scope::default());
        self.block(&class.body, Runs::Always);
        let scope = std::mem::replace(&mut self.class, outer).unwrap_or_default();
        Term::Class(Rc::new(Class {
            name: class.name.to_string(),
            file: self.file.clone(),
            doc: docstring(&class.body),
            bases,
            is_processed: !class.decorator_list.is_empty() || !class.keywords().is_empty(),
            scope,
        }))
    }

    fn function(&mut self, function: &ast::StmtFunctionDef) -> Term {
        if let Some(decorator) = function.decorator_list.first() {
            let id = self.expression(&decorator.expression);
            let (callee, call) = match &self.terms[id] {
                Term::Call(call) => (call.callee, Some(call.clone())),
                _ => (id, None),
            };
            if self.terms.is_member(callee, "GObject", "Property") {
                return Term::Getter(Rc::new(Getter {
                    call,
                    doc: docstring(&function.body).into(),
                    has_setter: false,
                }));
            }
            if let Term::Member(owner, name) = &self.terms[id]
                && name == "setter"
            {
                let has_setter = !only_raises(&function.body);
                match &self.terms[*owner] {
                    Term::Getter(getter) => {
                        return Term::Getter(Rc::new(Getter {
                            has_setter,
                            ..Getter::clone(getter)
                        }));
                    }
                    Term::Function(_) => {}
                    _ => return Term::Unknown,
                }
            }
        }
        let mut touches = Touches::default();
        if self.class.is_some() {
            touches.visit_body(&function.body);
        }
        Term::Function(Rc::new(Function {
            name: function.name.to_string(),
            is_decorated: !function.decorator_list.is_empty(),
            touches: touches.0,
        }))
    }
}

/// Whether a branch with this test runs.
fn condition(test: &Expr) -> Runs {
    fn last_name(expression: &Expr) -> Option<&str> {
        match expression {
            Expr::Name(name) => Some(&name.id),
            Expr::Attribute(attribute) => Some(&attribute.attr),
            _ => None,
        }
    }
    match test {
        Expr::BoolOp(all) if all.op == BoolOp::And => {
            all.values.iter().map(condition).max().unwrap_or(Runs::Maybe)
        }
        Expr::UnaryOp(not) if not.op == UnaryOp::Not => condition(&not.operand).otherwise(),
        Expr::Compare(compare) => {
            let ([operator], [Expr::StringLiteral(text)]) = (&*compare.ops, &*compare.comparators)
            else {
                return Runs::Maybe;
            };
            match (last_name(&compare.left), operator, text.value.to_str()) {
                (Some("BACKEND"), CmpOp::Eq, "gst") | (Some("BACKEND"), CmpOp::NotEq, "g2g") => {
                    Runs::UnderGstPython
                }
                (Some("BACKEND"), CmpOp::Eq, "g2g") | (Some("BACKEND"), CmpOp::NotEq, "gst") => {
                    Runs::Always
                }
                (Some("__name__"), CmpOp::Eq, "__main__") => Runs::Never,
                _ => Runs::Maybe,
            }
        }
        _ if last_name(test) == Some("TYPE_CHECKING") => Runs::Never,
        _ => Runs::Maybe,
    }
}

fn only_raises(body: &[Stmt]) -> bool {
    let mut statements =
        body.iter().filter(|statement| !ast::helpers::is_docstring_stmt(statement));
    statements.next().is_some_and(Stmt::is_raise_stmt)
}

/// Gathers the attributes of `self` that a method assigns or calls.
#[derive(Default)]
struct Touches(HashSet<String>);

impl Visitor<'_> for Touches {
    fn visit_expr(&mut self, expression: &Expr) {
        let attribute = match expression {
            Expr::Call(call) => call.func.as_attribute_expr(),
            _ => expression.as_attribute_expr().filter(|attribute| attribute.ctx.is_store()),
        };
        let is_own = |of: &&ast::ExprAttribute| {
            of.value.as_name_expr().is_some_and(|name| name.id == "self")
        };
        self.0.extend(attribute.filter(is_own).map(|attribute| attribute.attr.to_string()));
        walk_expr(self, expression);
    }
}
