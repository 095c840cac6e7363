//! Runs CEL within a budget.
//!
//! The `cel` crate has no cost limit, and cannot say that a field was absent. So fields, logic and
//! loops are walked here, and the crate is given one operation at a time, paid for in advance.

use std::{collections::HashMap, sync::Arc};

use cel::{
    Context, Value,
    common::ast::{CallExpr, ComprehensionExpr, EntryExpr, Expr, IdedExpr, operators},
    objects::{Key, Map, OptionalValue},
};

use super::{
    clock::{Clock, Slope},
    expression::{ENV, Expression, NOW, is_type, literal_text},
    values::{Stop, boolean, failed, field, fractional, library_error},
};

/// What one judgement may spend. A unit is about one step, or one value that is read.
const BUDGET: usize = 200_000;
const BYTES_PER_UNIT: usize = 16;
const UNITS_PER_LIBRARY_CALL: usize = 10;
const UNITS_PER_MATCHED_BYTE: usize = 8;

pub struct Evaluator<'a> {
    object: Value,
    bound: Vec<(&'a str, Value)>,
    library: Context<'static, 'static>,
    spent: usize,
    clock: Option<Clock<'a>>,
}

impl<'a> Evaluator<'a> {
    /// The fields of `object` are the variables.
    pub fn new(object: Value) -> Self {
        Self {
            object,
            bound: Vec::new(),
            library: Context::with_env(ENV.clone()),
            spent: 0,
            clock: None,
        }
    }

    /// Gives expressions `now`.
    pub fn at(self, clock: Option<Clock<'a>>) -> Self {
        Self { clock, ..self }
    }

    pub fn truth(&mut self, expression: &'a Expression) -> Result<bool, Stop> {
        boolean(self.run(expression, &expression.tree)?)
    }

    pub fn text(&mut self, expression: &'a Expression) -> Option<String> {
        let clock = self.clock;
        self.clock = clock.map(Clock::for_messages);
        let text = self.run(expression, &expression.tree);
        self.clock = clock;
        match text.ok()? {
            Value::String(text) => Some(text.to_string()),
            Value::Int(number) => Some(number.to_string()),
            Value::Float(number) => Some(number.to_string()),
            Value::Bool(truth) => Some(truth.to_string()),
            _ => None,
        }
    }

    fn spend(&mut self, units: usize) -> Result<(), Stop> {
        self.spent = self.spent.saturating_add(units);
        if self.spent > BUDGET {
            Err(Stop::Spent)
        } else {
            Ok(())
        }
    }

    fn spend_on_whole(&mut self, value: &Value) -> Result<(), Stop> {
        self.spend(1)?;
        match value {
            Value::String(text) => self.spend(text.len() / BYTES_PER_UNIT),
            Value::Bytes(bytes) => self.spend(bytes.len() / BYTES_PER_UNIT),
            Value::List(items) => items.iter().try_for_each(|item| self.spend_on_whole(item)),
            Value::Map(map) => map.map.iter().try_for_each(|(key, value)| {
                self.spend_on_whole(&key.into())?;
                self.spend_on_whole(value)
            }),
            Value::Opaque(_) => {
                let optional = <&OptionalValue>::try_from(value).ok();
                let inner = optional.and_then(|optional| optional.value());
                inner.map_or(Ok(()), |inner| self.spend_on_whole(inner))
            }
            _ => Ok(()),
        }
    }

    fn run(&mut self, whole: &'a Expression, node: &'a IdedExpr) -> Result<Value, Stop> {
        self.spend(1)?;
        match &node.expr {
            Expr::Ident(name) => match self.bound.iter().rfind(|(bound, _)| bound == name) {
                Some((_, value)) => Ok(value.clone()),
                None if name == NOW => {
                    self.clock.inspect(Clock::ask_again_soon);
                    self.now()
                }
                None if is_type(name) => self.ask_library(node),
                None => field(&self.object, name),
            },
            Expr::Select(select) => {
                let parent = self.run(whole, &select.operand);
                let value = match parent {
                    Ok(optional @ Value::Opaque(_)) if !select.test => {
                        let key = select.field.as_str().into();
                        return self.apply(operators::OPT_SELECT, false, vec![optional, key]);
                    }
                    parent => parent.and_then(|parent| field(&parent, &select.field)),
                };
                match (select.test, value) {
                    (true, Ok(_)) => Ok(true.into()),
                    (true, Err(Stop::Absent)) => Ok(false.into()),
                    (_, value) => value,
                }
            }
            Expr::List(list) => {
                let items = list.elements.iter().map(|item| self.run(whole, item));
                Ok(Value::List(Arc::new(items.collect::<Result<_, _>>()?)))
            }
            Expr::Map(map) => {
                let mut entries = HashMap::new();
                for entry in &map.entries {
                    if let EntryExpr::MapEntry(entry) = &entry.expr {
                        let key = self.run(whole, &entry.key)?;
                        self.spend_on_whole(&key)?;
                        let key: Key = key
                            .try_into()
                            .map_err(|_| failed("a key is not text or a number"))?;
                        entries.insert(key, self.run(whole, &entry.value)?);
                    }
                }
                Ok(Value::Map(Map {
                    map: Arc::new(entries),
                }))
            }
            Expr::Call(call) => self.call(whole, call),
            Expr::Comprehension(each) => self.comprehension(whole, each),
            _ => {
                let literal = self.ask_library(node)?;
                self.spend_on_whole(&literal).map(|()| literal)
            }
        }
    }

    fn call(&mut self, whole: &'a Expression, call: &'a CallExpr) -> Result<Value, Stop> {
        let name = call.func_name.as_str();
        match (name, call.args.as_slice()) {
            (operators::LOGICAL_AND | operators::LOGICAL_OR, [left, right]) => {
                // As CEL has it, a side that decides the result hides an error on the other.
                let decisive = name == operators::LOGICAL_OR;
                let left = self.run(whole, left).and_then(boolean);
                if left == Ok(decisive) {
                    return Ok(decisive.into());
                }
                match (left, self.run(whole, right).and_then(boolean)) {
                    (_, Ok(right)) if right == decisive => Ok(decisive.into()),
                    (left, right) => left
                        .err()
                        .max(right.err())
                        .map_or(Ok((!decisive).into()), Err),
                }
            }
            (operators::CONDITIONAL, [test, then, otherwise]) => {
                let holds = boolean(self.run(whole, test)?)?;
                self.run(whole, if holds { then } else { otherwise })
            }
            (operators::OPT_SELECT | operators::OPT_INDEX, [parent, key]) => {
                // Only the last key's value is reported, so without it the parent is not seen either.
                let parent = match self.run(whole, parent) {
                    Err(Stop::Absent) => Value::Opaque(Arc::new(OptionalValue::none())),
                    parent => parent?,
                };
                let key = self.run(whole, key)?;
                self.apply(name, false, vec![parent, key])
            }
            (
                operators::LESS
                | operators::LESS_EQUALS
                | operators::GREATER
                | operators::GREATER_EQUALS,
                [left, right],
            ) => {
                let (left, right) = (self.term(whole, left)?, self.term(whole, right)?);
                if let Some(clock) = self.clock {
                    clock.ask_again_at_crossing(&left.0, &right.0, left.1 - right.1);
                }
                self.apply(name, false, vec![left.0, right.0])
            }
            (operators::NOT_STRICTLY_FALSE, [test]) => {
                Ok((self.run(whole, test).and_then(boolean) != Ok(false)).into())
            }
            (
                operators::ADD,
                [
                    IdedExpr {
                        expr: Expr::Ident(left),
                        ..
                    },
                    more,
                ],
            ) if self
                .bound
                .last()
                .is_some_and(|(name, _)| name == left && name.starts_with('@')) =>
            {
                // `map` and `filter` append to their accumulator, which is not worth a copy each time.
                let more = self.run(whole, more)?;
                match (self.bound.last_mut(), more) {
                    (Some((_, Value::List(items))), Value::List(more)) => {
                        Arc::make_mut(items).extend(more.iter().cloned());
                        Ok(Value::List(items.clone()))
                    }
                    (sum, more) => {
                        let sum = sum.map_or(Value::Null, |(_, sum)| sum.clone());
                        self.apply(name, false, vec![sum, more])
                    }
                }
            }
            _ => {
                let arguments = call.target.as_deref().into_iter().chain(&call.args);
                let arguments = arguments.map(|argument| self.run(whole, argument));
                let arguments: Vec<_> = arguments.collect::<Result<_, _>>()?;
                let pattern = call.args.last().and_then(literal_text);
                match (
                    name,
                    arguments.as_slice(),
                    pattern.and_then(|p| whole.patterns.get(p)),
                ) {
                    ("matches", [Value::String(text), _], Some(regex)) => {
                        self.spend(text.len() * UNITS_PER_MATCHED_BYTE)?;
                        Ok(regex.is_match(text.as_bytes()).into())
                    }
                    _ => self.apply(name, call.target.is_some(), arguments),
                }
            }
        }
    }

    fn now(&mut self) -> Result<Value, Stop> {
        let now = self.clock.ok_or(Stop::Absent)?.text();
        self.apply("timestamp", false, vec![now.into()])
    }

    /// One side of a comparison, and how it moves with time. Any other use of `now` is left to [`Self::run`].
    fn term(&mut self, whole: &'a Expression, node: &'a IdedExpr) -> Result<(Value, Slope), Stop> {
        let is_now = |node: &IdedExpr| {
            matches!(&node.expr, Expr::Ident(name) if name == NOW)
                && self.bound.iter().all(|(bound, _)| *bound != NOW)
        };
        if is_now(node) {
            return Ok((self.now()?, 1));
        }
        let Expr::Call(call) = &node.expr else {
            return Ok((self.run(whole, node)?, 0));
        };
        let name = call.func_name.as_str();
        match (name, call.args.as_slice()) {
            ("int", [time]) if is_now(time) => {
                let now = self.now()?;
                Ok((self.apply(name, false, vec![now])?, 1))
            }
            (operators::ADD | operators::SUBSTRACT, [left, right]) => {
                let (left, right) = (self.term(whole, left)?, self.term(whole, right)?);
                let slope = if name == operators::ADD {
                    left.1 + right.1
                } else {
                    left.1 - right.1
                };
                Ok((self.apply(name, false, vec![left.0, right.0])?, slope))
            }
            _ => Ok((self.run(whole, node)?, 0)),
        }
    }

    /// An operation whose arguments are all known.
    fn apply(&mut self, name: &str, is_method: bool, arguments: Vec<Value>) -> Result<Value, Stop> {
        match (name, arguments.as_slice()) {
            (operators::LOGICAL_NOT, [Value::Bool(truth)]) => return Ok((!truth).into()),
            // Whether a number is whole depends on the data, which an expression cannot know.
            (
                operators::ADD | operators::SUBSTRACT | operators::MULTIPLY | operators::DIVIDE,
                [Value::Int(_), Value::Float(_)] | [Value::Float(_), Value::Int(_)],
            ) => return self.apply(name, false, arguments.into_iter().map(fractional).collect()),
            ("size", [Value::List(items)]) => return Ok(Value::Int(items.len() as i64)),
            ("sum", [Value::List(items)]) => {
                let mut items = items.iter().cloned();
                let first = items.next().unwrap_or(Value::Int(0));
                return items.try_fold(first, |sum, item| {
                    self.apply(operators::ADD, false, vec![sum, item])
                });
            }
            (operators::INDEX, [parent @ Value::Map(_), whole @ Value::String(key)]) => {
                return self.spend_on_whole(whole).and_then(|()| field(parent, key));
            }
            (operators::INDEX, [Value::List(items), Value::Int(index)]) => {
                let item = usize::try_from(*index)
                    .ok()
                    .and_then(|index| items.get(index));
                return item.cloned().ok_or(Stop::Absent);
            }
            _ => {}
        }
        let mut sizes = Vec::new();
        for argument in &arguments {
            let before = self.spent;
            self.spend_on_whole(argument)?;
            sizes.push(self.spent - before);
        }
        if let (
            operators::EQUALS | operators::NOT_EQUALS,
            [Value::String(left), Value::String(right)],
        ) = (name, arguments.as_slice())
        {
            return Ok(((left == right) == (name == operators::EQUALS)).into());
        }
        if matches!(
            name,
            "indexOf" | "lastIndexOf" | "join" | "replace" | "split"
        ) {
            // These may do work for each byte of the first argument.
            self.spend(
                sizes
                    .iter()
                    .fold(BYTES_PER_UNIT, |units, size| units.saturating_mul(*size)),
            )?;
        }
        self.spend(UNITS_PER_LIBRARY_CALL)?;
        let node = |expr| IdedExpr { id: 0, expr };
        let mut scope = self.library.new_inner_scope();
        let mut args = Vec::new();
        for (index, argument) in arguments.into_iter().enumerate() {
            let name = format!("a{index}");
            scope.add_variable_from_value(&name, argument);
            args.push(node(Expr::Ident(name)));
        }
        let target = is_method.then(|| Box::new(args.remove(0)));
        let func_name = name.into();
        let result = scope.resolve(&node(Expr::Call(CallExpr {
            func_name,
            target,
            args,
        })));
        result.map_err(|error| library_error(name, &error))
    }

    fn ask_library(&self, node: &IdedExpr) -> Result<Value, Stop> {
        self.library
            .resolve(node)
            .map_err(|error| failed(&error.to_string()))
    }

    fn comprehension(
        &mut self,
        whole: &'a Expression,
        each: &'a ComprehensionExpr,
    ) -> Result<Value, Stop> {
        let items = match self.run(whole, &each.iter_range)? {
            Value::List(items) => items,
            Value::Map(map) => {
                self.spend(map.map.len())?;
                let mut keys: Vec<_> = map.map.keys().collect();
                keys.sort_unstable();
                Arc::new(keys.into_iter().map(Value::from).collect())
            }
            _ => return Err(failed("it loops over what is not a list or a map")),
        };
        let start = self.run(whole, &each.accu_init)?;
        // `conditions.filter(c, c.type == 'Ready').all(…)` is true where there is no such condition.
        let filtered = matches!(each.iter_range.expr, Expr::Comprehension(_));
        if filtered && items.is_empty() && start == Value::Bool(true) {
            return Err(Stop::NothingLeft);
        }
        let outer = self.bound.len();
        self.bound.extend([
            (each.iter_var.as_str(), Value::Null),
            (each.accu_var.as_str(), start),
        ]);
        let result = self.fold(whole, each, &items, outer);
        self.bound.truncate(outer);
        result
    }

    /// The item is bound at `slot`, and the accumulator after it.
    fn fold(
        &mut self,
        whole: &'a Expression,
        each: &'a ComprehensionExpr,
        items: &[Value],
        slot: usize,
    ) -> Result<Value, Stop> {
        let mut stop = None;
        for item in items {
            self.bound[slot].1 = item.clone();
            match self.run(whole, &each.loop_step) {
                Ok(sum) => self.bound[slot + 1].1 = sum,
                Err(error) => stop = stop.max(Some(error)),
            }
            // An item that decides `exists` or `all` hides the others' errors, wherever it stands.
            if !boolean(self.run(whole, &each.loop_cond)?)? {
                return self.run(whole, &each.result);
            }
        }
        stop.map_or_else(|| self.run(whole, &each.result), Err)
    }
}
