use serde_json::{Value, json};

use super::*;
use crate::{definition, manifest, selector::Labels};

/// Each workload is `NAMESPACE/NAME`, then its labels and, after `@`, its annotations.
fn survey(workloads: &[impl AsRef<str>]) -> Option<Survey> {
    let workload = |text: &str| {
        let mut words = text.split(' ');
        let (namespace, name) = words.next().unwrap().split_once('/').unwrap();
        let (mut labels, mut annotations) = (Labels::new(), Labels::new());
        for (key, value) in words.map(|word| word.split_once('=').unwrap()) {
            match key.strip_prefix('@') {
                Some(key) => annotations.insert(key.into(), value.into()),
                None => labels.insert(key.into(), value.into()),
            };
        }
        let id = ResourceId {
            group: "apps".into(),
            kind: "Deployment".into(),
            namespace: namespace.into(),
            name: name.into(),
        };
        (id, Claim::of(namespace, &labels, &annotations))
    };
    Some(
        workloads
            .iter()
            .map(|text| workload(text.as_ref()))
            .collect(),
    )
}

/// Each addon as `NAME[CLUSTERS]: WORKLOAD[CLUSTERS] …`, once it has been through `apply`'s parser.
fn found(clusters: &[(&str, Option<Survey>)]) -> Vec<String> {
    let fleet = clusters
        .iter()
        .map(|(name, survey)| ((*name).to_owned(), survey.clone()));
    let json = json!({"items": addons(&fleet.collect())}).to_string();
    let on = |selector: &Option<Selector>| match selector {
        Some(selector) => format!("[{}]", selector.match_expressions[0].values.join(",")),
        None => String::new(),
    };
    let describe = |addon: Definition| {
        let Spec::Addon(spec) = addon.spec else {
            panic!("{addon:?}")
        };
        let probes = spec.probes.iter();
        let probes: String = probes
            .map(|p| format!(" {}{}", p.name.as_ref().unwrap(), on(&p.clusters)))
            .collect();
        format!("{}{}:{probes}", addon.metadata.name, on(&spec.clusters))
    };
    definition::parse("found", &json)
        .unwrap()
        .into_iter()
        .map(describe)
        .collect()
}

#[test]
fn the_most_telling_owner_names_the_addon() {
    let workloads = survey(&[
        "x/a @meta.helm.sh/release-name=certs app.kubernetes.io/instance=other",
        "y/b @meta.helm.sh/release-name=certs @meta.helm.sh/release-namespace=x",
        "x/c @meta.helm.sh/release-name=x-logs helm.toolkit.fluxcd.io/name=logs",
        "x/d @argocd.argoproj.io/tracking-id=team_shop:apps/Deployment:x/d app.kubernetes.io/name=d",
        "x/e argocd.argoproj.io/instance=shop",
        "x/f kustomize.toolkit.fluxcd.io/name=infra app.kubernetes.io/instance=f",
        "x/g app.kubernetes.io/instance=My_App app.kubernetes.io/name=g",
        "x/h app.kubernetes.io/instance= app.kubernetes.io/part-of=mesh app.kubernetes.io/name=h",
        "x/i app.kubernetes.io/name=dns",
        "x/j heritage=Helm release=old",
        "x/k release=stable",
    ]);
    assert_eq!(
        found(&[("one", workloads)]),
        [
            "certs: a b",
            "dns: i",
            "infra: f",
            "logs: c",
            "mesh: h",
            "my-app: g",
            "old: j",
            "shop: d e",
            "x: k"
        ]
    );
}

#[test]
fn an_addon_applies_where_it_was_found_and_where_nobody_could_look() {
    let eu = ("eu", survey(&["dns/a", "dns/b", "gpu/c"]));
    let us = ("us", survey(&["dns/a"]));
    assert_eq!(
        found(&[eu.clone(), us.clone()]),
        ["dns: a b[eu]", "gpu[eu]: c"]
    );
    assert_eq!(
        found(&[eu, us, ("off", None)]),
        ["dns: a b[eu,off]", "gpu[eu,off]: c"]
    );
    assert_eq!(found(&[("off", None)]), [""; 0]);
}

#[test]
fn one_workload_has_one_addon_on_every_cluster() {
    let eu = survey(&[
        "web/a argocd.argoproj.io/instance=eu-ingress",
        "web/b argocd.argoproj.io/instance=eu-ingress",
        "kube-system/dns @meta.helm.sh/release-name=coredns",
        "here/c @meta.helm.sh/release-name=logs",
    ]);
    let us = survey(&[
        "web/a argocd.argoproj.io/instance=us-ingress",
        "kube-system/dns",
        "there/d @meta.helm.sh/release-name=logs",
    ]);
    assert_eq!(
        found(&[("eu", eu), ("us", us)]),
        ["coredns: dns", "ingress: a b[eu]", "logs: c[eu] d[us]"]
    );
}

#[test]
fn releases_of_one_name_on_one_cluster_stay_apart() {
    let workloads = survey(&[
        "a/x @meta.helm.sh/release-name=db",
        "b/y @meta.helm.sh/release-name=db",
    ]);
    assert_eq!(found(&[("one", workloads)]), ["db-a: x", "db-b: y"]);
}

#[test]
fn what_is_too_much_for_one_addon_makes_several() {
    let mut workloads: Vec<_> = (0..1_100).map(|index| format!("big/w{index}")).collect();
    workloads.push("big-2/other".into());
    let addons = found(&[("one", survey(&workloads))]);
    let sizes: Vec<_> = addons
        .iter()
        .map(|addon| (addon.split(':').next().unwrap(), addon.matches(' ').count()))
        .collect();
    assert_eq!(
        sizes,
        [("big", 500), ("big-3", 500), ("big-4", 100), ("big-2", 1)]
    );
}

/// An object named `NAMESPACE/NAME` or `NAME`, of a Helm release unless that is empty.
fn object(api_version: &str, kind: &str, name: &str, release: &str, spec: Value) -> Value {
    let (namespace, name) = name.split_once('/').unwrap_or(("", name));
    let metadata = json!({"namespace": namespace, "name": name, "annotations": {"meta.helm.sh/release-name": release}});
    json!({"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": spec})
}

fn deployment(name: &str, release: &str, app: &str) -> Value {
    let spec = json!({"template": {"metadata": {"labels": {"app": app}}}});
    object("apps/v1", "Deployment", name, release, spec)
}

fn service(name: &str, release: &str, app: &str) -> Value {
    let spec = json!({"selector": {"app": app}});
    object("v1", "Service", name, release, spec)
}

/// It calls `NAMESPACE/NAME`, or else a URL.
fn webhook(name: &str, release: &str, to: &str) -> Value {
    let (version, kind) = (
        "admissionregistration.k8s.io/v1",
        "MutatingWebhookConfiguration",
    );
    let service =
        (to.split_once('/')).map(|(namespace, name)| json!({"namespace": namespace, "name": name}));
    let mut object = object(version, kind, name, release, Value::Null);
    object["webhooks"] = json!([{"clientConfig": {"service": service}}]);
    object
}

fn surveyed(objects: &[Value], namespace: Option<&str>) -> Survey {
    let read = |object| Found::read(manifest::identify(object).unwrap(), object);
    let found: Vec<_> = objects.iter().filter_map(read).collect();
    attach::survey(&found, namespace)
}

#[test]
fn objects_go_with_what_they_point_to_or_else_with_their_release() {
    let balancer = json!({"type": "LoadBalancer"});
    let mut hook = object("batch/v1", "CronJob", "x/hook", "certs", json!({}));
    hook["metadata"]["annotations"]["helm.sh/hook"] = "test".into();
    let api_service =
        |name, spec| object("apiregistration.k8s.io/v1", "APIService", name, "", spec);
    let objects = [
        deployment("x/issuer", "certs", "issuer"),
        deployment("y/dns", "", "dns"),
        service("x/unlabelled", "", "issuer"),
        service("x/matches-nothing", "certs", "etcd"),
        service("y/in-another-namespace", "", "issuer"),
        service("y/of-a-monitoring-chart", "metrics", "dns"),
        object("v1", "Service", "x/front", "certs", balancer.clone()),
        object("v1", "Service", "z/lone-front", "", balancer),
        object("batch/v1", "CronJob", "x/renew", "certs", json!({})),
        object("batch/v1", "CronJob", "z/nightly", "backup", json!({})),
        hook,
        webhook("by-service", "certs-crds", "x/unlabelled"),
        webhook("by-release", "certs", "url"),
        webhook("of-the-platform", "", "url"),
        webhook("dangling", "", "gone/policy"),
        api_service("local", json!({})),
        api_service(
            "aggregated",
            json!({"service": {"namespace": "x", "name": "unlabelled"}}),
        ),
    ];
    let certs = "certs: front unlabelled by-release by-service aggregated issuer renew";
    assert_eq!(
        found(&[("one", Some(surveyed(&objects, None)))]),
        [
            "backup: nightly",
            certs,
            "gone: dangling",
            "y: dns",
            "z: lone-front"
        ]
    );
    let mut in_x = objects.to_vec();
    in_x.retain(|object| matches!(object["metadata"]["namespace"].as_str(), Some("" | "x")));
    assert_eq!(found(&[("one", Some(surveyed(&in_x, Some("x"))))]), [certs]);
}

#[test]
fn an_object_follows_its_workload_and_renames_no_addon() {
    let eu = [
        deployment("x/dns", "coredns", "dns"),
        deployment("x/a", "alpha", "a"),
        service("x/web", "alpha", "a"),
    ];
    let us = [
        deployment("x/dns", "", "dns"),
        service("x/kube-dns", "", "dns"),
        deployment("x/b", "beta", "b"),
        service("x/web", "beta", "b"),
    ];
    assert_eq!(
        found(&[
            ("eu", Some(surveyed(&eu, None))),
            ("us", Some(surveyed(&us, None)))
        ]),
        [
            "alpha[eu]: web a",
            "beta[us]: web b",
            "coredns: kube-dns[us] dns"
        ]
    );
}

#[test]
fn a_webhook_that_outlives_its_workload_stays_in_its_addon() {
    let objects = [
        webhook("hook", "", "x/web"),
        service("x/web", "", "a"),
        deployment("x/a", "policy", "a"),
    ];
    let mut known = surveyed(&objects[..1], None);
    merge(&mut known, surveyed(&objects, None));
    merge(&mut known, surveyed(&objects[..1], None));
    assert_eq!(found(&[("one", Some(known))]), ["policy: web hook a"]);
}
