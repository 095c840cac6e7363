//! HealthRules, compiled.

pub(crate) mod built_in;
mod clock;
mod describe;
mod evaluate;
mod expression;
pub(crate) mod predicate;
mod values;

use std::collections::BTreeSet;

use serde_json::{Value, json};

use self::{
    clock::Clock,
    evaluate::Evaluator,
    expression::{Expression, Path, ROOTS},
    values::{Stop, from_json},
};
use crate::{
    definition::{Case, Fault, HealthRuleSpec},
    extract::read::{self, str_of},
    jsonpath::JsonPath,
    judgement::{Judgement, REASON_CHARS},
    moment::Moment,
    verdict::{Feedback, Health},
};

const MAX_CASES: usize = 64;
const MAX_PATHS: usize = 100;
const MAX_SOURCE_BYTES: usize = 16 << 10;

#[derive(Debug)]
pub(crate) struct Rule {
    cases: Vec<CompiledCase>,
    /// It is in Flux's form, where an expression that cannot be told is never taken for false.
    is_strict: bool,
    /// Each with the name under which an agent reports it. None leads through another.
    paths: Vec<(Path, String)>,
}

#[derive(Debug)]
struct CompiledCase {
    written: Case,
    /// What messages call it, such as `cases[2]`.
    place: String,
    when: Option<Expression>,
    condition: Option<(String, bool)>,
    message: Option<Expression>,
}

impl Rule {
    pub fn compile(spec: &HealthRuleSpec) -> Result<Self, Fault> {
        let cases = cases(spec)?;
        let sources = cases
            .iter()
            .flat_map(|(_, case)| [&case.when, &case.message]);
        let short = sources.flatten().map(String::len).sum::<usize>() <= MAX_SOURCE_BYTES;
        let too_long = format!("a rule has at most {} KiB of CEL", MAX_SOURCE_BYTES >> 10);
        Fault::unless(short, "", too_long)?;
        let cases = cases.into_iter().map(|(place, case)| {
            CompiledCase::new(&place, case).map_err(|fault| match spec.cases.is_empty() {
                true => Fault::new(&place, fault.message),
                false => fault.within(&place),
            })
        });
        let cases: Vec<_> = cases.collect::<Result<_, _>>()?;
        let read: BTreeSet<Path> = cases.iter().flat_map(CompiledCase::paths).collect();
        let mut paths: Vec<(Path, String)> = Vec::new();
        for path in read {
            if !paths
                .last()
                .is_some_and(|(outer, _)| path.starts_with(outer))
            {
                let name = JsonPath::through(path.iter().map(String::as_str));
                (name.parse::<JsonPath>()).map_err(|why| Fault::new("", why.to_string()))?;
                paths.push((path, name));
            }
        }
        let too_many = format!("a rule reads at most {MAX_PATHS} fields");
        Fault::unless(paths.len() <= MAX_PATHS, "", too_many)?;
        let is_strict = spec.cases.is_empty();
        Ok(Self {
            cases,
            is_strict,
            paths,
        })
    }

    /// The JSONPaths that agents must report.
    pub fn paths(&self) -> impl Iterator<Item = &str> {
        self.paths.iter().map(|(_, name)| name.as_str())
    }

    /// `None` where no case matches.
    pub fn judge(&self, feedback: &Feedback, moment: &Moment) -> Option<Judgement> {
        let object = self.rebuild(feedback);
        let conditions = read::items(&object["status"]["conditions"]);
        let mut evaluator = Evaluator::new(from_json(&object)).at(Clock::of(moment));
        let mut skipped = None;
        for case in &self.cases {
            let condition = match &case.condition {
                Some((r#type, holds)) => match read::condition(conditions, r#type, *holds) {
                    Some(condition) => condition,
                    None => {
                        let unsaid = leaves_open(conditions, r#type, *holds);
                        skipped = skipped.or(unsaid.then_some(case));
                        continue;
                    }
                },
                None => &Value::Null,
            };
            let unknown = |reason, why: &str| {
                let message = format!("{} of its rule {why}", case.place);
                Some(Judgement::new(Health::Unknown, reason, message))
            };
            match case
                .when
                .as_ref()
                .map_or(Ok(true), |when| evaluator.truth(when))
            {
                Ok(true) => {}
                Ok(false) => continue,
                Err(Stop::NothingLeft) if self.is_strict => continue,
                Err(Stop::Absent | Stop::NothingLeft) => {
                    skipped = skipped.or(Some(case));
                    continue;
                }
                Err(Stop::Spent) => {
                    return unknown("RuleTooCostly", "costs too much on this object");
                }
                Err(Stop::Failed(why)) => return unknown("RuleError", &format!("fails: {why}")),
            }
            if let Some(skipped) = skipped
                && case.written.health == Health::Healthy
                && (self.is_strict || case.paths_tested() == 0)
            {
                let absent = describe::absent(skipped.when.as_ref(), &object);
                let message = format!("{} of its rule reads {absent}", skipped.place);
                return Some(Judgement::new(Health::Unknown, "FieldAbsent", message));
            }
            let message = (case.message.as_ref())
                .and_then(|message| evaluator.text(message))
                .filter(|message| !message.is_empty())
                .unwrap_or_else(|| self.default_message(case, condition, &object));
            return Some(case.judgement(condition, message));
        }
        None
    }

    fn default_message(&self, case: &CompiledCase, condition: &Value, object: &Value) -> String {
        match str_of(&condition["message"]) {
            "" if condition.is_null() => {}
            "" => return describe::condition(condition),
            message => return message.into(),
        }
        // A catch-all is reached for what the case before it found.
        let mut tests = case.when.iter().chain(
            self.cases
                .iter()
                .rev()
                .filter_map(|case| case.when.as_ref()),
        );
        let facts = tests.next().and_then(|test| describe::tested(test, object));
        facts.unwrap_or_else(|| match (&case.when, self.is_strict) {
            (Some(_), _) => format!("{} of its rule matches", case.place),
            (None, true) => "its rule does not find it current".into(),
            (None, false) => "no other case of its rule matches".into(),
        })
    }

    /// As much of the object as the rule reads.
    fn rebuild(&self, feedback: &Feedback) -> Value {
        let mut object = json!({"metadata": {}, "spec": {}, "status": {}});
        for (path, name) in &self.paths {
            if let Some(value) = feedback.get(name).filter(|value| !value.is_null()) {
                *path
                    .iter()
                    .fold(&mut object, |parent, key| &mut parent[key]) = value.clone();
            }
        }
        object
    }
}

/// Whether `conditions`, which lack `type=holds`, fail to say the opposite. Controllers leave a
/// fault such as `Stalled` out while it does not hold, but never `Ready` while it does.
fn leaves_open(conditions: &[Value], r#type: &str, holds: bool) -> bool {
    let left_out = conditions
        .iter()
        .all(|condition| condition["type"] != r#type);
    match left_out {
        true => conditions.is_empty() || !holds,
        false => read::condition(conditions, r#type, !holds).is_none(),
    }
}

/// The cases, each with its place in the spec. Flux's form is tried in Flux's order.
fn cases(spec: &HealthRuleSpec) -> Result<Vec<(String, Case)>, Fault> {
    let flux = [
        (
            "inProgress",
            &spec.in_progress,
            Health::Progressing,
            "InProgress",
        ),
        ("failed", &spec.failed, Health::Degraded, "Failed"),
        ("current", &spec.current, Health::Healthy, "Current"),
    ];
    let given = flux.iter().filter(|(_, when, ..)| when.is_some());
    if !spec.cases.is_empty() {
        if let Some((field, ..)) = given.clone().next() {
            return Err(Fault::new(
                *field,
                "give `cases` or Flux's expressions, not both",
            ));
        }
        let too_many = format!("a rule has at most {MAX_CASES} cases");
        Fault::unless(spec.cases.len() <= MAX_CASES, "cases", too_many)?;
        let places = (0..).map(|index| format!("cases[{index}]"));
        return Ok(places.zip(spec.cases.iter().cloned()).collect());
    }
    Fault::unless(
        spec.current.is_some(),
        "",
        "a rule needs `cases` or `current`",
    )?;
    let otherwise = ("current", &None, Health::Progressing, "NotCurrent");
    let cases = given
        .chain([&otherwise])
        .map(|(field, when, health, reason)| {
            let case = Case {
                when: (*when).clone(),
                condition: None,
                health: *health,
                reason: Some((*reason).into()),
                message: None,
                available: false,
                transient: false,
            };
            ((*field).to_owned(), case)
        });
    Ok(cases.collect())
}

impl CompiledCase {
    fn new(place: &str, written: Case) -> Result<Self, Fault> {
        let compile = |field: &str, source: &Option<String>, hint: &str| {
            let compiled = source
                .as_deref()
                .map(|source| Expression::compile(source, &ROOTS))
                .transpose();
            compiled.map_err(|why| Fault::new(field, why + hint))
        };
        let when = compile("when", &written.when, "")?;
        let testable = !when.as_ref().is_some_and(Expression::cannot_be_true);
        Fault::unless(testable, "when", "it must give true or false")?;
        let hint = r#" (a message is CEL too: write fixed text as "'like this'")"#;
        let message = compile("message", &written.message, hint)?;
        let condition = written.condition.as_deref().map(|condition| {
            let parts = condition
                .split_once('=')
                .filter(|(r#type, _)| !r#type.trim().is_empty());
            let parts = parts.and_then(|(r#type, status)| {
                Some((
                    r#type.trim().to_owned(),
                    read::truth(&status.trim().into())?,
                ))
            });
            parts.ok_or_else(|| Fault::new("condition", "write it as Ready=True or Ready=False"))
        });
        let short = (written.reason.as_ref()).is_none_or(|reason| reason.len() <= REASON_CHARS);
        Fault::unless(
            short,
            "reason",
            format!("it is at most {REASON_CHARS} bytes"),
        )?;
        let passes = !written.transient || written.health == Health::Degraded;
        Fault::unless(passes, "transient", "only a Degraded case can be transient")?;
        Ok(Self {
            condition: condition.transpose()?,
            place: place.into(),
            written,
            when,
            message,
        })
    }

    fn paths(&self) -> impl Iterator<Item = Path> {
        let expressions = self.when.iter().chain(&self.message);
        let conditions =
            (self.condition.iter()).map(|_| vec!["status".into(), "conditions".into()]);
        expressions
            .flat_map(|expression| expression.fields().cloned())
            .chain(conditions)
    }

    /// A case that tests no field is a catch-all.
    fn paths_tested(&self) -> usize {
        self.when.as_ref().map_or(0, |when| when.fields().count())
            + usize::from(self.condition.is_some())
    }

    fn judgement(&self, condition: &Value, message: String) -> Judgement {
        let case = &self.written;
        let judgement = Judgement::new(case.health, "", message)
            .because(&case.health.to_string())
            .because(str_of(&condition["reason"]))
            .because(case.reason.as_deref().unwrap_or(""))
            .with(|detail| detail.transient = case.transient);
        match case.available {
            true => judgement.standing(true, false),
            false => judgement,
        }
    }
}
