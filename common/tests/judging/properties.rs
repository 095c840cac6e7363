//! What holds of every object, however malformed.

use fastrand::Rng;
use serde_json::{Value, json};
use vitals_common::{
    check::check,
    definition::{self, Spec},
    judge::Rules,
    manifest,
    time::{Clock, Timing, advance},
    verdict::{Health, Status, Verdict},
};

use crate::{cases, fuzz, widget, yaml};

/// The saved cases, and an object of each kind that has a rule file.
fn samples() -> Vec<Value> {
    let mut samples: Vec<_> = cases::all()
        .iter()
        .map(|case| json!(case.objects()))
        .collect();
    let rich = widget(
        "{phase: Running, replicas: 2, readyReplicas: 2, parents: [{conditions: [{type: Accepted, status: 'True'}]}], conditions: [
          {type: Ready, status: 'True', reason: Fine}, {type: Available, status: 'False', reason: Failed},
          {type: Progressing, status: 'True'}, {type: Ready, status: 'False', reason: Waiting}]}",
    );
    let mut files: Vec<_> = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/rules"))
        .unwrap()
        .map(|file| file.unwrap().path())
        .collect();
    files.sort();
    for file in files
        .iter()
        .filter(|file| file.extension().unwrap() == "yaml")
    {
        for definition in
            definition::parse("rules", &std::fs::read_to_string(file).unwrap()).unwrap()
        {
            if let Spec::HealthRule(rule) = definition.spec {
                let mut object = rich.clone();
                object["apiVersion"] = format!("{}/v1", rule.group).into();
                object["kind"] = rule.kind.into();
                samples.push(json!([object]));
            }
        }
    }
    samples
}

fn spoil(value: &mut Value, rng: &mut Rng, junk: &[Value]) {
    let children: Vec<&mut Value> = match value {
        Value::Array(items) => items.iter_mut().collect(),
        Value::Object(fields) => fields
            .iter_mut()
            .filter(|(key, _)| !matches!(key.as_str(), "apiVersion" | "kind"))
            .map(|(_, field)| field)
            .collect(),
        _ => Vec::new(),
    };
    if let Some(child) = rng.choice(children) {
        match (child.is_array() || child.is_object()) && rng.u8(..5) > 0 {
            true => spoil(child, rng, junk),
            false => child.clone_from(rng.choice(junk).unwrap()),
        }
    }
}

fn shuffle_conditions(value: &mut Value, rng: &mut Rng) {
    if let Some(Value::Array(conditions)) = value.get_mut("conditions") {
        rng.shuffle(conditions);
    }
    match value {
        Value::Array(items) => items
            .iter_mut()
            .for_each(|item| shuffle_conditions(item, rng)),
        Value::Object(fields) => fields
            .values_mut()
            .for_each(|field| shuffle_conditions(field, rng)),
        _ => {}
    }
}

fn assert_ladder(health: Health, statuses: &[Status]) {
    assert!(
        statuses.is_sorted_by(|lower, higher| lower >= higher),
        "{statuses:?}"
    );
    assert_eq!(statuses[2] == Status::True, health == Health::Healthy);
}

/// Feedback holds conditions in their own order, so it is left out.
fn verdict_on(objects: &[Value], rules: &Rules) -> Verdict {
    let mut verdict = check(
        manifest::parse("test", &json!(objects).to_string()).unwrap(),
        rules,
    )
    .unwrap();
    let mut clock: Option<Clock> = None;
    for (hours, resource) in (0..).zip(&mut verdict.resources) {
        for minutes in [0, 30] {
            let judgement = rules.judge(&resource.id, &resource.feedback);
            assert_ladder(judgement.health, &judgement.statuses());
            let timed = advance(
                clock.as_ref(),
                judgement,
                Timing::default(),
                (hours * 60 + minutes) * 60_000,
            );
            assert_ladder(timed.judgement.health, &timed.judgement.statuses());
            clock = Some(timed.clock);
        }
        assert!(
            !resource.reason.is_empty()
                && !(resource.reason.clone() + &resource.message).contains(char::is_control)
        );
        resource.feedback.clear();
    }
    verdict.resources.dedup();
    assert_ladder(
        verdict.health,
        &verdict
            .conditions
            .iter()
            .map(|condition| condition.status)
            .collect::<Vec<_>>(),
    );
    verdict
}

#[test]
fn nothing_panics_order_changes_nothing_and_the_ladder_holds() {
    let (samples, rules) = (samples(), Rules::default());
    let junk = yaml(
        r#"[null, true, false, 0, -1, 1, 2, 4294967295, 9223372036854775807, 18446744073709551615, 1.5, "", "True", "False",
        "Unknown", "Ready", "Failed", "65535%", "é\e[0m", [], [null], [[]], [{}], {}, {type: Ready}, {a: {b: 1}}]"#,
    );
    for (round, mut rng) in fuzz::rounds(400) {
        let chosen = [
            &samples[round % samples.len()],
            rng.choice(&samples).unwrap(),
        ];
        let mut objects = Vec::new();
        for (index, sample) in chosen.into_iter().enumerate() {
            let apart = sample
                .to_string()
                .replace("\"namespace\":\"", &format!("\"namespace\":\"n{index}"));
            let mut sample: Vec<Value> = serde_json::from_str(&apart).unwrap();
            for _ in 0..rng.usize(..6) {
                let victim = if rng.bool() {
                    0
                } else {
                    rng.usize(..sample.len())
                };
                spoil(&mut sample[victim], &mut rng, junk.as_array().unwrap());
            }
            objects.extend(sample);
        }
        let verdict = verdict_on(&objects, &rules);
        rng.shuffle(&mut objects);
        objects
            .iter_mut()
            .for_each(|object| shuffle_conditions(object, &mut rng));
        assert_eq!(
            verdict_on(&objects, &rules),
            verdict,
            "round {round}: {}",
            json!(objects)
        );
    }
}
