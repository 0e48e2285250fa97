//! The names that a module or a class body binds, and what binds each.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use ruff_python_ast::visitor::{Visitor, walk_expr};
use ruff_python_ast::{self as ast, BoolOp, CmpOp, Expr, Stmt, UnaryOp};
use ruff_text_size::{Ranged, TextSize};

/// A position after every statement of a file.
pub(super) const END: TextSize = TextSize::new(u32::MAX);

#[derive(Clone)]
pub(super) enum Definition<'a> {
    Assignment(&'a Expr),
    /// A module or one of its members. `level` counts the dots of a relative import.
    Import {
        level: u32,
        module: &'a str,
        member: Option<&'a str>,
    },
    Class(Rc<Scope<'a>>),
    Function(&'a ast::StmtFunctionDef),
    Unknown,
}

#[derive(Clone)]
pub(super) struct Binding<'a> {
    pub(super) definition: Definition<'a>,
    /// Where in the file it takes effect.
    pub(super) from: TextSize,
    /// Whether it is only the likeliest meaning, which depends on what happens at run time.
    pub(super) is_conditional: bool,
}

/// The bindings of each name, in the order of the file.
type Bindings<'a> = HashMap<&'a str, Vec<Binding<'a>>>;

#[derive(Default)]
pub(super) struct Scope<'a> {
    pub(super) file: PathBuf,
    /// Empty for a module.
    pub(super) name: &'a str,
    pub(super) bases: &'a [Expr],
    pub(super) body: &'a [Stmt],
    /// The names, in the order in which they were first bound.
    order: Vec<&'a str>,
    bindings: Bindings<'a>,
    /// Those under `if BACKEND == "gst"`, which do not exist when pyml is the host.
    gst_only: Bindings<'a>,
    /// The modules of its `import *`.
    pub(super) stars: Vec<Binding<'a>>,
    /// The calls that are statements, or the values of assignments.
    pub(super) calls: Vec<&'a ast::ExprCall>,
    /// The names whose attributes it assigns.
    pub(super) patched: HashSet<&'a str>,
    /// For each method, the attributes of `self` that it assigns or calls.
    pub(super) self_uses: HashMap<&'a str, HashSet<&'a str>>,
    /// Whether it may get names that its source does not show, as from `locals().update(…)`,
    /// a decorator or a metaclass.
    pub(super) is_opaque: bool,
    /// Whether it imports PyGObject even when pyml is the host.
    pub(super) imports_gi: bool,
}

/// Scopes are equal only if they are the same one.
impl PartialEq for Scope<'_> {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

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

fn last_before<'s, 'a>(all: &'s Bindings<'a>, name: &str, at: TextSize) -> Option<&'s Binding<'a>> {
    let bindings = all.get(name)?;
    bindings[..bindings.partition_point(|binding| binding.from <= at)].last()
}

impl<'a> Scope<'a> {
    pub(super) fn of_module(file: &Path, body: &'a [Stmt]) -> Rc<Self> {
        Self { file: file.into(), body, ..Self::default() }.read()
    }

    /// What `name` means once the whole body has run.
    pub(super) fn get(&self, name: &str) -> Option<&Binding<'a>> {
        self.get_at(name, END)
    }

    /// What `name` means `at` a position.
    pub(super) fn get_at(&self, name: &str, at: TextSize) -> Option<&Binding<'a>> {
        last_before(&self.bindings, name, at)
    }

    /// What `name` means `at` a position, or else would mean there under gst-python.
    pub(super) fn get_any(&self, name: &str, at: TextSize) -> Option<&Binding<'a>> {
        self.get_at(name, at).or_else(|| last_before(&self.gst_only, name, at))
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = (&'a str, &Binding<'a>)> {
        self.order.iter().filter_map(|name| Some((*name, self.get(name)?)))
    }

    fn read(mut self) -> Rc<Self> {
        self.block(self.body, Runs::Always);
        Rc::new(self)
    }

    fn bind(&mut self, name: &'a str, definition: Definition<'a>, from: TextSize, runs: Runs) {
        let tried = self.get(name).filter(|_| runs == Runs::OnFailure);
        let definition = tried.map_or(definition, |tried| tried.definition.clone());
        let is_conditional = matches!(runs, Runs::Maybe | Runs::OnFailure);
        let binding = Binding { definition, from, is_conditional };
        if name == "*" {
            self.stars.push(binding);
        } else if runs == Runs::UnderGstPython {
            self.gst_only.entry(name).or_default().push(binding);
        } else {
            self.order.extend(self.get(name).is_none().then_some(name));
            self.bindings.entry(name).or_default().push(binding);
        }
    }

    fn block(&mut self, body: &'a [Stmt], runs: Runs) {
        if runs != Runs::Never {
            body.iter().for_each(|statement| self.statement(statement, runs));
        }
    }

    fn statement(&mut self, statement: &'a Stmt, runs: Runs) {
        let (end, maybe) = (statement.end(), runs.max(Runs::Maybe));
        let top_level = |module: &'a str| module.split('.').next().unwrap_or_default();
        match statement {
            Stmt::Import(import) => {
                for alias in &import.names {
                    let top = top_level(&alias.name);
                    self.imports_gi |= runs == Runs::Always && top == "gi";
                    let (name, module) =
                        alias.asname.as_ref().map_or((top, top), |name| (name, &alias.name));
                    self.bind(
                        name,
                        Definition::Import { level: 0, module, member: None },
                        end,
                        runs,
                    );
                }
            }
            Stmt::ImportFrom(ast::StmtImportFrom { module, names, level, .. }) => {
                let (module, level) = (module.as_deref().unwrap_or_default(), *level);
                self.imports_gi |= runs == Runs::Always && level == 0 && top_level(module) == "gi";
                for alias in names {
                    let member = Some(alias.name.as_str()).filter(|name| *name != "*");
                    let name = alias.asname.as_ref().unwrap_or(&alias.name);
                    self.bind(name, Definition::Import { level, module, member }, end, runs);
                }
            }
            Stmt::Assign(ast::StmtAssign { targets, value, .. }) => {
                self.calls.extend(value.as_call_expr());
                targets.iter().for_each(|target| self.assign(target, Some(value), end, runs));
            }
            Stmt::AnnAssign(ast::StmtAnnAssign { target, value: Some(value), .. }) => {
                self.calls.extend(value.as_call_expr());
                self.assign(target, Some(value), end, runs);
            }
            Stmt::AugAssign(assign) => self.assign(&assign.target, None, end, runs),
            Stmt::Delete(delete) => {
                delete.targets.iter().for_each(|target| self.assign(target, None, end, runs));
            }
            Stmt::Expr(ast::StmtExpr { value, .. }) => {
                let Expr::Call(call) = &**value else { return };
                self.calls.push(call);
                self.is_opaque |= runs < Runs::UnderGstPython;
                if as_name(&call.func) == Some("setattr") {
                    self.patched.extend(call.arguments.args.first().and_then(as_name));
                }
            }
            Stmt::FunctionDef(function) => {
                if !self.name.is_empty() && runs != Runs::UnderGstPython {
                    SelfUses(self.self_uses.entry(&function.name).or_default())
                        .visit_body(&function.body);
                }
                self.bind(&function.name, Definition::Function(function), end, runs);
            }
            Stmt::ClassDef(class) => {
                let scope = Self {
                    file: self.file.clone(),
                    name: &class.name,
                    bases: class.bases(),
                    body: &class.body,
                    is_opaque: !class.decorator_list.is_empty() || !class.keywords().is_empty(),
                    ..Self::default()
                };
                self.bind(&class.name, Definition::Class(scope.read()), end, runs);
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
                self.assign(&repeat.target, None, repeat.target.end(), runs);
                self.block(&repeat.body, maybe);
            }
            Stmt::While(repeat) => self.block(&repeat.body, maybe),
            Stmt::Match(choice) => {
                choice.cases.iter().for_each(|case| self.block(&case.body, maybe))
            }
            _ => {}
        }
    }

    /// `value` is `None` if the source does not show it.
    fn assign(&mut self, target: &'a Expr, value: Option<&'a Expr>, end: TextSize, runs: Runs) {
        match target {
            Expr::Name(name) => {
                self.bind(
                    &name.id,
                    value.map_or(Definition::Unknown, Definition::Assignment),
                    end,
                    runs,
                );
            }
            Expr::Tuple(ast::ExprTuple { elts, .. }) | Expr::List(ast::ExprList { elts, .. }) => {
                let values =
                    value.and_then(Expr::as_tuple_expr).filter(|values| values.len() == elts.len());
                for (index, target) in elts.iter().enumerate() {
                    self.assign(target, values.map(|values| &values.elts[index]), end, runs);
                }
            }
            Expr::Starred(starred) => self.assign(&starred.value, None, end, runs),
            Expr::Attribute(attribute) => self.patched.extend(as_name(&attribute.value)),
            // Such as `locals()[name] = …`.
            _ => self.is_opaque = true,
        }
    }
}

fn as_name(expression: &Expr) -> Option<&str> {
    Some(&expression.as_name_expr()?.id)
}

/// Whether a branch with this test runs.
fn condition(test: &Expr) -> Runs {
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

/// The `c` of `a.b.c`.
fn last_name(expression: &Expr) -> Option<&str> {
    expression.as_attribute_expr().map(|member| member.attr.as_str()).or(as_name(expression))
}

struct SelfUses<'s, 'a>(&'s mut HashSet<&'a str>);

impl<'a> Visitor<'a> for SelfUses<'_, 'a> {
    fn visit_expr(&mut self, expression: &'a Expr) {
        let attribute = match expression {
            Expr::Call(call) => call.func.as_attribute_expr(),
            _ => expression.as_attribute_expr().filter(|attribute| attribute.ctx.is_store()),
        };
        let own = attribute.filter(|attribute| as_name(&attribute.value) == Some("self"));
        self.0.extend(own.map(|attribute| attribute.attr.as_str()));
        walk_expr(self, expression);
    }
}
