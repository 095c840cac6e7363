//! How each kind of thing is a row of a table.

use jiff::Timestamp;
use serde::{Serialize, de::DeserializeOwned};
use vitals_common::api::{
    AddonView, ClusterView, JoinTokenView, Notice, RuleView, SilenceView, Source,
};

use crate::{
    output::{self, Cell},
    silence,
};

pub trait Row: Serialize + DeserializeOwned {
    const HEADINGS: &[&str];
    fn cells(&self) -> Vec<Cell>;
}

fn source(source: Source) -> Cell {
    match source {
        Source::Api => "api".into(),
        Source::Crd => "crd".into(),
    }
}

impl Row for AddonView {
    const HEADINGS: &[&str] = &["NAME", "CLUSTERS", "SELECTOR", "PROBES", "OWNER", "SOURCE"];

    fn cells(&self) -> Vec<Cell> {
        vec![
            Cell::from(&self.metadata.name),
            Cell::counts(self.status.counts, self.status.stale_counts),
            self.spec
                .clusters
                .clone()
                .unwrap_or_default()
                .to_string()
                .into(),
            self.spec.probes.len().to_string().into(),
            self.spec.owner.as_deref().unwrap_or_default().into(),
            source(self.status.source),
        ]
    }
}

impl Row for ClusterView {
    const HEADINGS: &[&str] = &[
        "NAME",
        "CONNECTION",
        "FOR",
        "ADDONS",
        "KUBERNETES",
        "AGENT",
        "LABELS",
    ];

    fn cells(&self) -> Vec<Cell> {
        vec![
            Cell::from(&self.metadata.name),
            self.status.connection.into(),
            output::age(self.status.since).into(),
            Cell::counts(self.status.counts, self.status.stale_counts),
            Cell::from(&self.status.kubernetes_version),
            Cell::from(&self.status.agent_version),
            output::labels(&self.metadata.labels).into(),
        ]
    }
}

impl Row for RuleView {
    const HEADINGS: &[&str] = &["NAME", "GROUP", "KIND", "SOURCE"];

    fn cells(&self) -> Vec<Cell> {
        vec![
            Cell::from(&self.metadata.name),
            Cell::from(&self.spec.group),
            Cell::from(&self.spec.kind),
            source(self.status.source),
        ]
    }
}

impl Row for JoinTokenView {
    const HEADINGS: &[&str] = &[
        "ID",
        "CLUSTER",
        "USES LEFT",
        "EXPIRES",
        "REPLACES",
        "LABELS",
    ];

    fn cells(&self) -> Vec<Cell> {
        let expires = match self.expires.duration_since(Timestamp::now()) {
            left if left.is_positive() => format!("in {}", output::span(left.as_secs())),
            _ => "expired".to_owned(),
        };
        vec![
            Cell::from(&self.id),
            Cell::from(&self.cluster),
            self.uses_left.to_string().into(),
            expires.into(),
            if self.replace { "yes" } else { "no" }.into(),
            output::labels(&self.labels).into(),
        ]
    }
}

impl Row for SilenceView {
    const HEADINGS: &[&str] = &[
        "NAME", "STATE", "ADDONS", "CLUSTERS", "FROM", "UNTIL", "SCHEDULE", "BY", "COMMENT",
    ];

    fn cells(&self) -> Vec<Cell> {
        let (spec, status) = (&self.spec, &self.status);
        let [addons, clusters] = silence::scope(spec);
        let moment = |time: Option<Timestamp>| time.map(output::moment).unwrap_or_default();
        let schedule = spec
            .schedule
            .iter()
            .chain(&spec.time_zone)
            .map(String::as_str);
        vec![
            Cell::from(&self.metadata.name),
            format!("{:?}", status.state).into(),
            addons.into(),
            clusters.into(),
            moment(status.starts_at).into(),
            moment(status.ends_at.or(spec.until)).into(),
            Vec::from_iter(schedule).join(" ").into(),
            Cell::from(&status.created_by),
            Cell::from(&spec.comment),
        ]
    }
}

impl Row for Notice {
    const HEADINGS: &[&str] = &["BEGAN", "FOR", "STATE", "SEVERITY", "OWNER", "SUMMARY"];

    fn cells(&self) -> Vec<Cell> {
        let lasted = self
            .ends_at
            .unwrap_or_else(Timestamp::now)
            .duration_since(self.starts_at);
        vec![
            output::moment(self.starts_at).into(),
            output::span(lasted.as_secs()).into(),
            match self.resolution {
                Some(resolution) => resolution.as_str().into(),
                None => Cell::styled(output::health_style(self.health), "firing"),
            },
            self.severity.as_str().into(),
            self.owner.as_deref().unwrap_or_default().into(),
            Cell::from(&self.summary),
        ]
    }
}
