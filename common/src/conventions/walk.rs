//! Reads every field of a status' outline, at any depth.

use serde_json::{Map, Value};

use super::{
    conditions, counts,
    finding::{Finding, Sign, Source, as_reason},
    phases,
    reported::{FLAGS, PHASES},
};
use crate::{
    extract::read::{self, str_of},
    text::is_listed,
    vocabulary::{
        fields::{Flag, Role},
        outline::{MOST_FAILURES, tells_of_failure},
        words::{Tone, Words},
    },
};

/// Their items tell of this object, and so of its generation. Others may be copies from its children.
const OWN_ITEMS: &str = "parents ancestors listeners bindings byPod ingress";

pub struct Walk<'a> {
    pub kind: &'a str,
    pub generation: Option<i64>,
    /// Whether the object's own conditions have a summary that is True.
    pub summarised: bool,
    /// The status' own message.
    pub explanation: Option<&'a str>,
    pub findings: Vec<Finding>,
    /// Errors that nothing says are final. Beside a good state they are of the past.
    pub errors: Vec<Finding>,
}

/// Where in the status a mapping stands.
#[derive(Clone)]
struct Place {
    /// Such as `status.listeners[https]`.
    path: String,
    depth: usize,
    is_item: bool,
    knows_generation: bool,
}

impl Walk<'_> {
    pub fn status(&mut self, status: &Map<String, Value>) {
        let path = "status".into();
        self.object(
            status,
            &Place {
                path,
                depth: 0,
                is_item: false,
                knows_generation: true,
            },
        );
    }

    fn object(&mut self, fields: &Map<String, Value>, place: &Place) {
        let first_error = self.errors.len();
        let roles: Vec<_> = fields
            .iter()
            .map(|(key, value)| (key, Role::of(key), value))
            .collect();
        let own_message = (roles.iter())
            .find_map(|(_, role, text)| text.as_str().filter(|_| *role == Role::Message));
        let explanation = self
            .explanation
            .filter(|_| place.depth == 0)
            .or(own_message);
        for (key, role, value) in roles
            .iter()
            .filter(|(.., value)| !value.is_array() && !value.is_object())
        {
            let path = format!("{}.{key}", place.path);
            if *role == Role::Message && tells_of_failure(key, value, place.depth) {
                let error = self.scalar(&Role::Error, &path, value, place);
                self.errors.extend(error.map(|found| Finding {
                    sign: Sign::Failures,
                    depth: place.depth,
                    ..found
                }));
            } else if let Some(mut finding) = self.scalar(role, &path, value, place) {
                let speaks_for_whole = is_listed(PHASES, &format!(".{path}"));
                finding.depth = if speaks_for_whole { 0 } else { place.depth };
                let explanation = explanation.or(self.explanation.filter(|_| speaks_for_whole));
                if let Some(why) =
                    explanation.filter(|_| !matches!(finding.sign, Sign::Well | Sign::PartWell))
                {
                    finding.message = format!("{}: {why}", finding.message);
                }
                // Cluster API's `failureMessage` is final, and a list of errors is kept current.
                let may_be_stale = *role == Role::Error
                    && value.is_string()
                    && !key.starts_with("failure")
                    && !key.ends_with("rrors");
                if may_be_stale {
                    &mut self.errors
                } else {
                    &mut self.findings
                }
                .push(finding);
            }
        }
        self.findings
            .extend(counts::pairs(fields, &place.path, place.depth));
        if let Some(list) = fields.get("conditions") {
            self.conditions(list, &place.path, place);
        } else if fields.contains_key("parentRef") || fields.contains_key("ancestorRef") {
            self.conditions(&Value::Null, &place.path, place);
        }
        // The errors of the status itself are weighed once all else is known.
        if place.depth > 0 {
            let is_well = roles.iter().any(|(_, role, value)| is_good(role, value));
            let errors = self.errors.split_off(first_error);
            self.findings
                .extend(errors.into_iter().filter(|_| !is_well));
        }
        for (key, role, value) in roles.iter().filter(|(key, ..)| *key != "conditions") {
            let inner = |path, is_item| Place {
                path,
                depth: place.depth + 1,
                is_item,
                knows_generation: place.depth == 0 && is_listed(OWN_ITEMS, key),
            };
            let path = format!("{}.{key}", place.path);
            match value {
                _ if *role == Role::Conditions => {
                    self.conditions(value, &path, &inner(String::new(), false))
                }
                Value::Object(fields) => self.object(fields, &inner(path, false)),
                Value::Array(items) => {
                    for (index, item) in items.iter().enumerate() {
                        let name = name_of(item).unwrap_or_else(|| index.to_string());
                        let place = inner(format!("{path}[{name}]"), true);
                        item.as_object()
                            .inspect(|fields| self.object(fields, &place));
                    }
                }
                _ => {}
            }
        }
    }

    fn conditions(&mut self, value: &Value, path: &str, place: &Place) {
        let list = conditions::list(value).unwrap_or_default();
        // Some controllers renew the generation of `Accepted` alone.
        let is_accepted = list
            .iter()
            .any(|each| each.holds("accepted") && !each.is_outdated(self.generation));
        let generation = self
            .generation
            .filter(|_| place.knows_generation && !is_accepted);
        let summarised = conditions::are_summarised(&list, generation)
            || (self.summarised && !place.knows_generation);
        let mut findings = conditions::findings(&list, generation, summarised);
        if findings.is_empty() && place.knows_generation {
            let message = "no condition says that it is accepted".into();
            findings.push(Finding::new(Sign::Busy, Source::Field, "NoStatus", message));
        }
        let of_part = findings.into_iter().filter_map(|found| {
            let sign = match found.sign {
                Sign::Paused | Sign::Resting => return None,
                Sign::Well | Sign::Met => Sign::PartWell,
                sign => sign,
            };
            let message = format!("{path}: {}", found.message);
            Some(Finding {
                sign,
                message,
                depth: place.depth,
                ..found
            })
        });
        self.findings.extend(of_part);
    }

    fn scalar(&self, role: &Role, path: &str, value: &Value, place: &Place) -> Option<Finding> {
        let shown = match value {
            Value::String(text) => text.clone(),
            count
                if count.as_i64() == Some(MOST_FAILURES)
                    && matches!(role, Role::Error | Role::Failed | Role::Unready) =>
            {
                format!("{count} or more")
            }
            other => other.to_string(),
        };
        let message = format!("{path} is {shown}");
        let is_among = |paths| is_listed(paths, &format!(".{path}"));
        let (sign, reason) = match (role, value) {
            (Role::Name(_) | Role::Message, _) => return None,
            _ if is_copied_setting(role, path, value) => return None,
            (Role::Level, _)
                if place.is_item && is_listed("error fatal", &shown.to_ascii_lowercase()) =>
            {
                (Sign::Faulty, "Failed")
            }
            (Role::Level, _) => return None,
            (Role::Error, Value::String(text)) => {
                let message = if place.depth == 0 {
                    text.clone()
                } else {
                    format!("{path}: {text}")
                };
                return Some(Finding::new(Sign::Faulty, Source::Field, "Failed", message));
            }
            (Role::Error | Role::Failed, Value::Bool(_)) => (Sign::Faulty, "Failed"),
            // What starts runs again and again counts all that ever failed.
            (Role::Error | Role::Failed, _) if phases::recurs(self.kind) => return None,
            (Role::Error | Role::Failed, _) => (Sign::Failures, "Failed"),
            (Role::ExitCode, _) => (Sign::Failures, "Failed"),
            (Role::Unready, _) => (Sign::Lacking, "NotReady"),
            (Role::Generation, _) => {
                let is_behind =
                    place.knows_generation && (1..self.generation?).contains(&value.as_i64()?);
                (is_behind.then_some(Sign::Busy)?, "NotObserved")
            }
            (Role::Flag(flag), _) if holds(value).is_some() => {
                flag_sign(*flag, holds(value)?, is_among(FLAGS), place)?
            }
            (Role::Hint | Role::Flag(Flag::Work), Value::String(word)) => {
                let sign = match Words::of(word).tone()? {
                    Tone::Faulty => Sign::Faulty,
                    Tone::Resting
                        if phases::is_of_whole(self.kind, path.trim_end_matches(".code")) =>
                    {
                        Sign::Resting
                    }
                    Tone::Busy if *role != Role::Hint => Sign::Busy,
                    _ => return None,
                };
                return Some(Finding::new(sign, Source::Phase, &as_reason(word), message));
            }
            (Role::Ready(_), Value::String(_) | Value::Bool(_)) => {
                flag_sign(Flag::Step, holds(value)?, false, place)?
            }
            (Role::Phase, _) if read::truth(value).is_some() => {
                // A `status` of True or False belongs to a `type`, which says whether that is good.
                let is_verdict = path.ends_with("ealth") || path.ends_with("ompliant");
                flag_sign(
                    is_verdict.then_some(Flag::Verdict)?,
                    holds(value)?,
                    false,
                    place,
                )?
            }
            (_, Value::String(phase)) => {
                let sign = match is_among(PHASES) {
                    true => phases::sign(self.kind, phase),
                    false => phases::sign_of_part(self.kind, path, phase)?,
                };
                return Some(Finding::new(
                    sign,
                    Source::Phase,
                    &as_reason(phase),
                    message,
                ));
            }
            _ => return None,
        };
        Some(Finding::new(sign, Source::Field, reason, message))
    }
}

/// Crossplane copies a cloud's settings into `atProvider`, such as `detailedErrorMessages: true`.
fn is_copied_setting(role: &Role, path: &str, value: &Value) -> bool {
    let key = path.rsplit('.').next().unwrap_or(path);
    let may_be_setting = match role {
        Role::Error | Role::Failed => value.is_boolean(),
        role => *role == Role::Other,
    };
    may_be_setting && path.starts_with("status.atProvider.") && key.contains(char::is_uppercase)
}

fn is_good(role: &Role, value: &Value) -> bool {
    match role {
        Role::Phase => Words::of(str_of(value)).ends_well(),
        Role::Flag(Flag::Verdict | Flag::Goal) => holds(value) == Some(true),
        _ => false,
    }
}

/// Some operators write `2/3`.
fn holds(flag: &Value) -> Option<bool> {
    let ratio = || {
        let (some, all) = str_of(flag).split_once('/')?;
        let (some, all) = some.parse::<u32>().ok().zip(all.parse::<u32>().ok())?;
        Some(some >= all && all > 0)
    };
    read::truth(flag).or_else(ratio)
}

fn flag_sign(
    flag: Flag,
    holds: bool,
    speaks_for_whole: bool,
    place: &Place,
) -> Option<(Sign, &'static str)> {
    Some(match (flag, holds) {
        (Flag::Verdict | Flag::Goal, true) if speaks_for_whole => (Sign::Well, "Ready"),
        (Flag::Verdict | Flag::Goal, true) => (Sign::PartWell, "Ready"),
        (Flag::Verdict, false) => (Sign::Unexplained, "NotReady"),
        (Flag::Goal | Flag::Step, false) => (Sign::Lacking, "NotReady"),
        (Flag::Work, true) => (Sign::Busy, "InProgress"),
        (Flag::Rest, true) if place.depth == 0 => (Sign::Resting, "Suspended"),
        _ => return None,
    })
}

fn name_of(item: &Value) -> Option<String> {
    let reference = ["parentRef", "ancestorRef"]
        .iter()
        .find_map(|key| item.get(key));
    let names = (reference.unwrap_or(item).as_object()?.iter()).filter_map(|(key, name)| {
        match Role::of(key) {
            Role::Name(rank) if name.is_number() => Some((rank, name.to_string())),
            Role::Name(rank) => Some((rank, name.as_str()?.to_owned())),
            _ => None,
        }
    });
    names.min().map(|(_, name)| name)
}
