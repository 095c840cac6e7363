use serde_json::Value;

use crate::{
    api::GateQuery,
    image::Reference,
    judge::{self, Notes},
    limits, text,
    verdict::{Feedback, ResourceVerdict},
    well_known::{self, Values},
    workload::{Counts, Family},
};

/// Why an addon's resources on a cluster are not the version that `query` expects, if they are not.
pub fn unexpected<'a>(
    query: &GateQuery,
    images: &[String],
    feedback: impl IntoIterator<Item = &'a Feedback> + Clone,
) -> Option<String> {
    let why = unexpected_image(&query.images, images).or_else(|| {
        let mut expected = query.expect.iter();
        expected.find_map(|(name, value)| unexpected_value(name, value, feedback.clone()))
    })?;
    Some(text::plain(&why, limits::MESSAGE_CHARS))
}

/// Why an expected image is in a workload's template and not yet in its pods, if that is so.
/// Old pods make it Available, and with OnDelete or a full partition they make it Deployed.
pub fn not_running(query: &GateQuery, resources: &[ResourceVerdict]) -> Option<String> {
    resources
        .iter()
        .find_map(|ResourceVerdict { id, feedback, .. }| {
            let Family::Counted(shape) = Family::of(&id.group, &id.kind) else {
                return None;
            };
            let image = query.images.iter().find(|wanted| {
                let wanted = Reference::new(wanted);
                judge::images(feedback).any(|image| wanted.is_met_by(&Reference::new(image)))
            })?;
            let counts = Counts::read(shape, feedback)?;
            let running = if counts.observed {
                counts.updated_ready()
            } else {
                0
            };
            let needed = match feedback.flag(well_known::ON_DELETE) {
                true => counts.wanted,
                false => counts.wanted.min(1),
            };
            let why = format!(
                "{id}: {running} of {} pods are ready with {image}",
                counts.wanted
            );
            (running < needed).then(|| text::plain(&why, limits::MESSAGE_CHARS))
        })
}

/// Whether `subject`, which is at fault, is an image that `images` have another version of:
/// old pods go on crashing while their fix rolls out.
pub fn is_superseded(subject: &str, images: &[String]) -> bool {
    let subject = Reference::new(subject);
    let mut wanted = images.iter().map(|image| Reference::new(image));
    wanted
        .clone()
        .any(|image| image.shares_repository(&subject))
        && !wanted.any(|image| image.is_met_by(&subject))
}

/// `--image "api:$TAG"` with the variable unset must fail now, and not after the timeout.
pub fn check_image(text: &str) -> Result<String, &'static str> {
    let is_odd = |c: char| !c.is_ascii_alphanumeric() && !"._-/:@+[]".contains(c);
    let text = text.trim();
    if text.is_empty()
        || text.contains(is_odd)
        || text.starts_with([':', '@', '/'])
        || text.ends_with([':', '@', '/'])
    {
        return Err("write one image as in a pod, such as registry.example.com/api:2.1");
    }
    Ok(text.to_owned())
}

/// Each wanted image must run, and no other of the same repository.
fn unexpected_image(wanted: &[String], running: &[String]) -> Option<String> {
    let is_wanted = |image: &str| {
        let image = Reference::new(image);
        let mut wanted = wanted.iter();
        wanted.any(|wanted| Reference::new(wanted).is_met_by(&image))
    };
    wanted.iter().find_map(|name| {
        let reference = Reference::new(name);
        let other = running
            .iter()
            .find(|image| reference.shares_repository(&Reference::new(image)) && !is_wanted(image));
        let runs = running
            .iter()
            .any(|image| reference.is_met_by(&Reference::new(image)));
        match other {
            Some(other) => Some(format!("runs {other}, not {name}")),
            None if runs => None,
            None if running.is_empty() => Some(format!("runs no image, so not {name}")),
            None => Some(format!("runs {}, not {name}", running.join(", "))),
        }
    })
}

/// One resource at least must report the value, and all that do must agree.
fn unexpected_value<'a>(
    name: &str,
    wanted: &str,
    feedback: impl IntoIterator<Item = &'a Feedback>,
) -> Option<String> {
    let mut reported = feedback
        .into_iter()
        .filter_map(|values| values.get(name))
        .peekable();
    if reported.peek().is_none() {
        return Some(format!("no resource reports a value named {name}"));
    }
    Some(
        match reported.find(|value| !is_written_as(value, wanted))? {
            Value::Null => format!("{name} is absent, not {wanted}"),
            Value::String(text) => format!("{name} is {text}, not {wanted}"),
            value => format!("{name} is {value}, not {wanted}"),
        },
    )
}

fn is_written_as(value: &Value, wanted: &str) -> bool {
    let is_this_json = || serde_json::from_str::<Value>(wanted).is_ok_and(|json| json == *value);
    match value {
        Value::Null => false,
        Value::String(text) => text == wanted,
        Value::Bool(flag) => wanted.eq_ignore_ascii_case(&flag.to_string()),
        Value::Array(items) if !items.is_empty() => {
            items.iter().all(|item| is_written_as(item, wanted)) || is_this_json()
        }
        _ => is_this_json(),
    }
}

/// Names a check that still stands as passed, though no run of it has passed since the refresh.
pub fn unconfirmed(query: &GateQuery, notes: &Notes) -> Option<String> {
    let (passed_after, name) = notes.unconfirmed_check.as_ref()?;
    (*passed_after < query.refresh)
        .then(|| format!("its check {name} has not passed since the refresh"))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn images(wanted: &[&str], running: &[&str]) -> Option<String> {
        let query = serde_json::from_value(json!({"for": "Ready", "images": wanted})).unwrap();
        let running: Vec<_> = running.iter().map(|&image| image.to_owned()).collect();
        unexpected(&query, &running, &[])
    }

    fn values(wanted: &str, feedback: Value) -> Option<String> {
        let query = json!({"for": "Ready", "expect": {"V": wanted}});
        let feedback: Vec<Feedback> = serde_json::from_value(feedback).unwrap();
        unexpected(&serde_json::from_value(query).unwrap(), &[], &feedback)
    }

    #[test]
    fn the_image_must_run_and_no_other_of_its_repository() {
        assert_eq!(images(&[], &["api:1"]), None);
        assert_eq!(
            images(&["api:2"], &["docker.io/library/api:2", "db:1"]),
            None
        );
        assert_eq!(
            images(&["api:2", "api:2-cron"], &["api:2", "api:2-cron"]),
            None
        );
        for (running, why) in [
            (&["api:1", "api:2"][..], "runs api:1, not api:2"),
            (&["api:1", "db:1"], "runs api:1, not api:2"),
            (
                &["db:1", "ghcr.io/a/api:2"],
                "runs db:1, ghcr.io/a/api:2, not api:2",
            ),
            (&[], "runs no image, so not api:2"),
        ] {
            assert_eq!(images(&["api:2"], running).as_deref(), Some(why));
        }
        assert!(images(&["api:2", "db:2"], &["api:2", "db:1"]).is_some());
    }

    #[test]
    fn an_image_that_only_the_template_has_is_not_running() {
        let query = serde_json::from_value(json!({"for": "Deployed", "images": ["db:2"]})).unwrap();
        let why = |changes: Value| {
            let mut feedback = json!({
                "Generation": 2, "ObservedGeneration": 2, "Images": ["db:2"], "DesiredReplicas": 3,
                "Replicas": 3, "ReadyReplicas": 3, "AvailableReplicas": 3, "UpdatedReplicas": 3,
            });
            feedback
                .as_object_mut()
                .unwrap()
                .extend(changes.as_object().unwrap().clone());
            let resource = json!({
                "group": "apps", "kind": "StatefulSet", "namespace": "web", "name": "db", "feedback": feedback,
                "health": "Healthy", "reason": "", "message": "", "stale": false, "conditions": [],
            });
            not_running(&query, &[serde_json::from_value(resource).unwrap()])
        };
        for (changes, ready) in [
            (json!({"OnDelete": true}), None),
            (json!({"Partition": 2, "UpdatedReplicas": 1}), None),
            (json!({"DesiredReplicas": 0, "UpdatedReplicas": 0}), None),
            (json!({"Images": ["other:1"], "UpdatedReplicas": 0}), None),
            (json!({"Partition": 3, "UpdatedReplicas": 0}), Some(0)),
            (json!({"OnDelete": true, "UpdatedReplicas": 2}), Some(2)),
            (json!({"Generation": 3}), Some(0)),
        ] {
            let expected =
                ready.map(|n| format!("StatefulSet web/db: {n} of 3 pods are ready with db:2"));
            assert_eq!(why(changes), expected);
        }
    }

    #[test]
    fn only_another_version_of_a_wanted_image_is_superseded() {
        let images = ["api:2".to_owned(), "db:1".to_owned()];
        let subjects = [
            "api:1",
            "docker.io/library/api:2",
            "sidecar:1",
            "Deployment web/api",
            "",
        ];
        let superseded = subjects.map(|subject| is_superseded(subject, &images));
        assert_eq!(superseded, [true, false, false, false, false]);
    }

    #[test]
    fn every_resource_that_reports_a_value_must_agree() {
        assert_eq!(values("1.10", json!([{"V": "1.10"}, {"Other": 1}])), None);
        assert_eq!(
            values("3", json!([{"V": 3}, {"V": "3"}, {"V": [3, 3]}])),
            None
        );
        assert_eq!(values("True", json!([{"V": true}])), None);
        assert_eq!(values(r#"["a", "b"]"#, json!([{"V": ["a", "b"]}])), None);
        for (feedback, why) in [
            (json!([{"V": "a"}, {"V": "b\x1b"}]), "V is b , not a"),
            (json!([{"V": "a"}, {"V": null}]), "V is absent, not a"),
            (json!([{"V": ["a", "b"]}]), r#"V is ["a","b"], not a"#),
            (json!([{"V": []}]), "V is [], not a"),
            (json!([{"v": "a"}]), "no resource reports a value named V"),
        ] {
            assert_eq!(values("a", feedback).as_deref(), Some(why));
        }
    }
}
