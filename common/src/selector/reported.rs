//! The versions that an agent reports, which a read may select by as if they were labels.

use super::{Labels, Selector};

pub const KUBERNETES_VERSION_LABEL: &str = "vitals.dev/kubernetes-version";
pub const AGENT_VERSION_LABEL: &str = "vitals.dev/agent-version";

/// Each is empty until an agent has reported it.
#[derive(Clone, Copy, Debug)]
pub struct Reported<'a> {
    pub kubernetes: &'a str,
    pub agent: &'a str,
}

impl<'a> Reported<'a> {
    pub fn get(self, key: &str) -> Option<&'a str> {
        match key {
            KUBERNETES_VERSION_LABEL => Some(self.kubernetes),
            AGENT_VERSION_LABEL => Some(self.agent),
            _ => None,
        }
        .filter(|version| !version.is_empty())
    }
}

impl Selector {
    /// A real label with one of those keys comes first.
    pub fn matches_reported(&self, labels: &Labels, reported: Reported) -> bool {
        self.holds(|key, wanted| match labels.get(key) {
            Some(value) => Some(value == wanted),
            None => Some(is_version(reported.get(key)?, wanted)),
        })
    }

    /// For a selector that decides who may do what, or who is alerted. No agent may sway that.
    pub fn refuse_reported(&self) -> Result<(), String> {
        let is_reported =
            |key: &&String| [KUBERNETES_VERSION_LABEL, AGENT_VERSION_LABEL].contains(&key.as_str());
        match self.keys().find(is_reported) {
            Some(key) => Err(format!(
                "{key} is what an agent reports, so only a read may select by it"
            )),
            None => Ok(()),
        }
    }
}

/// `1.3` stands for `v1.3.7+k3s1`, and not for `v1.34.0`.
fn is_version(reported: &str, wanted: &str) -> bool {
    let [reported, wanted] = [reported, wanted].map(|text| text.trim_start_matches(['v', 'V']));
    let rest = reported.strip_prefix(wanted).filter(|_| !wanted.is_empty());
    rest.is_some_and(|rest| !rest.starts_with(|c: char| c.is_ascii_alphanumeric()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_version_is_selected_by_any_of_its_leading_parts() {
        let reported = Reported {
            kubernetes: "v1.34.2+k3s1",
            agent: "",
        };
        for (requirement, matches) in [
            ("kubernetes-version=v1.34", true),
            ("kubernetes-version=1.34.2", true),
            ("kubernetes-version in (1.33,1.34)", true),
            ("kubernetes-version=1.3", false),
            ("kubernetes-version!=1.34", false),
            ("kubernetes-version=", false),
            ("agent-version", false),
            ("agent-version!=0.1", true),
        ] {
            let selector: Selector = format!("vitals.dev/{requirement}").parse().unwrap();
            let found = selector.matches_reported(&Labels::new(), reported);
            assert_eq!(found, matches, "{requirement}");
            assert!(selector.refuse_reported().is_err());
        }
    }
}
