//! Reads YAML or JSON into documents that remember their lines.

use std::fmt;

use serde::de::{self, Deserialize, Deserializer, MapAccess, SeqAccess};
use serde_json::{Map, Value};
use serde_saphyr::{DuplicateKeyPolicy, NonFiniteFloatPolicy, Spanned};

use crate::{limits, text};

/// The size of one file of manifests or saved objects.
pub const MAX_BYTES: usize = 256 << 20;

/// What is wrong with an input, and where.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub struct InputError {
    pub file: String,
    /// From 1, or 0 where the whole file is at fault.
    pub line: u64,
    /// Such as `spec.probes[0].name`, or empty.
    pub field: String,
    pub message: String,
}

impl InputError {
    pub fn of_file(file: &str, message: impl Into<String>) -> Self {
        Self {
            file: file.into(),
            line: 0,
            field: String::new(),
            message: message.into(),
        }
    }
}

impl fmt::Display for InputError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let plain = |part| text::plain(part, limits::MESSAGE_CHARS);
        f.write_str(&plain(&self.file))?;
        if self.line > 0 {
            write!(f, ":{}", self.line)?;
        }
        if !self.field.is_empty() {
            write!(f, ": {}", plain(&self.field))?;
        }
        write!(f, ": {}", plain(&self.message))
    }
}

/// One mapping of an input: a whole document, or an item of a list.
#[derive(Debug)]
pub struct Document {
    pub value: Value,
    file: String,
    lines: Lines,
}

impl Document {
    /// An error at the line of `field`, or of as much of that path as the document has.
    pub fn error(&self, field: &str, message: impl Into<String>) -> InputError {
        InputError {
            file: self.file.clone(),
            line: self.lines.find(field),
            field: field.into(),
            message: message.into(),
        }
    }

    pub fn file(&self) -> &str {
        &self.file
    }

    /// Where the document begins, as `file:line`.
    pub fn place(&self) -> String {
        format!("{}:{}", self.file, self.lines.line)
    }
}

/// What an input is meant to hold.
#[derive(Clone, Copy)]
pub enum Content {
    /// A key that a mapping has twice is refused. Hubs read these, on threads with small stacks.
    Definitions,
    /// Of a repeated key the last wins, as in kubectl. The schemas of CRDs nest deeply,
    /// so an unoptimised build must read these on a stack as large as the main thread's.
    Manifests,
}

impl Content {
    fn max_depth(self) -> usize {
        match self {
            Self::Definitions => 20,
            Self::Manifests => 64,
        }
    }

    /// The most nodes in all, and the most that aliases may add.
    fn max_nodes(self) -> (usize, usize) {
        match self {
            Self::Definitions => (1_000_000, 200_000),
            Self::Manifests => (20_000_000, 1_000_000),
        }
    }
}

/// The mappings in `text`, with lists opened and empty documents left out.
pub fn documents(file: &str, text: &str, content: Content) -> Result<Vec<Document>, InputError> {
    if text.len() > MAX_BYTES {
        let message = format!("it is larger than {} MiB", MAX_BYTES >> 20);
        return Err(InputError::of_file(file, message));
    }
    let options = options(text.len(), content);
    let nodes: Vec<Spanned<Node>> = serde_saphyr::from_str_multiple_with_options(text, options)
        .map_err(|error| syntax_error(file, text, &error))?;
    let mut found = Vec::new();
    for node in nodes {
        let Node { value, lines } = located(node);
        let file = file.into();
        open(Document { value, file, lines }, &mut found)?;
    }
    Ok(found)
}

fn options(bytes: usize, content: Content) -> serde_saphyr::Options {
    let (most, aliased) = content.max_nodes();
    serde_saphyr::options! {
        strict_booleans: true,
        with_snippet: false,
        emit_comments: false,
        non_finite_float_policy: NonFiniteFloatPolicy::AsString,
        duplicate_keys: match content {
            Content::Definitions => DuplicateKeyPolicy::Error,
            Content::Manifests => DuplicateKeyPolicy::PassThrough,
        },
        alias_limits: serde_saphyr::alias_limits! { max_total_replayed_events: aliased },
        budget: serde_saphyr::budget! {
            max_depth: content.max_depth(),
            max_events: 2 * most,
            max_nodes: most,
            max_documents: most,
            max_aliases: most,
            max_anchors: most,
            max_merge_keys: most,
            max_total_scalar_bytes: bytes + (64 << 20),
            enforce_alias_anchor_ratio: false,
        },
    }
}

fn syntax_error(file: &str, text: &str, error: &serde_saphyr::Error) -> InputError {
    use serde_saphyr::{MessageFormatter, UserMessageFormatter};
    let line = error.location().map_or(0, |location| location.line());
    let mut message = UserMessageFormatter.format_message(error).into_owned();
    // The parser stumbles on that line or the next, and nobody can see why.
    let mut near = text.lines().skip(line.saturating_sub(2) as usize).take(2);
    let cause = near.find_map(|line| {
        if line.contains('\u{a0}') {
            Some(": a no-break space stands here or just above, where YAML needs a plain one")
        } else if line.trim_start().starts_with("//") {
            Some(": a // comment stands here or just above, and a comment must begin with #")
        } else {
            None
        }
    });
    message.extend(cause);
    InputError {
        line,
        ..InputError::of_file(file, message)
    }
}

/// Adds `document` to `found`, or its items if it is a list.
fn open(mut document: Document, found: &mut Vec<Document>) -> Result<(), InputError> {
    // Files that were joined with no `---` would otherwise pass for the last of them.
    let mut versions = (document.lines.within.iter()).filter(|(key, _)| key == "apiVersion");
    if let Some((field, second)) = versions.nth(1) {
        let error = document.error(field, "it is given twice: put `---` between objects");
        return Err(InputError {
            line: second.line,
            ..error
        });
    }
    let kind = document.value["kind"].as_str().map(str::to_owned);
    let is_list = match kind.as_deref() {
        Some(kind) if kind.eq_ignore_ascii_case("List") => true,
        Some(kind) if !kind.ends_with("List") => false,
        _ => document.value.get("items").is_some(),
    };
    let api_version = document.value["apiVersion"].clone();
    let (items, lines) = match document.value {
        Value::Null => return Ok(()),
        Value::Array(items) => (items, document.lines),
        Value::Object(_) if !is_list => {
            found.push(document);
            return Ok(());
        }
        Value::Object(ref mut list) => match list.remove("items") {
            Some(Value::Array(items)) => {
                let entry = (document.lines.within.into_iter()).rfind(|(key, _)| key == "items");
                (items, entry.unwrap_or_default().1)
            }
            None | Some(Value::Null) => return Ok(()),
            Some(_) => return Err(document.error("items", "expected a list")),
        },
        _ => return Err(document.error("", "expected a mapping with `apiVersion` and `kind`")),
    };
    let item_kind = kind.as_deref().and_then(|kind| kind.strip_suffix("List"));
    for (mut value, (_, lines)) in items.into_iter().zip(lines.within) {
        // The API server's own lists, such as a `DeploymentList`, state the type once.
        if let (Some(item), Some(kind)) = (value.as_object_mut(), item_kind)
            && !kind.is_empty()
        {
            item.entry("kind").or_insert_with(|| kind.into());
            item.entry("apiVersion").or_insert(api_version.clone());
        }

        let file = document.file.clone();
        open(Document { value, file, lines }, found)?;
    }
    Ok(())
}

/// The line of a node, and those of its entries by key or index.
#[derive(Debug, Default)]
struct Lines {
    line: u64,
    within: Vec<(String, Lines)>,
}

impl Lines {
    fn find(&self, path: &str) -> u64 {
        let path = path.trim_start_matches(['.', '[', ']']);
        // A key may hold dots, so the path cannot be split beforehand.
        let steps = self.within.iter().filter_map(|(key, lines)| {
            let rest = path.strip_prefix(key.as_str())?;
            let whole = !key.is_empty() && (rest.is_empty() || rest.starts_with(['.', '[', ']']));
            whole.then_some((lines, rest))
        });
        let longest = steps.min_by_key(|(_, rest)| rest.len());
        longest.map_or(self.line, |(lines, rest)| lines.find(rest))
    }
}

struct Node {
    value: Value,
    lines: Lines,
}

impl Node {
    fn new(value: impl Into<Value>, within: Vec<(String, Lines)>) -> Self {
        Self {
            value: value.into(),
            lines: Lines { line: 0, within },
        }
    }
}

fn located(spanned: Spanned<Node>) -> Node {
    let mut node = spanned.value;
    node.lines.line = spanned.referenced.line();
    node
}

impl<'de> Deserialize<'de> for Node {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(NodeVisitor)
    }
}

struct NodeVisitor;

macro_rules! visit_scalars {
    ($($visit:ident: $scalar:ty),*) => {$(
        fn $visit<E>(self, value: $scalar) -> Result<Node, E> {
            Ok(Node::new(value, Vec::new()))
        }
    )*};
}

impl<'de> de::Visitor<'de> for NodeVisitor {
    type Value = Node;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a value that JSON can hold")
    }

    visit_scalars!(visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_f64: f64, visit_str: &str);

    fn visit_unit<E>(self) -> Result<Node, E> {
        Ok(Node::new(Value::Null, Vec::new()))
    }

    fn visit_none<E: de::Error>(self) -> Result<Node, E> {
        self.visit_unit()
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut sequence: A) -> Result<Node, A::Error> {
        let (mut items, mut within) = (Vec::new(), Vec::new());
        while let Some(item) = sequence.next_element()? {
            let Node { value, lines } = located(item);
            within.push((items.len().to_string(), lines));
            items.push(value);
        }
        Ok(Node::new(items, within))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut mapping: A) -> Result<Node, A::Error> {
        let (mut entries, mut within) = (Map::new(), Vec::new());
        while let Some(key) = mapping.next_key::<Spanned<String>>()? {
            let Node { value, mut lines } = mapping.next_value()?;
            lines.line = key.referenced.line();
            within.push((key.value.clone(), lines));
            entries.insert(key.value, value);
        }
        Ok(Node::new(entries, within))
    }
}
