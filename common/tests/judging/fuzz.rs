//! Seeded mutation of the input of every parser in this crate.
//!
//! `VITALS_FUZZ=100` runs a hundred times as many rounds.

use std::panic::{AssertUnwindSafe, catch_unwind};

use fastrand::Rng;
use serde_json::json;
use vitals_common::{
    check::check,
    definition, derive,
    extract::{Extractor, KindFacts},
    join_token::JoinToken,
    jsonpath::JsonPath,
    judge::Rules,
    manifest,
    selector::Selector,
};
use vitals_proto::v1::{FeedbackRule, WellKnownStatus, feedback_rule::Rule};

use crate::{cases, check_json, definitions, health_rules, widget};

const TOKENS: &str = r#"[ ] ( ) { } ' " \ . .. * @ $ ? : , - = == != < ! && || + / % # & | é 𝄞 0 -1 null
    9223372036854775807 -9223372036854775808 1e999 0u b'a' .? [?( )] in has( .all(x, {end} --- <<: *a &a !!binary"#;

/// Each round has a seed of its own, so a longer run begins with the short one.
pub fn rounds(usual: usize) -> impl Iterator<Item = (usize, Rng)> {
    let factor = std::env::var("VITALS_FUZZ").map_or(1, |factor| factor.parse().unwrap());
    (0..usual * factor).map(|round| (round, Rng::with_seed(round as u64)))
}

fn mutate(seeds: &[&str], rng: &mut Rng) -> String {
    let mut text: Vec<char> = rng.choice(seeds).unwrap().chars().collect();
    let tokens: Vec<_> = TOKENS
        .split_whitespace()
        .chain([" ", "\n", "\t", "\0"])
        .collect();
    for _ in 0..rng.usize(1..4) {
        let from = rng.usize(..=text.len());
        let to = (from + rng.usize(..8)).min(text.len());
        let (to, inserted): (_, Vec<char>) = match rng.u8(..8) {
            0 | 1 => (to, Vec::new()),
            2 => (to, text[from..to].repeat(rng.usize(2..100))),
            3 => (
                from,
                rng.choice(seeds)
                    .unwrap()
                    .chars()
                    .skip(rng.usize(..40))
                    .take(30)
                    .collect(),
            ),
            4 => (to, rng.choice(&tokens).unwrap().chars().collect()),
            _ => (from, rng.choice(&tokens).unwrap().chars().collect()),
        };
        text.splice(from..to, inserted);
    }
    text.into_iter().collect()
}

/// `accepts` must not panic, and the mutants must fall on both sides of it.
fn fuzz(usual_rounds: usize, seeds: &[&str], accepts: impl Fn(&str) -> bool) {
    assert!(seeds.iter().all(|seed| accepts(seed)));
    let mut outcomes = [0, 0];
    for (round, mut rng) in rounds(usual_rounds) {
        let input = mutate(seeds, &mut rng);
        let outcome = catch_unwind(AssertUnwindSafe(|| accepts(&input)));
        outcomes[usize::from(outcome.unwrap_or_else(|_| panic!("round {round}: {input:?}")))] += 1;
    }
    assert!(outcomes[0] > 0 && outcomes[1] > 0, "{outcomes:?}");
}

const STATUS: &str =
    "{n: 2, text: héllo, list: [{a: 1, b: [x, z]}, {a: 2.5}, null], at: '2027-01-05T03:12:09Z'}";

#[test]
fn json_paths() {
    let object = widget(STATUS);
    let seeds = [
        r#"{.status.list[?(@.a>=1)].b[-1:]}"#,
        r#"$..list[0,1]['a','b\.c']"#,
        r#"{range .status.list[0:2:1]}{.a}{"\t"}{end} text"#,
        r#"status.*[?(@.b[0] != "x")]"#,
    ];
    fuzz(5000, &seeds, |text| {
        text.parse::<JsonPath>()
            .is_ok_and(|path| path.value(&object).is_ok())
    });
}

#[test]
fn selectors() {
    fuzz(
        5000,
        &["env=prod,a.io/b!=c", "region in (eu, us),!old,edge"],
        |text| {
            let selector = text.parse::<Selector>();
            selector
                .inspect(|selector| assert_eq!(selector.to_string().parse().as_ref(), Ok(selector)))
                .is_ok()
        },
    );
}

#[test]
fn definition_files() {
    fuzz(
        500,
        &[definitions::SAMPLE],
        |text| match definition::parse("f", text) {
            Ok(parsed) => {
                assert_eq!(
                    definition::parse("f", &json!(parsed).to_string()),
                    Ok(parsed)
                );
                true
            }
            Err(error) => {
                assert!(
                    error.line > 0 && !error.to_string().contains(char::is_control),
                    "{error}"
                );
                false
            }
        },
    );
}

/// Commands read manifests on the main thread, whose stack is larger than a test's.
fn as_on_the_main_thread(test: fn()) {
    let thread = std::thread::Builder::new().stack_size(8 << 20);
    thread.spawn(test).unwrap().join().unwrap();
}

#[test]
fn manifests() {
    as_on_the_main_thread(mutate_manifests);
}

/// Found by mutation: nesting that the limit allowed came near the end of the stack.
#[test]
fn the_deepest_manifest_fits_the_stack() {
    as_on_the_main_thread(|| {
        for (open, close) in [("[", "]"), ("{a: ", "}")] {
            let nested = |depth: usize| {
                let status = format!("{}1{}", open.repeat(depth), close.repeat(depth));
                manifest::parse(
                    "f",
                    &format!("{{apiVersion: v1, kind: A, status: {status}}}"),
                )
            };
            assert!(check(nested(63).unwrap(), &Rules::default()).is_ok());
            assert!(nested(64).is_err() && nested(10_000).is_err());
        }
    });
}

fn mutate_manifests() {
    let (rules, cases) = (
        Rules::default(),
        ["declared-status-stable", "job-suspended"].map(cases::named),
    );
    fuzz(300, &[&cases[0].text, &cases[1].text], |text| {
        manifest::parse("f", text).is_ok_and(|objects| {
            let _ = derive::addon("a", &objects, derive::Options::default());
            check(objects, &rules).is_ok()
        })
    });
}

#[test]
fn cel_expressions() {
    let object = widget(STATUS);
    let seeds = [
        "status.list.filter(i, has(i.a)).all(i, i.a * 2 > spec.size - 1)",
        "status.?text.orValue('').substring(1, 3).matches('^é.') ? status.n % 2 == 0 : -status.n in [1, 2]",
        "{'a': 1}['a'] / status.n < size(status['text'].split('l', 2).join('-').charAt(0))",
        "timestamp(status.at) + duration('1h') > timestamp(status.at) && int(status.list[1].a) != uint('2')",
        "status.text.indexOf('l', 1) + status.text.lastIndexOf('l', 4) > timestamp(status.at).getHours('+01:00')",
    ];
    fuzz(500, &seeds, |text| {
        health_rules::applied(&health_rules::healthy_when(text)).is_ok_and(|rule| {
            let rules = Rules::new([&rule]);
            assert_eq!(check_json(&object, &rules), check_json(&object, &rules));
            true
        })
    });
}

#[test]
fn status_checks() {
    let object = widget(STATUS);
    let rules = [FeedbackRule {
        rule: Some(Rule::WellKnownStatus(WellKnownStatus {})),
    }];
    let seed = r#"[{"status": "Failed", "condition": "@.status.list[0].a>1"}, {"status": "Stable", "condition": "@.status.text==\"a\""}]"#;
    fuzz(3000, &[seed], |text| {
        let facts = KindFacts {
            has_status: None,
            status_check: Some(text.into()),
        };
        let feedback = Extractor::new("example.test", "Widget", &rules, &[], facts)
            .extract(&object)
            .feedback;
        assert_ne!(
            feedback.contains_key("DeclaredStatus"),
            feedback.contains_key("StatusCheckError")
        );
        feedback.contains_key("DeclaredStatus")
    });
}

#[test]
fn join_tokens() {
    let token = JoinToken {
        hub: "hub.example.test:7443".into(),
        ca: "ab".repeat(32),
        secret: "secret".into(),
    };
    fuzz(3000, &[&token.encode()], |text| {
        let token = text.parse::<JoinToken>();
        token
            .inspect(|token| assert!(token.encode().parse().as_ref() == Ok(token)))
            .is_ok()
    });
}
