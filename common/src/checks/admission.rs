//! What an admission check may send, and what the API server's answer means.

use serde_json::Value;
use vitals_proto::v1::AdmissionCheck;

use super::Run;
use crate::{definition::Fault, selector, text};

const OBJECT_BYTES: usize = 64 << 10;

/// What is told of a refusal. The API server's own text may quote a webhook's answer or what a
/// webhook put in the object, so only these phrases of it go to the hub.
const PHRASES: [&str; 16] = [
    "no endpoints available for service",
    "connection refused",
    "connection reset",
    "no route to host",
    "no such host",
    "certificate signed by unknown authority",
    "certificate has expired or is not yet valid",
    "failed to verify certificate",
    "unable to load root certificates",
    "deadline exceeded",
    "timeout",
    "violates PodSecurity",
    "exceeded quota",
    "is being terminated",
    "is invalid",
    "not found",
];

#[derive(Debug, PartialEq)]
pub struct DryRun {
    /// In JSON.
    pub object: String,
    pub group: String,
    pub version: String,
    pub kind: String,
    /// Empty if the object names none.
    pub namespace: String,
    pub(super) expect_denied: bool,
}

/// The API server words its refusals, and their codes tell little.
enum Wording {
    Denied(&'static str),
    Uncallable,
    NoDryRun,
    BrokenPolicy,
    Forbidden,
}

impl DryRun {
    pub(super) fn read(check: &AdmissionCheck) -> Result<Self, Fault> {
        let message = format!("it is at most {} KiB", OBJECT_BYTES >> 10);
        Fault::unless(check.object.len() <= OBJECT_BYTES, "object", message)?;
        let object: Value = serde_json::from_str(&check.object).unwrap_or_default();
        let word = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let is_label = |word: &str| selector::is_domain(word) && !word.contains('.');

        let api_version = word(&object["apiVersion"]);
        let (group, version) = api_version.split_once('/').unwrap_or(("", &api_version));
        let holds = is_label(version) && (version == api_version || selector::is_domain(group));
        let message = "it is required, such as v1 or apps/v1";
        Fault::unless(holds, "object.apiVersion", message)?;
        let kind = word(&object["kind"]);
        let holds = is_label(&kind.to_ascii_lowercase());
        Fault::unless(holds, "object.kind", "it is required, such as ConfigMap")?;
        let is_secret = group.is_empty() && kind.eq_ignore_ascii_case("Secret");
        Fault::unless(!is_secret, "object.kind", "an agent never touches Secrets")?;

        let metadata = &object["metadata"];
        let named = metadata["name"].is_string() || metadata["generateName"].is_string();
        Fault::unless(named, "object.metadata.name", "it is required, as text")?;
        let namespace = word(&metadata["namespace"]);
        let holds = namespace.is_empty() || is_label(&namespace);
        Fault::unless(holds, "object.metadata.namespace", "give one name")?;
        Ok(Self {
            object: object.to_string(),
            group: group.into(),
            version: version.into(),
            kind,
            namespace,
            expect_denied: check.expect_denied,
        })
    }

    pub fn admitted(&self) -> Run {
        match self.expect_denied {
            false => Run::Passed,
            true => Run::failed(
                "admitted",
                format!(
                    "a dry run of the {} was admitted, and a denial was expected: the policy is missing, or its webhook is down and ignored",
                    self.kind
                ),
            ),
        }
    }

    /// `collection` reads like `configmaps in namespace web`.
    pub fn refused(&self, collection: &str, code: u16, message: &str) -> Run {
        let about = format!("a dry run of the {}", self.kind);
        let phrase = PHRASES.iter().find(|phrase| message.contains(**phrase));
        let detail = phrase.map(|p| format!(": {p}")).unwrap_or_default();
        let seen = match wording(message) {
            Some((Wording::Denied(_), _)) if self.expect_denied => return Run::Passed,
            Some((Wording::Denied(by), name)) => {
                format!("was denied by {by} {name}, and was expected to be admitted")
            }
            Some((Wording::Uncallable, name)) => {
                format!("was refused, since the API server cannot call webhook {name}{detail}")
            }
            Some((Wording::NoDryRun, name)) => {
                format!("was refused, since webhook {name} does not support dry runs")
            }
            Some((Wording::BrokenPolicy, name)) => {
                format!("was refused, since the API server cannot evaluate policy {name}")
            }
            Some((Wording::Forbidden, _)) => {
                return Run::Forbidden(format!(
                    "the agent may not create {collection}, which a dry run needs too"
                ));
            }
            // Storage, which finds that the name is taken, comes after admission.
            None if code == 409 && message.ends_with("already exists") => return self.admitted(),
            None if code == 404 && message.starts_with("namespaces \"") => {
                format!("cannot create {collection}, since that namespace does not exist")
            }
            None => format!("got HTTP {code}, from no webhook or admission policy{detail}"),
        };
        // Nothing in it differs from run to run, so it is its own cause.
        Run::failed(seen.clone(), format!("{about} {seen}"))
    }
}

/// The wording, and the webhook or policy that it names. The first counts, since what follows it
/// may be a webhook's own text.
fn wording(message: &str) -> Option<(Wording, String)> {
    const UNCALLABLE: &str = "failed calling webhook \"";
    const WEBHOOK: &str = "admission webhook \"";
    const POLICY: &str = "ValidatingAdmissionPolicy '";
    const RBAC: &str = "cannot create resource \"";
    let found = [UNCALLABLE, WEBHOOK, POLICY, RBAC].into_iter();
    let (at, marker) = (found.filter_map(|marker| Some((message.find(marker)?, marker)))).min()?;
    let (name, rest) = message[at + marker.len()..].split_once(['"', '\''])?;
    let wording = match marker {
        UNCALLABLE => Wording::Uncallable,
        RBAC => Wording::Forbidden,
        WEBHOOK if rest.starts_with(" denied the request") => Wording::Denied("webhook"),
        WEBHOOK if rest.starts_with(" does not support dry run") => Wording::NoDryRun,
        POLICY => match rest.split_once("denied request: ")?.1 {
            why if why.starts_with("failed to configure")
                || why.starts_with("compilation error")
                || (why.starts_with("expression '") && why.contains("' resulted in error")) =>
            {
                Wording::BrokenPolicy
            }
            _ => Wording::Denied("policy"),
        },
        _ => return None,
    };
    Some((wording, text::plain(name, 253)))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn dry_run(object: Value, expect_denied: bool) -> Result<DryRun, Fault> {
        let object = object.to_string();
        DryRun::read(&AdmissionCheck {
            object,
            expect_denied,
        })
    }

    #[test]
    fn no_object_leads_to_secrets_or_a_subresource() {
        for (api_version, kind, namespace) in [
            ("v1", "Secret", "a"),
            ("v1", "secret", "a"),
            ("/v1", "Secret", "a"),
            ("v1", "Pod/exec", "a"),
            ("v1/namespaces/a/secrets?", "Pod", "a"),
            ("../v1", "Pod", "a"),
            ("v1", "Pod", "a/pods/b/eviction?"),
        ] {
            let metadata = json!({"name": "a", "namespace": namespace});
            let object = json!({"apiVersion": api_version, "kind": kind, "metadata": metadata});
            assert!(dry_run(object.clone(), true).is_err(), "{object}");
        }
    }

    #[test]
    fn only_a_webhook_or_a_policy_denies_and_their_text_stays_here() {
        let object = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a"}});
        let policy = "pods \"a\" is forbidden: ValidatingAdmissionPolicy 'p' with binding 'b' denied request:";
        for (code, message, is_denial) in [
            (400, "admission webhook \"w\" denied the request: PRIVATE failed calling webhook \"x\"".into(), true),
            (422, format!("{policy} PRIVATE"), true),
            (422, format!("{policy} failed to configure binding: PRIVATE"), false),
            (422, format!("{policy} expression 'a.b' resulted in error: PRIVATE"), false),
            (500, "Internal error occurred: failed calling webhook \"w\": PRIVATE admission webhook \"w\" denied the request".into(), false),
            (400, "admission webhook \"w\" does not support dry run".into(), false),
            (403, "pods \"a\" is forbidden: violates PodSecurity \"PRIVATE\"".into(), false),
            (422, "Pod \"a\" is invalid: spec: Invalid value: \"PRIVATE\"".into(), false),
        ] {
            for expect_denied in [true, false] {
                let check = dry_run(object.clone(), expect_denied).unwrap();
                let run = check.refused("pods", code, &message);
                assert_eq!(run == Run::Passed, is_denial && expect_denied, "{message}");
                assert!(!format!("{run:?}").contains("PRIVATE"), "{run:?}");
            }
        }
    }
}
