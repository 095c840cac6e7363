use std::ops::Range;

use super::*;
use crate::{
    Millis,
    api::{Report, ReportRow},
    definition::SilenceSpec,
    dependencies::tests::declared,
    history::Unobserved,
    selector::Labels,
    timestamp,
    verdict::{Health, Status},
};

/// One letter a second: well, down, unknown, or absent.
fn steps(seconds: &str) -> Vec<Step> {
    let mut steps: Vec<_> = (0..)
        .zip(seconds.chars())
        .map(|(second, letter)| {
            let (health, available) = match letter {
                'w' => (Some(Health::Healthy), Status::True),
                'd' => (Some(Health::Degraded), Status::False),
                'u' => (Some(Health::Unknown), Status::Unknown),
                _ => (None, Status::Unknown),
            };
            Step {
                at: second * 1000,
                health,
                available,
                incident_start: None,
            }
        })
        .collect();
    steps.dedup_by_key(|step| step.health);
    steps
}

/// `web` depends on `dns`. The cluster moves from eu to us at 10 s, and is unheard from 3 to 4 s.
/// A silence of `web` holds from 5 to 6 s.
fn day(web: &str, dns: &str, range: Range<Millis>) -> Day {
    let region = |value: &str| Labels::from([("region".into(), value.into())]);
    let (eu, us, web, dns) = (region("eu"), region("us"), steps(web), steps(dns));
    let spec = SilenceSpec {
        addons: Some(vec!["web".into()]),
        ..SilenceSpec::default()
    };
    let replay = Replay {
        unobserved: &Unobserved {
            by_cluster: [("edge".into(), vec![(3000, 4000)])].into(),
            ..Unobserved::default()
        },
        silences: &[PastSilence {
            spec: &spec,
            held: vec![5000..6000, 5500..6000],
        }],
        dependencies: &[(0..Millis::MAX, declared("web:dns dns"))],
    };
    let cluster = ClusterPast {
        name: "edge",
        labels: vec![(10_000, &eu), (0, &us)],
        addons: vec![("dns", &dns), ("web", &web)],
    };
    let mut day = DayBuilder::default();
    replay.add(&cluster, &range, &mut day);
    Day::from_bytes(&day.finish().to_bytes()).unwrap()
}

fn rows(days: &[Day], selector: &str, by: Option<&str>) -> Vec<ReportRow> {
    let selection = Selection {
        clusters: &selector.parse().unwrap(),
        by,
        has_addon: &|addon| addon == "web",
        has_cluster: &|_| true,
    };
    let mut totals = Totals::default();
    days.iter().for_each(|day| totals.add(day, &selection));
    totals.rows()
}

#[test]
fn an_outage_is_split_into_unheard_silenced_blocked_and_its_own() {
    let days = [day("wwddddddudww-", "wwwddddw", 0..20_000)];
    let [row] = &rows(&days, "", None)[..] else {
        panic!("one row was expected");
    };
    let times = row.availability;
    assert_eq!(
        [
            times.available_seconds,
            times.unavailable_seconds,
            times.unobserved_seconds
        ],
        [4.0, 6.0, 2.0]
    );
    assert_eq!([row.silenced_seconds, row.blocked_seconds], [1.0, 2.0]);
    assert_eq!((times.share, row.own_share), (Some(0.4), Some(4.0 / 7.0)));
    assert_eq!((row.clusters, row.incidents, row.recovered), (1, 1, 1));
    assert_eq!(row.mean_seconds_to_recover, Some(8.0));
}

#[test]
fn time_counts_under_the_labels_of_that_time() {
    let days = [day("wwwwwwwwwwwwdd", "w", 0..14_000)];
    let down = |row: &ReportRow| (row.value.clone(), row.availability.unavailable_seconds);
    let split: Vec<_> = rows(&days, "", Some("region")).iter().map(down).collect();
    assert_eq!(split, [(Some("eu".into()), 0.0), (Some("us".into()), 2.0)]);
    assert_eq!(rows(&days, "region=eu", None)[0].incidents, 0);
    assert_eq!(
        rows(&days, "vitals.dev/cluster=edge", Some("tier"))[0].clusters,
        1
    );
    assert_eq!(rows(&days, "region=ap", None), []);
}

#[test]
fn the_sums_are_the_same_wherever_the_period_is_cut() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..300 {
        let [web, dns] = [(); 2].map(|()| {
            String::from_iter(
                (0..15).map(|_| random.choice(['w', 'w', 'd', 'd', 'u', '-']).unwrap()),
            )
        });
        let cut = random.i64(0..=32) * 500;
        let parts = [day(&web, &dns, 0..cut), day(&web, &dns, cut..16_000)];
        let mut merged = DayBuilder::default();
        parts.iter().for_each(|part| merged.add_day(part));
        let whole = rows(&[day(&web, &dns, 0..16_000)], "", Some("region"));
        assert_eq!(rows(&parts, "", Some("region")), whole, "{web} {dns} {cut}");
        assert_eq!(rows(&[merged.finish()], "", Some("region")), whole);
    }
}

#[test]
fn no_cell_of_the_csv_is_a_formula_or_two_cells() {
    let last_line = |owner: &str| {
        let mut items = rows(&[day("wwd", "w", 0..3000)], "", None);
        items[0].owner = Some(owner.into());
        let (from, to) = (timestamp(0), timestamp(3000));
        csv(&Report {
            from,
            to,
            asked_from: from,
            asked_to: to,
            by: None,
            items,
        })
    };
    let figures = "1970-01-01T00:00:00Z,1970-01-01T00:00:03Z,1,66.6666,66.6666,2,1,0,0,0,1,0,";
    for (owner, cell) in [
        ("=1+1", "'=1+1"),
        ("+1", "'+1"),
        ("-1", "'-1"),
        ("@net", "'@net"),
        ("\t=1", "' =1"),
        ("a,\"b\"\n=c", "\"a,\"\"b\"\" =c\""),
    ] {
        let text = last_line(owner);
        assert!(text.starts_with("addon,owner,from,"), "{text}");
        assert!(
            text.ends_with(&format!("\r\nweb,{cell},{figures}\r\n")),
            "{text}"
        );
    }
    assert!(last_line("équipe").starts_with('\u{feff}'));
}
