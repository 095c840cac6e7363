//! One CEL expression: checked, and reduced to the paths that it reads.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{Arc, LazyLock},
};

use cel::{
    Env,
    common::ast::{CallExpr, EntryExpr, Expr, IdedExpr, LiteralValue, operators},
};
use regex::bytes::{Regex, RegexBuilder};

use crate::text;

const MAX_BYTES: usize = 2048;
const MAX_BRACKETS: usize = 12;
const MAX_DEPTH: usize = 48;
const MAX_LOOPS: usize = 3;
const MAX_REGEX_BYTES: usize = 32 << 10;

pub const NOW: &str = "now";
pub const ROOTS: [&str; 6] = ["metadata", "spec", "status", "apiVersion", "kind", NOW];
/// Names that CEL itself gives a meaning.
const TYPES: &str = "bool bytes double int list map null_type optional string type uint";
/// Only functions whose cost follows from the size of their arguments.
const FUNCTIONS: &str = "size contains startsWith endsWith matches bool bytes double dyn int \
    string type uint timestamp duration getDate getDayOfMonth getDayOfWeek getDayOfYear \
    getFullYear getHours getMilliseconds getMinutes getMonth getSeconds hasValue value or orValue \
    charAt indexOf lastIndexOf join lowerAscii upperAscii replace split substring trim sum";

pub static ENV: LazyLock<Arc<Env>> = LazyLock::new(|| {
    let mut env = Env::stdlib();
    // It fails only on a name that is declared twice.
    let _ = env.add_extension(cel::extensions::strings);
    Arc::new(env)
});

/// The keys that lead to a field, from the top of the object.
pub type Path = Vec<String>;

#[derive(Debug)]
pub struct Expression {
    pub tree: IdedExpr,
    pub paths: BTreeSet<Path>,
    /// What stands in quotes in it.
    pub texts: BTreeSet<String>,
    pub patterns: BTreeMap<String, Regex>,
}

impl Expression {
    /// `roots` are the variables that it may read.
    pub fn compile(source: &str, roots: &[&str]) -> Result<Self, String> {
        check_size(source)?;
        let parser = ENV.parser().max_recursion_depth(MAX_DEPTH as u16);
        let tree = parser
            .error_recovery_limit(1)
            .parse(source)
            .map_err(|failure| {
                let first = failure.errors.first();
                let (column, why) = first.map_or((0, ""), |error| (error.pos.1, &error.msg));
                format!(
                    "this is not CEL, at column {column}: {}",
                    text::plain(why, 200)
                )
            })?;
        let mut walk = Walk {
            roots,
            ..Walk::default()
        };
        walk.visit(&tree, 0)?;
        let Walk {
            paths,
            texts,
            patterns,
            ..
        } = walk;
        Ok(Self {
            tree,
            paths,
            texts,
            patterns,
        })
    }

    /// The fields of the object that it reads.
    pub fn fields(&self) -> impl Iterator<Item = &Path> {
        (self.paths.iter()).filter(|path| path.first().is_some_and(|root| root != NOW))
    }

    /// Whether its form alone shows that it gives no boolean.
    pub fn cannot_be_true(&self) -> bool {
        match &self.tree.expr {
            Expr::Literal(literal) => !matches!(literal, LiteralValue::Boolean(_)),
            Expr::List(_) | Expr::Map(_) => true,
            Expr::Call(call) => [
                operators::ADD,
                operators::SUBSTRACT,
                "size",
                "string",
                "int",
            ]
            .contains(&call.func_name.as_str()),
            _ => false,
        }
    }
}

/// Runs before the parser, whose stack and time grow with nesting.
fn check_size(source: &str) -> Result<(), String> {
    if source.trim().is_empty() {
        return Err("the expression is empty".into());
    }
    if source.len() > MAX_BYTES {
        return Err(format!("an expression is at most {MAX_BYTES} bytes"));
    }
    // Brackets inside quotes count too. The parser's own limit holds where that miscounts.
    let mut depth = 0_usize;
    for byte in source.bytes() {
        match byte {
            b'(' | b'[' | b'{' => depth += 1,
            b')' | b']' | b'}' => depth = depth.saturating_sub(1),
            _ => {}
        }
        if depth > MAX_BRACKETS {
            return Err(format!("brackets nest at most {MAX_BRACKETS} deep"));
        }
    }
    Ok(())
}

#[derive(Default)]
struct Walk<'a> {
    roots: &'a [&'a str],
    /// Each loop that is open binds an item and an accumulator.
    loops: Vec<[&'a str; 2]>,
    paths: BTreeSet<Path>,
    texts: BTreeSet<String>,
    patterns: BTreeMap<String, Regex>,
}

impl<'a> Walk<'a> {
    fn visit(&mut self, node: &'a IdedExpr, depth: usize) -> Result<(), String> {
        if depth > MAX_DEPTH {
            return Err(format!("operations nest at most {MAX_DEPTH} deep"));
        }
        if let Some(path) = self.path(node, depth) {
            self.paths.insert(path);
            return Ok(());
        }
        self.texts.extend(literal_text(node).map(String::from));
        let children: Vec<&IdedExpr> = match &node.expr {
            Expr::Literal(_) => Vec::new(),
            Expr::Ident(name) if self.binds(name) || is_type(name) => Vec::new(),
            Expr::Ident(name) => {
                return Err(format!(
                    "`{name}` is not known: begin with {}, and put text in quotes",
                    one_of(self.roots)
                ));
            }
            Expr::Select(select) => vec![&select.operand],
            Expr::List(list) if list.optional_indices.is_empty() => list.elements.iter().collect(),
            Expr::Map(map) => {
                let entries = map.entries.iter().map(|entry| match &entry.expr {
                    EntryExpr::MapEntry(entry) if !entry.optional => {
                        Some([&entry.key, &entry.value])
                    }
                    _ => None,
                });
                let entries: Option<Vec<_>> = entries.collect();
                entries
                    .ok_or("optional entries are not supported")?
                    .concat()
            }
            Expr::Call(call) => {
                self.check_call(call)?;
                call.target
                    .as_deref()
                    .into_iter()
                    .chain(&call.args)
                    .collect()
            }
            Expr::Comprehension(each) if each.iter_var2.is_none() => {
                self.visit(&each.iter_range, depth + 1)?;
                self.loops.push([&each.iter_var, &each.accu_var]);
                if self.loops.len() > MAX_LOOPS {
                    return Err(format!(
                        "loops such as `exists` nest at most {MAX_LOOPS} deep"
                    ));
                }
                for part in [
                    &each.accu_init,
                    &each.loop_cond,
                    &each.loop_step,
                    &each.result,
                ] {
                    self.visit(part, depth + 1)?;
                }
                self.loops.pop();
                Vec::new()
            }
            _ => return Err("this form of expression is not supported".into()),
        };
        (children.into_iter()).try_for_each(|child| self.visit(child, depth + 1))
    }

    fn binds(&self, name: &str) -> bool {
        self.loops.iter().flatten().any(|bound| *bound == name)
    }

    /// The field that `node` names, if it is nothing but a chain of constant keys.
    fn path(&self, node: &IdedExpr, depth: usize) -> Option<Path> {
        let (parent, key) = match &node.expr {
            _ if depth > MAX_DEPTH => return None,
            Expr::Ident(name) if self.roots.contains(&name.as_str()) && !self.binds(name) => {
                return Some(vec![name.clone()]);
            }
            Expr::Select(select) => (&*select.operand, select.field.as_str()),
            Expr::Call(call) => match (call.func_name.as_str(), call.args.as_slice()) {
                (
                    operators::INDEX | operators::OPT_INDEX | operators::OPT_SELECT,
                    [parent, key],
                )
                | (
                    operators::IN,
                    [
                        key,
                        parent @ IdedExpr {
                            expr: Expr::Ident(_),
                            ..
                        },
                    ],
                ) => (parent, literal_text(key)?),
                _ => return None,
            },
            _ => return None,
        };
        let mut path = self.path(parent, depth + 1)?;
        // JSONPath cannot spell these keys, so what holds them is read whole.
        (!key.is_empty() && !key.contains('\\')).then(|| {
            path.push(key.into());
            path
        })
    }

    fn check_call(&mut self, call: &CallExpr) -> Result<(), String> {
        let name = call.func_name.as_str();
        let is_operator = name.starts_with('@') || name.contains(|c| "?&|!+-*/%=<>[".contains(c));
        if !is_operator && !text::is_listed(FUNCTIONS, name) {
            return Err(format!("`{name}` is not a function that rules may call"));
        }
        if name == "matches" {
            let pattern = call.args.last().and_then(literal_text);
            let pattern = pattern.ok_or("the pattern of `matches` must be quoted text")?;
            let regex = (RegexBuilder::new(pattern).unicode(false))
                .size_limit(MAX_REGEX_BYTES)
                .dfa_size_limit(MAX_REGEX_BYTES)
                .build()
                .map_err(|why| format!("the pattern of `matches` is refused: {why}"))?;
            self.patterns.insert(pattern.into(), regex);
        }
        Ok(())
    }
}

/// Names the first three, which are the ones that most expressions need.
fn one_of(roots: &[&str]) -> String {
    match &roots[..roots.len().min(3)] {
        [first @ .., last] if !first.is_empty() => format!("{} or {last}", first.join(", ")),
        few => few.concat(),
    }
}

pub fn is_type(name: &str) -> bool {
    text::is_listed(TYPES, name)
}

pub fn literal_text(node: &IdedExpr) -> Option<&str> {
    match &node.expr {
        Expr::Literal(LiteralValue::String(text)) => Some(text.inner()),
        _ => None,
    }
}
