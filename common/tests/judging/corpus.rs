//! Agreement with the labels that Argo CD's contributors gave to objects of many kinds.

use std::{env, fs, io::Write};

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;
use vitals_common::{judge::Rules, verdict::Health};

use crate::cases::check_as_of;

const CORPUS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../shared/corpus");
/// Parts of the names of times that tell of the past, and not of what is due.
const PAST: [&str; 6] = ["creat", "transition", "start", "finish", "complet", "last"];

#[derive(Deserialize)]
struct Labelled {
    source: String,
    health: Health,
    object: Value,
}

/// Many of the objects were saved years ago, so each is judged as of its own latest event.
fn latest_event(name: &str, value: &Value) -> Option<Timestamp> {
    match value {
        Value::Object(fields) => (fields.iter())
            .filter_map(|(name, value)| latest_event(name, value))
            .max(),
        Value::Array(items) => items
            .iter()
            .filter_map(|item| latest_event(name, item))
            .max(),
        Value::String(time) if PAST.iter().any(|part| name.to_lowercase().contains(part)) => {
            time.parse().ok()
        }
        _ => None,
    }
}

/// Percentages: the same word; called Healthy, of those labelled otherwise; and of those labelled so.
fn figures(title: &str, corpus: &[Labelled], rules: &Rules) -> [f64; 3] {
    let pairs = corpus.iter().map(|case| {
        let now = latest_event("", &case.object).map(Timestamp::as_millisecond);
        let verdict = check_as_of(&case.object.to_string(), rules, now);
        if verdict.health != case.health {
            let (label, health) = (case.health, verdict.health);
            println!(
                "{title}: {}: {label}, called {health}: {}",
                case.source, verdict.message
            );
        }
        (case.health, verdict.health)
    });
    let pairs: Vec<_> = pairs.collect();
    let called_healthy = |labelled_healthy| {
        let among =
            (pairs.iter()).filter(|(label, _)| (*label == Health::Healthy) == labelled_healthy);
        let healthy = among
            .clone()
            .filter(|(_, called)| *called == Health::Healthy);
        (healthy.count(), among.count())
    };
    let same = pairs.iter().filter(|(label, called)| label == called);
    [
        ("same word", (same.count(), pairs.len())),
        ("called Healthy, labelled otherwise", called_healthy(false)),
        ("labelled Healthy, called so", called_healthy(true)),
    ]
    .map(|(figure, (some, all))| {
        let percent = 100.0 * some as f64 / all as f64;
        // This goes past the test harness, which would hide it.
        let mut stderr = std::io::stderr();
        writeln!(
            stderr,
            "corpus {title}: {figure}: {percent:.1}% ({some} of {all})"
        )
        .unwrap();
        percent
    })
}

fn agrees(file: &str) {
    let folder = env::var("VITALS_CORPUS").unwrap_or_else(|_| CORPUS.into());
    let lines = fs::read_to_string(format!("{folder}/{file}")).unwrap();
    let corpus: Vec<Labelled> = lines
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect();
    let measured = [
        ("all rules", Rules::default(), [92.0, 1.0, 92.0]),
        (
            "conventions alone",
            Rules::default().without_ecosystem(),
            [78.0, 3.0, 78.0],
        ),
    ]
    .map(|(title, rules, bounds)| {
        (
            figures(&format!("{file}, {title}"), &corpus, &rules),
            bounds,
        )
    });
    for (figures, bounds) in measured {
        let holds = figures[0] >= bounds[0] && figures[1] <= bounds[1] && figures[2] >= bounds[2];
        assert!(holds, "{figures:?} against {bounds:?}");
    }
}

#[test]
#[cfg_attr(not(corpus), ignore = "../shared/corpus is absent")]
fn verdicts_agree_with_the_first_corpus() {
    agrees("cases.jsonl");
}

#[test]
#[cfg_attr(not(corpus), ignore = "../shared/corpus is absent")]
fn verdicts_agree_with_the_second_corpus() {
    agrees("more.jsonl");
}
