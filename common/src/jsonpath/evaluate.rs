//! Runs paths on an object, within a budget.

use std::cmp::Ordering;

use serde_json::Value;

use super::{Comparison, Filter, Operand, Piece, Step};

/// Enough to descend through the largest object that etcd stores.
const BUDGET: usize = 500_000;
/// Text costs one unit for this many bytes.
const BYTES_PER_UNIT: usize = 16;

pub enum Stop {
    /// The path does not fit this object.
    Mismatch(&'static str),
    Spent,
}

/// Counts the values that were visited or copied.
#[derive(Default)]
pub struct Budget(usize);

impl Budget {
    fn spend(&mut self, units: usize) -> Result<(), Stop> {
        self.0 += units;
        if self.0 > BUDGET {
            Err(Stop::Spent)
        } else {
            Ok(())
        }
    }

    fn spend_on_whole(&mut self, value: &Value) -> Result<(), Stop> {
        let bytes = match value {
            Value::String(text) => text.len(),
            Value::Object(fields) => fields.keys().map(String::len).sum(),
            _ => 0,
        };
        self.spend(1 + bytes / BYTES_PER_UNIT)?;
        children(value).try_for_each(|child| self.spend_on_whole(child))
    }
}

pub fn value(steps: &[Step], object: &Value, budget: &mut Budget) -> Result<Value, Stop> {
    let found = select(steps, vec![object], budget)?;
    found
        .iter()
        .try_for_each(|value| budget.spend_on_whole(value))?;
    Ok(match found.as_slice() {
        [] => Value::Null,
        [one] => (*one).clone(),
        several => several.iter().copied().cloned().collect(),
    })
}

/// What kubectl prints.
pub fn print(pieces: &[Piece], object: &Value, budget: &mut Budget) -> Result<String, Stop> {
    let mut out = String::new();
    budget.spend(1 + pieces.len())?;
    for piece in pieces {
        match piece {
            Piece::Text(text) => {
                budget.spend(text.len() / BYTES_PER_UNIT)?;
                out.push_str(text);
            }
            Piece::Range(over, body) => {
                for item in select(over, vec![object], budget)? {
                    out.push_str(&print(body, item, budget)?);
                }
            }
            Piece::Path(steps) => {
                for (index, value) in select(steps, vec![object], budget)?.iter().enumerate() {
                    budget.spend_on_whole(value)?;
                    out.push_str(if index > 0 { " " } else { "" });
                    match value {
                        Value::String(text) => out.push_str(text),
                        other => out.push_str(&other.to_string()),
                    }
                }
            }
        }
    }
    Ok(out)
}

fn select<'a>(
    steps: &[Step],
    mut current: Vec<&'a Value>,
    budget: &mut Budget,
) -> Result<Vec<&'a Value>, Stop> {
    for step in steps {
        let mut next = Vec::new();
        budget.spend(1)?;
        if let Step::Union(members) = step {
            for member in members {
                budget.spend(current.len())?;
                next.extend(select(member, current.clone(), budget)?);
            }
        } else {
            for value in current {
                let before = next.len();
                apply(step, value, &mut next, budget)?;
                budget.spend(1 + next.len() - before)?;
            }
        }
        current = next;
    }
    Ok(current)
}

fn apply<'a>(
    step: &Step,
    value: &'a Value,
    out: &mut Vec<&'a Value>,
    budget: &mut Budget,
) -> Result<(), Stop> {
    const OUT_OF_BOUNDS: Stop = Stop::Mismatch("an index is out of bounds");
    match (step, value) {
        (Step::Field(name), _) => out.extend(value.get(name)),
        (Step::Wildcard, _) => out.extend(children(value)),
        (Step::Descend, _) => descend(value, out, budget)?,
        (_, Value::Null) => {}
        (Step::Index(index), Value::Array(items)) => {
            let item = position(*index, items).and_then(|index| items.get(index));
            out.push(item.ok_or(OUT_OF_BOUNDS)?);
        }
        (Step::Slice(from, to, stride), Value::Array(items)) => {
            let from = from.map_or(Some(0), |from| position(from, items));
            let to = to.map_or(Some(items.len()), |to| position(to, items));
            let slice = from.zip(to).and_then(|(from, to)| items.get(from..to));
            out.extend(slice.ok_or(OUT_OF_BOUNDS)?.iter().step_by(*stride));
        }
        (Step::Filter(filter), Value::Array(items)) => {
            for item in items {
                if holds(filter, item, budget)? {
                    out.push(item);
                }
            }
        }
        _ => return Err(Stop::Mismatch("it indexes what is not a list")),
    }
    Ok(())
}

/// A negative index counts from the end.
fn position(index: i64, items: &[Value]) -> Option<usize> {
    let from_start = if index < 0 {
        index + items.len() as i64
    } else {
        index
    };
    usize::try_from(from_start).ok()
}

fn children(value: &Value) -> impl Iterator<Item = &Value> {
    let fields = value
        .as_object()
        .into_iter()
        .flat_map(|fields| fields.values());
    value.as_array().into_iter().flatten().chain(fields)
}

fn descend<'a>(
    value: &'a Value,
    out: &mut Vec<&'a Value>,
    budget: &mut Budget,
) -> Result<(), Stop> {
    budget.spend(1)?;
    if children(value).next().is_some() {
        out.push(value);
    }
    children(value).try_for_each(|child| descend(child, out, budget))
}

pub fn holds(filter: &Filter, item: &Value, budget: &mut Budget) -> Result<bool, Stop> {
    let left = operand(&filter.left, item, budget)?;
    let Some((comparison, right)) = &filter.comparison else {
        return Ok(!left.is_empty());
    };
    let right = operand(right, item, budget)?;
    let order = match (left.as_slice(), right.as_slice()) {
        ([] | [Value::Null], _) | (_, [] | [Value::Null]) => return Ok(false),
        ([left], [right]) => {
            budget.spend_on_whole(left)?;
            compare(left, right).ok_or(Stop::Mismatch("it compares values of different types"))?
        }
        _ => return Err(Stop::Mismatch("it compares several values at once")),
    };
    Ok(match comparison {
        Comparison::Equal => order.is_eq(),
        Comparison::NotEqual => order.is_ne(),
        Comparison::Less => order.is_lt(),
        Comparison::AtMost => order.is_le(),
        Comparison::Greater => order.is_gt(),
        Comparison::AtLeast => order.is_ge(),
    })
}

fn operand<'a>(
    operand: &'a Operand,
    item: &'a Value,
    budget: &mut Budget,
) -> Result<Vec<&'a Value>, Stop> {
    budget.spend(1)?;
    match operand {
        Operand::Literal(value) => Ok(vec![value]),
        Operand::Path(steps) => match select(steps, vec![item], budget) {
            Err(Stop::Mismatch(_)) => Ok(Vec::new()),
            found => found,
        },
    }
}

fn compare(left: &Value, right: &Value) -> Option<Ordering> {
    match (left, right) {
        (Value::String(left), Value::String(right)) => Some(left.cmp(right)),
        (Value::Bool(left), Value::Bool(right)) => Some(left.cmp(right)),
        _ => match left.as_i64().zip(right.as_i64()) {
            Some((left, right)) => Some(left.cmp(&right)),
            None => left.as_f64()?.partial_cmp(&right.as_f64()?),
        },
    }
}
