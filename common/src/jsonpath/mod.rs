//! JSONPath in the dialect of `kubectl -o jsonpath`.

mod evaluate;
mod parse;

use std::str::FromStr;

use serde_json::Value;

use self::evaluate::{Budget, Stop};

const MAX_BYTES: usize = 1024;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Syntax(String),
    #[error("a path is at most {MAX_BYTES} bytes")]
    TooLong,
    #[error("the path visits too much of the object, or gives too much")]
    TooCostly,
    #[error("{0}")]
    Mismatch(&'static str),
}

/// One path, with or without braces, or a template of text and paths.
#[derive(Clone, Debug, PartialEq)]
pub struct JsonPath(Vec<Piece>);

/// What stands inside `[?(…)]`.
#[derive(Clone, Debug, PartialEq)]
pub struct Filter {
    left: Operand,
    /// Without one, the filter asks whether `left` exists.
    comparison: Option<(Comparison, Operand)>,
}

#[derive(Clone, Debug, PartialEq)]
enum Piece {
    Text(String),
    Path(Vec<Step>),
    Range(Vec<Step>, Vec<Piece>),
}

#[derive(Clone, Debug, PartialEq)]
enum Step {
    Field(String),
    Wildcard,
    Descend,
    Index(i64),
    Slice(Option<i64>, Option<i64>, usize),
    Union(Vec<Vec<Step>>),
    Filter(Box<Filter>),
}

#[derive(Clone, Debug, PartialEq)]
enum Operand {
    Path(Vec<Step>),
    Literal(Value),
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Comparison {
    Equal,
    NotEqual,
    Less,
    AtMost,
    Greater,
    AtLeast,
}

impl FromStr for JsonPath {
    type Err = Error;

    fn from_str(written: &str) -> Result<Self, Error> {
        parse::template(bounded(written)?).map(Self)
    }
}

impl FromStr for Filter {
    type Err = Error;

    fn from_str(written: &str) -> Result<Self, Error> {
        parse::filter(bounded(written)?)
    }
}

fn bounded(written: &str) -> Result<&str, Error> {
    match written.len() {
        ..=MAX_BYTES => Ok(written.trim()),
        _ => Err(Error::TooLong),
    }
}

impl JsonPath {
    /// The one match, a list of several, or `null` for none. A template gives text.
    ///
    /// Where kubectl would fail on this object, as with an index past the end, the path is absent.
    pub fn value(&self, object: &Value) -> Result<Value, Error> {
        let budget = &mut Budget::default();
        let value = match self.0.as_slice() {
            [Piece::Path(steps)] => evaluate::value(steps, object, budget),
            pieces => evaluate::print(pieces, object, budget).map(Value::String),
        };
        match value {
            Ok(value) => Ok(value),
            Err(Stop::Mismatch(_)) => Ok(Value::Null),
            Err(Stop::Spent) => Err(Error::TooCostly),
        }
    }

    /// The path that goes through `keys`, whatever characters they hold.
    pub fn through<'a>(keys: impl IntoIterator<Item = &'a str>) -> String {
        let mut path = String::new();
        for key in keys {
            path.push('.');
            for c in key.chars() {
                if !(c.is_alphanumeric() || "-_/".contains(c)) {
                    path.push('\\');
                }
                path.push(c);
            }
        }
        path
    }
}

impl Filter {
    pub fn matches(&self, object: &Value) -> Result<bool, Error> {
        evaluate::holds(self, object, &mut Budget::default()).map_err(|stop| match stop {
            Stop::Mismatch(why) => Error::Mismatch(why),
            Stop::Spent => Error::TooCostly,
        })
    }
}
