//! The syntax of paths and templates.

use serde_json::Value;

use super::{Comparison, Error, Filter, Operand, Piece, Step};
use crate::text;

const MAX_RANGES: usize = 8;
const COMPARISONS: [(&str, Comparison); 6] = [
    ("==", Comparison::Equal),
    ("!=", Comparison::NotEqual),
    ("<=", Comparison::AtMost),
    (">=", Comparison::AtLeast),
    ("<", Comparison::Less),
    (">", Comparison::Greater),
];

pub fn template(written: &str) -> Result<Vec<Piece>, Error> {
    let is_bare = written.starts_with(['.', '$', '@', '[']) || !written.contains('{');
    if !is_bare {
        return Cursor(written).pieces(0);
    }
    let rooted = match written.starts_with(char::is_alphabetic) {
        true => &format!(".{written}"),
        false => written,
    };
    let mut cursor = Cursor(rooted);
    let steps = cursor.path(false)?;
    cursor.finish(vec![Piece::Path(steps)])
}

pub fn filter(written: &str) -> Result<Filter, Error> {
    let mut cursor = Cursor(written);
    let filter = cursor.filter()?;
    cursor.finish(filter)
}

/// The text that is left to read.
struct Cursor<'a>(&'a str);

impl<'a> Cursor<'a> {
    fn eat(&mut self, token: &str) -> bool {
        let rest = self.0.strip_prefix(token);
        self.0 = rest.unwrap_or(self.0);
        rest.is_some()
    }

    fn take_while(&mut self, mut keep: impl FnMut(char) -> bool) -> &'a str {
        let end = self.0.find(|c| !keep(c)).unwrap_or(self.0.len());
        let (taken, rest) = self.0.split_at(end);
        self.0 = rest;
        taken
    }

    fn skip_spaces(&mut self) {
        self.0 = self.0.trim_start();
    }

    fn expected<T>(&self, what: &str) -> Result<T, Error> {
        Err(Error::Syntax(match self.0 {
            "" => format!("expected {what} at the end"),
            rest => format!("expected {what} at `{}`", text::plain(rest, 30)),
        }))
    }

    fn expect(&mut self, token: &str) -> Result<(), Error> {
        self.skip_spaces();
        match self.eat(token) {
            true => Ok(()),
            false => self.expected(&format!("`{token}`")),
        }
    }

    fn finish<T>(&mut self, parsed: T) -> Result<T, Error> {
        match self.0.trim() {
            "" => Ok(parsed),
            _ => self.expected("nothing more"),
        }
    }

    /// Reads to the end, or inside `ranges` to the matching `{end}`.
    fn pieces(&mut self, ranges: usize) -> Result<Vec<Piece>, Error> {
        let mut pieces = Vec::new();
        loop {
            let text = self.take_while(|c| c != '{');
            if !text.is_empty() {
                pieces.push(Piece::Text(text.into()));
            }
            if !self.eat("{") {
                return if ranges == 0 {
                    Ok(pieces)
                } else {
                    self.expected("`{end}`")
                };
            }
            self.skip_spaces();
            if ranges > 0 && self.eat("end") {
                return self.expect("}").map(|()| pieces);
            }
            if ranges < MAX_RANGES && self.eat("range") {
                let over = self.path(false)?;
                self.expect("}")?;
                pieces.push(Piece::Range(over, self.pieces(ranges + 1)?));
                continue;
            }
            pieces.push(match self.0.starts_with(['"', '\'']) {
                true => Piece::Text(self.quoted()?),
                false => Piece::Path(self.path(false)?),
            });
            self.expect("}")?;
        }
    }

    fn path(&mut self, in_filter: bool) -> Result<Vec<Step>, Error> {
        self.skip_spaces();
        if !(self.eat("$") || self.eat("@") || self.0.starts_with(['.', '['])) {
            return self.expected("a path such as .status.phase");
        }
        let mut steps = Vec::new();
        loop {
            if !in_filter && self.eat("[?(") {
                steps.push(Step::Filter(Box::new(self.filter()?)));
                self.expect(")]")?;
            } else if self.eat("[") {
                steps.extend(self.subscripts()?);
            } else if self.eat("..") {
                if steps.last() == Some(&Step::Descend) {
                    return self.expected("a field after `..`");
                }
                steps.push(Step::Descend);
                steps.extend(self.field(in_filter));
            } else if self.eat(".") {
                match self.field(in_filter) {
                    Some(step) => steps.push(step),
                    None if steps.is_empty() => {}
                    None => return self.expected("a field's name"),
                }
            } else {
                return Ok(steps);
            }
        }
    }

    fn field(&mut self, in_filter: bool) -> Option<Step> {
        let mut escaped = false;
        let written = self.take_while(|c| {
            let ends =
                c.is_whitespace() || ".,[]$@{}".contains(c) || (in_filter && "!<>=)&|".contains(c));
            let keep = escaped || !ends;
            escaped = !escaped && c == '\\';
            keep
        });
        match written {
            "" => None,
            "*" => Some(Step::Wildcard),
            name => Some(Step::Field(name.replace('\\', ""))),
        }
    }

    fn subscripts(&mut self) -> Result<Vec<Step>, Error> {
        let mut members = vec![self.subscript()?];
        while self.eat(",") {
            members.push(self.subscript()?);
        }
        self.expect("]")?;
        Ok(match members.len() {
            1 => members.remove(0),
            _ => vec![Step::Union(members)],
        })
    }

    fn subscript(&mut self) -> Result<Vec<Step>, Error> {
        self.skip_spaces();
        let steps = if self.eat("*") {
            vec![Step::Slice(None, None, 1)]
        } else if self.eat("'") {
            // As in kubectl, a dot parts keys even between quotes, unless it is escaped.
            let mut key = Cursor(self.take_while(|c| c != '\''));
            let mut steps = Vec::from_iter(key.field(false));
            while key.eat(".") {
                steps.extend(key.field(false));
            }
            self.expect("'")?;
            match steps.is_empty() {
                true => return self.expected("a key before the quote"),
                false => key.finish(steps)?,
            }
        } else {
            vec![self.slice()?]
        };
        self.skip_spaces();
        Ok(steps)
    }

    fn slice(&mut self) -> Result<Step, Error> {
        let start = Cursor(self.0);
        let written = self.take_while(|c| c.is_ascii_digit() || c == '-' || c == ':');
        let bounds = written.split(':').map(|bound| match bound {
            "" => Ok(None),
            number => number.parse::<i32>().map(|number| Some(i64::from(number))),
        });
        match bounds.collect::<Result<Vec<_>, _>>().as_deref() {
            Ok(&[Some(index)]) => Ok(Step::Index(index)),
            Ok(&[from, to] | &[from, to, None]) => Ok(Step::Slice(from, to, 1)),
            Ok(&[from, to, Some(stride @ 1..)]) => Ok(Step::Slice(from, to, stride as usize)),
            _ => start.expected("an index, a slice, `*` or a key in single quotes"),
        }
    }

    fn filter(&mut self) -> Result<Filter, Error> {
        let left = self.operand()?;
        self.skip_spaces();
        let comparison = match COMPARISONS.iter().find(|(token, _)| self.eat(token)) {
            Some((_, comparison)) => Some((*comparison, self.operand()?)),
            None if matches!(left, Operand::Literal(_)) => return self.expected("a comparison"),
            None => None,
        };
        Ok(Filter { left, comparison })
    }

    fn operand(&mut self) -> Result<Operand, Error> {
        self.skip_spaces();
        if self.0.starts_with(['"', '\'']) {
            return Ok(Operand::Literal(self.quoted()?.into()));
        }
        if self.0.starts_with(['@', '$', '.']) {
            return self.path(true).map(Operand::Path);
        }
        let start = Cursor(self.0);
        let word = self.take_while(|c| c.is_alphanumeric() || "+-.".contains(c));
        match serde_json::from_str(word.trim_start_matches('+')) {
            Ok(literal @ (Value::Bool(_) | Value::Number(_))) => Ok(Operand::Literal(literal)),
            _ => {
                start.expected("a path that begins with `@`, quoted text, a number, true or false")
            }
        }
    }

    fn quoted(&mut self) -> Result<String, Error> {
        let mut chars = self.0.chars();
        let quote = chars.next();
        let mut text = String::new();
        while let Some(c) = chars.next() {
            if Some(c) == quote {
                self.0 = chars.as_str();
                return Ok(text);
            }
            text.push(match (c == '\\').then(|| chars.next()) {
                None => c,
                Some(Some('n')) => '\n',
                Some(Some('r')) => '\r',
                Some(Some('t')) => '\t',
                Some(Some(literal @ ('\\' | '"' | '\''))) => literal,
                Some(_) => return self.expected(r#"no escape but \n, \r, \t, \\ or a quote"#),
            });
        }
        self.expected("a closing quote for the text")
    }
}
