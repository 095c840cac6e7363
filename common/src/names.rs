//! Valid names from whatever contexts and releases are called.

use std::collections::BTreeSet;

use crate::definition::check_name;

const NAME_BYTES: usize = 63;

/// A distinct cluster name for each of a kubeconfig's contexts, in their order.
/// One that is a valid name stays as it is, and an EKS ARN gives as little of itself as is distinct.
pub fn cluster_names(contexts: &[&str]) -> Vec<String> {
    let is_valid = |context: &str| check_name(context).is_ok();
    let valid = contexts.iter().filter(|context| is_valid(context));
    let mut taken: BTreeSet<String> = valid.map(|&context| context.to_owned()).collect();
    let choices: Vec<_> = contexts.iter().map(|context| choices(context)).collect();
    let mut names = Vec::new();
    for (context, own) in contexts.iter().zip(&choices) {
        let is_own = |name: &&String| choices.iter().filter(|all| all.contains(name)).count() == 1;
        let name = own.iter().find(is_own).or(own.last());
        names.push(match name {
            _ if is_valid(context) => (*context).to_owned(),
            Some(name) => unused(name, &mut taken),
            None => unused("cluster", &mut taken),
        });
    }
    names
}

/// Shortest first.
fn choices(context: &str) -> Vec<String> {
    let texts = match context.split([':', '/']).collect::<Vec<_>>()[..] {
        ["arn", _, "eks", region, account, "cluster", name] => vec![
            name.to_owned(),
            format!("{name}-{region}"),
            format!("{name}-{account}"),
            format!("{name}-{region}-{account}"),
        ],
        _ => vec![context.to_owned()],
    };
    texts.iter().filter_map(|text| to_name(text)).collect()
}

/// `text` as a valid name, if it has a letter or a digit. Of a long one the end stays, since that
/// is where GKE and OpenShift put what differs.
pub fn to_name(text: &str) -> Option<String> {
    let lower = text.to_ascii_lowercase();
    if check_name(&lower).is_ok() {
        return Some(lower);
    }
    let words = lower.split(|c: char| !c.is_ascii_alphanumeric());
    let joined = words
        .filter(|word| !word.is_empty())
        .collect::<Vec<_>>()
        .join("-");
    let end = joined[joined.len().saturating_sub(NAME_BYTES)..].trim_start_matches('-');
    (!end.is_empty()).then(|| end.to_owned())
}

/// `name`, with a number if it is taken. The result is taken from now on.
pub fn unused(name: &str, taken: &mut BTreeSet<String>) -> String {
    let numbered = (2..).filter_map(|number| to_name(&format!("{name}-{number}")));
    let mut choices = std::iter::once(name.to_owned()).chain(numbered);
    choices
        .find(|choice| taken.insert(choice.clone()))
        .unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn contexts_become_short_names() {
        let cases = [
            ("arn:aws:eks:eu-west-1:111:cluster/Shop", "shop"),
            ("arn:aws:eks:eu-west-1:111:cluster/prod", "prod-eu-west-1"),
            (
                "arn:aws:eks:us-east-1:111:cluster/prod",
                "prod-us-east-1-111",
            ),
            ("arn:aws:eks:us-east-1:222:cluster/prod", "prod-222"),
            ("gke_acme_europe-west1-b_web", "gke-acme-europe-west1-b-web"),
            (
                "default/api-example-com:6443/kube:admin",
                "default-api-example-com-6443-kube-admin",
            ),
            ("Admin@Edge", "admin-edge-2"),
            ("admin-edge", "admin-edge"),
            ("k8s.example.com", "k8s.example.com"),
            ("生产", "cluster"),
        ];
        assert_eq!(
            cluster_names(&cases.map(|case| case.0)),
            cases.map(|case| case.1)
        );
    }

    #[test]
    fn any_contexts_get_valid_and_distinct_names() {
        let mut rng = fastrand::Rng::with_seed(5);
        let long = "x".repeat(62);
        let parts = ["a", "A", "-", ".", "_", "2", "é", &long];
        for _ in 0..300 {
            let mut context = || (0..rng.usize(..5)).map(|_| parts[rng.usize(..8)]).collect();
            let contexts: BTreeSet<String> = (0..20).map(|_| context()).collect();
            let names = cluster_names(&contexts.iter().map(String::as_str).collect::<Vec<_>>());
            assert_eq!(names.iter().try_for_each(|name| check_name(name)), Ok(()));
            assert_eq!(BTreeSet::from_iter(names).len(), contexts.len());
        }
    }
}
