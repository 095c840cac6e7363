//! Agreement with the labels that Argo CD's contributors gave to objects of many kinds.

use std::{fs, io::Write};

use serde::Deserialize;
use serde_json::Value;
use vitals_common::{judge::Rules, verdict::Health};

use crate::check_json;

const CORPUS: &str = concat!(
    env!("CARGO_MANIFEST_DIR"),
    "/../../shared/corpus/cases.jsonl"
);

#[derive(Deserialize)]
struct Labelled {
    source: String,
    health: Health,
    object: Value,
}

/// Percentages: the same word; called Healthy, of those labelled otherwise; and of those labelled so.
fn figures(title: &str, corpus: &[Labelled], rules: &Rules) -> [f64; 3] {
    let pairs = corpus.iter().map(|case| {
        let verdict = check_json(&case.object, rules);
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
        let among = pairs
            .iter()
            .filter(move |(label, _)| (*label == Health::Healthy) == labelled_healthy);
        (
            among
                .clone()
                .filter(|(_, called)| *called == Health::Healthy)
                .count(),
            among.count(),
        )
    };
    let same = (
        pairs
            .iter()
            .filter(|(label, called)| label == called)
            .count(),
        pairs.len(),
    );
    [
        ("same word", same),
        ("called Healthy, labelled otherwise", called_healthy(false)),
        ("labelled Healthy, called so", called_healthy(true)),
    ]
    .map(|(figure, (some, all))| {
        let percent = 100.0 * some as f64 / all as f64;
        report(&format!(
            "corpus, {title}: {figure}: {percent:.1}% ({some} of {all})"
        ));
        percent
    })
}

/// Goes past the test harness, which would hide it.
fn report(line: &str) {
    let mut stderr = std::io::stderr();
    writeln!(stderr, "{line}").unwrap();
}

#[test]
fn verdicts_agree_with_the_corpus() {
    let Ok(lines) = fs::read_to_string(CORPUS) else {
        return report("corpus: SKIPPED, as ../shared/corpus/cases.jsonl is absent");
    };
    let corpus: Vec<Labelled> = lines
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect();
    let all_rules = figures("all rules", &corpus, &Rules::default());
    let conventions = figures(
        "conventions alone",
        &corpus,
        &Rules::default().without_ecosystem(),
    );
    for (figures, bounds) in [
        (all_rules, [90.0, 2.0, 93.0]),
        (conventions, [65.0, 8.0, 75.0]),
    ] {
        let holds = figures[0] >= bounds[0] && figures[1] <= bounds[1] && figures[2] >= bounds[2];
        assert!(holds, "{figures:?} against {bounds:?}");
    }
}
