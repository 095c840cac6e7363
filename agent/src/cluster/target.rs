//! A collection of the API server.

use kube::core::Request;
use vitals_proto::v1::Outcome;

use super::Fault;

/// What to list and watch.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Target {
    pub group: String,
    pub version: String,
    pub plural: String,
    /// Empty for all.
    pub namespace: String,
    pub label_selector: String,
    /// For a target with no `name`.
    pub field_selector: &'static str,
    pub name: Option<String>,
    /// It tells of probed resources, and no probe depends on it alone.
    pub is_evidence: bool,
    /// Only that an object changed is of interest: not its content, nor what exists already.
    pub changes_only: bool,
}

impl Target {
    pub fn api_version(&self) -> String {
        match self.group.as_str() {
            "" => self.version.clone(),
            group => format!("{group}/{}", self.version),
        }
    }

    /// As RBAC names it.
    pub fn describe(&self) -> String {
        let resource = format!("{}.{}", self.plural, self.group);
        let resource = resource.trim_end_matches('.');
        match self.namespace.as_str() {
            "" => format!("{resource} cluster-wide"),
            namespace => format!("{resource} in namespace {namespace}"),
        }
    }

    /// Refuses what an agent never reads, whatever its role allows.
    pub fn check(&self) -> Result<(), Fault> {
        let refuse = |why: &str| Err(Fault::new(Outcome::Forbidden, why));
        if self.group.is_empty() && self.plural == "secrets" {
            return refuse("an agent never reads Secrets");
        }
        if !self.namespace.is_empty() && !super::is_path_segment(&self.namespace) {
            return refuse(&format!("{:?} cannot name a namespace", self.namespace));
        }
        Ok(())
    }

    pub(super) fn request(&self) -> Request {
        Request::new(self.path())
    }

    pub fn path(&self) -> String {
        let root = if self.group.is_empty() { "api" } else { "apis" };
        let scope = match self.namespace.as_str() {
            "" => String::new(),
            namespace => format!("namespaces/{namespace}/"),
        };
        let version = self.api_version();
        format!("/{root}/{version}/{scope}{}", self.plural)
    }

    pub(super) fn labels(&self) -> Option<String> {
        Some(self.label_selector.clone()).filter(|selector| !selector.is_empty())
    }

    pub(super) fn fields(&self) -> Option<String> {
        let Some(name) = &self.name else {
            return Some(self.field_selector.into()).filter(|fields: &String| !fields.is_empty());
        };
        let name = name.replace('\\', r"\\");
        let name = name.replace(',', r"\,").replace('=', r"\=");
        Some(format!("metadata.name={name}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn core(plural: &str, namespace: &str) -> Target {
        Target {
            version: "v1".into(),
            plural: plural.into(),
            namespace: namespace.into(),
            ..Target::default()
        }
    }

    #[test]
    fn no_target_leads_to_secrets() {
        assert_eq!(core("configmaps", "web").check(), Ok(()));
        assert!(core("secrets", "").check().is_err());
        for namespace in ["web/secrets?", "web%2Fsecrets", "..", "web/secrets#"] {
            assert!(core("pods", namespace).check().is_err(), "{namespace}");
        }
    }

    #[test]
    fn a_name_cannot_add_to_the_field_selector() {
        let mut target = core("pods", "");
        target.name = Some(r"a,b=c\".into());
        assert_eq!(target.fields().unwrap(), r"metadata.name=a\,b\=c\\");
    }
}
